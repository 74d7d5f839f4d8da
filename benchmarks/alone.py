"""Each model alone against its peers, on standardised features."""

from pathlib import Path

from benchmarks import contest
from benchmarks.end_to_end import FASTEST
from benchmarks.measuring import Inputs, apart, compile_kernels, empty_home, heading, line, verdict
from benchmarks.peers import PEERS

# The light models have their target in end_to_end, where a peer too must read, split and impute.
TARGETS = {model: 0 if model in FASTEST else 2 for model in PEERS}


def run(inputs: Inputs) -> None:
    compile_kernels()
    for data in filter(None, (inputs.pooled, inputs.samples / "unsw-nb15", inputs.tenth, inputs.week)):
        run_on(data)


def run_on(data: Path) -> None:
    heading(f"Each model alone: {data.name}", ["model", "by", *contest.COLUMNS, "against the fastest"])
    with empty_home() as folder:
        apart(contest.export_split, data, folder)
        for model, target in TARGETS.items():
            peers = contest.all_peers(folder, model, "standard")
            ours = contest.steady(contest.ours, data, model, "standard")
            ratio = min(score.seconds for score in peers.values()) / ours.seconds
            line(model, "baserate", *ours.cells(), verdict(ratio, target))
            for name, score in peers.items():
                line("", name, *score.cells(), "")
