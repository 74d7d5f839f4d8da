"""Who sent each row to whom, and for how long the traffic was observed."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.datasets.readers.tables.endpoints import endpoint_columns
from baserate.engine.core.parts import Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.results.traffic import Traffic, pair_ids

_SHORTEST_BREAK = 300  # seconds
_BREAK_IN_USUAL_GAPS = 10


@dataclass(frozen=True)
class Observed:
    hosts: tuple[str, ...]
    pairs: np.ndarray  # for each row
    seconds: np.ndarray  # each row's share of the observed time
    attacks_in_order: np.ndarray  # the attack rows that have a time, by class and then time


_by_dataset: WeakKeyDictionary[Dataset, Observed] = WeakKeyDictionary()


def observed(dataset: Dataset) -> Observed:
    if dataset not in _by_dataset:
        times = dataset.times_or_nat
        attacks = np.flatnonzero(~np.isnat(times) & (dataset.labels > 0))
        order = attacks[np.lexsort((times[attacks], dataset.labels[attacks]))]
        _by_dataset[dataset] = Observed(*_hosts_and_pairs(dataset), _seconds_by_row(times, dataset.labels), order)
    return _by_dataset[dataset]


def _hosts_and_pairs(dataset: Dataset) -> tuple[tuple[str, ...], np.ndarray]:
    names = endpoint_columns(dataset.table.columns)[:2]
    columns = [dataset.table[name].cast(pl.String).fill_null("") if name else pl.Series([""]) for name in names]
    hosts = pl.concat([column.unique() for column in columns]).unique().sort()
    sources, destinations = (column.cast(pl.Enum(hosts)).to_physical().to_numpy() for column in columns)
    return tuple(hosts), np.broadcast_to(pair_ids(sources, destinations), len(dataset))


def _seconds_by_row(times: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give each benign row the time until the next, unless that is a break in the recording, such as a night.

    A part's observed time is then the sum over its rows, however the split interleaves the parts.
    """
    seconds, rows = np.zeros(len(times), np.float32), np.flatnonzero(~np.isnat(times) & (labels == 0))
    distinct, index_of_row, counts = np.unique(times[rows].view(np.int64), return_inverse=True, return_counts=True)
    if len(distinct) > 1:
        gaps = np.diff(distinct) / 1e6
        gaps[gaps > max(_SHORTEST_BREAK, _BREAK_IN_USUAL_GAPS * np.quantile(gaps, 0.9, method="lower"))] = 0
        seconds[rows] = (np.append(gaps, 0) / counts)[index_of_row]
    return seconds


def traffic_of(split_data: SplitData) -> tuple[np.ndarray | None, Traffic | None]:
    """Return each row's pair of hosts and the split's Traffic, or None twice if the test rows have no alerts."""
    is_tested_on_other = (split_data.parts[len(split_data.datasets[0]) :] == Part.TEST).any()
    datasets = split_data.datasets[: 2 if is_tested_on_other else 1]  # without the rows that `predict` adds
    if not datasets[-1].has_alerts:
        return None, None
    own, tested = observed(datasets[0]), observed(datasets[-1])
    own_parts = split_data.parts[: len(datasets[0])]
    test_offset = len(datasets[0]) if len(datasets) > 1 else 0
    is_test = np.isin(split_data.parts[test_offset : test_offset + len(datasets[-1])], (Part.TEST, Part.REPEAT))
    is_validation = np.isin(own_parts, (Part.VALIDATION, Part.VALIDATION_REPEAT))
    others = _attacks_before_test_rows(datasets[-1], tested.attacks_in_order, is_test)
    traffic = Traffic(
        hosts=tested.hosts,  # only the test rows' hosts are ever shown
        validation_seconds=float(own.seconds[is_validation].sum(dtype=np.float64)),
        test_seconds=float(tested.seconds[is_test].sum(dtype=np.float64)),
        other_labels=split_data.labels[test_offset + others],
        other_micros=datasets[-1].times_or_nat[others].view(np.int64),
    )
    return np.concatenate([observed(each).pairs for each in datasets]), traffic


def _attacks_before_test_rows(dataset: Dataset, in_order: np.ndarray, is_test: np.ndarray) -> np.ndarray:
    """Return the attack rows outside the test that come just before a test row, or share its time."""
    is_other = ~is_test[in_order]
    times = dataset.times_or_nat[in_order]
    is_wanted = np.zeros(len(in_order), bool)
    is_wanted[:-1] = ~is_other[1:]
    is_wanted[1:] |= ~is_other[:-1] & (times[1:] == times[:-1])
    return in_order[is_other & is_wanted]
