"""Quality over several seeds, for the models whose method differs from scikit-learn's."""

import json
import subprocess
from pathlib import Path

import numpy as np

from benchmarks import contest
from benchmarks.measuring import Inputs, apart, compile_kernels, empty_home, heading, line, peer_python
from benchmarks.peers import PEER_LIBRARIES, PLAIN

SEEDS = 5
ORACLES = dict.fromkeys(("dtree", "rforest", "bag", "ada"), PLAIN) | {"rbfsvc": "intelex", "lightgbm": "LightGBM"}


def _peer(folder: Path, model: str, oracle: str) -> contest.Score:
    """intelex's SVM is exact too, and many times quicker than scikit-learn's."""
    command = [*peer_python(*PEER_LIBRARIES), "-m", "benchmarks.contest", str(folder), model, oracle, "standard"]
    return contest.Score(**json.loads(subprocess.check_output(command).splitlines()[-1]))


def run(inputs: Inputs) -> None:
    compile_kernels()
    for data in (inputs.pooled, inputs.samples / "unsw-nb15"):
        figures: dict[str, list[list[list[float]]]] = {model: [] for model in ORACLES}
        for seed in range(SEEDS):
            with empty_home() as folder:
                apart(contest.export_split, data, folder, seed)
                for model, oracle in ORACLES.items():
                    ours = apart(contest.ours, data, model, "standard", seed)
                    theirs = _peer(folder, model, oracle)
                    figures[model].append([[each.f1, each.low_fpr_recall, each.rare_recall] for each in (ours, theirs)])
        heading(f"Ours / the peer's, mean ± deviation over {SEEDS} seeds: {data.name}", ["model", *contest.COLUMNS])
        for model, values in figures.items():
            means, deviations = np.mean(values, axis=0).T, np.std(values, axis=0, ddof=1).T
            pairs = (zip(*metric, strict=True) for metric in zip(means, deviations, strict=True))
            line(model, *(" / ".join(f"{mean:.3f} ±{deviation:.3f}" for mean, deviation in pair) for pair in pairs))
