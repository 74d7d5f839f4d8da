"""One model, ours or a peer's, on baserate's own split of some data."""

import json
import sys
import warnings
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measuring import timed
from benchmarks.peers import PEERS

LOW_FPR = 1e-3
RARE_ROWS = 100


@dataclass(frozen=True)
class Score:
    seconds: float
    f1: float
    low_fpr_recall: float
    rare_recall: float


COLUMNS = ("F1", "recall at FPR 1e-3", "rare-class recall")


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
    return Score(seconds, *quality(test.labels, test.scores, test.predicted))


def peer(folder: Path, model: str, name: str, scaler: str) -> Score:
    """From the matrix: scaling, fitting and scoring."""
    from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

    warnings.simplefilter("ignore")
    (X, X_validation, X_test), (y, _, labels) = (
        [np.load(folder / f"{kind}{part}.npy") for part in range(3)] for kind in "Xy"
    )

    def fit_and_score(X: np.ndarray, y: np.ndarray, asked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scale = {"none": FunctionTransformer, "minmax": MinMaxScaler, "standard": StandardScaler}[scaler]()
        return scores_of(PEERS[model][name]().fit(scale.fit_transform(X), (y > 0).astype(int)), scale.transform(asked))

    few = slice(None, None, max(1, len(y) // 300))
    fit_and_score(X[few], y[few], X[few])  # imports and thread pools
    asked = np.concatenate([X_validation, X_test])
    seconds, answers = timed(lambda: fit_and_score(X, y, asked))
    return Score(seconds, *quality(labels, *(answer[-len(labels) :] for answer in answers)))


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


if __name__ == "__main__":  # a peer, perhaps under another Python
    print(json.dumps(asdict(peer(Path(sys.argv[1]), *sys.argv[2:]))))
