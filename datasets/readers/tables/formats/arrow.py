"""Reading Parquet and Arrow files."""

import io
from collections import Counter

import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.common.names import distinct_names
from baserate.datasets.errors import InputError
from baserate.datasets.readers import detection
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.tables.raw_table import RawTable
from baserate.datasets.source import Source


def _cell_bytes(dtype: pl.DataType) -> int:
    if dtype.is_integer() or dtype.is_float():
        return pl.Series(dtype=dtype).to_numpy().itemsize
    return 16 if dtype == pl.String else 8


def read_arrow(file: InputFile, source: Source) -> RawTable:
    data, every = b"".join(file.chunks()), source.read_every
    try:
        if data.startswith(detection.PARQUET):  # compressed, so estimate the memory from its shape
            scan = pl.scan_parquet(io.BytesIO(data))
            dtypes = scan.collect_schema().dtypes()
            limits.check_limit(limits.MAX_COLUMNS, len(dtypes), f"columns in {file.name}")
            # The table is held twice: as it is read, and with its types narrowed.
            row_bytes = 2 * sum(_cell_bytes(dtype) * count for dtype, count in Counter(dtypes).items())
            limits.check_memory(row_bytes * scan.select(pl.len()).collect().item() / every, source.name, every)
            cells = scan.gather_every(every).collect()
        elif data.startswith(detection.ARROW):
            cells = pl.read_ipc(data)[::every]
        else:
            cells = pl.read_ipc_stream(data)[::every]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{file.name} is damaged: {error}") from error
    limits.check_limit(limits.MAX_COLUMNS, cells.width, f"columns in {file.name}")
    cells.columns = distinct_names(cells.columns)
    return RawTable(file.name, cells)
