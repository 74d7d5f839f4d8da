"""Find duplicate rows. Rows are compared by a 64-bit hash of their exact values."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from baserate.datasets.common.kernels import kernel
from baserate.engine.core.parallel import blocks, in_parallel


@kernel
def _mix_in(hashes: np.ndarray, bits: np.ndarray) -> None:
    """Update each row's hash in place with the bits of one more column."""
    for row in range(len(hashes)):
        mixed = hashes[row] ^ bits[row]
        mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
        mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0x94D049BB133111EB)
        hashes[row] = (mixed ^ (mixed >> np.uint64(32))) + np.uint64(1)


def _hash_columns(columns: Iterable[np.ndarray], rows: int) -> np.ndarray:
    hashes = np.zeros(rows, np.uint64)
    for column in columns:
        if column.dtype != np.uint64:
            values = np.add(column, 0.0, dtype=np.float64)  # -0 becomes 0
            if column.dtype.kind == "f":
                values[np.isnan(values)] = np.nan  # NaN has many bit patterns
            column = values.view(np.uint64)
        _mix_in(hashes, column)
    return hashes


@kernel
def factorize(hashes: np.ndarray) -> np.ndarray:
    """Replace each hash with an id 0, 1, 2, ..., in first-seen order."""
    size = 2
    while size < 2 * len(hashes):
        size *= 2
    first_row, mask = np.full(size, -1, np.int32), np.uint64(size - 1)  # a hash table with linear probing
    ids, count = np.empty(len(hashes), np.int32), 0
    for row in range(len(hashes)):
        slot = hashes[row] & mask
        while first_row[slot] >= 0 and hashes[first_row[slot]] != hashes[row]:
            slot = (slot + np.uint64(1)) & mask
        if first_row[slot] < 0:
            first_row[slot], ids[row] = row, count
            count += 1
        else:
            ids[row] = ids[first_row[slot]]
    return ids


def table_row_ids(table: pl.DataFrame) -> np.ndarray:
    """Return an id for each row of a table. Equal rows get the same id."""
    return factorize(row_hashes(table))


def row_hashes(table: pl.DataFrame) -> np.ndarray:
    def hash_block(block: slice) -> np.ndarray:
        columns = (c.to_numpy() if c.dtype.is_numeric() else c.hash().to_numpy(writable=True) for c in table[block])
        return _hash_columns(columns, block.stop - block.start)

    return np.concatenate(in_parallel(hash_block, blocks(len(table), 1 << 16)))


def matrix_row_ids(matrix: Any) -> np.ndarray:
    """Return an id for each row of a matrix. Equal rows get the same id. A CSR matrix must store no zeros."""
    if not isinstance(matrix, np.ndarray):
        cells = _hash_columns([matrix.indices + 1, matrix.data], matrix.nnz)
        return factorize(np.diff(np.cumulative_sum(cells, include_initial=True)[matrix.indptr]))

    def hash_block(block: slice) -> np.ndarray:
        return _hash_columns(matrix[block].T, block.stop - block.start)

    return factorize(np.concatenate(in_parallel(hash_block, blocks(len(matrix), 1 << 12))))
