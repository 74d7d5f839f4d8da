"""The simple detectors, against which an elaborate one has to earn its cost."""

import numpy as np
from sklearn import ensemble

from baserate.engine.core.parallel import blocks, in_parallel
from baserate.engine.models.base import Detector


class Boxplot(Detector):
    """Tukey's fences on every column. A row scores by its worst column: the IQRs that it lies outside the box."""

    def __init__(self, factor: float = 1.5):
        self.factor = factor

    def _fit(self, X: np.ndarray, weights: np.ndarray) -> None:
        if not 0 <= self.factor < np.inf:
            raise ValueError("factor must be a number, 0 or more.")
        self.quartiles_ = np.array([_quartiles(column, weights) for column in X.T]).T
        self.deviations_ = np.array([column.std() or 1.0 for column in X.T])
        self.threshold_ = float(self.factor)

    @property
    def fences_(self) -> np.ndarray:
        """The low fences and the high ones, by column."""
        first, third = self.quartiles_
        return np.array([first - self.factor * (third - first), third + self.factor * (third - first)])

    def anomaly_score(self, X: np.ndarray) -> np.ndarray:
        worst = np.full(len(X), -0.5)  # the middle of a box
        for column, first, third, deviation in zip(X.T, *self.quartiles_, self.deviations_, strict=True):
            outside = np.maximum(first - column, column - third)
            if third > first:
                np.maximum(worst, outside / (third - first), out=worst)
            else:  # both fences lie on the box, so any other value is past them; standard deviations say how far
                np.maximum(worst, self.factor + outside / deviation, out=worst, where=outside > 0)
        return worst


def _quartiles(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """As NumPy interpolates them, with weights that count as repeats."""
    if (weights == 1).all():
        return np.quantile(values, [0.25, 0.75])
    order = np.argsort(values)
    ends = np.cumsum(weights[order])
    whole, fraction = np.divmod(np.array([0.25, 0.75]) * max(ends[-1] - 1, 0), 1)
    below, above = values[order[np.searchsorted(ends, [whole, whole + 1], side="right").clip(max=len(ends) - 1)]]
    return below + fraction * (above - below)


class IsolationForest(Detector):
    """scikit-learn's, with the score and the threshold of Liu et al. (2008)."""

    def __init__(self, n_estimators: int = 100, max_samples: int = 256, random_state: int = 0):
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.random_state = random_state

    def _fit(self, X: np.ndarray, weights: np.ndarray) -> None:
        samples = min(self.max_samples, len(X))
        forest = ensemble.IsolationForest(
            n_estimators=self.n_estimators, max_samples=samples, random_state=self.random_state
        )
        # Its trees each see a few hundred rows, but each pays for all that it is given.
        most = self.n_estimators * samples
        rows = np.random.default_rng(self.random_state).permutation(len(X))[:most] if len(X) > most else slice(None)
        self.forest_ = forest.fit(_single(X[rows]))
        self.threshold_ = 0.5

    def anomaly_score(self, X: np.ndarray) -> np.ndarray:
        scores = in_parallel(lambda block: self.forest_.score_samples(_single(X[block])), blocks(len(X), 32_768))
        return -np.concatenate(scores)


def _single(X: np.ndarray) -> np.ndarray:
    most = np.finfo(np.float32).max / 2
    return X.clip(-most, most).astype(np.float32)
