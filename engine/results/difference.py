"""How two fits differ on the test rows that they share.

One fit of each says nothing about the luck of training, so there is no verdict on which model is better.
"""

from dataclasses import dataclass

import numpy as np

from baserate.datasets.errors import InputError
from baserate.engine.core.parts import Part
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.result import Result

COMPARED = ("f1", "mcc", "recall", "precision", "balanced_accuracy")


@dataclass(frozen=True)
class Difference:
    metric: str
    first: float | None
    second: float | None

    @property
    def gap(self) -> float | None:
        return None if self.first is None or self.second is None else self.first - self.second


@dataclass(frozen=True)
class Paired:
    differences: list[Difference]
    rows: int
    only_first_right: int
    only_second_right: int


def paired(first: Result, second: Result, target_fpr: float | None = None) -> Paired:
    """Runs on other columns set other repeats aside, so only rows that are test rows in both are scored."""
    _check_comparable(first, second)
    shared = np.intersect1d(_rows(first, Part.TEST), _rows(second, Part.TEST), assume_unique=True)
    metrics, is_right = [], []
    for result in (first, second):
        evaluation = evaluate(result, target_fpr)
        rows = evaluation.test.take(np.searchsorted(_rows(result, Part.TEST), shared))
        decisions = evaluation.decisions(rows)
        metrics.append(decisions.metrics)
        is_right.append(decisions.predicted == evaluation.truth(rows))
    return Paired(
        [Difference(name, metrics[0][name], metrics[1][name]) for name in COMPARED],
        len(shared),
        int(np.count_nonzero(is_right[0] & ~is_right[1])),
        int(np.count_nonzero(is_right[1] & ~is_right[0])),
    )


def _rows(result: Result, *parts: Part) -> np.ndarray:
    """Counted within the data that the test rows come from."""
    return np.flatnonzero(np.isin(result.done.parts[result.test_offset :], parts))


def _check_comparable(first: Result, second: Result) -> None:
    # A file of scores has no features to know its rows by, so their places and labels must do.
    sources = {(result.test_origin or result.origin).fingerprint for result in (first, second) if result.features}
    if len(sources) > 1 or not (_tests_within(first, second) and _tests_within(second, first)):
        raise InputError("These runs have different test rows, so they cannot be paired.")
    if evaluate(first).names != evaluate(second).names and not (first.is_binary and second.is_binary):
        raise InputError("These runs tell different classes apart, so they cannot be paired. Use one task.")


def _tests_within(one: Result, other: Result) -> bool:
    """Whether each test row of one run is a test row or a repeat in the other, and on the same side."""
    rows = _rows(one, Part.TEST)
    if not np.isin(rows, _rows(other, Part.TEST, Part.REPEAT)).all():
        return False
    return bool(np.array_equal(one.done.test.labels > 0, other.done.labels[rows + other.test_offset] > 0))
