"""CSV and its kin: find the separator and the header, then let polars parse."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.common.names import key
from baserate.datasets.errors import InputError
from baserate.datasets.readers.detection import as_utf8, is_text
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.labels import LABEL_KEYS
from baserate.datasets.readers.tables.layouts import implied_header
from baserate.datasets.readers.tables.numbers import narrowed
from baserate.datasets.readers.tables.raw_table import RawTable, distinct_names

SEPARATORS = ",;\t|"
_HEAD_BYTES = 1 << 19
_HEAD_ROWS = 200
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)", re.IGNORECASE)


@dataclass(frozen=True)
class _Shape:
    separator: str
    line_end: str
    header: list[str]
    lines_above_rows: int
    rows: list[list[str]]
    plausibility: tuple[bool, float, int]
    has_header: bool


def read_delimited(name: str, pieces: Callable[[], Iterator[bytes]], label: str | None) -> RawTable:
    """`pieces` gives the file from its start, each time that it is called."""
    shape, is_wide = _shape_of_start(name, next(pieces(), b""), label)
    cells = None
    if shape.separator == "," and shape.line_end == "\n" and not is_wide:
        cells = _parse_as_numbers(pieces(), shape)

    def text() -> bytes:
        return as_utf8(b"".join(pieces())) if is_wide else b"".join(map(as_utf8, pieces()))

    try:
        cells = _parse(text(), shape, shape.lines_above_rows) if cells is None else cells
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{name} cannot be read: {_first_bad_line(text(), shape) or error}") from error
    if _may_have_short_lines(cells, shape, label) and (problem := _first_bad_line(text(), shape)):
        raise InputError(f"{name} cannot be read: {problem}")
    return RawTable(name, cells, shape.separator, shape.lines_above_rows + 1, has_header=shape.has_header)


def stream_columns(member: InputFile, wanted: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Those of the wanted columns that the file has, as text, a piece at a time. It skips a line with a stray cell."""
    shape, is_wide = _shape_of_start(member.name, next(member.pieces(), b""), wanted[0])
    names = {key(name): name for name in distinct_names(shape.header)}
    chosen = {name: pl.col(names[key(name)]).str.strip_chars() for name in wanted if key(name) in names}
    spare = replace(shape, header=[*shape.header, "\0"])
    for place, piece in enumerate([b"".join(member.pieces())] if is_wide else member.pieces(keeps=False)):
        try:
            cells = _parse(as_utf8(piece), spare, shape.lines_above_rows * (place == 0))
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{member.name} cannot be read: {str(error).splitlines()[0]}") from error
        yield cells.filter(pl.last().is_null()).select(**chosen)


def _shape_of_start(name: str, start: bytes, label: str | None) -> tuple[_Shape, bool]:
    """Also whether it is UTF-16, whose pieces cannot be decoded apart."""
    start = start[:_HEAD_BYTES]
    if not is_text(start):
        raise InputError(f"{name} is not text: it holds NUL bytes. If it is UTF-16, save it with a byte-order mark.")
    if is_wide := b"\0" in start:  # never cut in the middle of a character
        start = start[: len(start) & ~1]
    elif len(start) == _HEAD_BYTES:
        start = start[: start.rfind(b"\n") + 1 or None]
    return _likeliest_shape(name, as_utf8(start).decode(), label), is_wide


def _may_have_short_lines(cells: pl.DataFrame, shape: _Shape, label: str | None) -> bool:
    """Their values would land in the wrong columns. Where the label comes last, they count as unlabelled."""
    if key(shape.header[-1]) in ("", key(label or ""), *LABEL_KEYS):
        return False
    first, last = (
        column.fill_nan(None) if column.dtype.is_float() else column for column in (cells[:, 0], cells[:, -1])
    )
    return (first.is_not_null() & last.is_null()).any()


def _likeliest_shape(name: str, head: str, label: str | None) -> _Shape:
    if not head.strip():
        raise InputError(f"{name} is empty.")
    label_keys = {key(label)} if label else set(LABEL_KEYS)
    shapes = [shape for separator in SEPARATORS if (shape := _shape(head, separator, label_keys))]
    if not shapes:
        raise InputError(f"{name} is not a table: it has no columns split by a comma, semicolon, tab or bar.")
    shape = max(shapes, key=lambda shape: shape.plausibility)
    limits.refuse_past(limits.MAX_COLUMNS, len(shape.header), f"Columns in {name}")
    if not shape.rows:
        raise InputError(f"{name} has a header but no rows.")
    return shape


def _parse(text: bytes, shape: _Shape, skip_lines: int, numbers: Collection[str] = ()) -> pl.DataFrame:
    return pl.read_csv(
        text,
        has_header=False,
        separator=shape.separator,
        skip_lines=skip_lines,
        eol_char=shape.line_end,
        schema={name: pl.Float64 if name in numbers else pl.String for name in distinct_names(shape.header)},
        missing_columns="insert",
    )


