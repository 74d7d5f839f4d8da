"""Each model alone against its peers, on standardised features; and how ours grows to the whole week."""

from pathlib import Path

from benchmarks import contest
from benchmarks.end_to_end import FASTEST
from benchmarks.measuring import Inputs, apart, compile_kernels, empty_home, heading, line, verdict
from benchmarks.peers import PEERS

# The light models have their target in end_to_end, where a peer too must read, split and impute.
TARGETS = {model: 0 if model in FASTEST else 2 for model in PEERS}
MOST_GB = 4


def run(inputs: Inputs) -> None:
    compile_kernels()
    datasets = filter(None, (inputs.pooled, inputs.samples / "unsw-nb15", inputs.tenth, inputs.week))
    ours = {data: _against_peers(data) for data in datasets}
    if inputs.tenth and inputs.week:
        heading("From a tenth to the whole week", ["model", "growth in time", "peak GB"])
        for model, whole in ours[inputs.week].items():
            growth, most = whole.seconds / ours[inputs.tenth][model].seconds, 30 if model == "knn" else 15
            memory = f"{whole.peak_gb:.1f}" + " MISSED" * (whole.peak_gb > MOST_GB)
            line(model, f"{growth:.1f}x" + " MISSED" * (growth > most), memory)


def _against_peers(data: Path) -> dict[str, contest.Score]:
    heading(f"Each model alone: {data.name}", ["model", "by", *contest.COLUMNS, "against the fastest"])
    ours = {}
    with empty_home() as folder:
        apart(contest.export_split, data, folder)
        for model, target in TARGETS.items():
            peers = contest.all_peers(folder, model, "standard")
            ours[model] = contest.steady(contest.ours, data, model, "standard")
            ratio = min(score.seconds for score in peers.values()) / ours[model].seconds
            line(model, "baserate", *ours[model].cells(), verdict(ratio, target))
            for name, score in peers.items():
                line("", name, *score.cells(), "")
    return ours
