"""Cleaning one file's table for concatenation: standard names, no empty or repeated header lines, parsed numbers."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace

import polars as pl
import polars.selectors as cs

from baserate.datasets.common.names import distinct_names, key, match_name
from baserate.datasets.common.spill import filtered, with_changed, without
from baserate.datasets.common.threads import map_columns
from baserate.datasets.errors import InputError
from baserate.datasets.readers.labels import LABEL_KEYS, as_text, label_candidates
from baserate.datasets.readers.tables.layouts import Layout, recognise
from baserate.datasets.readers.tables.numbers import downcast, parse_numbers
from baserate.datasets.readers.tables.raw_table import RawTable
from baserate.datasets.readers.tables.roles import is_named_as_identifier, is_saved_index
from baserate.datasets.source import Source


@dataclass(frozen=True, eq=False)
class CleanedTable:
    raw: RawTable  # metadata only; its cells are dropped to save memory
    table: pl.DataFrame
    layout: Layout
    empty_lines: int
    header_lines: int
    differing_rows: Counter[str]  # for each column that the file has twice, the rows in which the copies differ
    decisions: dict[str, str]
    label_origin: str | None = None  # where the labels came from, if not from a column of the file

    @property
    def name(self) -> str:
        return self.raw.name


def find_column(wanted: str, columns: list[str], layout: Layout) -> str:
    """Return the column that the user means, given its standard name, its name in the file, or its number."""
    standard = layout.column_name(wanted)
    variants = (standard, wanted, f"{wanted} ", f"column {wanted}")  # `distinct_names` adds a space to some names
    return next((name for name in variants if name and name in columns), None) or match_name("column", wanted, columns)


def clean_table(raw: RawTable, source: Source) -> CleanedTable:
    cells = raw.cells if raw.separator else _plain_types(raw)
    empty, header = _empty_rows(cells), _header_rows(cells)
    kept = ~(empty | header)
    if not kept.any():
        raise InputError(f"{raw.name} has a header but no rows.")
    cells = filtered(cells, kept)
    layout = recognise(cells.columns)
    cells.columns = distinct_names([layout.column_name(name) or name for name in cells.columns])
    blank = [column.name for column in cells if is_saved_index(column.name) and column.count() == 0]
    cells = without(cells, blank)

    kinds = {name: "identifier" for name in layout.repeated if name in cells}
    requested = list(source.columns)
    if source.label:
        requested.append((source.label, "label"))
    for wanted, kind in requested:
        with suppress(InputError):  # an unknown column is reported after the files are concatenated
            kinds[find_column(wanted, cells.columns, layout)] = kind
    text = [name for name, kind in kinds.items() if kind in ("category", "label")]
    if not source.label:
        text += label_candidates(cells.columns)
    may_mix = [name for name in cells.columns if key(name) in LABEL_KEYS]  # a second label may mix 0 with words
    may_mix += [name for name, kind in kinds.items() if kind != "feature"]
    may_mix += [name for name in cells.columns if is_named_as_identifier(name) or is_saved_index(name)]
    may_mix += [name for name in cells.columns if key(name) == "predicted" or name in layout.leaking_columns]

    def locate(row: int) -> str:
        unit = "line" if raw.separator and source.read_every == 1 else "row"
        return f"{raw.name}, {unit} {kept.arg_true()[row] + raw.first_line:,}"

    cells = cells.with_columns(as_text(cells[name]) for name in text if cells[name].dtype != pl.String)
    cells = parse_numbers(
        cells,
        text=text,
        may_mix=may_mix,
        decimal=source.decimal,
        semicolons=raw.separator == ";",
        locate=locate,
    )
    text_columns = (column for column in cells if column.dtype == pl.String)
    cells = with_changed(cells, map_columns(lambda column: column.str.strip_chars(), text_columns))
    differing = Counter(
        {name.removesuffix(".1"): _differing_rows(cells, name) for name in layout.repeated if name in cells}
    )
    cells, converted = layout.convert_units(without(cells, layout.repeated))
    decisions = raw.decisions | ({"converted": converted} if converted else {})
    if not raw.has_header:
        decisions["header"] = "none, so the columns are numbered"
        raw = replace(raw, label=cells.columns[-1] if _could_be_labels(cells[:, -1]) else None)
    return CleanedTable(
        raw=replace(raw, cells=pl.DataFrame()),
        table=downcast(cells),
        layout=layout,
        empty_lines=int(empty.sum()),
        header_lines=int(header.sum()),
        differing_rows=+differing,  # unary plus drops the zero counts
        decisions=decisions,
    )


def _differing_rows(cells: pl.DataFrame, second: str) -> int:
    first, second_copy = (cells[name].cast(pl.Float64, strict=False) for name in (second.removesuffix(".1"), second))
    return int(first.fill_nan(None).ne_missing(second_copy.fill_nan(None)).sum())


def _could_be_labels(column: pl.Series) -> bool:
    """Return whether the column has few distinct values: two if numeric, or one per three rows if text."""
    max_distinct = max(len(column) // 3, 2) if column.dtype == pl.String else 2
    return column.drop_nulls().n_unique() <= max_distinct and len(column) > 2


def _plain_types(raw: RawTable) -> pl.DataFrame:
    """Convert the column types of a format such as Parquet or Arrow to numbers, text and datetimes."""
    for name, dtype in raw.cells.schema.items():
        if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
            raise InputError(
                f"Column {name!r} of {raw.name} holds {dtype}; only numbers, text and times are supported."
            )
    return raw.cells.with_columns(
        (cs.categorical() | cs.enum() | cs.time()).cast(pl.String),
        (cs.boolean() | cs.decimal() | cs.by_dtype(pl.Null)).cast(pl.Float64),
        cs.duration().dt.total_microseconds(),
        cs.date().cast(pl.Datetime("us")),
        cs.datetime().dt.epoch("us").cast(pl.Datetime("us")),
    )


def _empty_rows(cells: pl.DataFrame) -> pl.Series:
    empty = pl.repeat(True, len(cells), eager=True)
    for column in sorted(cells, key=lambda column: column.dtype == pl.String):
        if column.dtype == pl.String:
            column = column.str.strip_chars().replace("", None)
        empty &= (column.fill_nan(None) if column.dtype.is_float() else column).is_null()
        if not empty.any():
            break
    return empty


def _header_rows(cells: pl.DataFrame) -> pl.Series:
    """Mark the rows that repeat the header, as happens when files are concatenated."""
    named = [name for name in cells.columns if not is_saved_index(name)]
    if set(cells.dtypes) != {pl.String} or not named:
        return pl.repeat(False, len(cells), eager=True)
    same = (pl.col(name).str.strip_chars().str.to_lowercase() == name.lower() for name in named[1:3] or named)
    return cells.select(pl.all_horizontal(same).fill_null(False)).to_series()
