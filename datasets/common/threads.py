"""Mapping work over columns or files on polars' number of threads. NumPy, polars and xxhash release the GIL."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import polars as pl

_MIN_ROWS = 50_000  # on shorter columns, threads mostly wait for the GIL


def on_threads[Item, Out](work: Callable[[Item], Out], items: Iterable[Item]) -> list[Out]:
    with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
        return list(threads.map(work, items))


def map_columns[Out](work: Callable[[pl.Series], Out], columns: Iterable[pl.Series]) -> list[Out]:
    columns = list(columns)
    return on_threads(work, columns) if columns and len(columns[0]) >= _MIN_ROWS else list(map(work, columns))
