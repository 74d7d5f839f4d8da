"""The split column, which assigns each row to the training, validation or test part."""

from collections.abc import Collection

import polars as pl

from baserate.datasets.common.names import key, keys
from baserate.datasets.dataset import PARTS
from baserate.datasets.errors import InputError
from baserate.datasets.readers.labels import as_text

_PART_KEYS = keys("part, split, set, subset, partition, data split, dataset split")
_ALIASES = {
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
    """Return the first column that holds part names, including train and test, or is named like `split` and has one."""
    for column in table:
        if column.dtype != pl.String or column.name in skipped:
            continue
        if is_named_as_part(column.name) and _standard_names(column.unique()).is_in(PARTS).any():
            return column.name
        starts_with_parts = all((cell or "").strip().lower() in (*PARTS, *_ALIASES) for cell in column.head(100))
        if starts_with_parts and {"train", "test"} <= set(_standard_names(column.unique())):
            return column.name
    return None


def read_parts(column: pl.Series, allowed: Collection[str] = PARTS) -> pl.Series:
    """Return the column with standard part names. A value that is not in `allowed` is an error."""
    values = column.unique()
    names = _standard_names(values)
    invalid = names.filter(~names.is_in(list(allowed))).sort()
    if len(invalid):
        example = repr(invalid[0]) if invalid[0] else "an empty cell"
        raise InputError(
            f"Column {column.name!r} holds {example}; a part must be train, validation or test. "
            f"Fix it, or ignore the column with --column '{column.name}=metadata'."
        )
    return column.replace_strict(values, names, return_dtype=pl.String)


def _standard_names(column: pl.Series) -> pl.Series:
    return as_text(column).str.to_lowercase().replace(_ALIASES).fill_null("")
