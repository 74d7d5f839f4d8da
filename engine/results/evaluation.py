"""The metrics of a finished run under one decision rule: the model's own, a target FPR or a budget of alerts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from baserate.engine.core.deployment import AlertBudget, Rule
from baserate.engine.metrics.confusion import ClassCounts, confusion_matrix, none_if_nan
from baserate.engine.metrics.decisions import Decisions, matrix_metrics
from baserate.engine.metrics.intervals import Interval, clopper_pearson
from baserate.engine.metrics.operating import TARGETS, Counts, OperatingPoint
from baserate.engine.metrics.rows import BENIGN, ScoredRows
from baserate.engine.metrics.table import AUC_BOUND, METRICS
from baserate.engine.metrics.thresholds import Threshold, confident_threshold, empirical_threshold
from baserate.engine.results.result import PartScores, Predictions, Result

ATTACK = "attack"
_LOOSE_TARGETS = (2e-2, 5e-2, 0.1)  # fallbacks for when the benign rows resolve none of TARGETS

_default_evaluations: WeakKeyDictionary[Result, Evaluation] = WeakKeyDictionary()
_last_evaluations: WeakKeyDictionary[Result, tuple[Rule, Evaluation]] = WeakKeyDictionary()


@dataclass(frozen=True)
class ClassMetrics:
    name: str
    trained: int  # training rows
    support: int  # test rows
    distinct: int  # distinct test rows
    correct: int  # in a binary task, any flagged attack is correct
    precision: float | None  # None for an attack class in a binary task, where no model predicts it
    f1: float | None
    novel: int  # test rows that duplicate no training row
    novel_correct: int
    repeats: int  # rows left out of the test set because they duplicate a training row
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


def evaluate(result: Result, rule: Rule = None) -> Evaluation:
    """Evaluate a result by a decision rule. Where the rule cannot apply, the model's own decision does."""
    if result not in _default_evaluations:
        is_sound = result.experiment.protocol == "sound"
        _default_evaluations[result] = Evaluation(result.done, result.is_binary, is_sound, None)
    default = _default_evaluations[result]
    if isinstance(rule, AlertBudget):
        changes: dict[str, Any] = {"budget": rule} if result.done.can_meet_a_budget else {}
    else:
        changes = {"target_fpr": rule} if rule is not None and result.done.has_benign else {}
    if not changes:
        return default
    # One screen asks for the same rule many times.
    last_rule, evaluation = _last_evaluations.get(result, (None, default))
    if last_rule != rule:
        evaluation = replace(default, **changes)
        _last_evaluations[result] = rule, evaluation
    return evaluation


