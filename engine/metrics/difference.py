"""Whether two runs on the same test rows differ by more than the luck of those rows."""

from dataclasses import dataclass

import numpy as np

from baserate.datasets.errors import InputError
from baserate.engine.evaluation import evaluate
from baserate.engine.metrics.confusion import Tally, cells_of
from baserate.engine.metrics.intervals import GroupBootstrap, Interval, central
from baserate.engine.result import Part, Result

COMPARED = ("f1", "mcc", "recall", "precision", "balanced_accuracy")


@dataclass(frozen=True)
class Difference:
    metric: str
    first: float | None
    second: float | None
    interval: Interval | None  # of first - second

    @property
    def exceeds_noise(self) -> bool | None:
        return not self.interval[0] <= 0 <= self.interval[1] if self.interval else None


def differences(first: Result, second: Result, target_fpr: float | None = None) -> list[Difference]:
    """A paired bootstrap: both runs are scored on each resample of the groups of equal rows."""
    _check_comparable(first, second)
    one, other = evaluate(first, target_fpr), evaluate(second, target_fpr)
    classes = len(one.names)
    truth = one.truth(one.test)
    groups = (first if first.features else second).done.test.groups
    bootstrap = GroupBootstrap(cells_of(cells_of(truth, one.predicted, classes), other.predicted, classes), groups)
    true_and_first, second_says = np.divmod(bootstrap.cells, classes)
    ours, theirs = (
        Tally.of_cells(cells, bootstrap.counts, classes).metrics(one.binary)
        for cells in (true_and_first, cells_of(true_and_first // classes, second_says, classes))
    )
    return [
        Difference(name, one.metrics[name], other.metrics[name], central(ours[name] - theirs[name]))
        for name in COMPARED
    ]


def _check_comparable(first: Result, second: Result) -> None:
    def test_rows(result: Result) -> tuple[bytes, bytes]:
        rows = result.done.rows(Part.TEST) - (result.origin.rows if result.test_origin else 0)
        return rows.tobytes(), (result.done.test.labels > 0).tobytes()

    # A file of scores has no features to know its rows by, so their places and labels must do.
    sources = {(result.test_origin or result.origin).fingerprint for result in (first, second) if result.features}
    if test_rows(first) != test_rows(second) or len(sources) > 1:
        raise InputError("These runs have different test rows, so they cannot be paired.")
    if evaluate(first).names != evaluate(second).names and not (first.is_binary and second.is_binary):
        raise InputError("These runs tell different classes apart, so they cannot be paired. Use one task.")
