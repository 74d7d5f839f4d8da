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
    resolvable: bool
    lowest_fpr: float | None  # that any threshold reaches on the rows that set it


def allowed_false_alarms(benign: int, target_fpr: float, design_effect: float = 1.0) -> int | None:
    """The Neyman-Pearson order statistic (Tong, Feng and Li, 2018). None if even 0 is too many.

    A threshold that flags this many of the benign rows keeps the target on rows like them, with 95% confidence.
    """

    def is_too_many(flagged: int) -> bool:
        return bool(betainc(flagged / design_effect + 1, (benign - flagged) / design_effect, target_fpr) < CONFIDENCE)

    too_many = bisect_left(range(benign), True, key=is_too_many)
    return too_many - 1 if too_many else None


def benign_rows_needed(target_fpr: float, design_effect: float = 1.0) -> int:
    """The benign rows that resolve a target: about 3 / target, if they are independent."""
    return math.ceil(design_effect * math.log(1 - CONFIDENCE) / math.log1p(-target_fpr)) if target_fpr < 1 else 1


def confident_threshold(curve: Curve, target_fpr: float, design_effect: float) -> Threshold:
    """Where the rows are too few for the target, the threshold flags none of them that is benign."""
    allowed = allowed_false_alarms(int(curve.benign), target_fpr, design_effect)
    value = _above_next_benign(curve, allowed or 0) if target_fpr < 1 else -math.inf
    return Threshold(target_fpr, value, allowed is not None, _lowest_fpr(curve))


def empirical_threshold(curve: Curve, target_fpr: float) -> Threshold:
    """Read off the curve, as papers do. It keeps the target on these rows, and on others about half of the time."""
    resolvable = curve.benign * target_fpr >= 1 - 1e-9
    return Threshold(target_fpr, curve.threshold_within(target_fpr), resolvable, _lowest_fpr(curve))


def _above_next_benign(curve: Curve, allowed: int) -> float | None:
    """Between the highest benign score that must pass and the next score up. Ties are never split."""
    if not curve.benign:
        return None
    point = int(np.searchsorted(curve.fp, allowed, side="right"))
    passing = float(curve.thresholds[point])
    if point == 0:
        # Where attacks share the top score, as in a full tree, the model has no higher one to give.
        return None if curve.tp[0] or passing == math.inf else math.nextafter(passing, math.inf)
    flagged = float(curve.thresholds[point - 1])
    middle = passing / 2 + flagged / 2
    return middle if passing < middle else flagged


def _lowest_fpr(curve: Curve) -> float | None:
    return float(curve.fp[0] / curve.benign) if curve.benign else None
