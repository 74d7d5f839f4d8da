"""Reading CSV and other delimited text: detect the separator and the header, then parse with polars."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.common.names import distinct_names, key
from baserate.datasets.common.spill import is_spilling, spilled, stacked
from baserate.datasets.errors import InputError
from baserate.datasets.readers.detection import as_utf8, is_text
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.labels import LABEL_KEYS
from baserate.datasets.readers.tables.layouts import implied_header
from baserate.datasets.readers.tables.numbers import downcast
from baserate.datasets.readers.tables.raw_table import RawTable

SEPARATORS = ",;\t|"
_HEAD_BYTES = 1 << 19
_HEAD_ROWS = 200
_BYTES_PER_ROW = 70  # for the labels, masks and the one column that is being copied
_QUOTED_DECIMAL_COMMA = re.compile(rb'"[^",\n]*,\d+([eE][+-]?\d+)? *"')
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)", re.IGNORECASE)


@dataclass(frozen=True)
class _Dialect:
    """How a file is delimited and where its header is, as detected from its first lines."""

    separator: str
    line_end: str
    header: list[str]
    lines_above_rows: int
    rows: list[list[str]]  # the first data rows
    # Ranks separators: (the header is recognised, fraction of rows as wide as the header, number of columns).
    plausibility: tuple[bool, float, int]
    has_header: bool


def read_delimited(
    name: str,
    chunks: Callable[[], Iterator[bytes]],
    label: str | None,
    check_memory: Callable[[float], None] = lambda bytes_per_byte: None,
) -> RawTable:
    """Read a delimited file. Each call of `chunks` must yield the file's content from the start.

    `check_memory` is given the memory that each byte of the file will take, and raises if that is too much.
    """
    dialect, is_utf16 = _detect_dialect(name, next(chunks(), b""), label)
    cells = None
    if dialect.separator == "," and dialect.line_end == "\n" and not is_utf16:
        cells = _parse_as_numbers(chunks(), dialect, check_memory)

    def text() -> bytes:
        return as_utf8(b"".join(chunks())) if is_utf16 else b"".join(map(as_utf8, chunks()))

    try:
        if cells is None:
            check_memory(limits.PARSING_BYTES_PER_BYTE)
            cells = _parse(text(), dialect, dialect.lines_above_rows)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{name} cannot be read: {_first_bad_line(text(), dialect) or error}") from error
    if _may_have_short_lines(cells, dialect, label):
        problem = _first_bad_line(text(), dialect)
        if problem:
            raise InputError(f"{name} cannot be read: {problem}")
    return RawTable(name, cells, dialect.separator, dialect.lines_above_rows + 1, has_header=dialect.has_header)


def stream_columns(file: InputFile, wanted: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Yield the wanted columns that the file has, as text, in chunks. Lines with an extra cell are skipped."""
    dialect, is_utf16 = _detect_dialect(file.name, next(file.chunks(), b""), wanted[0])
    names = {key(name): name for name in distinct_names(dialect.header)}
    chosen = {name: pl.col(names[key(name)]).str.strip_chars() for name in wanted if key(name) in names}
    with_extra_column = replace(dialect, header=[*dialect.header, "\0"])  # only a line with an extra cell fills it
    chunks = [b"".join(file.chunks())] if is_utf16 else file.chunks(retained=False)
    for index, chunk in enumerate(chunks):
        skip_lines = dialect.lines_above_rows if index == 0 else 0
        try:
            cells = _parse(as_utf8(chunk), with_extra_column, skip_lines)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{file.name} cannot be read: {str(error).splitlines()[0]}") from error
        yield cells.filter(pl.last().is_null()).select(**chosen)


