"""Several files as one table."""

import math

import polars as pl

from baserate.datasets.common.names import key
from baserate.datasets.dataset import File
from baserate.datasets.errors import InputError, join_names
from baserate.datasets.readers.labels import as_text
from baserate.datasets.readers.tables import roles as detect
from baserate.datasets.readers.tables.cleaning import Tidied
from baserate.datasets.readers.tables.layouts import Layout


def join(files: list[Tidied], decisions: dict[str, str]) -> pl.DataFrame:
    """Files may differ in letter case, order and identifiers, but not in what they measure."""
    first = files[0].table
    spelling = {name.casefold(): name for name in first.columns}
    tables = [
        file.table
        if file.table.columns == first.columns
        else file.table.rename(lambda n: spelling.get(n.casefold(), n))
        for file in files
    ]
    if all(file.sheet.omits_empty_columns for file in files):
        tables = _with_all_columns(tables, files[0].sheet.absent_value)
    schemas = [dict(table.schema) for table in tables]
    shared = [name for name in schemas[0] if all(name in schema for schema in schemas)]
    for file, schema in zip(files, schemas, strict=True):
        extra = sorted(set(schema) - set(shared))
        for name in extra:
            if not (detect.is_named_as_identifier(name) or detect.is_saved_index(name) or name == "Protocol"):
                other = next(other for other, each in zip(files, schemas, strict=True) if name not in each)
                raise InputError(
                    f"{file.name} has a column {name!r} and {other.name} has not, so they are not one "
                    "dataset. Open one file, or a folder of files with the same columns."
                )
        if extra:
            decisions["left out"] = f"{join_names(extra)}: not in every file"
    for name in shared:
        if len({schema[name].is_numeric() for schema in schemas}) > 1:
            tables = [
                table.with_columns(_as_words(table[name], file)) for file, table in zip(files, tables, strict=True)
            ]
    return pl.concat([table if table.columns == shared else table[shared] for table in tables], how="vertical_relaxed")


def _with_all_columns(tables: list[pl.DataFrame], absent: float) -> list[pl.DataFrame]:
    names = list(dict.fromkeys(name for table in tables for name in table.columns))
    return [table.with_columns(pl.lit(absent).alias(name) for name in names if name not in table) for table in tables]


def _as_words(column: pl.Series, file: Tidied) -> pl.Series:
    """One file's part of a column that holds words in another. Zeros alone stand for absent."""
    if not column.dtype.is_numeric() or detect.is_named_as_identifier(column.name):
        return as_text(column)
    if (column.cast(pl.Float64).fill_nan(0) != 0).any():
        raise InputError(
            f"Column {column.name!r} holds numbers in {file.name} and words in another file. "
            f"Fix it, or pass --column '{column.name}=category'."
        )
    return pl.repeat(None, len(column), dtype=pl.String, eager=True).rename(column.name)


def described_files(files: list[Tidied], rows: list[int], layout: Layout) -> tuple[File, ...]:
    """With the publisher's test file marked. Where the sizes of its parts are known, they overrule the names."""
    is_test = [bool(layout.test_file and layout.test_file in key(file.name)) for file in files]
    if layout.part_rows and len(files) == 2:
        sizes = [len(file.table) for file in files]
        training, test = layout.part_rows
        if math.isclose(max(sizes) / min(sizes), training / test, rel_tol=0.01):  # also when one row in N was read
            is_test = [size == min(sizes) for size in sizes]
    return tuple(File(file.name, count, flag) for file, count, flag in zip(files, rows, is_test, strict=True))
