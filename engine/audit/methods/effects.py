"""Measuring an effect: how far MCC falls when a suspected cause is removed, and whether that is more than luck."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from baserate.engine.audit.context import MIN_MINORITY_ROWS
from baserate.engine.audit.findings import Effect
from baserate.engine.audit.methods.timeline import assign_periods
from baserate.engine.metrics.clusters import TIME_BLOCKS
from baserate.engine.metrics.curve import Curve
from baserate.engine.metrics.rows import ScoredRows
from baserate.engine.results.evaluation import Evaluation

MIN_Z = 2.0  # standard errors


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Test rows with their true and predicted classes, and the weight that each has in the MCC."""

    rows: ScoredRows
    truth: np.ndarray
    predicted: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, evaluation: Evaluation) -> Self:
        test = evaluation.test
        return cls(test, evaluation.truth(test), evaluation.predicted, np.ones(len(test)))

    def take(self, rows: np.ndarray) -> Outcomes:
        return Outcomes(self.rows.take(rows), self.truth[rows], self.predicted[rows], self.weights[rows])

    def weighted(self, weights: np.ndarray) -> Outcomes:
        return replace(self, weights=weights).take(weights > 0)

    @property
    def unseen(self) -> Outcomes:
        """The rows that repeat no training row."""
        return self.take(~self.rows.seen)

    @property
    def is_measurable(self) -> bool:
        """Whether enough rows lie outside the largest class. Duplicates count once, and light rows count less."""
        sizes = []
        for label in np.unique(self.truth):
            members = self.truth == label
            weights = self.weights[members]
            effective = weights.sum() ** 2 / (weights @ weights)  # Kish's effective sample size
            sizes.append(min(effective, len(np.unique(self.rows.groups[members]))))
        return bool(sum(sizes) - max(sizes, default=0) >= MIN_MINORITY_ROWS)

    @property
    def mcc(self) -> float:
        return self.mcc_and_influence()[0]

    def mcc_and_influence(self) -> tuple[float, np.ndarray]:
        """Return the MCC, and how much each row adds to it, to first order. An undefined MCC counts as 0."""
        classes = int(max(self.truth.max(initial=0), self.predicted.max(initial=0))) + 1
        true, predicted = (np.bincount(each, self.weights, classes) for each in (self.truth, self.predicted))
        if min(np.count_nonzero(true), np.count_nonzero(predicted)) < 2:
            return 0.0, np.zeros(len(self.truth))
        is_correct = self.truth == self.predicted
        total, correct = self.weights.sum(), self.weights[is_correct].sum()
        true_spread, predicted_spread = total**2 - true @ true, total**2 - predicted @ predicted
        scale = np.sqrt(true_spread * predicted_spread)
        mcc = (correct * total - true @ predicted) / scale
        of_numerator = is_correct * total + correct - true[self.predicted] - predicted[self.truth]
        of_scale = (total - true[self.truth]) / true_spread + (total - predicted[self.predicted]) / predicted_spread
        return float(mcc), self.weights * (of_numerator / scale - mcc * of_scale)


def effect_between(before: Outcomes, after: Outcomes) -> Effect:
    """Return the fall in MCC. The two may have the same test rows, share some of them, or share none.

    MCC also moves with the class proportions, so a fall is significant only if it remains when those are held fixed.
    """
    fall, error = fall_and_standard_error(before, in_proportions_of(after, before))
    return Effect(before.mcc, after.mcc, is_significant=fall > MIN_Z * error)


def fall_and_standard_error(before: Outcomes, after: Outcomes) -> tuple[float, float]:
    """Return the fall in MCC, and its standard error by the delta method.

    The error is the largest that duplicates, entities or blocks of time give, since their rows err together.
    """
    (first, first_influence), (second, second_influence) = before.mcc_and_influence(), after.mcc_and_influence()
    influence = np.r_[first_influence, -second_influence]
    sums = (np.bincount(clusters, influence) for clusters in _clusterings(before.rows, after.rows))
    return first - second, float(np.sqrt(max(each @ each for each in sums)))


def _clusterings(first: ScoredRows, second: ScoredRows) -> list[np.ndarray]:
    """Return cluster ids for the rows of both, in each way that they may depend on one another."""
    clusterings = [np.r_[first.groups, second.groups]]
    if first.entities is not None and second.entities is not None:
        clusterings.append(np.r_[first.entities, second.entities])
    if first.times is not None and second.times is not None:
        clusterings.append(assign_periods(np.r_[first.times, second.times], TIME_BLOCKS))
    return clusterings


def in_proportions_of(outcomes: Outcomes, other: Outcomes) -> Outcomes:
    """Reweight the rows so that each class has the same total weight as in `other`."""
    own = np.bincount(outcomes.truth, outcomes.weights)
    wanted = np.bincount(other.truth, other.weights, len(own))
    return outcomes.weighted(outcomes.weights * wanted[outcomes.truth] / own[outcomes.truth])


def recall_at(curve: Curve, fpr: float) -> float:
    """Return the ROC curve's height at this FPR. Tied scores are interpolated, so that any model has one."""
    fprs, recalls = curve.roc()
    return float(np.interp(fpr, np.r_[0.0, fprs], np.r_[0.0, recalls]))
