"""The difference between two runs on the test rows that they share, and whether it exceeds noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import stdtr

from baserate.datasets.errors import InputError
from baserate.engine.core.experiment import FIXED_SPLITS
from baserate.engine.core.parts import Part
from baserate.engine.metrics.intervals import Interval
from baserate.engine.metrics.rows import BENIGN
from baserate.engine.metrics.table import COMPARED_METRICS
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.jackknife import Jackknife, blocks_of, metric_on
from baserate.engine.results.repeats import RepeatedRun, Variance, changes_by_block, one_row_variance
from baserate.engine.results.result import Result

COMPARED = ("f1", "mcc", "recall", "precision", "balanced_accuracy")
_COMPARED_IF_BINARY = ("roc_auc", "bounded_auc")
SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Difference:
    metric: str
    first: float | None  # the mean over the repeats
    second: float | None
    # One fit of each says nothing about the luck of training, so these need repeats.
    interval: Interval | None = None
    p_value: float | None = None

    @property
    def gap(self) -> float | None:
        return None if self.first is None or self.second is None else self.first - self.second

    @property
    def exceeds_noise(self) -> bool | None:
        return None if self.p_value is None else self.p_value < SIGNIFICANCE


def holm_corrected(differences: Sequence[Difference]) -> list[Difference]:
    """Raise the p-values so that the chance of any false verdict among them stays at the significance level."""
    tested = sorted((each.p_value, index) for index, each in enumerate(differences) if each.p_value is not None)
    corrected, highest = list(differences), 0.0
    for rank, (p_value, index) in enumerate(tested):
        highest = min(1.0, max(highest, p_value * (len(tested) - rank)))
        corrected[index] = replace(differences[index], p_value=highest)
    return corrected


class Pair:
    """Two finished runs, repeat by repeat. Raises InputError unless they were tested on the same rows.

    Runs on different columns set different duplicates aside, so only the rows that both test on count.
    """

    def __init__(self, first: RepeatedRun, second: RepeatedRun) -> None:
        self._runs = first, second
        self.repeats = min(len(first.results), len(second.results))
        self._shared = []  # for each repeat and each run, the positions of the shared rows among its test rows
        for one, other in zip(first.results, second.results, strict=False):
            check_comparable(one, other)
            rows = _rows(one, Part.TEST), _rows(other, Part.TEST)
            self._shared.append(np.intersect1d(*rows, assume_unique=True, return_indices=True)[1:])

    @property
    def is_correct(self) -> list[np.ndarray]:
        """For each run, which of the shared rows its first repeat gets right."""
        evaluations = (run.evaluations[0] for run in self._runs)
        pairs = zip(evaluations, self._shared[0], strict=True)
        return [(each.predicted == each.truth(each.test))[positions] for each, positions in pairs]

    def differences(self) -> list[Difference]:
        keys = COMPARED + (_COMPARED_IF_BINARY if all(run.first.is_binary for run in self._runs) else ())
        return holm_corrected([self.difference(key) for key in keys])

    def difference(self, key: str) -> Difference:
        """Compare one metric by a paired t-test, whose variance includes the luck of the test rows and of training."""
        first, second = (self._values(side, key) for side in (0, 1))
        means = [None if np.isnan(each).any() else float(each.mean()) for each in (first, second)]
        if key == "mcc":  # undefined for a model that always gives one class, which is no better than chance
            first, second = np.nan_to_num(first), np.nan_to_num(second)
        gaps = first - second
        if self.repeats < 2 or np.isnan(gaps).any():
            return Difference(key, means[0], means[1])
        changes = [changes_by_block(jackknives, key) for jackknives in self._jackknives]
        variance = Variance.of(
            gaps, {way: np.nan_to_num(changes[0][way]) - np.nan_to_num(changes[1][way]) for way in changes[0]}
        )
        total = variance.test + variance.training + one_row_variance(self._runs[0].evaluations[0], key)
        total += sum(_threshold_variance(run, key) for run in self._runs)
        gap, margin = float(gaps.mean()), variance.margin(total)
        p_value = 2 * float(stdtr(variance.degrees_of_freedom, -abs(gap) / total**0.5))
        return Difference(key, means[0], means[1], (gap - margin, gap + margin), p_value)

    def _values(self, side: int, key: str) -> np.ndarray:
        """Return a run's metric on the shared rows of each repeat."""
        run, values = self._runs[side], []
        for repeat, shared in enumerate(self._shared):
            if len(shared[side]) == len(run.evaluations[repeat].test):
                values.append(run.values(key)[repeat])
            else:
                values.append(self._jackknives[side][repeat]["duplicates"].values(key)[0])
        return np.array(values, np.float64)

    @cached_property
    def _jackknives(self) -> list[list[dict[str, Jackknife]]]:
        """For each run and repeat, jackknives on the shared rows, with the same blocks for both runs."""
        by_run: list[list[dict[str, Jackknife]]] = [[], []]
        for repeat, shared in enumerate(self._shared):
            evaluations = [run.evaluations[repeat] for run in self._runs]
            rows = [each.test.take(positions) for each, positions in zip(evaluations, shared, strict=True)]
            # A file of scores alone knows less about its rows. Of two fitted runs, one may see more duplicates.
            leader = max((0, 1), key=lambda side: (bool(self._runs[side].first.features), -rows[side].groups.max()))
            blocks = blocks_of(rows[leader])
            for side, run in enumerate(self._runs):
                base_rate = run.deployment.base_rate
                by_run[side].append(
                    {way: Jackknife(evaluations[side], rows[side], each, base_rate) for way, each in blocks.items()}
                )
        return by_run


