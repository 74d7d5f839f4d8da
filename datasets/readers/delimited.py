"""CSV and its kin: find the separator and the header, then let polars parse."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import polars as pl

from baserate.datasets import limits
from baserate.datasets.errors import InputError
from baserate.datasets.names import key
from baserate.datasets.readers.labels import LABEL_KEYS
from baserate.datasets.readers.layouts import implied_header
from baserate.datasets.readers.sheet import Sheet, distinct_names

SEPARATORS = ",;\t|"
_HEAD_BYTES = 1 << 20
_HEAD_ROWS = 200
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)", re.IGNORECASE)


@dataclass(frozen=True)
class _Shape:
    separator: str
    header: list[str]
    lines_above_rows: int
    rows: list[list[str]]
    plausibility: tuple[bool, float, int]


def read_delimited(name: str, data: bytes, label: str | None) -> Sheet:
    data = _as_utf8(name, data)
    head = data[:_HEAD_BYTES].decode(errors="ignore")
    if not head.strip():
        raise InputError(f"{name} is empty.")
    label_keys = {key(label)} if label else set(LABEL_KEYS)
    shapes = [shape for separator in SEPARATORS if (shape := _shape(head, separator, label_keys))]
    if not shapes or "\0" in head:
        raise InputError(f"{name} is not a table: it has no columns split by a comma, semicolon, tab or bar.")
    shape = max(shapes, key=lambda shape: shape.plausibility)
    limits.refuse_past(limits.MAX_COLUMNS, len(shape.header), f"Columns in {name}")
    if not shape.plausibility[0] and 2 * sum(map(_is_number, shape.header)) >= len(shape.header):
        raise InputError(f"{name} has no header: line {shape.lines_above_rows} holds numbers, not column names.")
    if not shape.rows:
        raise InputError(f"{name} has a header but no rows.")
    names = distinct_names(shape.header)

    def parse(numbers: set[str]) -> Sheet:
        cells = pl.read_csv(
            data,
            has_header=False,
            separator=shape.separator,
            skip_lines=shape.lines_above_rows,
            eol_char="\n" if "\n" in head else "\r",
            schema={name: pl.Float64 if name in numbers else pl.String for name in names},
            missing_columns="insert",
        )
        return Sheet(name, cells, shape.separator, shape.lines_above_rows + 1)

    # Parsing straight to numbers halves the memory. It needs the decimal mark to be beyond doubt.
    if shape.separator == "," and '"' not in head:
        columns = zip(*(row for row in shape.rows if len(row) == len(names)), strict=True)
        numbers = {name for name, cells in zip(names, columns, strict=False) if _are_numbers(cells)}
        with suppress(pl.exceptions.PolarsError):
            return parse(numbers)
    try:
        return parse(set())
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{name} cannot be read: {_first_bad_line(data, shape) or error}") from error


def _as_utf8(name: str, data: bytes) -> bytes:
    if data.isascii():
        return data
    from charset_normalizer import from_bytes

    text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100).best()
    if text is None:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252.")
    return str(text).encode()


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
    if implied := implied_header(header):
        above, header, rows = above - 1, implied, [header, *rows]
    fitting = sum(len(row) == len(header) for row in rows) / max(len(rows), 1)
    if rows and all(len(row) == len(header) + 1 and not row[-1].strip() for row in rows[:-1] or rows):
        header, fitting = [*header, ""], 1.0  # every row ends in a separator
    return _Shape(separator, header, above, rows, (bool(named or implied), round(fitting, 1), len(header)))


def _first_bad_line(data: bytes, shape: _Shape) -> str | None:
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    reader = csv.reader(islice(text, shape.lines_above_rows, None), delimiter=shape.separator, strict=True)
    line = shape.lines_above_rows + 1
    try:
        for row in reader:
            if len(row) > len(shape.header):
                return f"line {line:,} has {len(row)} cells, but the header has {len(shape.header)}."
            line = shape.lines_above_rows + reader.line_num + 1
    except csv.Error:
        return f"a quotation mark on line {line:,} is not closed properly."
    return None
