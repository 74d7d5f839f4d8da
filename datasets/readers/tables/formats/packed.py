"""Reading table formats that are archives internally: spreadsheet workbooks and NumPy's .npz."""

import csv
import io
import re
import zipfile
import zlib
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
lazy from python_calamine import CalamineError, CalamineWorkbook

from baserate.datasets.common import limits
from baserate.datasets.common.names import distinct_names
from baserate.datasets.dataset import PARTS
from baserate.datasets.errors import InputError, join_names
from baserate.datasets.readers import detection
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.labels import label_candidates
from baserate.datasets.readers.npz import load_arrays
from baserate.datasets.readers.tables.formats.delimited import read_delimited
from baserate.datasets.readers.tables.raw_table import RawTable
from baserate.datasets.source import Source

_READ_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError)
_PART_OF_NAME = re.compile(r"(?P<stem>.+?)_?(?P<part>train|val|valid|validation|test)", re.IGNORECASE)
_LAST_CELL = re.compile(rb'<dimension ref="[A-Z0-9]+:([A-Z]+)(\d+)"')
_BYTES_PER_CELL = 60


def read_packed(file: InputFile, source: Source) -> list[RawTable]:
    data = b"".join(file.chunks())
    if data.startswith(detection.OLD_EXCEL):
        return _read_workbook(file.name, data, source)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            names, unpacked = archive.namelist(), sum(info.file_size for info in archive.infolist())
            limits.check_memory(4 * unpacked, file.name, None)
            if names and all(name.endswith(".npy") for name in names):
                return [_read_npz(file.name, data, source)]
            if any(name.startswith("xl/") for name in names) or "content.xml" in names:
                limits.check_memory(_BYTES_PER_CELL * _cells_spanned(archive), file.name, None)
                return _read_workbook(file.name, data, source)
    except _READ_ERRORS as error:
        raise InputError(f"{file.name} is damaged: {error}.") from error
    if any(name.endswith(".pkl") for name in names):
        raise InputError(f"{file.name} is a PyTorch file, which could run code. Save the arrays with numpy.savez.")
    kind = "a Word document" if "word/document.xml" in names else "a zip archive. To read its tables, name it .zip"
    raise InputError(f"{file.name} is {kind}.")


def _cells_spanned(archive: zipfile.ZipFile) -> int:
    """Count the cells in the sheets' bounding rectangles, which are held in memory however few are filled."""
    total = 0
    for name in archive.namelist():
        with archive.open(name) as file:
            match = _LAST_CELL.search(file.read(2_000))
        if match:
            columns = sum((letter - ord("A") + 1) * 26**index for index, letter in enumerate(reversed(match[1])))
            total += columns * int(match[2])
    return total


def _read_workbook(name: str, data: bytes, source: Source) -> list[RawTable]:
    """Read each sheet that holds a table. It is converted to CSV, whose reader finds the header below any title."""
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        contents = {
            title: workbook.get_sheet_by_name(title, load_merged_cells=False).to_python(skip_empty_area=False)
            for title in workbook.sheet_names
        }
    except CalamineError as error:
        raise InputError(f"{name} cannot be read as a workbook: {error}.") from error
    sheets, problems = [], {}
    for title, rows in contents.items():
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(rows)
        where = f"{name}/{title}" if len(contents) > 1 else name
        try:
            sheet = read_delimited(where, lambda: iter([text.getvalue().encode()]), source.label)  # noqa: B023
            sheets.append(replace(sheet, cells=sheet.cells[:: source.read_every]))
        except InputError as error:  # such as a sheet of notes
            problems[title] = error
    if not sheets:
        raise next(iter(problems.values()), InputError(f"{name} is empty."))
    skipped = [title for title in problems if contents[title]]
    if skipped:
        sheets[0] = replace(sheets[0], decisions={"sheets without a table": join_names(skipped)})
    return sheets


def _read_npz(name: str, data: bytes, source: Source) -> RawTable:
    """Read each array as one or more columns. X_train and X_test become the parts of one table."""
    arrays = load_arrays(name, data)
    if {"indptr", "indices"} <= set(arrays):
        raise InputError(f"{name} is a SciPy sparse matrix, without labels. Save both in the svmlight format.")
    by_part: dict[str, dict[str, np.ndarray]] = {}
    for key, array in arrays.items():
        match = _PART_OF_NAME.fullmatch(key)
        part = next(part for part in PARTS if part.startswith(match["part"].lower())) if match else ""
        by_part.setdefault(part, {})[match["stem"] if match else key] = array
    skipped: list[str] = []
    if {"train", "test"} <= set(by_part):
        skipped += by_part.pop("", {})
        tables = [
            _arrays_to_table(name, each, skipped).with_columns(split=pl.lit(part)) for part, each in by_part.items()
        ]
        if len({frozenset(table.columns) for table in tables}) > 1:
            raise InputError(f"The training and test arrays of {name} have different names or widths.")
        cells = pl.concat(tables, how="diagonal_relaxed")
    else:
        cells = _arrays_to_table(name, _without_part_suffixes(arrays), skipped)
    decisions = {"arrays of another shape, left out": join_names(skipped)} if skipped else {}
    return RawTable(name, cells[:: source.read_every], decisions=decisions)


def _without_part_suffixes(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Rename X_train and y_train to X and y, in a file that holds a single part."""
    # If the label has no suffix, then a column such as `interval` or `latest` only happens to end like a part.
    has_plain_label = bool(label_candidates(arrays))
    renamed = {}
    for key, array in arrays.items():
        match = _PART_OF_NAME.fullmatch(key)
        is_plain_column = has_plain_label and array.ndim == 1
        renamed[match["stem"] if match and not is_plain_column else key] = array
    return renamed if len(renamed) == len(arrays) else arrays


def _arrays_to_table(name: str, arrays: dict[str, np.ndarray], skipped: list[str]) -> pl.DataFrame:
    """Build a table from the arrays with the most common length. The names of the others are added to `skipped`."""
    usable = {key: array for key, array in arrays.items() if array.ndim in (1, 2) and array.dtype.kind in "biufUS"}
    arrays_of_length = Counter(map(len, usable.values()))
    rows = max(arrays_of_length, key=lambda length: (arrays_of_length[length], length), default=0)
    usable = {key: array for key, array in usable.items() if len(array) == rows and array.size}
    skipped += [key for key in arrays if key not in usable]
    if not usable:
        raise InputError(f"{name} holds no array of numbers or text with one or two dimensions.")
    limits.check_limit(limits.MAX_COLUMNS, sum(array.size // rows for array in usable.values()), f"columns in {name}")
    names, columns = [], []
    for key, array in usable.items():
        table = array.reshape(rows, -1).astype(str if array.dtype.kind in "US" else np.float64)
        names += [key] if table.shape[1] == 1 else [f"{key}.{index}" for index in range(table.shape[1])]
        columns += list(table.T)
    return pl.DataFrame(dict(zip(distinct_names(names), columns, strict=True)))