def _threshold_variance(run: RepeatedRun, key: str) -> float:
    """Return the variance that a metric owes to the validation rows, if all repeats set their threshold on the same.

    Of the benign ones, k are flagged. Other rows would have put the threshold about √k of them higher or lower.
    """
    if COMPARED_METRICS[key].from_curve or run.first.experiment.split not in FIXED_SPLITS:
        return 0.0
    variances = []
    for evaluation in run.evaluations:
        rows, threshold = evaluation.predictions.calibration, evaluation.threshold_in_use
        benign = np.sort(rows.scores[rows.labels == 0])[::-1]
        if threshold is None or len(benign) < 2:
            continue
        flagged = int(np.count_nonzero(benign >= threshold))
        spread = ((flagged + 1) * rows.design_effect(BENIGN, rows.scores >= threshold)) ** 0.5
        ranks = np.clip([math.floor(flagged - spread), math.ceil(flagged + spread)], 0, len(benign) - 1)
        strict, loose = (
            metric_on(moved, moved.test, key, run.deployment.base_rate)
            for moved in (replace(evaluation, moved_threshold=np.nextafter(each, np.inf)) for each in benign[ranks])
        )
        variances.append(np.nan_to_num((loose - strict) / max(ranks[1] - ranks[0], 1) * spread) ** 2)
    return float(np.mean(variances)) if variances else 0.0


def are_comparable(first: Result, second: Result) -> bool:
    try:
        check_comparable(first, second)
    except InputError:
        return False
    return True


def _rows(result: Result, *parts: Part) -> np.ndarray:
    """Return the indices of the parts' rows, relative to the dataset that the test rows come from."""
    return np.flatnonzero(np.isin(result.done.parts[result.test_offset :], parts))


def check_comparable(first: Result, second: Result) -> None:
    # A file of scores has no features to fingerprint, so only its row indices and labels are compared.
    sources = {(result.test_origin or result.origin).fingerprint for result in (first, second) if result.features}
    if len(sources) > 1 or not (_test_rows_are_in(first, second) and _test_rows_are_in(second, first)):
        raise InputError("These runs have different test rows, so they cannot be paired.")
    if evaluate(first).names != evaluate(second).names and not (first.is_binary and second.is_binary):
        raise InputError("These runs predict different classes, so they cannot be paired. Use one task.")


def _test_rows_are_in(one: Result, other: Result) -> bool:
    """Check that each test row of `one` is a test row or a repeat in `other`, with the same binary label."""
    rows = _rows(one, Part.TEST)
    parts = other.done.parts[other.test_offset :]
    if rows[-1] >= len(parts) or not np.isin(parts[rows], (Part.TEST, Part.REPEAT)).all():
        return False
    return bool(np.array_equal(one.done.test.labels > 0, other.done.labels[rows + other.test_offset] > 0))
