"""Feature sets that describe a row by the traffic around it in time. Each dataset is processed separately."""

import math
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import chain

import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.datasets.readers.packets.common import LENGTH, SOURCE_IP, SOURCE_MAC
from baserate.datasets.readers.tables.roles import source_address_column
from baserate.engine.core.split_data import SplitData
from baserate.engine.features.damped import MAX_STREAMS, NAMES, DampedStatistics
from baserate.engine.features.encoding import TableEncoder
from baserate.engine.features.scalers import FIT_SCALER
from baserate.engine.features.time_windows import microseconds, window_totals

_SCALER_ROWS = 200_000


class Damped:
    """Kitsune's damped statistics. Keeps one block in memory, and restarts when asked for an earlier row."""

    width = len(NAMES)
    _block: np.ndarray
    _block_start: int  # the row number of the block's first row

    def __init__(self, split_data: SplitData, training: np.ndarray, scaler: str) -> None:
        self._datasets = split_data.datasets
        self._restart()
        self._scales = []
        self._is_sampled = scaler != "none" and len(training) > _SCALER_ROWS
        if scaler != "none":
            sample = training[:: math.ceil(len(training) / _SCALER_ROWS)]
            self._scales = [FIT_SCALER[scaler](column) for column in self.matrix(sample).T]

    @property
    def notes(self) -> list[str]:
        notes = []
        if self._is_sampled:
            notes.append(f"The scaler was fitted on a sample of at most {_SCALER_ROWS:,} training rows.")
        if n_evicted := sum(statistics.n_evicted for statistics in self._statistics):
            notes.append(f"{n_evicted:,} idle streams were evicted; the limit is {MAX_STREAMS:,} of each kind.")
        return notes

    def name(self, column: int) -> str:
        return NAMES[column]

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        if len(rows) and rows[0] < self._block_start:
            self._restart()
        matrix, done = np.empty((len(rows), self.width)), 0
        while done < len(rows):
            end = int(np.searchsorted(rows, self._block_start + len(self._block)))
            # With mode="clip", NumPy writes straight to `out` instead of buffering.
            self._block.take(rows[done:end] - self._block_start, axis=0, out=matrix[done:end], mode="clip")
            done = end
            if done < len(rows):
                self._block_start, self._block = self._block_start + len(self._block), next(self._blocks)
        for column, scale in enumerate(self._scales):
            matrix[:, column] = scale(matrix[:, column])
        return matrix

    def _restart(self) -> None:
        self._statistics = [DampedStatistics() for _ in self._datasets]
        streams = [stats.of(dataset.table) for stats, dataset in zip(self._statistics, self._datasets, strict=True)]
        self._blocks: Iterator[np.ndarray] = chain(*streams)
        self._block_start, self._block = 0, np.empty((0, self.width))


class WindowEncoder(TableEncoder):
    """The number of rows or bytes in a time window, either alone or appended to the table's columns."""

    def __init__(
        self,
        split_data: SplitData,
        training: np.ndarray,
        scaler: str,
        *,
        amount: str | None = None,
        by_host: bool = False,
        fixed: bool = False,
        with_columns: bool = False,
    ) -> None:
        self.seconds = max(split_data.experiment.window, *map(_clock_step, split_data.datasets))
        self.notes = []
        if self.seconds > split_data.experiment.window:
            self.notes.append(f"The window was widened to {self.seconds:g} s, the resolution of the timestamps.")
        if fixed:
            self.notes.append("A fixed bin's total includes later rows, so an alarm must wait until the bin ends.")
        name = (
            f"{'bytes' if amount else split_data.datasets[0].noun}{' of the sender' if by_host else ''} "
            f"in {self.seconds:g} s"
        )
        totals = np.concatenate([_totals(each, self.seconds, amount, by_host, fixed) for each in split_data.datasets])
        table = split_data.table.with_columns(pl.Series(name, totals))
        super().__init__(table if with_columns else table[[name]], training, scaler, split_data.identifiers)


damped, rate = Damped, WindowEncoder
columns_and_rate = partial(WindowEncoder, with_columns=True)
host_rate = partial(WindowEncoder, by_host=True)
byte_rate = partial(WindowEncoder, amount=LENGTH)
binned_rate = partial(WindowEncoder, fixed=True)


@lru_cache(maxsize=2)
def _clock_step(dataset: Dataset) -> float:
    """Return the resolution of the timestamps in seconds: 60, 1, or 0 if it is finer or does not matter.

    A flow's window excludes other flows with the same time, so a window shorter than this would always be empty.
    """
    if dataset.kind.is_stream or dataset.times is None:
        return 0
    ticks = microseconds(dataset.times[~np.isnat(dataset.times)])
    for step in (60, 1):
        if 2 * np.count_nonzero(ticks % (step * 10**6)) < len(ticks):  # most times are multiples of the step
            return step
    return 0


def _totals(dataset: Dataset, seconds: float, amount: str | None, by_host: bool, fixed: bool) -> np.ndarray:
    if dataset.times is None:
        raise InputError(f"{dataset.name} has no times, which a rate needs.")
    if amount and amount not in dataset.table:
        raise InputError(f"{dataset.name} has no {amount} column, which a byte rate needs.")
    amounts = dataset.table[amount].to_numpy() if amount else None
    hosts = _senders(dataset).rank("dense").fill_null(0).to_numpy() if by_host else None
    return window_totals(dataset.times, seconds, amounts, hosts, fixed=fixed, in_order=dataset.kind.is_stream)


def _senders(dataset: Dataset) -> pl.Series:
    if dataset.kind.is_stream:
        return dataset.table[SOURCE_IP].fill_null(dataset.table[SOURCE_MAC])
    if (column := source_address_column(dataset.table)) is not None:
        return column
    raise InputError(f"{dataset.name} has no column of senders, such as Source IP, which a per-host rate needs.")
