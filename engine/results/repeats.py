"""A run that was repeated: each metric's mean, with an interval for the luck of both testing and training."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from baserate.engine.core.deployment import Deployment
from baserate.engine.metrics.intervals import Interval
from baserate.engine.metrics.table import COMPARED_METRICS, PRECISION_AT_BASE_RATE
from baserate.engine.results.evaluation import Evaluation, evaluate
from baserate.engine.results.jackknife import Jackknife, blocks_of
from baserate.engine.results.result import Result


@dataclass(frozen=True)
class Estimate:
    mean: float
    interval: Interval

    @property
    def margin(self) -> float:
        """The longer side of the interval."""
        return max(self.mean - self.interval[0], self.interval[1] - self.mean)


@dataclass(frozen=True)
class Variance:
    """The variance of a mean over repeats, in two parts."""

    test: float  # from the test rows
    one_test: float  # the same for a single repeat, on average
    training: float  # from the training rows and the seed
    blocks: int
    repeats: int

    @classmethod
    def of(cls, values: np.ndarray, changes: Mapping[str, np.ndarray]) -> Variance:
        """`values` has one value a repeat. `changes` is what `changes_by_block` returns."""
        return max((cls._by_blocks(values, each) for each in changes.values()), key=lambda each: each.one_test)

    @classmethod
    def _by_blocks(cls, values: np.ndarray, changes: np.ndarray) -> Variance:
        repeats, blocks = changes.shape
        changes = np.nan_to_num(changes)
        changes -= changes.mean(axis=1, keepdims=True)
        test = (blocks - 1) * float(np.mean(changes.mean(axis=0) ** 2))
        one_test = (blocks - 1) * float(np.mean(changes**2))
        training = 0.0
        if repeats > 1:
            # Part of the spread between repeats is the test rows' doing, and is counted already.
            spread = values.var(ddof=1) - (one_test - test) * repeats / (repeats - 1)
            # All repeats draw on the same rows, so their mean keeps the luck of one training set.
            training = max(0.0, float(spread)) * (1 + 1 / repeats)
        return cls(test, one_test, training, blocks, repeats)

    @property
    def degrees_of_freedom(self) -> float:
        """Welch and Satterthwaite's, for the sum of the two parts."""
        uncertainty = self.test**2 / max(self.blocks - 1, 1) + self.training**2 / max(self.repeats - 1, 1)
        return (self.test + self.training) ** 2 / uncertainty if uncertainty else math.inf

    def margin(self, variance: float) -> float:
        """Return half the width of a 95% interval with this variance."""
        return float(stdtrit(self.degrees_of_freedom, 0.975) * variance**0.5)


def changes_by_block(jackknives: Sequence[Mapping[str, Jackknife]], key: str) -> dict[str, np.ndarray]:
    """Return, for each way of blocking, how a metric changes without each block: an array of repeats by blocks."""
    changes = {}
    for way in jackknives[0]:
        values = np.array([each[way].values(key) for each in jackknives])
        is_filled = np.any([each[way].is_filled for each in jackknives], axis=0)
        changes[way] = (values[:, 1:] - values[:, :1])[:, is_filled]
    return changes


def one_row_variance(evaluation: Evaluation, key: str) -> float:
    """Return the square of what one more error would cost. It keeps an interval from being a point."""
    curve = evaluation.test.curve
    is_over_all_rows = not (curve.has_both_classes and COMPARED_METRICS[key].higher_is_better)
    return 1 / (len(evaluation.test) if is_over_all_rows else min(curve.attacks, curve.benign)) ** 2


@dataclass(frozen=True, eq=False)
class RepeatedRun:
    """The repeats of one experiment, in order. A run that was not repeated has one."""

    results: tuple[Result, ...]
    deployment: Deployment
    _estimates: dict[str, Estimate | None] = field(default_factory=dict)

    @property
    def first(self) -> Result:
        return self.results[0]

    @property
    def unfinished(self) -> Result | None:
        """The first repeat that did not finish, if any. The run then has no figures."""
        return next((result for result in self.results if result.predictions is None), None)

    @cached_property
    def evaluations(self) -> list[Evaluation]:
        return [evaluate(result, self.deployment.rule) for result in self.results]

    @cached_property
    def jackknives(self) -> list[dict[str, Jackknife]]:
        base_rate = self.deployment.base_rate
        return [
            {way: Jackknife(each, each.test, blocks, base_rate) for way, blocks in blocks_of(each.test).items()}
            for each in self.evaluations
        ]

    def values(self, key: str) -> list[float | None]:
        """Return a metric's value in each repeat."""
        if key != PRECISION_AT_BASE_RATE.key:
            return [each.metrics[key] for each in self.evaluations]
        base_rate = self.deployment.base_rate
        return [
            each.counts.precision_at(base_rate) if each.predictions.has_benign else None for each in self.evaluations
        ]

    def estimate(self, key: str) -> Estimate | None:
        """Return a metric's mean and 95% interval, or None unless every repeat has a value."""
        if key not in self._estimates:
            self._estimates[key] = None if self.unfinished or None in self.values(key) else self._estimate(key)
        return self._estimates[key]

    def _estimate(self, key: str) -> Estimate:
        values = np.array(self.values(key), np.float64)
        mean, own = float(values.mean()), [self._own_interval(each, key) for each in self.evaluations]
        if len(own) == 1 and own[0]:
            return Estimate(mean, own[0])
        variance = Variance.of(values, changes_by_block(self.jackknives, key))
        if None in own:
            sides = np.full(2, variance.margin(variance.test + one_row_variance(self.evaluations[0], key)))
        else:  # these hold with few errors too; they narrow as far as the repeats' test rows differ
            narrowing = (variance.test / variance.one_test) ** 0.5 if variance.one_test else 1.0
            sides = np.abs(np.array(own).mean(axis=0) - mean) * narrowing
        below, above = np.hypot(sides, variance.margin(variance.training)).tolist()
        return Estimate(mean, (max(mean - below, -1.0 if key == "mcc" else 0.0), min(mean + above, 1.0)))

    def _own_interval(self, evaluation: Evaluation, key: str) -> Interval | None:
        """Return the interval that a single run shows for this metric, if it has one."""
        if key == "fpr":
            return evaluation.counts.fpr_interval
        if key == PRECISION_AT_BASE_RATE.key:
            return evaluation.counts.precision_interval(self.deployment.base_rate)
        return None if COMPARED_METRICS[key].from_curve else evaluation.headline.all_intervals[key]
