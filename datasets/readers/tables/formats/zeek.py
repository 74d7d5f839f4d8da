"""Reading Zeek's tab-separated logs."""

import re

import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.common.names import distinct_names
from baserate.datasets.errors import InputError
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.tables.raw_table import RawTable
from baserate.datasets.source import Source

_FIELDS = re.compile(rb"^#fields(.)(.*?)\s*$", re.MULTILINE | re.IGNORECASE)
_LABEL_GAP = b"   "  # IoT-23 joins its two labels to the last field with three spaces


def is_zeek(start: bytes) -> bool:
    return start.lstrip().startswith(b"#") and bool(_FIELDS.search(start.replace(b"\r", b"\n")))


def read_zeek(file: InputFile, source: Source) -> RawTable:
    text = file.text(source.read_every) + b"\n"  # polars would read a final comment without a line end as a row
    headers = list(dict.fromkeys(_FIELDS.findall(text)))
    if len(headers) > 1:
        raise InputError(f"{file.name} holds several Zeek logs with different fields. Open one kind at a time.")
    separator, fields = headers[0]
    if _LABEL_GAP in fields:
        text, fields = text.replace(_LABEL_GAP, separator), fields.replace(_LABEL_GAP, separator)
    names = distinct_names(fields.decode().split(separator.decode()))
    limits.check_limit(limits.MAX_COLUMNS, len(names), f"columns in {file.name}")
    try:
        cells = pl.read_csv(
            text,
            has_header=False,
            separator=separator.decode(),
            comment_prefix="#",
            quote_char=None,
            schema=dict.fromkeys(names, pl.String),
            missing_columns="insert",
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{file.name} has a line with more fields than its #fields line names.") from error
    # Zeek writes every field, so a line that lacks the last one is truncated.
    is_short = cells.select(pl.last().is_null() & (pl.first().str.strip_chars() != "")).to_series()
    if is_short.any():
        raise InputError(f"{file.name}, row {is_short.arg_true()[0] + 1:,}: the line is cut short.")
    return RawTable(file.name, cells.select(pl.all().replace(["-", "(empty)"], None)))
