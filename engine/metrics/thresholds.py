"""The threshold for a target false-positive rate."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from baserate.engine.metrics.curve import Curve

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Threshold:
    target_fpr: float
    value: float | None  # a row is flagged at or above it; None if no threshold meets the target
    resolvable: bool  # there are enough benign rows to measure an FPR this low
    lowest_fpr: float | None  # the lowest that any threshold reaches on the calibration rows


def allowed_false_alarms(benign: int, target_fpr: float, design_effect: float = 1.0) -> int | None:
    """Return how many benign rows a threshold may flag and still meet the target FPR with 95% confidence.

    This is the Neyman-Pearson order statistic (Tong, Feng and Li, 2018). None means that even 0 is too many.
    """

    def is_too_many(flagged: int) -> bool:
        return bool(betainc(flagged / design_effect + 1, (benign - flagged) / design_effect, target_fpr) < CONFIDENCE)

    too_many = bisect_left(range(benign), True, key=is_too_many)
    return too_many - 1 if too_many else None


def benign_rows_needed(target_fpr: float, design_effect: float = 1.0) -> int:
    """Return how many benign rows it takes to resolve a target FPR: about 3 / target, if they are independent."""
    return math.ceil(design_effect * math.log(1 - CONFIDENCE) / math.log1p(-target_fpr)) if target_fpr < 1 else 1


def confident_threshold(curve: Curve, target_fpr: float, design_effect: float) -> Threshold:
    """Return a threshold that meets the target with 95% confidence. With too few rows, it flags no benign row."""
    allowed = allowed_false_alarms(int(curve.benign), target_fpr, design_effect)
    value = _above_next_benign(curve, allowed or 0) if target_fpr < 1 else -math.inf
    return Threshold(target_fpr, value, allowed is not None, _lowest_fpr(curve))


def empirical_threshold(curve: Curve, target_fpr: float) -> Threshold:
    """Read the threshold off the curve, as papers do. On new rows it misses the target about half of the time."""
    resolvable = curve.benign * target_fpr >= 1 - 1e-9
    return Threshold(target_fpr, curve.threshold_within(target_fpr), resolvable, _lowest_fpr(curve))


def _above_next_benign(curve: Curve, allowed: int) -> float | None:
    """Return a threshold between the highest benign score that must stay unflagged and the next higher score.

    Ties are never split.
    """
    if not curve.benign:
        return None
    point = int(np.searchsorted(curve.fp, allowed, side="right"))
    next_higher = float(curve.thresholds[point - 1]) if point else None
    return threshold_above(float(curve.thresholds[point]), next_higher, has_tied_attack=bool(curve.tp[0]))


def threshold_above(unflagged: float, flagged: float | None, *, has_tied_attack: bool) -> float | None:
    """Return a threshold between a score and the next higher one, `flagged`, which is None above the top score."""
    if flagged is None:
        # If attacks tie with benign rows at the top score, as in a full tree, no threshold separates them.
        return None if has_tied_attack or unflagged == math.inf else math.nextafter(unflagged, math.inf)
    middle = unflagged / 2 + flagged / 2
    return middle if unflagged < middle else flagged


def _lowest_fpr(curve: Curve) -> float | None:
    return float(curve.fp[0] / curve.benign) if curve.benign else None
