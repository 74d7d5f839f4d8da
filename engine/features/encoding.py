"""Encode a table's columns as a matrix of finite, scaled numbers."""

from collections.abc import Collection, Mapping
from typing import Any, Protocol

import numpy as np
import polars as pl

from baserate.datasets.common.names import distinct_names
from baserate.datasets.dataset import gaps_in, is_ordinary
from baserate.engine.core.parallel import blocks, in_parallel
from baserate.engine.features.scalers import FIT_SCALER
lazy from baserate.engine.core.split_data import SplitData

MAX_ONE_HOT = 64  # the most common categories get a column each; the rest are encoded as all zeros
_BLOCK_CELLS = 1 << 19
_BLOCK_ROWS = 1 << 16  # below this, threads cost more than they save


class FeatureEncoder(Protocol):
    """A feature set fitted on training rows. `width` is its number of columns."""

    width: int

    def name(self, column: int) -> str: ...

    def matrix(self, rows: np.ndarray) -> Any:
        """Return the features of `rows`, which must be ascending, as a dense or CSR matrix of float64."""


class NumericEncoder:
    """Encodes one column of numbers, times or identifiers. An identifier becomes its rank among training values."""

    width = 1

    def __init__(self, column: pl.Series, training: np.ndarray, scaler: str) -> None:
        if column.dtype == pl.String:
            column = column.fill_null("")
            column = column.gather(training).unique().sort().search_sorted(column)
        elif column.dtype.is_temporal():
            column = column.dt.epoch("us") / 1e6
        self.values = column.to_numpy()  # does not copy a column that is memory-mapped from the cache
        self._fill: dict[str, Any] = {}
        if gaps_in(column):
            # An infinite rate means a very high rate, so impute the training maximum rather than the median.
            values = self.values.take(training)
            finite = values[is_ordinary(values)] if is_ordinary(values).any() else np.zeros(1)
            self._fill = {"nan": np.median(finite), "neginf": finite.min(), "posinf": finite.max()}
        self._scale = None
        if scaler != "none":
            values = self.values.take(training)
            self._scale = FIT_SCALER[scaler](self._impute(values) if self._fill else values)

    def _impute(self, values: np.ndarray) -> np.ndarray:
        values = values.astype(np.float64, copy=False)
        if self._fill:
            gaps = np.flatnonzero(~is_ordinary(values))
            values[gaps] = np.nan_to_num(values[gaps] * np.inf, **self._fill)
        return values

    def encode(self, rows: np.ndarray) -> np.ndarray:
        return self.encode_values(self.values.take(rows))

    def encode_values(self, values: np.ndarray) -> np.ndarray:
        """Impute and scale raw values. May modify `values` in place."""
        return self._scale(self._impute(values)) if self._scale else self._impute(values)


class OneHot:
    """One-hot encodes one column of text. `encode` returns an array of shape (categories, rows)."""

    def __init__(self, column: pl.Series, training: np.ndarray) -> None:
        counts = column.gather(training).rename("name").drop_nulls().value_counts()
        known = counts.sort("count", "name", descending=[True, False])["name"].head(MAX_ONE_HOT)
        self.categories: list[str] = known.to_list()
        self.width = len(known)
        self.codes = column.replace_strict(known, range(self.width), default=-1, return_dtype=pl.Int8).to_numpy()

    def encode(self, rows: np.ndarray) -> np.ndarray:
        return self.codes.take(rows) == np.arange(self.width, dtype=np.int8)[:, None]


class TextCodes:
    """Numbers the values of a text column, so that `TableEncoder.named_columns` can give them back as text."""

    width = 1

    def __init__(self, column: pl.Series) -> None:
        self._values = column.unique().sort(nulls_last=True)
        self._codes = column.rank("dense").fill_null(len(self._values)).to_numpy() - 1

    def encode(self, rows: np.ndarray) -> np.ndarray:
        return self._codes.take(rows)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        return self._values.gather(codes.astype(np.int64)).to_numpy()


class TableEncoder:
    """Imputes, encodes and scales a table, using statistics of the training rows only."""

    def __init__(
        self,
        table: pl.DataFrame,
        training: np.ndarray,
        scaler: str,
        identifiers: Collection[str] = (),
        keeps_text: bool = False,
    ):
        def fit(column: pl.Series) -> NumericEncoder | OneHot | TextCodes:
            if keeps_text and column.dtype == pl.String:
                return TextCodes(column)
            is_category = column.dtype == pl.String and column.name not in identifiers
            return OneHot(column, training) if is_category else NumericEncoder(column, training, scaler)

        if len(training) > _BLOCK_ROWS:
            self.encodings = in_parallel(fit, table.get_columns())
        else:
            self.encodings = [fit(column) for column in table]
        ends = np.cumsum([encoding.width for encoding in self.encodings]).tolist()
        # For each table column, its slice of the matrix's columns.
        self.spans = dict(zip(table.columns, map(slice, [0, *ends[:-1]], ends, strict=True), strict=True))
        self.width: int = ends[-1]
        self.row_count = len(table)

    def name(self, column: int) -> str:
        return next(name for name, span in self.spans.items() if column < span.stop)

    @property
    def text_columns(self) -> list[int]:
        """The matrix columns that hold the codes of text."""
        pairs = zip(self.encodings, self.spans.values(), strict=True)
        return [span.start for encoding, span in pairs if isinstance(encoding, TextCodes)]

    def named_columns(self, matrix: np.ndarray) -> list[tuple[str, np.ndarray]]:
        """Return each column of the matrix with its name. A one-hot column is called like `proto=tcp`."""
        named: list[tuple[str, np.ndarray]] = []
        for encoding, (name, span) in zip(self.encodings, self.spans.items(), strict=True):
            if isinstance(encoding, OneHot):
                named += zip((f"{name}={each}" for each in encoding.categories), matrix[:, span].T, strict=True)
            elif isinstance(encoding, TextCodes):
                named.append((name, encoding.decode(matrix[:, span.start])))
            else:
                named.append((name, matrix[:, span.start]))
        return named

    def altered(self, matrix: np.ndarray, numbers: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return a copy of `matrix` with the named numeric columns replaced by the encoding of these raw values."""
        matrix = matrix.copy()
        for encoding, (name, span) in zip(self.encodings, self.spans.items(), strict=True):
            if name in numbers and isinstance(encoding, NumericEncoder):
                matrix[:, span.start] = encoding.encode_values(numbers[name].copy())
        return matrix

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        matrix = np.empty((len(rows), self.width))

        def fill(block: slice) -> None:
            by_column = np.empty((self.width, block.stop - block.start))
            for encoding, span in zip(self.encodings, self.spans.values(), strict=True):
                by_column[span] = encoding.encode(rows[block])
            matrix[block] = by_column.T

        in_parallel(fill, blocks(len(rows), max(1_000, _BLOCK_CELLS // max(self.width, 1))))
        return matrix


def columns(split_data: SplitData, training: np.ndarray, scaler: str) -> TableEncoder:
    return TableEncoder(split_data.table, training, scaler, split_data.identifiers, split_data.keeps_text)


def named_columns(encoder: FeatureEncoder, matrix: np.ndarray) -> dict[str, np.ndarray]:
    """Return the columns of a dense matrix under distinct names."""
    if isinstance(encoder, TableEncoder):
        named = encoder.named_columns(matrix)
    else:
        named = [(encoder.name(index), column) for index, column in enumerate(matrix.T)]
    return dict(zip(distinct_names([name for name, _ in named]), (column for _, column in named), strict=True))
