"""Keeping the numeric columns of a large input on disk while it is read, mapped into memory as the cache's are."""

import mmap
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import IO

import numpy as np
import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.common.paths import cache_folder, make_folder
from baserate.datasets.errors import InputError

LARGE_BYTES = 10**9
_ALIGNMENT = 64
_is_spilling = ContextVar("is_spilling", default=False)


@contextmanager
def spilling_if_large(input_bytes: float) -> Iterator[None]:
    """Make `spilled` use the disk, if that has room and the input is large or would take much of the free memory."""
    is_large = input_bytes > min(LARGE_BYTES, limits.free_memory() / 4)
    token = _is_spilling.set(is_large and _has_room_for(input_bytes))
    try:
        yield
    finally:
        _is_spilling.reset(token)


def _has_room_for(size: float) -> bool:
    try:
        make_folder(cache_folder())
        return os.access(cache_folder(), os.W_OK) and shutil.disk_usage(cache_folder()).free > size
    except OSError:
        return False


def is_spilling() -> bool:
    return _is_spilling.get()


def append_aligned(file: IO[bytes], values: np.ndarray) -> int:
    """Append an array to a file, and return its offset."""
    file.write(bytes(-file.tell() % _ALIGNMENT))
    offset = file.tell()
    file.write(np.ascontiguousarray(values).data)
    return offset


def spilled(columns: Iterable[pl.Series]) -> list[pl.Series]:
    """Return the columns, each moved to disk as it is made. The file has no name, and goes with its last column."""
    if not is_spilling():
        return list(columns)
    kept: list[pl.Series] = []
    places = {}
    try:
        with tempfile.TemporaryFile(dir=cache_folder()) as file:
            for column in columns:
                if column.dtype.is_numeric() and len(column) and not column.has_nulls():
                    values = column.to_numpy()
                    places[len(kept)] = values.dtype, len(values), append_aligned(file, values)
                    column = column.clear()
                kept.append(column)
            file.flush()
            memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ, trackfd=False) if places else b""
    except OSError as error:
        raise InputError(
            f"Data this large is kept in {cache_folder()} while it is read, and that failed: {error.strerror}. "
            "Make room there, or name another folder with BASERATE_HOME."
        ) from error
    for index, place in places.items():
        kept[index] = pl.Series(kept[index].name, np.frombuffer(memory, *place))
    return kept


def with_changed(table: pl.DataFrame, changed: Iterable[pl.Series]) -> pl.DataFrame:
    """Like `table.with_columns`, with the new columns spilled."""
    return pl.DataFrame(list((table.to_dict() | {column.name: column for column in spilled(changed)}).values()))


def without(table: pl.DataFrame, names: Collection[str]) -> pl.DataFrame:
    """Like `table.drop`, which copies a table that is in several chunks."""
    return pl.DataFrame([column for column in table if column.name not in names])


def filtered(table: pl.DataFrame, is_kept: pl.Series | np.ndarray) -> pl.DataFrame:
    if is_kept.all():
        return table
    mask = pl.Series(is_kept)
    return pl.DataFrame(spilled(column.filter(mask) for column in table))


def stacked(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Concatenate tables with the same columns. Only a column whose type must be widened is copied."""
    schema = pl.concat([table.clear() for table in tables], how="vertical_relaxed").schema

    def widened(table: pl.DataFrame) -> pl.DataFrame:
        narrow = [column for column in table if column.dtype != schema[column.name]]
        return with_changed(table, (column.cast(schema[column.name]) for column in narrow)) if narrow else table

    return pl.concat(map(widened, tables)) if len(tables) > 1 else tables[0]
