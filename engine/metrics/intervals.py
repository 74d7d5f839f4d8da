"""95% intervals."""

import numpy as np
from scipy.special import betaincinv

Interval = tuple[float, float]
RESAMPLES = 400


def clopper_pearson(hits: int, trials: int) -> Interval:
    low = betaincinv(hits, trials - hits + 1, 0.025) if hits else 0.0
    high = betaincinv(hits + 1, trials - hits, 0.975) if hits < trials else 1.0
    return float(low), float(high)


class GroupBootstrap:
    """Resamples whole groups of equal rows, since their copies are not independent evidence.

    `cells` says what became of each row, such as its cell of a confusion matrix.
    """

    def __init__(self, cells: np.ndarray, groups: np.ndarray) -> None:
        self.cells, cells = np.unique(cells, return_inverse=True)
        # Groups with the same rows in the same cells are interchangeable, so draw how many of each kind.
        marks = np.random.default_rng(0).integers(1 << 63, size=len(self.cells), dtype=np.uint64)
        kind_of_group = np.zeros(int(groups.max()) + 1, np.uint64)
        np.add.at(kind_of_group, groups, marks[cells])
        present = np.flatnonzero(kind_of_group)
        kinds, counts = np.unique(kind_of_group[present], return_counts=True)
        kind_of_row = np.searchsorted(kinds, kind_of_group[groups])
        rows = np.bincount(kind_of_row * len(self.cells) + cells, minlength=len(kinds) * len(self.cells))
        drawn = np.random.default_rng(0).multinomial(len(present), counts / len(present), RESAMPLES)
        self.counts = drawn @ (rows.reshape(len(kinds), -1) / counts[:, None])  # resamples x cells


def central(resampled: np.ndarray) -> Interval | None:
    """The middle 95% of the resamples in which the statistic is defined."""
    values = resampled[~np.isnan(resampled)]
    return (float(np.quantile(values, 0.025)), float(np.quantile(values, 0.975))) if len(values) else None
