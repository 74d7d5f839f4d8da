"""Parquet and Arrow."""

import io

import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.errors import InputError
from baserate.datasets.readers import detection
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.tables.raw_table import RawTable, distinct_names
from baserate.datasets.source import Source


def read_arrow(member: InputFile, source: Source) -> RawTable:
    data, every = b"".join(member.pieces()), source.read_every
    try:
        if data.startswith(detection.PARQUET):  # compressed, so its size says little
            scan = pl.scan_parquet(io.BytesIO(data))
            width = scan.collect_schema().len()
            limits.refuse_past(limits.MAX_COLUMNS, width, f"Columns in {member.name}")
            limits.check_memory(16 * width * scan.select(pl.len()).collect().item() / every, source.name, every)
            cells = scan.gather_every(every).collect()
        else:
            cells = (pl.read_ipc if data.startswith(detection.ARROW) else pl.read_ipc_stream)(data)[::every]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{member.name} is damaged: {error}") from error
    limits.refuse_past(limits.MAX_COLUMNS, cells.width, f"Columns in {member.name}")
    cells.columns = distinct_names(cells.columns)
    return RawTable(member.name, cells)
