"""Finding equal rows. Rows are compared by a 64-bit hash of their exact values."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from baserate.engine.core.kernels import kernel
from baserate.engine.core.parallel import blocks, in_parallel


@kernel
def _mix_in(hashes: np.ndarray, bits: np.ndarray) -> None:
    for row in range(len(hashes)):
        mixed = hashes[row] ^ bits[row]
        mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
        mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0x94D049BB133111EB)
        hashes[row] = (mixed ^ (mixed >> np.uint64(32))) + np.uint64(1)


def _hashes(columns: Iterable[np.ndarray], rows: int) -> np.ndarray:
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
def numbered(hashes: np.ndarray) -> np.ndarray:
    """Number the distinct hashes in the order in which they first occur."""
    size = 2
    while size < 2 * len(hashes):
        size *= 2
    first_row, last_slot = np.full(size, -1, np.int32), np.uint64(size - 1)  # a hash table with linear probing
    numbers, count = np.empty(len(hashes), np.int32), 0
    for row in range(len(hashes)):
        slot = hashes[row] & last_slot
        while first_row[slot] >= 0 and hashes[first_row[slot]] != hashes[row]:
            slot = (slot + np.uint64(1)) & last_slot
        if first_row[slot] < 0:
            first_row[slot], numbers[row] = row, count
            count += 1
        else:
            numbers[row] = numbers[first_row[slot]]
    return numbers


def table_row_ids(table: pl.DataFrame) -> np.ndarray:
    """For each row, the number of its group of equal rows."""
    return numbered(row_hashes(table))


def row_hashes(table: pl.DataFrame) -> np.ndarray:
    def hash_block(block: slice) -> np.ndarray:
        columns = (c.to_numpy() if c.dtype.is_numeric() else c.hash().to_numpy(writable=True) for c in table[block])
        return _hashes(columns, block.stop - block.start)

    return np.concatenate(in_parallel(hash_block, blocks(len(table), 1 << 16)))


def matrix_row_ids(matrix: np.ndarray) -> np.ndarray:
    def hash_block(block: slice) -> np.ndarray:
        return _hashes(matrix[block].T, block.stop - block.start)

    return numbered(np.concatenate(in_parallel(hash_block, blocks(len(matrix), 1 << 12))))
