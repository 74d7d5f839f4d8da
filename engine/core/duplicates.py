"""Find duplicate rows. Rows are compared by a 64-bit hash of their exact values."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from baserate.datasets.common.kernels import kernel
from baserate.engine.core.parallel import blocks, in_parallel


@kernel
def _mixed(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(29))) * np.uint64(0x94D049BB133111EB)
    return (bits ^ (bits >> np.uint64(32))) + np.uint64(1)


@kernel
def _mix_in_bits(hashes: np.ndarray, bits: np.ndarray, position: int) -> None:
    """Update each row's hash in place with one more column."""
    salt = _mixed(np.uint64(position + 1))
    for row in range(len(hashes)):
        hashes[row] = _mixed((hashes[row] + salt) ^ bits[row])


@kernel
def _mix_in_numbers(hashes: np.ndarray, values: np.ndarray, position: int) -> None:
    """Likewise for numbers. Zeros are skipped, which is quick for flags and makes -0 equal to 0."""
    salt = _mixed(np.uint64(position + 1))
    for row in range(len(hashes)):
        if values[row] != 0:
            value = np.float64(np.nan if np.isnan(values[row]) else values[row])  # NaN has many bit patterns
            hashes[row] = _mixed((hashes[row] + salt) ^ value.view(np.uint64))


def _hash_columns(columns: Iterable[np.ndarray], rows: int) -> np.ndarray:
    hashes = np.ones(rows, np.uint64)
    for position, column in enumerate(columns):
        mix_in = _mix_in_bits if column.dtype == np.uint64 else _mix_in_numbers
        mix_in(hashes, column, position)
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
