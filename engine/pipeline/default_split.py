"""The split that suits a dataset, where the user names none."""

from functools import lru_cache

import numpy as np

from baserate.datasets.catalogue.cicids2017 import DAYS
from baserate.datasets.dataset import Dataset
from baserate.datasets.readers.tables.cicflowmeter import CAPTURE_DATES
from baserate.engine.core.experiment import Experiment
from baserate.engine.core.stratify import part_fractions
from baserate.engine.models.registry import Model
from baserate.engine.pipeline.time_splits import UNASSIGNED, split_by_time

_MIN_ROWS_PER_PART = 10  # benign rows, and attacks, that each part needs for `forward` to be the default
_MIN_FRACTION_IN_CAPTURE = 0.99  # not all, since a few rows of CSE-CIC-IDS2018 are dated 1970


def default_split(dataset: Dataset, experiment: Experiment, model: Model) -> str:
    # On a table, an external detector gets the classifiers' split, so that it can be compared with them.
    uses_prefix = model.is_detector and (dataset.kind.is_stream or not model.is_external)
    if uses_prefix and not (dataset.has_given_split and experiment.protocol == "sound"):
        return "prefix"
    if experiment.protocol == "paper":
        return "random"
    if dataset.has_given_split:
        return "given"
    if len(dataset.values_of(dataset.group_column)) > 1:
        return "leave-out"
    return _split_in_time(dataset, experiment.test_share) if has_times(dataset) else "grouped"


def has_times(dataset: Dataset) -> bool:
    """Whether the rows have at least three distinct times, so that they can be split in time."""
    if not dataset.time_column:
        return False
    times = dataset.table[dataset.time_column].to_physical().drop_nulls()
    return bool(len(times) and times.is_between(times.min(), times.max(), closed="none").any())


@lru_cache(maxsize=4)
def _split_in_time(dataset: Dataset, test_share: float | None) -> str:
    times = dataset.times
    assert times is not None
    if _is_scripted(dataset, times):
        return "time"
    parts = split_by_time(times, part_fractions(test_share))
    classes = np.minimum(dataset.labels, 1) if dataset.benign else dataset.labels
    counts = np.zeros((classes.max() + 1, 3), np.int64)
    np.add.at(counts, (classes[parts != UNASSIGNED], parts[parts != UNASSIGNED]), 1)
    in_all_parts = np.count_nonzero((counts >= _MIN_ROWS_PER_PART).all(axis=1))
    return "forward" if in_all_parts >= 2 else "time"


def _is_scripted(dataset: Dataset, times: np.ndarray) -> bool:
    """Whether this is a CIC capture, where each attack ran once at a set hour.

    There, one cut in time would test only on attacks that were never trained on.
    """
    stems = tuple(day.stem.casefold() for day in DAYS.values())
    if all(file.name.casefold().startswith(stems) for file in dataset.files):
        return True
    days = times[~np.isnat(times)].astype("datetime64[D]")
    inside = sum(
        np.count_nonzero((days >= np.datetime64(first)) & (days <= np.datetime64(last)))
        for first, last in CAPTURE_DATES
    )
    return bool(inside >= _MIN_FRACTION_IN_CAPTURE * len(days))
