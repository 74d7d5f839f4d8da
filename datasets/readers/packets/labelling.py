"""Which packets are malicious: from a file with a line for each, or from a cut."""

import numpy as np
import polars as pl

from baserate.datasets.errors import InputError
from baserate.datasets.names import key, pick
from baserate.datasets.readers.files import Member
from baserate.datasets.readers.labels import LABEL_KEYS, label_candidates, read_labels
from baserate.datasets.readers.sheet import distinct_names
from baserate.datasets.readers.text import as_utf8
from baserate.datasets.source import Source


def cut_at(first_malicious: int, packets: int) -> np.ndarray:
    if not 0 <= first_malicious <= packets:
        raise InputError(
            f"--attack-from is {first_malicious:,}, but the capture has {packets:,} packets, counted from 0."
        )
    return np.arange(packets) >= first_malicious


def malicious_in(member: Member, source: Source) -> np.ndarray:
    """One label a line, with or without a header and other columns."""
    cells = _cells(member)
    first = distinct_names([cell or "" for cell in cells.row(0)])
    named = [pick("column", source.label, first)] if source.label else label_candidates(first)
    column = cells[:, first.index(named[0]) if named else -1].rename(member.name)
    if source.label or _starts_with_header(cells, column):
        column = column[1:]
    labels = read_labels(column, source.benign, str, None)
    if (labels.codes < 0).any():
        raise InputError(f"{member.name} has no label for packet {int(labels.codes.argmin()):,}, counted from 0.")
    return labels.codes > 0 if labels.benign else np.ones(len(column), bool)


def _cells(member: Member) -> pl.DataFrame:
    text = as_utf8(b"".join(member.pieces())).strip(b"\r\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    separator = max(",;\t|", key=text[:1000].decode(errors="replace").count)
    try:
        cells = pl.read_csv(text, has_header=False, separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{member.name} is not a list of labels, one a line.") from error
    cells = cells.select(pl.all().str.strip_chars().replace("", None))
    cells = cells.select(column for column in cells if column.count()).filter(pl.any_horizontal(pl.all().is_not_null()))
    if cells.is_empty():
        raise InputError(f"{member.name} is empty.")
    return cells


def _starts_with_header(cells: pl.DataFrame, column: pl.Series) -> bool:
    if cells.width > 1 and not cells.item(0, 0):  # pandas and R leave the index without a name
        return True
    first, rest = column[0] or "", column[1:1000]
    if (column[1:] == first).any():
        return False
    is_number = column[:1000].cast(pl.Float64, strict=False).is_not_null()
    return key(first) in LABEL_KEYS or (not is_number[0] and len(rest) > 0 and is_number[1:].all())
