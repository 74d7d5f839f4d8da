"""95% confidence intervals, based on the effective number of rows: their count divided by their design effect."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import betaincinv

from baserate.engine.metrics.confusion import ClassCounts

Interval = tuple[float, float]


def clopper_pearson(hits: int, trials: int, design_effect: float = 1.0) -> Interval:
    low, high = clopper_pearson_ends(hits, trials, design_effect)
    return float(low), float(high)


def clopper_pearson_ends(hits: Any, trials: Any, design_effect: float) -> tuple[np.ndarray, np.ndarray]:
    """Like `clopper_pearson`, for arrays of counts too."""
    successes, failures = hits / design_effect, (trials - hits) / design_effect
    low = np.where(successes > 0, betaincinv(successes, failures + 1, 0.025), 0.0)
    return low, np.where(failures > 0, betaincinv(successes + 1, failures, 0.975), 1.0)


def metric_intervals(matrix: np.ndarray, design_effects: np.ndarray, binary: bool) -> Mapping[str, Interval | None]:
    """Return an interval for every metric of a confusion matrix, by MOVER (Zou and Donner, 2008).

    Each class's recall, and then its size, is moved to either end of its own interval. The changes that this
    makes to a metric are added in quadrature. A metric that is one class's recall gets that class's interval.
    """
    counts = ClassCounts.of_matrix(matrix)
    present = np.flatnonzero(counts.support).tolist()
    moved = [each for label in present for each in _counts_at_interval_ends(counts, matrix, label, design_effects)]
    moved_metrics = ClassCounts(*np.array(moved).swapaxes(0, 1)).metrics(binary)
    intervals: dict[str, Interval | None] = {}
    for name, value in counts.metrics(binary).items():
        changes = np.nan_to_num(moved_metrics[name] - value)
        low, high = value - np.linalg.norm(changes.clip(max=0)), value + np.linalg.norm(changes.clip(min=0))
        minimum = -1.0 if name == "mcc" else 0.0
        intervals[name] = None if np.isnan(value) else (max(float(low), minimum), min(float(high), 1.0))
    return intervals


def _counts_at_interval_ends(
    counts: ClassCounts, matrix: np.ndarray, label: int, design_effects: np.ndarray
) -> list[np.ndarray]:
    """Return [tp, support, predicted] four times: with the class's recall, then its size, at each interval end."""
    row, support = matrix[label].astype(np.float64), counts.support[label]
    is_label = np.arange(len(row)) == label
    # Extra errors are spread like this class's observed errors, or else over the other classes by size, or evenly.
    candidates = (row * ~is_label, counts.support * ~is_label, ~is_label, is_label)
    error_weights = next(weights for weights in candidates if weights.any())
    recalls = clopper_pearson(row[label], support, design_effects[label])
    rows = [support * (recall * is_label + (1 - recall) * error_weights / error_weights.sum()) for recall in recalls]
    growth = 1 + 1.96 * np.sqrt(design_effects[label] / support)
    rows += [row * growth, row / growth]
    changes = (new - row for new in rows)
    return [
        np.array([counts.tp + change * is_label, counts.support + change.sum() * is_label, counts.predicted + change])
        for change in changes
    ]
