"""A column that says which rows train, which validate and which test."""

from collections.abc import Collection

import polars as pl

from baserate.datasets.common.names import key, keys
from baserate.datasets.dataset import PARTS
from baserate.datasets.errors import InputError
from baserate.datasets.readers.labels import as_text

_PART_KEYS = keys("part, split, set, subset, partition, data split, dataset split")
_SPELLINGS = {
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validate": "validation",
    "dev": "validation",
    "testing": "test",
}


def is_named_as_part(name: str) -> bool:
    return key(name) in _PART_KEYS


def find_part_column(table: pl.DataFrame, skipped: Collection[str]) -> str | None:
    """A column is one if it holds only names of parts, or if it is called `split` or the like and holds some."""
    for column in table:
        if column.dtype != pl.String or column.name in skipped:
            continue
        if is_named_as_part(column.name) and _spelled(column.unique()).is_in(PARTS).any():
            return column.name
        if _spelled(column.head(100)).is_in(PARTS).all() and {"train", "test"} <= set(_spelled(column.unique())):
            return column.name
    return None


def read_parts(column: pl.Series, allowed: Collection[str] = PARTS) -> pl.Series:
    spellings = column.unique()
    names = _spelled(spellings)
    if len(strays := names.filter(~names.is_in(list(allowed))).sort()):
        stray = repr(strays[0]) if strays[0] else "an empty cell"
        raise InputError(
            f"Column {column.name!r} holds {stray}; a part is train, validation or test. "
            f"Fix it, or ignore the column with --column '{column.name}=metadata'."
        )
    return column.replace_strict(spellings, names, return_dtype=pl.String)


def _spelled(column: pl.Series) -> pl.Series:
    return as_text(column).str.to_lowercase().replace(_SPELLINGS).fill_null("")
