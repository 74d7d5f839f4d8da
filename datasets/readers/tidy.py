"""One file's cells made fit to join others: known names, no filler lines, numbers as numbers."""

from contextlib import suppress
from dataclasses import dataclass

import polars as pl
import polars.selectors as cs

from baserate.datasets.errors import InputError
from baserate.datasets.names import key, pick
from baserate.datasets.readers.labels import as_text, label_candidates
from baserate.datasets.readers.layouts import Layout, recognise
from baserate.datasets.readers.numbers import narrowed, parse_numbers
from baserate.datasets.readers.roles import is_named_as_identifier, is_saved_index
from baserate.datasets.readers.sheet import Sheet, distinct_names
from baserate.datasets.source import Source


@dataclass(frozen=True, eq=False)
class Tidied:
    name: str
    table: pl.DataFrame
    layout: Layout
    empty_lines: int
    header_lines: int


def find_column(wanted: str, columns: list[str], layout: Layout) -> str:
    """A column by our name for it or by the file's own."""
    ours = layout.column_name(wanted)
    return pick("column", ours if ours and ours in columns else wanted, columns)


def tidy(sheet: Sheet, source: Source) -> Tidied:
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
    cells = cells.drop(*layout.repeated, *blank, strict=False)

    kinds = {}
    for wanted, kind in (*source.columns, *([(source.label, "label")] if source.label else [])):
        with suppress(InputError):  # reported once the files are joined
            kinds[find_column(wanted, cells.columns, layout)] = kind
    text = [name for name, kind in kinds.items() if kind in ("category", "label")]
    text += [] if source.label else label_candidates(cells.columns)
    either = [name for name, kind in kinds.items() if kind != "feature"]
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
    cells = narrowed(cells)
    return Tidied(sheet.name, cells, layout, int(empty.sum()), int(header.sum()))


def _plain_types(sheet: Sheet) -> pl.DataFrame:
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
