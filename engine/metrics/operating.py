"""Operating points: a threshold set on one part, what it gives on the test rows, and at a base rate."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from baserate.engine.metrics.curve import Curve
from baserate.engine.metrics.intervals import Interval, clopper_pearson

TARGETS = (0.0, 1e-5, 1e-4, 1e-3, 1e-2)


def precision_at(base_rate: float, recall: float, fpr: float) -> float | None:
    alarms = base_rate * recall + (1 - base_rate) * fpr
    return base_rate * recall / alarms if alarms else None


@dataclass(frozen=True)
class Counts:
    """What one decision rule does to the test rows."""

    caught: int
    attacks: int
    false: int
    benign: int

    @classmethod
    def of(cls, flagged: np.ndarray, is_attack: np.ndarray) -> Self:
        masks = flagged & is_attack, is_attack, flagged & ~is_attack, ~is_attack
        return cls(*(int(np.count_nonzero(mask)) for mask in masks))

    @property
    def f1(self) -> float | None:
        return 2 * self.caught / (self.caught + self.false + self.attacks) if self.attacks else None

    @property
    def recall(self) -> float | None:
        return self.caught / self.attacks if self.attacks else None

    @property
    def fpr(self) -> float | None:
        return self.false / self.benign if self.benign else None

    @property
    def precision(self) -> float | None:
        return self.caught / (self.caught + self.false) if self.attacks and self.caught + self.false else None

    @property
    def recall_interval(self) -> Interval:
        return clopper_pearson(self.caught, self.attacks)

    @property
    def fpr_interval(self) -> Interval:
        return clopper_pearson(self.false, self.benign)

    def precision_interval(self, base_rate: float) -> Interval | None:
        """From the worst and best ends of both intervals, so a little wider than 95%."""
        if not (self.attacks and self.benign and self.caught + self.false):
            return None
        recall, fpr = self.recall_interval, self.fpr_interval
        return precision_at(base_rate, recall[0], fpr[1]) or 0.0, precision_at(base_rate, recall[1], fpr[0]) or 0.0

    def precision_at(self, base_rate: float) -> float | None:
        """With no false alarm seen this is the interval's lower end, never 1."""
        if self.recall is None or self.fpr is None or not self.caught + self.false:
            return None
        if self.false:
            return precision_at(base_rate, self.recall, self.fpr)
        return precision_at(base_rate, self.recall_interval[0], self.fpr_interval[1])


@dataclass(frozen=True)
class OperatingPoint:
    target_fpr: float
    resolvable: bool
    threshold: float | None
    counts: Counts | None  # None when no threshold meets the target
    lowest_fpr: float | None  # that any threshold reaches on the calibration rows

    @property
    def misses_target(self) -> bool:
        """On the test rows, by more than chance."""
        return bool(self.resolvable and self.counts and self.counts.fpr_interval[0] > self.target_fpr)


def operating_point(calibration: Curve, test: Curve, target_fpr: float) -> OperatingPoint:
    threshold = calibration.threshold_within(target_fpr)
    counts = None
    if threshold is not None:
        caught, false = test.flagged_at(threshold)
        counts = Counts(caught, int(test.attacks), false, int(test.benign))
    return OperatingPoint(
        target_fpr=target_fpr,
        resolvable=min(calibration.benign, test.benign) * target_fpr >= 1 - 1e-9,
        threshold=threshold,
        counts=counts,
        lowest_fpr=float(calibration.false[0] / calibration.benign) if calibration.benign else None,
    )


def leading_target(calibration: Curve, test: Curve) -> float:
    """The lowest target that the data resolves, or else the highest there is."""
    resolvable = (target for target in TARGETS if operating_point(calibration, test, target).resolvable)
    return next(resolvable, TARGETS[-1])
