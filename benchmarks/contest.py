"""One model, ours or a peer's, on baserate's own split of some data."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measuring import apart, peak_gb, timed
from benchmarks.peers import PEERS, PLAIN

LOW_FPR = 1e-3
RARE_ROWS = 100
# Past these many training rows a peer is timed on a part, and its time scaled by the rows to this power.
PARTS = {"rbfsvc": (25_000, 2), "knn": (45_000, 2), "ada": (50_000, 1), "linsvc": (50_000, 1)}
SLOW_PART = (100_000, 1)
QUICK = {"rforest": ["intelex"], "binlr": ["newton-cholesky"], "ncentroid": [PLAIN], "lightgbm": ["LightGBM"]}
QUICK |= {"dtree": ["LightGBM"], "bag": ["LightGBM"]}  # these are always timed on every row


@dataclass(frozen=True)
class Score:
    seconds: float
    peak_gb: float
    f1: float
    low_fpr_recall: float
    rare_recall: float
    part: int | None = None  # the training rows that an extrapolated time was measured on

    def cells(self) -> list[str]:
        mark = f" (extrapolated from {self.part:,} rows)" if self.part else ""
        # A part has other test rows, so its quality says nothing about ours.
        quality = ("" if self.part else f"{value:.4f}" for value in (self.f1, self.low_fpr_recall, self.rare_recall))
        return [f"{self.seconds:.2f}{mark}", f"{self.peak_gb:.2f}", *quality]


COLUMNS = ("seconds", "peak GB", "F1", "recall at FPR 1e-3", "rare-class recall")


def quality(labels: np.ndarray, scores: np.ndarray, predicted: np.ndarray) -> tuple[float, float, float]:
    """By scikit-learn, on the test rows, for us and the peers alike."""
    from sklearn.metrics import f1_score, roc_curve

    fpr, recall, _ = roc_curve(labels > 0, scores, drop_intermediate=False)
    rare = (np.bincount(labels) < RARE_ROWS)[labels] & (labels > 0)
    return (
        f1_score(labels > 0, predicted),
        recall[fpr <= LOW_FPR].max(),
        predicted[rare].mean() if rare.any() else np.nan,
    )


def job_for(data: Path, model: str, scaler: str, **choices: Any) -> Any:
    from baserate.datasets.load import load
    from baserate.datasets.source import Source
    from baserate.engine.core.experiment import Experiment
    from baserate.engine.pipeline.job import plan

    return plan(Experiment(Source(str(data)), model, scaler, **choices), load(data))


def export_split(data: Path, folder: Path, seed: int = 0) -> None:
    """What a peer starts from, at no cost to it: the imputed, encoded matrix of each part."""
    from baserate.engine.core.parts import Part
    from baserate.engine.features.encoding import TableEncoder
    from baserate.engine.pipeline.prepare import prepare_split

    split_data = prepare_split(job_for(data, "majority", "none", seed=seed))
    encoder = TableEncoder(split_data.table, split_data.rows(Part.TRAIN), "none")
    for part in (Part.TRAIN, Part.VALIDATION, Part.TEST):
        np.save(folder / f"X{part}.npy", encoder.matrix(split_data.rows(part)))
        np.save(folder / f"y{part}.npy", split_data.labels[split_data.rows(part)])


def ours(data: Path, model: str, scaler: str, seed: int = 0) -> Score:
    """From the parsed table: finding equal rows, the split, imputing, scaling, fitting and scoring."""
    from baserate.engine.core.parallel import parallel_config, usable_cores
    from baserate.engine.pipeline.execute import execute

    with parallel_config(usable_cores()):
        execute(job_for(Path("demo/thursday-web"), model, scaler))  # imports and kernels, as a warm worker has them
        job = job_for(data, model, scaler, seed=seed)
        seconds, result = timed(lambda: execute(job))
    test = result.done.test
    return Score(seconds, peak_gb(), *quality(test.labels, test.scores, test.predicted))


def peer(folder: Path, model: str, name: str, scaler: str) -> Score:
    """From the matrix: scaling, fitting and scoring."""
    from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

    warnings.simplefilter("ignore")
    (X, X_validation, X_test), (y, _, labels) = (
        [np.load(folder / f"{kind}{part}.npy") for part in range(3)] for kind in "Xy"
    )
    most, power = PARTS.get(model) or (SLOW_PART if name not in QUICK.get(model, ()) else (len(y), 1))
    step = -(-len(y) // most)
    growth = len(y) / len(y[::step])
    X, X_validation, X_test, y, labels = (rows[::step] for rows in (X, X_validation, X_test, y, labels))

    def fit_and_score(X: np.ndarray, y: np.ndarray, asked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scale = {"none": FunctionTransformer, "minmax": MinMaxScaler, "standard": StandardScaler}[scaler]()
        return scores_of(PEERS[model][name]().fit(scale.fit_transform(X), (y > 0).astype(int)), scale.transform(asked))

    few = slice(None, None, max(1, len(y) // 300))
    fit_and_score(X[few], y[few], X[few])  # imports and thread pools
    asked = np.concatenate([X_validation, X_test])
    seconds, answers = timed(lambda: fit_and_score(X, y, asked))
    score = Score(seconds, peak_gb(), *quality(labels, *(answer[-len(labels) :] for answer in answers)))
    return replace(score, seconds=seconds * growth**power, part=len(y)) if step > 1 else score


def scores_of(estimator: Any, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scores and decisions from a single pass."""
    if type(estimator).__name__ == "NearestCentroid":  # its own scores are not distances
        from sklearn.metrics import euclidean_distances

        scores, threshold = euclidean_distances(X, estimator.centroids_) @ [1, -1], 0.0
    elif hasattr(estimator, "decision_function"):
        scores, threshold = estimator.decision_function(X), 0.0
    else:
        scores, threshold = (
            estimator.predict_proba(X)[:, 1] if hasattr(estimator, "predict_proba") else estimator.predict(X),
            0.5,
        )
    return scores, scores > threshold


def all_peers(folder: Path, model: str, scaler: str) -> dict[str, Score]:
    return {name: steady(peer, folder, model, name, scaler) for name in PEERS[model]}


def steady(function: Any, *arguments: Any) -> Score:
    """Short measurements are noisy, so they are the best of three."""
    scores = [apart(function, *arguments)]
    scores += [apart(function, *arguments) for _ in range(2 * (scores[0].seconds < 1))]
    return min(scores, key=lambda score: score.seconds)
