"""Columns to a matrix of finite, scaled numbers."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from baserate.datasets.dataset import gaps_in
from baserate.engine.effort import blocks, in_parallel
from baserate.engine.features.scalers import FIT_SCALER, Scale

MAX_ONE_HOT = 64  # the commonest categories get a column each; any other is all zeros
_BLOCK_CELLS = 1 << 19


@dataclass(frozen=True)
class Numbers:
    """Numbers, times, and identifiers by their rank among the training values."""

    ranks: pl.Series | None
    median: float
    low: float
    high: float
    scale: Scale
    width = 1

    def write(self, column: pl.Series, out: np.ndarray) -> None:
        out[0] = self.scale(_filled(_as_numbers(column, self.ranks), self.median, self.low, self.high))


@dataclass(frozen=True)
class Categories:
    categories: pl.Series

    @property
    def width(self) -> int:
        return len(self.categories)

    def write(self, column: pl.Series, out: np.ndarray) -> None:
        places = range(self.width)
        codes = column.replace_strict(self.categories, places, default=-1, return_dtype=pl.Int16)
        out[:] = codes.to_numpy() == np.array(places)[:, None]


def _as_numbers(column: pl.Series, ranks: pl.Series | None) -> np.ndarray:
    if ranks is not None:
        column = ranks.search_sorted(column.fill_null(""))
    elif column.dtype.is_temporal():
        column = column.dt.epoch("us") / 1e6
    return column.to_numpy().astype(np.float64, copy=False)


def _filled(values: np.ndarray, median: float, low: float, high: float) -> np.ndarray:
    """An infinite rate is a very high one, so it becomes the highest seen, not a typical one."""
    return values if np.isfinite(values).all() else np.nan_to_num(values, nan=median, neginf=low, posinf=high)


def fit_column(column: pl.Series, rows: np.ndarray, scaler: str, is_identifier: bool) -> Numbers | Categories:
    training = column.gather(rows)
    if column.dtype == pl.String and not is_identifier:
        counts = training.rename("name").drop_nulls().value_counts()
        return Categories(counts.sort("count", "name", descending=[True, False])["name"].head(MAX_ONE_HOT))
    ranks = training.fill_null("").unique().sort() if column.dtype == pl.String else None
    values = _as_numbers(training, ranks)
    median = low = high = 0.0
    if gaps_in(column) and len(finite := values[np.isfinite(values)]):
        median, low, high = float(np.median(finite)), finite.min(), finite.max()
    return Numbers(ranks, median, low, high, FIT_SCALER[scaler](_filled(values, median, low, high)))


class Encoder:
    """Imputes, encodes and scales a table by what its training rows alone hold."""

    def __init__(self, table: pl.DataFrame, training: np.ndarray, scaler: str, identifiers: Collection[str] = ()):
        rows = training.astype(np.uint32)
        self._columns = table.get_columns()
        self.encodings = in_parallel(
            lambda column: fit_column(column, rows, scaler, column.name in identifiers), self._columns
        )
        self._ends = np.cumsum([encoding.width for encoding in self.encodings])
        self.width = int(self._ends[-1])

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        matrix = np.empty((len(rows), self.width))

        def fill(block: slice) -> None:
            wanted = pl.Series(rows[block], dtype=pl.UInt32)
            by_column = np.empty((self.width, len(wanted)))
            for column, encoding, end in zip(self._columns, self.encodings, self._ends, strict=True):
                encoding.write(column.gather(wanted), by_column[end - encoding.width : end])
            matrix[block] = by_column.T

        in_parallel(fill, blocks(len(rows), max(1_000, _BLOCK_CELLS // max(self.width, 1))))
        return matrix
