"""Simple anomaly detectors, as baselines for more complex ones."""

import numpy as np
from sklearn import ensemble

from baserate.engine.core.parallel import blocks, in_parallel
from baserate.engine.models.base import Detector


class Boxplot(Detector):
    """Tukey's fences on every column.

    A row's score is its distance beyond the nearer quartile, in IQRs, in the column where that is largest.
    """

    def __init__(self, factor: float = 1.5):
        self.factor = factor

    def _fit(self, X: np.ndarray, weights: np.ndarray) -> None:
        if not 0 <= self.factor < np.inf:
            raise ValueError("factor must be a finite number, 0 or more.")
        self.quartiles_ = np.array([_quartiles(column, weights) for column in X.T]).T
        self.stds_ = np.array([_std(column, weights) or 1.0 for column in X.T])
        self.threshold_ = float(self.factor)

    @property
    def fences_(self) -> np.ndarray:
        """The lower and upper fences, with shape (2, columns)."""
        q1, q3 = self.quartiles_
        return np.array([q1 - self.factor * (q3 - q1), q3 + self.factor * (q3 - q1)])

    def anomaly_score(self, X: np.ndarray) -> np.ndarray:
        scores = np.full(len(X), -0.5)  # the lowest possible score, midway between the quartiles
        for column, q1, q3, std in zip(X.T, *self.quartiles_, self.stds_, strict=True):
            distance = np.maximum(q1 - column, column - q3)
            if q3 > q1:
                np.maximum(scores, distance / (q3 - q1), out=scores)
            else:  # the IQR is 0, so any other value is an outlier; measure its distance in standard deviations
                np.maximum(scores, self.factor + distance / std, out=scores, where=distance > 0)
        return scores


def _quartiles(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the first and third quartiles, interpolated like `np.quantile`. Weights count as repeated values."""
    if (weights == 1).all():
        return np.quantile(values, [0.25, 0.75])
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    rank, fraction = np.divmod(np.array([0.25, 0.75]) * max(cumulative[-1] - 1, 0), 1)
    positions = np.searchsorted(cumulative, [rank, rank + 1], side="right").clip(max=len(cumulative) - 1)
    below, above = values[order[positions]]
    return below + fraction * (above - below)


def _std(values: np.ndarray, weights: np.ndarray) -> float:
    """Return the standard deviation. Weights count as repeated values."""
    if (weights == 1).all():
        return values.std()
    shifted = values - values[0]  # so that a constant column gives exactly 0
    deviations = shifted - np.average(shifted, weights=weights)
    return np.sqrt(np.average(deviations**2, weights=weights))


class IsolationForest(Detector):
    """scikit-learn's isolation forest, with the score and threshold of Liu et al. (2008). Ignores sample weights."""

    def __init__(self, n_estimators: int = 100, max_samples: int = 256, random_state: int = 0):
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.random_state = random_state

    def _fit(self, X: np.ndarray, weights: np.ndarray) -> None:
        samples = min(self.max_samples, len(X))
        forest = ensemble.IsolationForest(
            n_estimators=self.n_estimators, max_samples=samples, random_state=self.random_state
        )
        # Each tree uses a few hundred rows, but its fitting time grows with all of X, so subsample first.
        max_rows = self.n_estimators * samples
        if len(X) > max_rows:
            X = X[np.random.default_rng(self.random_state).permutation(len(X))[:max_rows]]
        self.forest_ = forest.fit(_to_float32(X))
        self.threshold_ = 0.5

    def anomaly_score(self, X: np.ndarray) -> np.ndarray:
        scores = in_parallel(lambda block: self.forest_.score_samples(_to_float32(X[block])), blocks(len(X), 32_768))
        return -np.concatenate(scores)


def _to_float32(X: np.ndarray) -> np.ndarray:
    limit = np.finfo(np.float32).max / 2
    return X.clip(-limit, limit).astype(np.float32)