def threshold_for(rows: PartScores, target_fpr: float, is_sound: bool) -> Threshold:
    """Choose the threshold on `rows`: with 95% confidence under the sound protocol, and otherwise as papers do."""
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
    budget: AlertBudget | None = None
    moved_threshold: float | None = None  # replaces the rule's own, to see how much that matters
    # Caches. All evaluations of one result share them, so that moving the threshold is quick.
    _thresholds: dict[float, Threshold] = field(default_factory=dict)
    _points: dict[float, OperatingPoint] = field(default_factory=dict)
    _budget_thresholds: dict[AlertBudget, float | None] = field(default_factory=dict)
    _from_curve: dict[str, float | None] = field(default_factory=dict)  # by metric; no threshold changes these

    def with_test_rows(self, test: PartScores) -> Evaluation:
        """Return an evaluation of the same decision rule on other test rows."""
        budget_thresholds = {self.budget: self.threshold_in_use} if self.budget else {}
        caches: dict[str, Any] = {"_thresholds": {}, "_points": {}, "_from_curve": {}}
        return replace(
            self, predictions=replace(self.predictions, test=test), _budget_thresholds=budget_thresholds, **caches
        )

    def compute_intervals(self) -> None:
        """Fill the caches that take a pass over the rows, so that views are quick to make."""
        if self.predictions.has_benign:
            _ = self.counts, self.points, self.leading_point, self.all_rows and self.all_rows.counts
        _ = self.classes

    @property
    def has_intervals(self) -> bool:
        return "classes" in vars(self)

    @property
    def is_own_decision(self) -> bool:
        return self.target_fpr is None and self.budget is None

    @property
    def threshold_in_use(self) -> float | None:
        """The threshold of a target FPR or a budget. None if none meets it, or under the model's own decision."""
        if self.moved_threshold is not None:
            return self.moved_threshold
        if self.budget is None:
            return None if self.target_fpr is None else self.threshold(self.target_fpr).value
        if self.budget not in self._budget_thresholds:
            self._budget_thresholds[self.budget] = self.predictions.calibration_timeline.budget_threshold(self.budget)
        return self._budget_thresholds[self.budget]

    @property
    def test(self) -> PartScores:
        return self.predictions.test

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the classes that the model predicts."""
        return (self.predictions.classes[0], ATTACK) if self.binary else self.predictions.classes

    def threshold(self, target_fpr: float) -> Threshold:
        if target_fpr not in self._thresholds:
            threshold = threshold_for(self.predictions.calibration, target_fpr, self.is_sound)
            # Design effects differ along the scores, so a stricter target may get a lower threshold. If so, use it.
            stricter = [self.threshold(each) for each in TARGETS if each < target_fpr and self.is_sound]
            for each in stricter:
                if (
                    each.resolvable
                    and each.value is not None
                    and (threshold.value is None or each.value <= threshold.value)
                ):
                    threshold = replace(each, target_fpr=target_fpr)
            can_be_checked = self.test.curve.benign * target_fpr >= 1 - 1e-9
            self._thresholds[target_fpr] = replace(threshold, resolvable=threshold.resolvable and can_be_checked)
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
        """The target FPR to report first: the user's, or else the lowest that the data can resolve."""
        if self.target_fpr is not None:
            return self.target_fpr
        targets = (*TARGETS, *_LOOSE_TARGETS) if self.is_sound else TARGETS
        return next((target for target in targets if self.threshold(target).resolvable), targets[-1])

    @property
    def validated_target(self) -> float | None:
        """The lowest target FPR, from the leading one up, whose threshold catches any of the validation attacks."""
        curve = self.predictions.calibration.curve
        for target in (each for each in (*TARGETS, *_LOOSE_TARGETS) if each >= self.leading_target):
            threshold = self.threshold(target).value
            if threshold is not None and (curve.flagged_at(threshold)[0] or not curve.attacks):
                return target
        return None

    @property
    def leading_point(self) -> OperatingPoint:
        return self.point(self.leading_target)

    def decisions(self, rows: ScoredRows) -> Decisions:
        predicted = self.decide(rows.scores, rows.predicted, rows.top_attack)
        return Decisions(rows, predicted, len(self.predictions.classes), self.binary)

    def flagged(self, rows: ScoredRows) -> np.ndarray:
        return self.decide(rows.scores, rows.predicted, rows.top_attack) > 0

    def decide(self, scores: np.ndarray, own_decision: np.ndarray, top_attack: np.ndarray) -> np.ndarray:
        """Return the class that the rule gives to each of some scored rows."""
        if self.is_own_decision:
            return own_decision
        threshold = self.threshold_in_use
        return np.zeros_like(own_decision) if threshold is None else top_attack * (scores >= threshold)

    @cached_property
    def headline(self) -> Decisions:
        """The decisions on the test rows, which give the main figures."""
        return self.decisions(self.test)

    @cached_property
    def all_rows(self) -> Decisions | None:
        """The decisions on the test rows plus the repeats that were set aside. None if there are no such repeats."""
        return self.decisions(self.test.joined(self.predictions.repeats)) if len(self.predictions.repeats) else None

    @cached_property
    def new_rows(self) -> Decisions | None:
        """The decisions on the test rows that repeat no training row. None if that is all of them, or none."""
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
        if not self.binary or self.is_own_decision:
            return self.headline.matrix
        # Reading the curve is faster than counting rows, and a leaderboard needs dozens of matrices.
        curve, threshold = self.test.curve, self.threshold_in_use
        tp, fp = (0, 0) if threshold is None else curve.flagged_at(threshold)
        return np.array([[int(curve.benign) - fp, fp], [int(curve.attacks) - tp, tp]])

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        """A value for every key of METRICS."""
        values = matrix_metrics(self.matrix, self.binary)
        values["fpr"] = Counts.of_matrix(self.matrix).fpr if self.predictions.has_benign else None
        return {key: self._score_metrics[key] if metric.from_curve else values[key] for key, metric in METRICS.items()}

    @property
    def _score_metrics(self) -> dict[str, float | None]:
        if not self._from_curve:
            keys = (key for key, metric in METRICS.items() if metric.from_curve)
            self._from_curve.update({key: self.predictions.score_metric(key, self.test.curve) for key in keys})
        return self._from_curve

    @cached_property
    def validation_metrics(self) -> dict[str, float | None]:
        """The metrics on the validation rows, by the model's own decision."""
        part = self.predictions.validation
        metrics = matrix_metrics(confusion_matrix(self.truth(part), part.predicted, len(self.names)), self.binary)
        return metrics | {"roc_auc": part.curve.roc_auc, "bounded_auc": part.curve.bounded_auc(AUC_BOUND)}

    @property
    def ranking_score(self) -> float | None:
        """The validation score that ranks runs: bounded AUC, or macro F1 in a multiclass task.

        An AUC is used because neither class weights nor a model's own threshold changes it.
        """
        return self.validation_metrics["bounded_auc" if self.binary else "macro_f1"]

    @property
    def ranking_key(self) -> tuple[float, float]:
        """The sort key for runs. Higher is better, and ties go to the higher ROC-AUC."""
        return self.ranking_score or 0.0, self.validation_metrics["roc_auc"] or 0.0

    @cached_property
    def classes(self) -> list[ClassMetrics]:
        test, n_classes = self.test, len(self.predictions.classes)
        cells = test.labels.astype(np.int64) * 4 + ~test.seen * 2 + (self.predicted == self.truth(test))
        counts = np.bincount(cells, minlength=4 * n_classes).reshape(n_classes, 2, 2)  # by class, is novel, is correct
        class_counts = ClassCounts.of_matrix(self.matrix)
        is_predictable = [not self.binary or label == 0 for label in range(n_classes)]
        repeats = np.bincount(self.predictions.repeats.labels, minlength=n_classes)
        return [
            ClassMetrics(
                name=name,
                trained=int(self.predictions.trained_by_class[label]),
                support=int(counts[label].sum()),
                distinct=int(test.distinct_by_class[label]) if counts[label].any() else 0,
                correct=int(counts[label, :, 1].sum()),
                precision=none_if_nan(class_counts.precision[label]) if is_predictable[label] else None,
                f1=none_if_nan(class_counts.f1[label]) if is_predictable[label] else None,
                novel=int(counts[label, 1].sum()),
                novel_correct=int(counts[label, 1, 1]),
                repeats=int(repeats[label]),
                design_effect=self.headline.design_effects[label],
            )
            for label, name in enumerate(self.predictions.classes)
        ]

    @property
    def seen_fraction(self) -> float:
        """The fraction of test rows that repeat a training row, counting the repeats that were set aside."""
        repeats = len(self.predictions.repeats)
        return (int(self.test.seen.sum()) + repeats) / (len(self.test) + repeats)

    @cached_property
    def novel_recall(self) -> float | None:
        """The recall on the attack rows that duplicate no training row."""
        attacks = self.classes[1:] if self.predictions.has_benign else self.classes
        novel = sum(attack.novel for attack in attacks)
        return sum(attack.novel_correct for attack in attacks) / novel if novel else None

    def why_undefined(self) -> str | None:
        """Return the reason why some metrics are undefined, or None if all are defined."""
        if not self.predictions.has_benign:
            return "there is no benign class, so nothing to detect"
        curve, repeats = self.test.curve, self.predictions.repeats.labels
        if not curve.attacks:
            return "every test attack repeats a training row" if repeats.any() else "the test rows hold no attack"
        if not curve.benign:
            return "the test rows hold no benign row" if repeats.all() else "every benign test row is a repeat"
        return "every row gets the same class" if self.metrics["mcc"] is None else None
