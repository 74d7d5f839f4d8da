"""Quality over several seeds, for the models whose method differs from scikit-learn's."""

import numpy as np

from benchmarks import contest
from benchmarks.measuring import Inputs, apart, compile_kernels, empty_home, heading, line
from benchmarks.peers import PLAIN

SEEDS = 5
ORACLES = dict.fromkeys(("dtree", "rforest", "bag", "ada", "rbfsvc"), PLAIN) | {"lightgbm": "LightGBM"}


def run(inputs: Inputs) -> None:
    compile_kernels()
    for data in (inputs.pooled, inputs.samples / "unsw-nb15"):
        figures: dict[str, list[list[list[float]]]] = {model: [] for model in ORACLES}
        for seed in range(SEEDS):
            with empty_home() as folder:
                apart(contest.export_split, data, folder, seed)
                for model, oracle in ORACLES.items():
                    ours = apart(contest.ours, data, model, "standard", seed)
                    theirs = apart(contest.peer, folder, model, oracle, "standard")
                    figures[model].append([[each.f1, each.low_fpr_recall, each.rare_recall] for each in (ours, theirs)])
        heading(f"Ours / the peer's, mean ± deviation over {SEEDS} seeds: {data.name}", ["model", *contest.COLUMNS])
        for model, values in figures.items():
            means, deviations = np.mean(values, axis=0).T, np.std(values, axis=0, ddof=1).T
            pairs = (zip(*metric, strict=True) for metric in zip(means, deviations, strict=True))
            line(model, *(" / ".join(f"{mean:.3f} ±{deviation:.3f}" for mean, deviation in pair) for pair in pairs))
