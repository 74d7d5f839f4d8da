"""Reading a label file: one label per line, for the packets or rows of another file."""

import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.common.names import key, keys
from baserate.datasets.errors import InputError, unknown_name_error
from baserate.datasets.readers.detection import as_utf8
from baserate.datasets.readers.files import LABEL_FILE_NAME, InputFile
from baserate.datasets.readers.labels import label_candidates
from baserate.datasets.readers.tables.formats.delimited import SEPARATORS

_TITLE_ROWS = 10
_ALSO_CLASS_NAMES = keys("attack, malicious, anomaly")


def is_label_list(file: InputFile) -> bool:
    """Return whether the file's name ends in 'label' or 'labels' and it has at most two columns (index and label)."""
    lines = file.text_head().splitlines()[:20] if LABEL_FILE_NAME.search(file.name) else []
    return bool(lines) and all(line.count(separator.encode()) <= 1 for line in lines for separator in SEPARATORS)


def read_label_list(file: InputFile, wanted: str | None) -> pl.Series:
    """Read the labels. The file may have a title, a header and other columns; `wanted` names the label column."""
    cells = _read_cells(file)
    start, column = _named_column(cells, wanted) or _last_column(cells)
    return _in_numbered_order(cells[start:], column).rename(file.name)


def _read_cells(file: InputFile) -> pl.DataFrame:
    """Parse the file as text cells, without blank lines."""
    text = as_utf8(b"".join(file.chunks())).strip(b"\r\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # Detect the separator from the last line, because the first may be a title.
    separator = max(SEPARATORS, key=text.rpartition(b"\n")[2].decode().count)
    if b"\0" in text:
        raise InputError(f"{file.name} is not text. Save one label per line, as numpy.savetxt does.")
    if b"\n" not in text:
        text = text.replace(separator.encode(), b"\n")
    width = 1 + max(line.count(separator.encode()) for line in text[: 1 << 16].split(b"\n"))
    limits.check_limit(limits.MAX_COLUMNS, width, f"columns in {file.name}")
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    try:
        cells = pl.read_csv(text, has_header=False, separator=separator, schema=schema, missing_columns="insert")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{file.name} is not a list with one label per line.") from error
    cells = cells.select(pl.all().str.strip_chars().replace("", None)).filter(pl.any_horizontal(pl.all().is_not_null()))
    if cells.is_empty():
        raise InputError(f"{file.name} is empty.")
    return cells


def _named_column(cells: pl.DataFrame, wanted: str | None) -> tuple[int, int] | None:
    """Return the row and column of the first label, or None if no header names a label column."""
    for row, line in enumerate(cells.head(_TITLE_ROWS).rows()):
        names = [cell or "" for cell in line]
        candidates = [name for name in names if key(name) == key(wanted)] if wanted else label_candidates(names)
        for name in candidates:
            column = names.index(name)
            # A word such as 'attack' may be the column's name or one of its labels.
            is_a_label = (cells[row + 1 :, column] == name).any() or (row > 0 and key(name) in _ALSO_CLASS_NAMES)
            if wanted or not is_a_label:
                return row + 1, column
    if wanted:
        raise unknown_name_error("column", wanted, filter(None, cells.row(0)))
    return None


def _last_column(cells: pl.DataFrame) -> tuple[int, int]:
    """Return the row and column of the first label, taking the last filled column as the labels.

    If the labels are numbers, the lines above the first number are a title or a header.
    """
    column = max(index for index, cell in enumerate(cells.row(-1)) if cell)
    if column > 0 and not cells.item(0, 0):  # pandas and R write a header with an unnamed index
        return 1, column
    is_number = cells[:, column].cast(pl.Float64, strict=False).is_not_null()
    start = is_number.arg_max() or 0
    if start <= _TITLE_ROWS and is_number[start:].mean() > 0.5:  # type: ignore[operator]
        return start, column
    return 0, column


def _in_numbered_order(cells: pl.DataFrame, column: int) -> pl.Series:
    """Return the labels, ordered by the first column if it holds row numbers. This undoes a sort in a spreadsheet."""
    numbers = cells[:, 0].cast(pl.Int64, strict=False)
    is_numbered = column > 0 and not numbers.has_nulls() and (numbers.sort().diff() == 1).all()
    return cells[:, column].gather(numbers.arg_sort()) if is_numbered else cells[:, column]
