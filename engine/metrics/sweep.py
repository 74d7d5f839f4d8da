"""The threshold sweep: one pass over the sorted scores that gives every curve, area and operating point."""

import numpy as np

from baserate.datasets.common.kernels import kernel
from baserate.engine.metrics.curve import Curve


def sweep(scores: np.ndarray, is_attack: np.ndarray, weights: np.ndarray | None = None) -> Curve:
    """Count the true and false positives at every distinct score. Raises ValueError if a score is NaN."""
    scores, is_attack = np.array(scores, np.float64, copy=None), np.asarray(is_attack, bool)
    if np.isnan(scores).any():
        raise ValueError("A score is NaN.")
    if weights is None:  # sorting values is several times faster than sorting indices
        ordered, benign = _benign_first(scores, is_attack)
        ordered[:benign].sort()
        ordered[benign:].sort()
        weights = np.empty(0)
    else:
        order = np.lexsort((scores, is_attack))
        order = order[weights[order] > 0]
        ordered, weights = scores[order], weights[order].astype(np.float64)
        benign = len(order) - int(is_attack[order].sum())
    counts = np.empty((3, len(ordered)))
    points, roc_area, precision_area = _merge(ordered, weights, benign, counts)
    thresholds, tp, fp = counts[:, :points]
    return Curve(thresholds, tp, fp, np.array([roc_area, precision_area]))


@kernel
def _benign_first(scores: np.ndarray, is_attack: np.ndarray) -> tuple[np.ndarray, int]:
    """Partition the scores, benign rows first, and return them with the number of benign rows."""
    ordered = np.empty(len(scores))
    low, high = 0, len(scores) - 1
    for row in range(len(scores)):
        # Branch-free for speed: write at both ends, and advance only the end that the row belongs to.
        ordered[low] = ordered[high] = scores[row]
        low += 1 - is_attack[row]
        high -= is_attack[row]
    return ordered, low


@kernel
def _merge(ordered: np.ndarray, weights: np.ndarray, benign: int, counts: np.ndarray) -> tuple[int, float, float]:
    """Merge the two classes' sorted scores, highest first, into `counts`. Return the point count and both areas.

    Tied scores make one point. Empty `weights` means that every weight is 1.
    """
    next_benign, next_attack = benign - 1, len(ordered) - 1
    tp = fp = previous_tp = previous_fp = roc_area = precision_area = 0.0
    points = 0
    for remaining in range(len(ordered) - 1, -1, -1):
        takes_attack = _attack_is_next(ordered, benign, next_benign, next_attack)
        row = next_attack if takes_attack else next_benign
        weight = weights[row] if len(weights) else 1.0
        # Arithmetic instead of an `if`: the next row's class is unpredictable, so a branch would be slow.
        tp += weight * takes_attack
        fp += weight * (1 - takes_attack)
        next_attack -= takes_attack
        next_benign -= 1 - takes_attack
        score = ordered[row]
        if remaining and (
            (next_benign >= 0 and ordered[next_benign] == score)
            or (next_attack >= benign and ordered[next_attack] == score)
        ):
            continue
        roc_area += (fp - previous_fp) * (tp + previous_tp) / 2
        precision_area += (tp - previous_tp) * tp / (tp + fp)
        counts[0, points], counts[1, points], counts[2, points] = score, tp, fp
        previous_tp, previous_fp = tp, fp
        points += 1
    return points, roc_area, precision_area


@kernel
def _attack_is_next(ordered: np.ndarray, benign: int, next_benign: int, next_attack: int) -> bool:
    return (next_attack >= benign) & ((next_benign < 0) | (ordered[next_attack] >= ordered[next_benign]))
