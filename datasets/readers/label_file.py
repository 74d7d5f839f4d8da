"""A file that holds only labels, one a line, for the packets or rows of another."""

import re

import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.common.names import key, keys
from baserate.datasets.errors import InputError, unknown_name_error
from baserate.datasets.readers.detection import as_utf8
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.labels import label_candidates
from baserate.datasets.readers.tables.formats.delimited import SEPARATORS

_TITLE_ROWS = 10
_ALSO_CLASSES = keys("attack, malicious, anomaly")
_NAME = re.compile(r"(?i)(^|[\W_])labels?\.\w+$")


def is_label_list(member: InputFile) -> bool:
    """It is named so, and has at most an index beside its labels."""
    lines = member.text_head().splitlines()[:20] if _NAME.search(member.name) else []
    return bool(lines) and all(line.count(mark.encode()) <= 1 for line in lines for mark in SEPARATORS)


def read_label_list(member: InputFile, wanted: str | None) -> pl.Series:
    """With or without a title, a header and other columns. `wanted` names the column."""
    cells = _cells(member)
    start, place = _named_column(cells, wanted) or _last_column(cells)
    return _in_numbered_order(cells[start:], place).rename(member.name)


def _cells(member: InputFile) -> pl.DataFrame:
    text = as_utf8(b"".join(member.pieces())).strip(b"\r\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # The last line has the rows' shape; the first may be a title.
    separator = max(SEPARATORS, key=text.rpartition(b"\n")[2].decode().count)
    if b"\0" in text:
        raise InputError(f"{member.name} is not text. Save the labels one a line, as numpy.savetxt does.")
    if b"\n" not in text:
        text = text.replace(separator.encode(), b"\n")
    width = 1 + max(line.count(separator.encode()) for line in text[: 1 << 16].split(b"\n"))
    limits.refuse_past(limits.MAX_COLUMNS, width, f"Columns in {member.name}")
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    try:
        cells = pl.read_csv(text, has_header=False, separator=separator, schema=schema, missing_columns="insert")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{member.name} is not a list of labels, one a line.") from error
    cells = cells.select(pl.all().str.strip_chars().replace("", None)).filter(pl.any_horizontal(pl.all().is_not_null()))
    if cells.is_empty():
        raise InputError(f"{member.name} is empty.")
    return cells


def _named_column(cells: pl.DataFrame, wanted: str | None) -> tuple[int, int] | None:
    """The first row of labels and their column, if a header names it."""
    for row, line in enumerate(cells.head(_TITLE_ROWS).rows()):
        names = [cell or "" for cell in line]
        for name in [name for name in names if key(name) == key(wanted)] if wanted else label_candidates(names):
            place = names.index(name)
            # 'attack' may head the column, or be one of its labels.
            is_a_label = (cells[row + 1 :, place] == name).any() or (row and key(name) in _ALSO_CLASSES)
            if wanted or not is_a_label:
                return row + 1, place
    if wanted:
        raise unknown_name_error("column", wanted, filter(None, cells.row(0)))
    return None


def _last_column(cells: pl.DataFrame) -> tuple[int, int]:
    """Whatever stands above the first number is a title or a header, where the labels are numbers."""
    place = max(place for place, cell in enumerate(cells.row(-1)) if cell)
    if place and not cells.item(0, 0):  # pandas and R leave the index without a name
        return 1, place
    is_number = cells[:, place].cast(pl.Float64, strict=False).is_not_null()
    start = is_number.arg_max() or 0
    return (start if start <= _TITLE_ROWS and is_number[start:].mean() > 0.5 else 0), place  # type: ignore[operator]


def _in_numbered_order(cells: pl.DataFrame, place: int) -> pl.Series:
    """A list that was sorted in a spreadsheet still has the rows' numbers in its first column."""
    numbers = cells[:, 0].cast(pl.Int64, strict=False)
    is_numbered = place and not numbers.has_nulls() and (numbers.sort().diff() == 1).all()
    return cells[:, place].gather(numbers.arg_sort()) if is_numbered else cells[:, place]
