"""How our time and memory grow from a tenth of the week to all of it."""

from baserate.datasets.load import load
from baserate.engine.models.registry import ALL_MODELS
from benchmarks import contest
from benchmarks.measuring import Inputs, apart, compile_kernels, empty_home, heading, line

MOST_GB = 4


def run(inputs: Inputs) -> None:
    if not (inputs.tenth and inputs.week):
        print("\nscale: skipped, as it needs --tenth and --week.")
        return
    compile_kernels()
    heading("The whole week", ["model", "tenth s", "week s", "growth", "peak GB"])
    with empty_home():
        for data in (inputs.tenth, inputs.week):
            load(data)  # into the cache, as for any worker
        for model in ALL_MODELS:
            small, large = (apart(contest.ours, data, model, "standard") for data in (inputs.tenth, inputs.week))
            growth, most = large.seconds / small.seconds, 30 if model == "knn" else 15
            missed = (
                f"{growth:.1f}x" + " MISSED" * (growth > most),
                f"{large.peak_gb:.1f}" + " MISSED" * (large.peak_gb > MOST_GB),
            )
            line(model, f"{small.seconds:.2f}", f"{large.seconds:.1f}", *missed)