def _detect_dialect(name: str, start: bytes, label: str | None) -> tuple[_Dialect, bool]:
    """Detect the dialect from the start of a file, and whether it is UTF-16, whose chunks cannot be decoded alone."""
    start = start[:_HEAD_BYTES]
    if not is_text(start):
        raise InputError(f"{name} is not text: it holds NUL bytes. If it is UTF-16, save it with a byte-order mark.")
    is_utf16 = b"\0" in start
    if is_utf16:
        start = start[: len(start) // 2 * 2]  # do not cut a two-byte character in half
    elif len(start) == _HEAD_BYTES:
        start = start[: start.rfind(b"\n") + 1 or None]
    return _likeliest_dialect(name, as_utf8(start).decode(), label), is_utf16


def _may_have_short_lines(cells: pl.DataFrame, dialect: _Dialect, label: str | None) -> bool:
    """Return whether some line may have too few cells, which would put its values in the wrong columns.

    This is harmless if the label is the last column, because such a line then counts as unlabelled.
    """
    if key(dialect.header[-1]) in ("", key(label or ""), *LABEL_KEYS):
        return False
    first, last = (
        column.fill_nan(None) if column.dtype.is_float() else column for column in (cells[:, 0], cells[:, -1])
    )
    return (first.is_not_null() & last.is_null()).any()


def _likeliest_dialect(name: str, head: str, label: str | None) -> _Dialect:
    """Try each separator and return the most plausible dialect."""
    if not head.strip():
        raise InputError(f"{name} is empty.")
    label_keys = {key(label)} if label else set(LABEL_KEYS)
    attempts = (_try_separator(head, separator, label_keys) for separator in SEPARATORS if separator in head)
    dialects = [dialect for dialect in attempts if dialect]
    if not dialects:
        raise InputError(f"{name} is not a table: it has no columns separated by a comma, semicolon, tab or |.")
    dialect = max(dialects, key=lambda dialect: dialect.plausibility)
    limits.check_limit(limits.MAX_COLUMNS, len(dialect.header), f"columns in {name}")
    if not dialect.rows:
        raise InputError(f"{name} has a header but no rows.")
    return dialect


def _parse(text: bytes, dialect: _Dialect, skip_lines: int, numbers: Collection[str] = ()) -> pl.DataFrame:
    return pl.read_csv(
        text,
        has_header=False,
        separator=dialect.separator,
        skip_lines=skip_lines,
        eol_char=dialect.line_end,
        schema={name: pl.Float64 if name in numbers else pl.String for name in distinct_names(dialect.header)},
        missing_columns="insert",
    )


def _parse_as_numbers(
    chunks: Iterator[bytes], dialect: _Dialect, check_memory: Callable[[float], None]
) -> pl.DataFrame | None:
    """Parse numeric columns directly, chunk by chunk, which takes a quarter of the memory of parsing them as text.

    Returns None if the file does not parse this way, or if its quotes hide a line end or a decimal comma.
    """
    columns = zip(*(row for row in dialect.rows if len(row) == len(dialect.header)), strict=True)
    numbers = {
        name for name, cells in zip(distinct_names(dialect.header), columns, strict=False) if _are_numbers(cells)
    }

    def parse(chunk: bytes, is_first: bool) -> pl.DataFrame:
        skip_lines = dialect.lines_above_rows if is_first else 0
        return downcast(_parse(as_utf8(chunk), dialect, skip_lines, numbers))

    parsed: list[pl.DataFrame] = []
    pending: deque[Future[pl.DataFrame]] = deque()

    def collect(leaving: int) -> None:
        while len(pending) > leaving:
            parsed.append(pl.DataFrame(spilled(pending.popleft().result())))

    with suppress(pl.exceptions.PolarsError), ThreadPoolExecutor(2) as threads:
        for index, chunk in enumerate(chunks):
            quotes = chunk.count(b'"') if b'"' in chunk else 0
            if quotes % 2 or (quotes and _QUOTED_DECIMAL_COMMA.search(chunk)):
                return None
            pending.append(threads.submit(parse, chunk, is_first=index == 0))
            if index == 0:
                first, first_bytes = pending[0], len(chunk)
            elif index == 1:
                check_memory(_bytes_in_memory(first.result()) / first_bytes)
            collect(leaving=2)  # limits the number of chunks in memory
        collect(leaving=0)
        return stacked(parsed)
    return None


def _bytes_in_memory(cells: pl.DataFrame) -> float:
    """Estimate the peak memory that these rows take until they are in the cache."""
    text = cells.select(pl.col(pl.String))
    numbers = 0 if is_spilling() else cells.estimated_size() - text.estimated_size()
    # Text is copied when it is trimmed, and polars keeps 16 bytes beside each cell.
    return numbers + 2 * (text.estimated_size() + 16 * text.width * len(cells)) + _BYTES_PER_ROW * len(cells)


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _are_numbers(cells: tuple[str, ...]) -> bool:
    return any(cells) and all(map(_NUMBER.fullmatch, set(cells) - {""}))


def _try_separator(head: str, separator: str, label_keys: set[str]) -> _Dialect | None:
    """Return the dialect that the start of the file has with this separator, or None if that gives no table."""
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator)
    lines = []  # (line number, cells) for each line that is not blank
    with suppress(csv.Error):
        for line in islice(((reader.line_num, row) for row in reader if "".join(row).strip()), _HEAD_ROWS):
            lines.append(line)
    filled = [sum(map(bool, map(str.strip, row))) for _, row in lines]
    if max(filled, default=0) < 2:
        return None

    typical = Counter(count for count in reversed(filled) if count > 1).most_common(1)[0][0]
    # A title above the header fills fewer cells than a row does. The header may too, as an index column has no name.
    full_lines = [index for index, count in enumerate(filled) if count >= max(2, typical - 1 - typical // 10)]
    naming_a_label = [
        index
        for index in full_lines[:10]
        if label_keys & set(map(key, lines[index][1]))
        and (index == full_lines[0] or not any(map(_is_number, lines[index][1])))
    ]
    header_index = (naming_a_label or full_lines)[0]
    lines_above_rows, header = lines[header_index]
    rows = [row for _, row in lines[header_index + 1 :]]

    has_trailing_separator = not any(row[-1].strip() for row in (header, *rows))
    width = len(header) - 1 if has_trailing_separator else len(header)
    implied = implied_header(header[:width]) or implied_header(header)
    is_numbered = not implied and _is_data_row(header, rows, label_keys)
    if implied or is_numbered:
        # There is no header line. Search from the top, since rows with many empty cells were taken for titles.
        first = next(i for i, (_, row) in enumerate(lines) if len(row) == len(header) and any(map(_is_number, row)))
        lines_above_rows = lines[first][0] - 1
        rows = [row for _, row in lines[first:]]
        header = implied or [f"column {number + 1}" for number in range(width)]

    fraction_fitting = sum(len(row) == len(header) for row in rows) / max(len(rows), 1)
    if rows and all(len(row) == len(header) + 1 and not row[-1].strip() for row in rows[:-1] or rows):
        header, fraction_fitting = [*header, ""], 1.0  # every row ends in a separator
    return _Dialect(
        separator=separator,
        line_end="\n" if "\n" in head else "\r",
        header=header,
        lines_above_rows=lines_above_rows,
        rows=rows,
        plausibility=(bool(naming_a_label or implied), round(fraction_fitting, 1), len(header)),
        has_header=not is_numbered,
    )


def _is_data_row(first: list[str], rows: list[list[str]], label_keys: set[str]) -> bool:
    """Return whether the first line is data rather than a header: it has numbers wherever the other lines do."""
    columns = list(zip(*(row for row in rows if len(row) == len(first)), strict=True))
    cells = list(zip(first, columns, strict=False))
    numbers = []
    for cell, column in cells:
        if cell.strip() and _are_numbers(tuple(map(str.strip, column))):
            if not _is_number(cell):
                return False
            numbers.append(cell.strip())
    if not numbers:
        return False
    if any(key(cell) in label_keys and key(cell) not in map(key, column) for cell, column in cells):
        return False
    is_pandas_header = len(numbers) >= 2 and numbers == [str(number) for number in range(len(numbers))]  # 0, 1, 2, ...
    return not is_pandas_header


def _first_bad_line(data: bytes, dialect: _Dialect) -> str | None:
    """Describe the first line with the wrong number of cells or an unclosed quote, if there is one."""
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    reader = csv.reader(islice(text, dialect.lines_above_rows, None), delimiter=dialect.separator, strict=True)
    line = dialect.lines_above_rows + 1
    try:
        for row in reader:
            if len(row) > len(dialect.header) or (len(row) < len(dialect.header) and "".join(row).strip()):
                return f"line {line:,} has {len(row)} cells, but the header has {len(dialect.header)}."
            line = dialect.lines_above_rows + reader.line_num + 1
    except csv.Error:
        return f"a quotation mark on line {line:,} is not closed properly."
    return None
