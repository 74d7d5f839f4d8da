"""The difference between two runs on the test rows that they share.

One fit of each says nothing about the variance of training, so this does not say which model is better.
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
    only_first_correct: int
    only_second_correct: int


def paired(first: Result, second: Result, target_fpr: float | None = None) -> Paired:
    """Compare two runs on the rows that are test rows in both.

    Runs on different columns set different repeats aside, so their test rows may differ slightly.
    """
    _check_comparable(first, second)
    shared = np.intersect1d(_rows(first, Part.TEST), _rows(second, Part.TEST), assume_unique=True)
    metrics, is_correct = [], []
    for result in (first, second):
        evaluation = evaluate(result, target_fpr)
        rows = evaluation.test.take(np.searchsorted(_rows(result, Part.TEST), shared))
        decisions = evaluation.decisions(rows)
        metrics.append(decisions.metrics)
        is_correct.append(decisions.predicted == evaluation.truth(rows))
    return Paired(
        [Difference(name, metrics[0][name], metrics[1][name]) for name in COMPARED],
        len(shared),
        int(np.count_nonzero(is_correct[0] & ~is_correct[1])),
        int(np.count_nonzero(is_correct[1] & ~is_correct[0])),
    )


def _rows(result: Result, *parts: Part) -> np.ndarray:
    """Return the indices of the parts' rows, relative to the dataset that the test rows come from."""
    return np.flatnonzero(np.isin(result.done.parts[result.test_offset :], parts))


def _check_comparable(first: Result, second: Result) -> None:
    # A file of scores has no features to fingerprint, so only its row indices and labels are compared.
    sources = {(result.test_origin or result.origin).fingerprint for result in (first, second) if result.features}
    if len(sources) > 1 or not (_test_rows_are_in(first, second) and _test_rows_are_in(second, first)):
        raise InputError("These runs have different test rows, so they cannot be paired.")
    if evaluate(first).names != evaluate(second).names and not (first.is_binary and second.is_binary):
        raise InputError("These runs predict different classes, so they cannot be paired. Use one task.")


def _test_rows_are_in(one: Result, other: Result) -> bool:
    """Check that each test row of `one` is a test row or a repeat in `other`, with the same binary label."""
    rows = _rows(one, Part.TEST)
    if not np.isin(rows, _rows(other, Part.TEST, Part.REPEAT)).all():
        return False
    return bool(np.array_equal(one.done.test.labels > 0, other.done.labels[rows + other.test_offset] > 0))
