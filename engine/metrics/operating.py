"""Operating points: a threshold set on one part, what it gives on the test rows, and at a base rate."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from baserate.engine.metrics.intervals import Interval, clopper_pearson
from baserate.engine.metrics.thresholds import Threshold
from baserate.engine.reading import Reading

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
    attack_effect: float = 1.0  # design effects: this many rows are worth one independent row
    benign_effect: float = 1.0

    @classmethod
    def of(cls, flagged: np.ndarray, is_attack: np.ndarray) -> Self:
        masks = flagged & is_attack, is_attack, flagged & ~is_attack, ~is_attack
        return cls(*(int(np.count_nonzero(mask)) for mask in masks))

    @classmethod
    def of_matrix(cls, matrix: np.ndarray) -> Self:
        """Without design effects, so not for intervals."""
        flagged = matrix[:, 1:].sum(axis=1)
        return cls(int(flagged[1:].sum()), int(matrix[1:].sum()), int(flagged[0]), int(matrix[0].sum()))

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
    def expected_fpr(self) -> float | None:
        """What to expect of further rows. No false alarm counts as half of one, since the FPR is not 0."""
        return max(self.false, 0.5) / self.benign if self.benign else None

    def false_alarms_a_day(self, reading: Reading) -> float | None:
        flags_nothing = self.attacks and not self.caught + self.false
        fpr = self.fpr if flags_nothing else self.expected_fpr
        return None if fpr is None else fpr * (1 - reading.base_rate) * reading.flows_per_day

    @property
    def precision(self) -> float | None:
        return self.caught / (self.caught + self.false) if self.attacks and self.caught + self.false else None

    @property
    def recall_interval(self) -> Interval:
        return clopper_pearson(self.caught, self.attacks, self.attack_effect)

    @property
    def fpr_interval(self) -> Interval:
        return clopper_pearson(self.false, self.benign, self.benign_effect)

    def precision_interval(self, base_rate: float) -> Interval | None:
        """From the worst and best ends of both intervals, so a little wider than 95%."""
        if not (self.attacks and self.benign and self.caught + self.false):
            return None
        recall, fpr = self.recall_interval, self.fpr_interval
        return precision_at(base_rate, recall[0], fpr[1]) or 0.0, precision_at(base_rate, recall[1], fpr[0]) or 0.0

    def precision_at(self, base_rate: float) -> float | None:
        if self.recall is None or self.expected_fpr is None or not self.caught + self.false:
            return None
        return precision_at(base_rate, self.recall, self.expected_fpr)


@dataclass(frozen=True)
class OperatingPoint:
    threshold: Threshold
    counts: Counts | None  # None when no threshold meets the target

    @property
    def target_fpr(self) -> float:
        return self.threshold.target_fpr

    @property
    def is_above_target(self) -> bool:
        """On the test rows, if only by chance."""
        return bool(self.counts and (self.counts.fpr or 0) > self.target_fpr)

    @property
    def misses_target(self) -> bool:
        """On the test rows, by more than chance."""
        return bool(self.counts and self.counts.fpr_interval[0] > self.target_fpr)
