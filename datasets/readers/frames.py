"""Reading a pandas or polars DataFrame. pandas is optional, so it is never imported here."""

import sys
from typing import Any

import polars as pl
import xxhash

from baserate.datasets.common import limits
from baserate.datasets.common.names import distinct_names
from baserate.datasets.errors import InputError


def frame_library(data: object) -> str | None:
    """Return "polars" or "pandas" if the data is a frame of that library, and otherwise None."""
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return "polars"
    pandas = sys.modules.get("pandas")
    return "pandas" if pandas and isinstance(data, pandas.DataFrame) else None


def column_types(frame: Any) -> tuple[tuple[str, str], ...]:
    """Return each column's name and type as the frame's own library spells them. What is no frame has none."""
    if not frame_library(frame):
        return ()
    types = frame.collect_schema() if frame_library(frame) == "polars" else frame.dtypes
    return tuple((str(name), str(dtype)) for name, dtype in types.items())


def as_polars(frame: Any) -> pl.DataFrame:
    table = frame.lazy().collect() if frame_library(frame) == "polars" else _from_pandas(frame)
    limits.check_limit(limits.MAX_COLUMNS, table.width, "columns in the DataFrame")
    if table.is_empty():
        raise InputError("The DataFrame has no rows.")
    table.columns = distinct_names(table.columns)
    return table


def frame_digest(table: pl.DataFrame) -> str:
    """Hash the names, types and values. The order of the rows counts, and the layout in memory does not."""
    total = xxhash.xxh3_64(str(table.schema).encode())
    for column in table:
        if column.dtype.is_nested() or column.dtype == pl.Object:
            continue  # the reader refuses such a column
        values = column.cast(pl.String) if column.dtype == pl.Categorical else column
        total.update(values.hash().to_numpy().data)
    return total.hexdigest()


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Convert a column at a time, since `polars.from_pandas` needs pyarrow for text."""
    holds_data = any(frame.index.names) or frame.index.dtype.kind == "M"
    if holds_data and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index(names=None if any(frame.index.names) else "timestamp", allow_duplicates=True)
    names = distinct_names([str(name) for name in frame.columns])
    return pl.DataFrame([_from_pandas_column(name, frame.iloc[:, index]) for index, name in enumerate(names)])


def _from_pandas_column(name: str, column: Any) -> pl.Series:
    kind = column.dtype.kind
    if kind == "M":  # a time with a zone becomes UTC
        return pl.Series(name, column.to_numpy("datetime64[us]"))
    if kind == "m":
        return pl.Series(name, column.to_numpy("timedelta64[us]"))
    if kind in "biu" and not column.hasnans:
        return pl.Series(name, column.to_numpy())
    if kind in "biuf":
        return pl.Series(name, column.to_numpy("float64", na_value=float("nan")))
    return pl.Series(name, column.astype("string").to_numpy(object, na_value=None).tolist(), pl.String)
