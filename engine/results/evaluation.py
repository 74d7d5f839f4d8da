"""A finished result's metrics under one decision rule: the model's own, or a threshold's."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from baserate.engine.metrics.confusion import ClassCounts, confusion_matrix, defined
from baserate.engine.metrics.decisions import Decisions, matrix_metrics
from baserate.engine.metrics.intervals import Interval, clopper_pearson
from baserate.engine.metrics.operating import TARGETS, Counts, OperatingPoint
from baserate.engine.metrics.rows import BENIGN, ScoredRows
from baserate.engine.metrics.table import AUC_BOUND, METRICS
from baserate.engine.metrics.thresholds import Threshold, confident_threshold, empirical_threshold
from baserate.engine.results.result import PartScores, Predictions, Result

ATTACK = "attack"
_LOOSE_TARGETS = (2e-2, 5e-2, 0.1)  # these lead where the benign rows resolve none of TARGETS

_own_decisions: "WeakKeyDictionary[Result, Evaluation]" = WeakKeyDictionary()


@dataclass(frozen=True)
class ClassFigures:
    name: str
    trained: int
    support: int
    distinct: int
    correct: int  # in a binary task, an attack that is flagged at all
    precision: float | None  # a binary model names no attack, so there it has none
    f1: float | None
    novel: int  # test rows with no equal in training
    novel_correct: int
    repeats: int  # rows that would be test rows, had they no equal in training
    design_effect: float

    @property
    def recall(self) -> float | None:
        return self.correct / self.support if self.support else None

    @property
    def recall_interval(self) -> Interval | None:
        return clopper_pearson(self.correct, self.support, self.design_effect) if self.support else None

    @property
    def novel_recall(self) -> float | None:
        return self.novel_correct / self.novel if self.novel else None


def evaluate(result: Result, target_fpr: float | None = None) -> "Evaluation":
    if result not in _own_decisions:
        is_sound = result.experiment.protocol == "sound"
        _own_decisions[result] = Evaluation(result.done, result.is_binary, is_sound, None)
    own = _own_decisions[result]
    return replace(own, target_fpr=target_fpr) if target_fpr is not None and result.done.has_benign else own


def threshold_for(rows: PartScores, target_fpr: float, is_sound: bool) -> Threshold:
    if not is_sound:
        return empirical_threshold(rows.curve, target_fpr)
    rough = rows.curve.threshold_within(target_fpr)  # the design effect is measured on the rows near the threshold
    flagged = np.zeros(len(rows), bool) if rough is None else rows.scores >= rough
    return confident_threshold(rows.curve, target_fpr, rows.design_effect(BENIGN, flagged))


def operating_point(threshold: Threshold, test: ScoredRows) -> OperatingPoint:
    return OperatingPoint(threshold, None if threshold.value is None else test.counts(test.scores >= threshold.value))


@dataclass(frozen=True, eq=False)
class Evaluation:
    predictions: Predictions
    binary: bool
    is_sound: bool
    target_fpr: float | None
    # By target. The evaluations of one result share them, so that moving the threshold works out little anew.
    _thresholds: dict[float, Threshold] = field(default_factory=dict)
    _points: dict[float, OperatingPoint] = field(default_factory=dict)

    def on(self, test: PartScores) -> "Evaluation":
        """The same rule on other test rows."""
        return Evaluation(replace(self.predictions, test=test), self.binary, self.is_sound, self.target_fpr)

    @property
    def test(self) -> PartScores:
        return self.predictions.test

    @property
    def names(self) -> tuple[str, ...]:
        """The classes that the model tells apart."""
        return (self.predictions.classes[0], ATTACK) if self.binary else self.predictions.classes

    def threshold(self, target_fpr: float) -> Threshold:
        if target_fpr not in self._thresholds:
            found = threshold_for(self.predictions.calibration, target_fpr, self.is_sound)
            # Design effects differ along the scores, so a stricter target may have a lower threshold. Use that.
            stricter = [self.threshold(each) for each in TARGETS if each < target_fpr and self.is_sound]
            for each in stricter:
                if each.resolvable and each.value is not None and (found.value is None or each.value <= found.value):
                    found = replace(each, target_fpr=target_fpr)
            can_be_checked = self.test.curve.benign * target_fpr >= 1 - 1e-9
            self._thresholds[target_fpr] = replace(found, resolvable=found.resolvable and can_be_checked)
        return self._thresholds[target_fpr]

    def point(self, target_fpr: float) -> OperatingPoint:
        if target_fpr not in self._points:
            self._points[target_fpr] = operating_point(self.threshold(target_fpr), self.test)
        return self._points[target_fpr]

    @property
    def points(self) -> list[OperatingPoint]:
        return [self.point(target) for target in TARGETS] if self.predictions.has_benign else []

    @property
    def leading_target(self) -> float:
        """The user's, or else the lowest that the data resolves."""
        if self.target_fpr is not None:
            return self.target_fpr
        targets = (*TARGETS, *_LOOSE_TARGETS) if self.is_sound else TARGETS
        return next((target for target in targets if self.threshold(target).resolvable), targets[-1])

    @property
    def leading_point(self) -> OperatingPoint:
        return self.point(self.leading_target)

    def decisions(self, rows: ScoredRows) -> Decisions:
        predicted = rows.predicted
        if self.target_fpr is not None:
            threshold = self.threshold(self.target_fpr).value
            predicted = np.zeros_like(predicted) if threshold is None else rows.top_attack * (rows.scores >= threshold)
        return Decisions(rows, predicted, len(self.predictions.classes), self.binary)

    @cached_property
    def headline(self) -> Decisions:
        return self.decisions(self.test)

    @cached_property
    def all_rows(self) -> Decisions | None:
        """The test rows and the repeats that were set aside. None if there are none."""
        return self.decisions(self.test.joined(self.predictions.repeats)) if len(self.predictions.repeats) else None

    @cached_property
    def new_rows(self) -> Decisions | None:
        """The test rows that repeat no training row. None if that is all of them, or none."""
        is_new = ~self.test.seen
        return self.decisions(self.test.take(is_new)) if is_new.any() and not is_new.all() else None

    @property
    def predicted(self) -> np.ndarray:
        return self.headline.predicted

    @property
    def by_class(self) -> np.ndarray:
        return self.headline.by_class

    @property
    def counts(self) -> Counts:
        return self.headline.counts

    @property
    def intervals(self) -> Mapping[str, Interval | None]:
        return self.headline.intervals

    def truth(self, part: ScoredRows) -> np.ndarray:
        return np.minimum(part.labels, 1) if self.binary else part.labels

    @cached_property
    def matrix(self) -> np.ndarray:
        if not self.binary or self.target_fpr is None:
            return self.headline.matrix
        # From the curve, as a leaderboard asks for dozens.
        curve, threshold = self.test.curve, self.threshold(self.target_fpr).value
        tp, fp = (0, 0) if threshold is None else curve.flagged_at(threshold)
        return np.array([[int(curve.benign) - fp, fp], [int(curve.attacks) - tp, tp]])

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        """A value for every key of METRICS."""
        values = matrix_metrics(self.matrix, self.binary)
        values["fpr"] = Counts.of_matrix(self.matrix).fpr if self.predictions.has_benign else None
        return {
            key: metric.from_curve(self.test.curve) if metric.from_curve else values[key]
            for key, metric in METRICS.items()
        }

    @cached_property
    def validation_metrics(self) -> dict[str, float | None]:
        """By the model's own decision."""
        part = self.predictions.validation
        metrics = matrix_metrics(confusion_matrix(self.truth(part), part.predicted, len(self.names)), self.binary)
        return metrics | {"roc_auc": part.curve.roc_auc, "bounded_auc": part.curve.bounded_auc(AUC_BOUND)}

    @property
    def ranking_score(self) -> float | None:
        """What runs are ranked by, on validation rows. Neither class weights nor a model's own cut moves an AUC."""
        return self.validation_metrics["bounded_auc" if self.binary else "macro_f1"]

    @property
    def ranking_key(self) -> tuple[float, float]:
        """Higher is better. Ties go to the higher ROC-AUC."""
        return self.ranking_score or 0.0, self.validation_metrics["roc_auc"] or 0.0

    @cached_property
    def classes(self) -> list[ClassFigures]:
        test, count = self.test, len(self.predictions.classes)
        cells = test.labels.astype(np.int64) * 4 + ~test.seen * 2 + (self.predicted == self.truth(test))
        tallies = np.bincount(cells, minlength=4 * count).reshape(count, 2, 2)  # class, novel, right
        tally = ClassCounts.of_matrix(self.matrix)
        named = [not self.binary or label == 0 for label in range(count)]
        repeats = np.bincount(self.predictions.repeats.labels, minlength=count)
        return [
            ClassFigures(
                name=name,
                trained=int(self.predictions.trained_by_class[label]),
                support=int(tallies[label].sum()),
                distinct=int(test.distinct_by_class[label]) if tallies[label].any() else 0,
                correct=int(tallies[label, :, 1].sum()),
                precision=defined(tally.precision[label]) if named[label] else None,
                f1=defined(tally.f1[label]) if named[label] else None,
                novel=int(tallies[label, 1].sum()),
                novel_correct=int(tallies[label, 1, 1]),
                repeats=int(repeats[label]),
                design_effect=self.headline.design_effects[label],
            )
            for label, name in enumerate(self.predictions.classes)
        ]

    @property
    def seen_fraction(self) -> float:
        """Of the test rows and the repeats that were set aside."""
        repeats = len(self.predictions.repeats)
        return (int(self.test.seen.sum()) + repeats) / (len(self.test) + repeats)

    @cached_property
    def novel_recall(self) -> float | None:
        """Of the attack rows that have no equal in training."""
        attacks = self.classes[self.predictions.has_benign :]
        novel = sum(figures.novel for figures in attacks)
        return sum(figures.novel_correct for figures in attacks) / novel if novel else None

    def why_undefined(self) -> str | None:
        """The reason for the dashes among the metrics, if there are any."""
        if not self.predictions.has_benign:
            return "there is no benign class, so nothing to detect"
        curve, repeats = self.test.curve, self.predictions.repeats.labels
        if not curve.attacks:
            return "every test attack repeats a training row" if repeats.any() else "the test rows hold no attack"
        if not curve.benign:
            return "the test rows hold no benign row" if repeats.all() else "every benign test row is a repeat"
        return "every row gets the same class" if self.metrics["mcc"] is None else None
