"""Concatenating several files into one table."""

import math

import polars as pl

from baserate.datasets.common.names import key
from baserate.datasets.common.spill import stacked
from baserate.datasets.dataset import File
from baserate.datasets.errors import InputError, join_names
from baserate.datasets.readers.labels import as_text
from baserate.datasets.readers.tables import roles as detect
from baserate.datasets.readers.tables.cleaning import CleanedTable
from baserate.datasets.readers.tables.layouts import Layout


def join(files: list[CleanedTable], decisions: dict[str, str]) -> pl.DataFrame:
    """Concatenate the files' tables. Columns may differ in case and order, and only identifiers may be missing."""
    first = files[0].table
    name_in_first = {name.casefold(): name for name in first.columns}
    tables = [
        file.table
        if file.table.columns == first.columns
        else file.table.rename(lambda n: name_in_first.get(n.casefold(), n))
        for file in files
    ]
    if all(file.raw.omits_empty_columns for file in files):
        tables = _with_all_columns(tables, files[0].raw.absent_value)
    schemas = [dict(table.schema) for table in tables]
    shared = [name for name in schemas[0] if all(name in schema for schema in schemas)]
    for file, schema in zip(files, schemas, strict=True):
        extra = sorted(set(schema) - set(shared))
        for name in extra:
            if not (detect.is_named_as_identifier(name) or detect.is_saved_index(name) or name == "Protocol"):
                other = next(other for other, each in zip(files, schemas, strict=True) if name not in each)
                raise InputError(
                    f"{file.name} has a column {name!r} that {other.name} lacks, so they are not one "
                    "dataset. Open one file, or a folder of files with the same columns."
                )
        if extra:
            decisions["left out"] = f"{join_names(extra)}: not in every file"
    for name in shared:
        if len({schema[name].is_numeric() for schema in schemas}) > 1:
            tables = [
                table.with_columns(_as_text_column(table[name], file))
                for file, table in zip(files, tables, strict=True)
            ]
    return stacked([table if table.columns == shared else table[shared] for table in tables])


def _with_all_columns(tables: list[pl.DataFrame], absent: float) -> list[pl.DataFrame]:
    """Add the columns that each table lacks, filled with `absent`."""
    names = list(dict.fromkeys(name for table in tables for name in table.columns))
    return [table.with_columns(pl.lit(absent).alias(name) for name in names if name not in table) for table in tables]


def _as_text_column(column: pl.Series, file: CleanedTable) -> pl.Series:
    """Convert a column to text, because it is text in some file. A numeric column of only zeros becomes null."""
    if not column.dtype.is_numeric() or detect.is_named_as_identifier(column.name):
        return as_text(column)
    if (column.cast(pl.Float64).fill_nan(0) != 0).any():
        raise InputError(
            f"Column {column.name!r} holds numbers in {file.name} and text in another file. "
            f"Fix it, or pass --column '{column.name}=category'."
        )
    return pl.repeat(None, len(column), dtype=pl.String, eager=True).rename(column.name)


def describe_files(files: list[CleanedTable], rows: list[int], layout: Layout) -> tuple[File, ...]:
    """Describe the files and mark the publisher's test file: by row count if the layout gives one, or else by name."""
    is_test = [bool(layout.test_file and layout.test_file in key(file.name)) for file in files]
    if layout.part_rows and len(files) == 2:
        sizes = [len(file.table) for file in files]
        training, test = layout.part_rows
        if math.isclose(max(sizes) / min(sizes), training / test, rel_tol=0.01):  # a ratio also works with --read-every
            is_test = [size == min(sizes) for size in sizes]
    return tuple(File(file.name, count, flag) for file, count, flag in zip(files, rows, is_test, strict=True))
