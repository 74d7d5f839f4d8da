"""One file's cells made fit to join others: known names, no filler lines, numbers as numbers."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace

import polars as pl
import polars.selectors as cs

from baserate.datasets.common.names import key, match_name
from baserate.datasets.errors import InputError
from baserate.datasets.readers.labels import LABEL_KEYS, as_text, label_candidates
from baserate.datasets.readers.tables.layouts import Layout, recognise
from baserate.datasets.readers.tables.numbers import narrowed, parse_numbers
from baserate.datasets.readers.tables.raw_table import RawTable, distinct_names
from baserate.datasets.readers.tables.roles import is_named_as_identifier, is_saved_index
from baserate.datasets.source import Source


@dataclass(frozen=True, eq=False)
class Tidied:
    sheet: RawTable  # without its cells
    table: pl.DataFrame
    layout: Layout
    empty_lines: int
    header_lines: int
    differing_rows: Counter[str]  # by the name of a column that the file has twice
    decisions: dict[str, str]

    @property
    def name(self) -> str:
        return self.sheet.name


def find_column(wanted: str, columns: list[str], layout: Layout) -> str:
    """A column by our name for it or by the file's own."""
    ours = layout.column_name(wanted)
    spellings = (ours, wanted, f"{wanted} ", f"column {wanted}")  # see `distinct_names`; and a column's number
    return next((name for name in spellings if name and name in columns), None) or match_name("column", wanted, columns)


def tidy(sheet: RawTable, source: Source) -> Tidied:
    cells = sheet.cells if sheet.separator else _plain_types(sheet)
    empty, header = _empty_rows(cells), _header_rows(cells)
    kept = ~(empty | header)
    if not kept.any():
        raise InputError(f"{sheet.name} has a header but no rows.")
    if not kept.all():
        cells = cells.filter(kept)
    layout = recognise(cells.columns)
    cells.columns = distinct_names([layout.column_name(name) or name for name in cells.columns])
    blank = [column.name for column in cells if is_saved_index(column.name) and column.count() == 0]
    cells = cells.drop(blank)

    kinds = {name: "identifier" for name in layout.repeated if name in cells}
    for wanted, kind in (*source.columns, *([(source.label, "label")] if source.label else [])):
        with suppress(InputError):  # reported once the files are joined
            kinds[find_column(wanted, cells.columns, layout)] = kind
    text = [name for name, kind in kinds.items() if kind in ("category", "label")]
    text += [] if source.label else label_candidates(cells.columns)
    either = [name for name in cells.columns if key(name) in LABEL_KEYS]  # a second label may mix 0 with words
    either += [name for name, kind in kinds.items() if kind != "feature"]
    either += [name for name in cells.columns if is_named_as_identifier(name) or is_saved_index(name)]
    either += [name for name in cells.columns if key(name) == "predicted" or name in layout.restating]

    def place(row: int) -> str:
        unit = "line" if sheet.separator and source.read_every == 1 else "row"
        return f"{sheet.name}, {unit} {kept.arg_true()[row] + sheet.first_line:,}"

    cells = cells.with_columns(as_text(cells[name]) for name in text if cells[name].dtype != pl.String)
    cells = parse_numbers(
        cells,
        text=text,
        either=either,
        decimal=source.decimal,
        semicolons=sheet.separator == ";",
        place=place,
    )
    cells = cells.with_columns(cs.string().str.strip_chars())
    differing = Counter(
        {name.removesuffix(".1"): _differing_rows(cells, name) for name in layout.repeated if name in cells}
    )
    cells, converted = layout.convert_units(cells.drop(layout.repeated, strict=False))
    decisions = sheet.decisions | ({"converted": converted} if converted else {})
    if not sheet.has_header:
        decisions["header"] = "none, so the columns are numbered"
        sheet = replace(sheet, label=cells.columns[-1] if _could_be_labels(cells[:, -1]) else None)
    bare = replace(sheet, cells=pl.DataFrame())
    return Tidied(bare, narrowed(cells), layout, int(empty.sum()), int(header.sum()), +differing, decisions)


def _differing_rows(cells: pl.DataFrame, second: str) -> int:
    first, second_copy = (cells[name].cast(pl.Float64, strict=False) for name in (second.removesuffix(".1"), second))
    return int(first.fill_nan(None).ne_missing(second_copy.fill_nan(None)).sum())


def _could_be_labels(column: pl.Series) -> bool:
    """A few words, or two numbers."""
    most = max(len(column) // 3, 2) if column.dtype == pl.String else 2
    return column.drop_nulls().n_unique() <= most and len(column) > 2


def _plain_types(sheet: RawTable) -> pl.DataFrame:
    """Numbers, text and times only, whatever Parquet or Arrow held."""
    for name, dtype in sheet.cells.schema.items():
        if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
            raise InputError(f"Column {name!r} of {sheet.name} holds {dtype}; only numbers, text and times work.")
    return sheet.cells.with_columns(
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
    """Files joined end to end repeat their header."""
    named = [name for name in cells.columns if not is_saved_index(name)]
    if set(cells.dtypes) != {pl.String} or not named:
        return pl.repeat(False, len(cells), eager=True)
    same = (pl.col(name).str.strip_chars().str.to_lowercase() == name.lower() for name in named[1:3] or named)
    return cells.select(pl.all_horizontal(same).fill_null(False)).to_series()
