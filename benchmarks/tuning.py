"""--tune against GridSearchCV, on the same grids and folds."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from baserate.datasets.catalogue.cicids2017 import DAYS
from benchmarks import contest
from benchmarks.measuring import Inputs, apart, compile_kernels, empty_home, heading, line, timed, verdict
from benchmarks.peers import CORES, PEERS, PLAIN

MODELS = ("dtree", "rforest", "bag", "ada", "knn", "linsvc", "binlr")


def ours(data: Path, model: str) -> tuple[float, float, dict[str, Any], list[Any]]:
    from baserate.engine.core.parallel import parallel_config, usable_cores
    from baserate.engine.pipeline.execute import execute
    from baserate.engine.pipeline.prepare import prepare_split
    from baserate.engine.pipeline.tuning.folds import make_folds
    from baserate.engine.results.evaluation import evaluate

    with parallel_config(usable_cores()):
        execute(contest.job_for(Path("demo/thursday-web"), model, "standard"))
        job = contest.job_for(data, model, "standard", tune=True)
        seconds, result = timed(lambda: execute(job))
    folds = [tuple(map(np.flatnonzero, fold)) for fold in make_folds(job, prepare_split(job))[1]]
    return seconds, evaluate(result).metrics["f1"], result.tuning.axes, folds


def theirs(folder: Path, model: str, axes: dict[str, Any], folds: list[Any]) -> tuple[float, float]:
    from sklearn.metrics import f1_score
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler

    from baserate.engine.models.registry import MODELS
    from baserate.engine.results.tuning import VOTING_METRICS, Tuning

    warnings.simplefilter("ignore")
    X, y, X_test, y_test = (np.load(folder / f"{name}.npy") for name in ("X0", "y0", "X2", "y2"))
    estimator = PEERS[model][PLAIN]()
    if "n_jobs" in estimator.get_params():
        estimator.set_params(n_jobs=None)  # the search itself takes every core
    steps = [("scale", "passthrough" if MODELS[model].ignores_scale else StandardScaler()), ("model", estimator)]
    (outer, values), (inner, inner_values) = ((f"model__{name}", values) for name, values in axes.items())

    def search() -> np.ndarray:
        # One search for each value of the first axis. A single large one would be unfair to scikit-learn 1.9,
        # whose cost of handing a fit to a worker grows with the size of the grid.
        means = []
        for value in values:
            grid = {outer: [value], inner: inner_values}
            found = GridSearchCV(Pipeline(steps), grid, scoring=VOTING_METRICS, refit=False, cv=folds, n_jobs=CORES)
            found.fit(X, y > 0)
            means += zip(*(found.cv_results_[f"mean_test_{name}"] for name in VOTING_METRICS), strict=True)
        tuning = Tuning(axes, "", np.array(means)[:, None])
        estimator.set_params(**tuning.points[tuning.chosen])
        return Pipeline(steps).fit(X, y > 0).predict(X_test)

    seconds, predicted = timed(search)
    return seconds, f1_score(y_test > 0, predicted)


def run(inputs: Inputs) -> None:
    compile_kernels()
    data, totals = inputs.samples / "cicids2017" / DAYS["friday-bot"].file, np.zeros(2)
    heading(f"Tuning: {data.name}", ["model", "baserate s", "GridSearchCV s", "ratio", "our test F1", "its test F1"])
    with empty_home() as folder:
        apart(contest.export_split, data, folder)
        for model in MODELS:
            fast, our_f1, axes, folds = apart(ours, data, model)
            slow, their_f1 = apart(theirs, folder, model, axes, folds)
            totals += fast, slow
            quality = f"{our_f1:.4f}" + " MISSED" * (our_f1 < their_f1 - 0.003), f"{their_f1:.4f}"
            line(model, f"{fast:.2f}", f"{slow:.1f}", f"{slow / fast:.3g}x", *quality)
    line("all", f"{totals[0]:.1f}", f"{totals[1]:.0f}", verdict(totals[1] / totals[0], 30), "", "")
