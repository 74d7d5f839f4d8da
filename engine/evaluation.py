"""A finished result's metrics under one decision rule: the model's own, or a threshold's."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from baserate.engine.metrics.confusion import POOLED, Tally, cells_of, confusion_matrix, defined
from baserate.engine.metrics.curve import AUC_BOUND
from baserate.engine.metrics.intervals import GroupBootstrap, Interval, central
from baserate.engine.metrics.operating import TARGETS, Counts, OperatingPoint, leading_target, operating_point
from baserate.engine.result import Outcome, Result, Scored

ATTACK = "attack"

_own_decisions: "WeakKeyDictionary[Result, Evaluation]" = WeakKeyDictionary()


@dataclass(frozen=True)
class ClassFigures:
    name: str
    trained: int
    support: int
    distinct: int
    right: int  # in a binary task, an attack that is flagged at all
    precision: float | None  # a binary model names no attack, so there it has none
    f1: float | None
    novel: int  # test rows with no equal in training
    novel_right: int

    @property
    def recall(self) -> float | None:
        return self.right / self.support if self.support else None

    @property
    def novel_recall(self) -> float | None:
        return self.novel_right / self.novel if self.novel else None


def evaluate(result: Result, target_fpr: float | None = None) -> "Evaluation":
    if target_fpr is not None and result.done.has_benign:
        return Evaluation(result.done, result.is_binary, target_fpr)
    if result not in _own_decisions:
        _own_decisions[result] = Evaluation(result.done, result.is_binary, None)
    return _own_decisions[result]


@dataclass(frozen=True, eq=False)
class Evaluation:
    outcome: Outcome
    binary: bool
    target_fpr: float | None

    @property
    def test(self) -> Scored:
        return self.outcome.test

    @property
    def names(self) -> tuple[str, ...]:
        """The classes that the model tells apart."""
        return (self.outcome.classes[0], ATTACK) if self.binary else self.outcome.classes

    def point(self, target_fpr: float) -> OperatingPoint:
        return operating_point(self.outcome.calibration.curve, self.test.curve, target_fpr)

    @cached_property
    def points(self) -> list[OperatingPoint]:
        return [self.point(target) for target in TARGETS] if self.outcome.has_benign else []

    @cached_property
    def leading_point(self) -> OperatingPoint:
        """At the user's target, or else the lowest that the data resolves."""
        lowest = leading_target(self.outcome.calibration.curve, self.test.curve)
        return self.point(lowest if self.target_fpr is None else self.target_fpr)

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.decisions(self.test)

    def decisions(self, part: Scored) -> np.ndarray:
        if self.target_fpr is None:
            return part.predicted
        threshold = self.leading_point.threshold
        return part.suspected * (False if threshold is None else part.scores >= threshold)

    def truth(self, part: Scored) -> np.ndarray:
        return np.minimum(part.labels, 1) if self.binary else part.labels

    @cached_property
    def by_class(self) -> np.ndarray:
        """Test rows by their true class, however fine, and by what the model called them."""
        shape = len(self.outcome.classes), len(self.names)
        cells = cells_of(self.test.labels, self.predicted, shape[1])
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    @cached_property
    def matrix(self) -> np.ndarray:
        if self.binary and self.target_fpr is not None:  # from the curve, as a leaderboard asks for dozens
            curve = self.test.curve
            counts = self.leading_point.counts or Counts(0, int(curve.attacks), 0, int(curve.benign))
            return np.array(
                [[counts.benign - counts.false, counts.false], [counts.attacks - counts.caught, counts.caught]]
            )
        return np.array([self.by_class[0], self.by_class[1:].sum(axis=0)]) if self.binary else self.by_class

    @cached_property
    def counts(self) -> Counts:
        flagged = self.matrix[:, 1:].sum(axis=1)
        return Counts(int(flagged[1:].sum()), int(self.matrix[1:].sum()), int(flagged[0]), int(self.matrix[0].sum()))

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        curve = self.test.curve
        return self._pooled(self.matrix) | {
            "fpr": self.counts.fpr if self.outcome.has_benign else None,
            "roc_auc": curve.roc_auc,
            "average_precision": curve.average_precision,
            "bounded_auc": curve.bounded_auc(AUC_BOUND),
        }

    @cached_property
    def validation_metrics(self) -> dict[str, float | None]:
        part = self.outcome.validation
        return self._pooled(confusion_matrix(self.truth(part), part.predicted, len(self.names)))

    def _pooled(self, matrix: np.ndarray) -> dict[str, float | None]:
        return {name: defined(value) for name, value in Tally.of_matrix(matrix).metrics(self.binary).items()}

    @cached_property
    def intervals(self) -> dict[str, Interval | None]:
        classes = len(self.names)
        bootstrap = GroupBootstrap(cells_of(self.truth(self.test), self.predicted, classes), self.test.groups)
        resampled = Tally.of_cells(bootstrap.cells, bootstrap.counts, classes).metrics(self.binary)
        return {name: central(resampled[name]) if self.metrics[name] is not None else None for name in POOLED}

    @cached_property
    def classes(self) -> list[ClassFigures]:
        test, count = self.test, len(self.outcome.classes)
        outcomes = test.labels.astype(np.int64) * 4 + ~test.seen * 2 + (self.predicted == self.truth(test))
        tallies = np.bincount(outcomes, minlength=4 * count).reshape(count, 2, 2)  # class, novel, right
        tally = Tally.of_matrix(self.matrix)
        named = [not self.binary or label == 0 for label in range(count)]
        return [
            ClassFigures(
                name=name,
                trained=int(self.outcome.trained_by_class[label]),
                support=int(tallies[label].sum()),
                distinct=int(test.distinct_by_class[label]) if tallies[label].any() else 0,
                right=int(tallies[label, :, 1].sum()),
                precision=defined(tally.precision[label]) if named[label] else None,
                f1=defined(tally.f1[label]) if named[label] else None,
                novel=int(tallies[label, 1].sum()),
                novel_right=int(tallies[label, 1, 1]),
            )
            for label, name in enumerate(self.outcome.classes)
        ]

    @property
    def seen_share(self) -> float:
        return float(self.test.seen.mean())

    @cached_property
    def novel_recall(self) -> float | None:
        """Of the attack rows that have no equal in training."""
        attacks = self.classes[self.outcome.has_benign :]
        novel = sum(figures.novel for figures in attacks)
        return sum(figures.novel_right for figures in attacks) / novel if novel else None

    def why_undefined(self) -> str | None:
        """The reason for the dashes among the metrics, if there are any."""
        if not self.outcome.has_benign:
            return "there is no benign class, so nothing to detect"
        if not self.counts.attacks:
            return "the test rows hold no attack"
        if not self.counts.benign:
            return "the test rows hold no benign row"
        return "the model gives every row the same class" if self.metrics["mcc"] is None else None
