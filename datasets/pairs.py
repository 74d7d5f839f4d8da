"""Deciding how to read an experiment's data and its test data, where that depends on the other."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.datasets.flows.versions import has_cicflowmeter_columns
from baserate.datasets.readers.schedule.labelling import check_shared_schedule
from baserate.datasets.source import Source

Reader = Callable[[Source], Dataset]


def read_pair(
    data: Source, test_on: Source, read: Reader, is_capture: Callable[[Source], bool]
) -> tuple[Dataset, Dataset]:
    """Read both. A capture becomes flows if the model is one of flows.

    A schedule that both name labels the one without labels of its own, or else both.
    """
    trains_on_capture, tests_on_capture = is_capture(data), is_capture(test_on)
    if tests_on_capture and not trains_on_capture:
        data, test_on = replace(data, flows=False), _without_table_options(test_on, data)  # --flows means the capture
    elif trains_on_capture and not tests_on_capture:
        test_on = replace(test_on, flows=False)
    if data.attacks and data.attacks == test_on.attacks:
        data, test_on = _divide_schedule(data, test_on, read, is_capture)
    dataset = read(data)
    if tests_on_capture and has_cicflowmeter_columns(dataset):
        test_on = replace(test_on, flows=True)
    test_dataset = read(test_on)
    if data.shares_schedule:
        check_shared_schedule(data, [dataset, test_dataset])
    return dataset, test_dataset


def _without_table_options(capture: Source, table: Source) -> Source:
    """Reset the options that describe the table, and that the capture has only because the two share their options."""
    names = ("unlabelled", "columns") if capture.labels else ("unlabelled", "columns", "label", "benign")
    copied = [name for name in names if getattr(capture, name) == getattr(table, name)]
    return replace(capture, **{name: getattr(Source(""), name) for name in copied})


def _divide_schedule(
    data: Source, test_on: Source, read: Reader, is_capture: Callable[[Source], bool]
) -> tuple[Source, Source]:
    def has_own_labels(source: Source) -> bool:
        if is_capture(source):
            return bool(source.labels) or source.attack_from is not None
        with suppress(InputError):  # if this works, it is the reading that will be used
            return read(replace(source, attacks=None)).has_labels
        return read(replace(source, attacks=None, may_lack_labels=True)).has_labels

    def without_label_options(source: Source) -> Source:
        return replace(source, label=None, benign=None, unlabelled=None)

    match has_own_labels(data), has_own_labels(test_on):
        case True, False:
            return replace(data, attacks=None), without_label_options(test_on)
        case False, True:
            return without_label_options(data), replace(test_on, attacks=None)
    return replace(data, shares_schedule=True), replace(test_on, shares_schedule=True)
