"""95% intervals, on the effective number of rows: their count over their design effect."""

from collections.abc import Mapping

import numpy as np
from scipy.special import betaincinv

from baserate.engine.metrics.confusion import ClassCounts

Interval = tuple[float, float]


def clopper_pearson(hits: int, splits: int, design_effect: float = 1.0) -> Interval:
    successes, failures = hits / design_effect, (splits - hits) / design_effect
    low = betaincinv(successes, failures + 1, 0.025) if successes else 0.0
    high = betaincinv(successes + 1, failures, 0.975) if failures else 1.0
    return float(low), float(high)


def metric_intervals(matrix: np.ndarray, design_effects: np.ndarray, binary: bool) -> Mapping[str, Interval | None]:
    """An interval for every metric of a confusion matrix, by MOVER (Zou and Donner, 2008).

    Each class's recall, and then its size, is moved to either end of its own interval. The changes that this
    makes to a metric are added in quadrature. A metric that is one class's recall gets that class's interval.
    """
    tally = ClassCounts.of_matrix(matrix)
    present = np.flatnonzero(tally.support).tolist()
    moved = [each for label in present for each in _at_ends(tally, matrix, label, design_effects)]
    moved_metrics = ClassCounts(*np.array(moved).swapaxes(0, 1)).metrics(binary)
    intervals: dict[str, Interval | None] = {}
    for name, value in tally.metrics(binary).items():
        changes = np.nan_to_num(moved_metrics[name] - value)
        low, high = value - np.linalg.norm(changes.clip(max=0)), value + np.linalg.norm(changes.clip(min=0))
        least = -1.0 if name == "mcc" else 0.0
        intervals[name] = None if np.isnan(value) else (max(float(low), least), min(float(high), 1.0))
    return intervals


def _at_ends(tally: ClassCounts, matrix: np.ndarray, label: int, design_effects: np.ndarray) -> list[np.ndarray]:
    """The tally's three arrays, with this class's recall or size at each end of its interval."""
    row, support = matrix[label].astype(np.float64), tally.support[label]
    is_external = np.arange(len(row)) == label
    # Further errors go where this class's errors went, or else to the other classes by their sizes.
    wrong = next(
        each for each in (row * ~is_external, tally.support * ~is_external, ~is_external, is_external) if each.any()
    )
    recalls = clopper_pearson(row[label], support, design_effects[label])
    rows = [support * (recall * is_external + (1 - recall) * wrong / wrong.sum()) for recall in recalls]
    growth = 1 + 1.96 * np.sqrt(design_effects[label] / support)
    rows += [row * growth, row / growth]
    changes = (new - row for new in rows)
    return [
        np.array(
            [tally.tp + change * is_external, tally.support + change.sum() * is_external, tally.predicted + change]
        )
        for change in changes
    ]
