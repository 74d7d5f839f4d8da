"""Operating points: a threshold, its counts on the test rows, and its precision at a given base rate."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from baserate.engine.core.deployment import Deployment
from baserate.engine.metrics.intervals import Interval, clopper_pearson
from baserate.engine.metrics.thresholds import Threshold

TARGETS = (0.0, 1e-5, 1e-4, 1e-3, 1e-2)


def precision_at(base_rate: float, recall: float, fpr: float) -> float | None:
    alarms = base_rate * recall + (1 - base_rate) * fpr
    return base_rate * recall / alarms if alarms else None


@dataclass(frozen=True)
class Counts:
    """The true and false positives of one decision rule, and the class sizes."""

    tp: int
    attacks: int
    fp: int
    benign: int
    attack_effect: float = 1.0  # design effects: this many rows are worth one independent row
    benign_effect: float = 1.0

    @classmethod
    def of(cls, flagged: np.ndarray, is_attack: np.ndarray) -> Self:
        masks = flagged & is_attack, is_attack, flagged & ~is_attack, ~is_attack
        return cls(*(int(np.count_nonzero(mask)) for mask in masks))

    @classmethod
    def of_matrix(cls, matrix: np.ndarray) -> Self:
        """Count from a confusion matrix. It has no design effects, so do not use the result for intervals."""
        flagged = matrix[:, 1:].sum(axis=1)
        return cls(int(flagged[1:].sum()), int(matrix[1:].sum()), int(flagged[0]), int(matrix[0].sum()))

    @property
    def f1(self) -> float | None:
        return 2 * self.tp / (self.tp + self.fp + self.attacks) if self.attacks else None

    @property
    def recall(self) -> float | None:
        return self.tp / self.attacks if self.attacks else None

    @property
    def fpr(self) -> float | None:
        return self.fp / self.benign if self.benign else None

    @property
    def expected_fpr(self) -> float | None:
        """The FPR to expect on new rows. Zero false alarms count as 0.5, since the true FPR is not 0."""
        return max(self.fp, 0.5) / self.benign if self.benign else None

    def false_alarms_per_day(self, deployment: Deployment) -> float | None:
        flags_nothing = self.attacks and not self.tp + self.fp
        fpr = self.fpr if flags_nothing else self.expected_fpr
        return None if fpr is None else fpr * (1 - deployment.base_rate) * deployment.flows_per_day

    @property
    def precision(self) -> float | None:
        return self.tp / (self.tp + self.fp) if self.attacks and self.tp + self.fp else None

    @property
    def recall_interval(self) -> Interval:
        return clopper_pearson(self.tp, self.attacks, self.attack_effect)

    @property
    def fpr_interval(self) -> Interval:
        return clopper_pearson(self.fp, self.benign, self.benign_effect)

    def precision_interval(self, base_rate: float) -> Interval | None:
        """Combine the worst and the best ends of the recall and FPR intervals. Coverage is a little over 95%."""
        if not (self.attacks and self.benign and self.tp + self.fp):
            return None
        recall, fpr = self.recall_interval, self.fpr_interval
        return precision_at(base_rate, recall[0], fpr[1]) or 0.0, precision_at(base_rate, recall[1], fpr[0]) or 0.0

    def precision_at(self, base_rate: float) -> float | None:
        if self.recall is None or self.expected_fpr is None or not self.tp + self.fp:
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
        """Whether the test FPR exceeds the target, even if only by chance."""
        return bool(self.counts and (self.counts.fpr or 0) > self.target_fpr)

    @property
    def misses_target(self) -> bool:
        """Whether the whole 95% interval of the test FPR lies above the target."""
        return bool(self.counts and self.counts.fpr_interval[0] > self.target_fpr)


def rates_to_json(counts: Counts | None, deployment: Deployment) -> dict[str, Any]:
    known = counts or Counts(0, 0, 0, 0)
    return {
        "fpr": known.fpr,
        "fpr_interval": known.fpr_interval if known.benign else None,
        "recall": known.recall,
        "recall_interval": known.recall_interval if known.attacks else None,
        "precision": known.precision,
        "precision_at_base_rate": known.precision_at(deployment.base_rate),
        "precision_at_base_rate_interval": known.precision_interval(deployment.base_rate),
        "precision_at_base_rate_is_lower_bound": False,
        "false_alarms_per_day": known.false_alarms_per_day(deployment),
        "counts": counts
        and {"caught": counts.tp, "attacks": counts.attacks, "false": counts.fp, "benign": counts.benign},
        "design_effects": counts and {"recall": counts.attack_effect, "fpr": counts.benign_effect},
    }