def _parse_as_numbers(pieces: Iterator[bytes], shape: _Shape) -> pl.DataFrame | None:
    """A piece at a time, in a quarter of the memory that text takes. None unless the file is plain."""
    columns = zip(*(row for row in shape.rows if len(row) == len(shape.header)), strict=True)
    numbers = {name for name, cells in zip(distinct_names(shape.header), columns, strict=False) if _are_numbers(cells)}

    def parse(piece: bytes, is_first: bool) -> pl.DataFrame:
        cells = _parse(as_utf8(piece), shape, shape.lines_above_rows * is_first, numbers)
        return narrowed(cells)

    parsing: list[Future[pl.DataFrame]] = []
    with suppress(pl.exceptions.PolarsError), ThreadPoolExecutor(2) as threads:
        for piece in pieces:
            if b'"' in piece:  # quotes may hide a line end or a decimal comma
                return None
            parsing.append(threads.submit(parse, piece, not parsing))
            if len(parsing) > 2:
                parsing[-3].result()  # read no further ahead
        return pl.concat([future.result() for future in parsing], how="vertical_relaxed")
    return None


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _are_numbers(cells: tuple[str, ...]) -> bool:
    return any(cells) and all(_NUMBER.fullmatch(cell) for cell in set(cells) if cell)


def _shape(head: str, separator: str, label_keys: set[str]) -> _Shape | None:
    """The table that the head of the file would be with this separator."""
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator)
    lines = []
    with suppress(csv.Error):
        for line in islice(((reader.line_num, row) for row in reader if "".join(row).strip()), _HEAD_ROWS):
            lines.append(line)
    filled = [sum(bool(cell.strip()) for cell in row) for _, row in lines]
    if max(filled, default=0) < 2:
        return None
    usual = Counter(count for count in reversed(filled) if count > 1).most_common(1)[0][0]
    # A title above the header fills fewer cells than the rows do; an index column has no name.
    wide = [place for place, count in enumerate(filled) if count >= max(2, usual - 1 - usual // 10)]
    named = [
        place
        for place in wide[:10]
        if label_keys & set(map(key, lines[place][1]))
        and (place == wide[0] or not any(map(_is_number, lines[place][1])))
    ]
    place = (named or wide)[0]
    above, header = lines[place]
    rows = [row for _, row in lines[place + 1 :]]
    spare = not any(row[-1].strip() for row in (header, *rows))  # every line ends in a separator
    implied = implied_header(header[: len(header) - spare]) or implied_header(header)
    is_numbered = not implied and _is_a_row(header, rows, label_keys)
    if implied or is_numbered:
        # Rows with many empty cells may come first, and look like titles.
        place = next(at for at, (_, row) in enumerate(lines) if len(row) == len(header) and any(map(_is_number, row)))
        above, rows = lines[place][0] - 1, [row for _, row in lines[place:]]
        header = implied or [f"column {number + 1}" for number in range(len(header) - spare)]
    fitting = sum(len(row) == len(header) for row in rows) / max(len(rows), 1)
    if rows and all(len(row) == len(header) + 1 and not row[-1].strip() for row in rows[:-1] or rows):
        header, fitting = [*header, ""], 1.0  # every row ends in a separator
    plausibility = (bool(named or implied), round(fitting, 1), len(header))
    return _Shape(separator, "\n" if "\n" in head else "\r", header, above, rows, plausibility, not is_numbered)


def _is_a_row(first: list[str], rows: list[list[str]], label_keys: set[str]) -> bool:
    """Whether the first line is data: it has numbers wherever the other lines do."""
    columns = list(zip(*(row for row in rows if len(row) == len(first)), strict=True))
    cells = list(zip(first, columns, strict=False))
    over_numbers = [cell.strip() for cell, column in cells if _are_numbers(tuple(map(str.strip, column)))]
    if not any(over_numbers) or not all(_is_number(cell) for cell in over_numbers if cell):
        return False
    if any(key(cell) in label_keys and key(cell) not in map(key, column) for cell, column in cells):
        return False
    numbers = [cell for cell in over_numbers if cell]
    return len(numbers) < 2 or numbers != [str(number) for number in range(len(numbers))]  # pandas numbers from 0


def _first_bad_line(data: bytes, shape: _Shape) -> str | None:
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    reader = csv.reader(islice(text, shape.lines_above_rows, None), delimiter=shape.separator, strict=True)
    line = shape.lines_above_rows + 1
    try:
        for row in reader:
            if len(row) > len(shape.header) or (len(row) < len(shape.header) and "".join(row).strip()):
                return f"line {line:,} has {len(row)} cells, but the header has {len(shape.header)}."
            line = shape.lines_above_rows + reader.line_num + 1
    except csv.Error:
        return f"a quotation mark on line {line:,} is not closed properly."
    return None
