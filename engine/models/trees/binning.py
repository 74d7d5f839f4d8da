"""Discretise each column into at most 256 bins. The trees split on these bins."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csc_array, issparse
from xxhash import xxh3_128_digest

from baserate.datasets.common.kernels import kernel
from baserate.engine.core.parallel import blocks, in_parallel
from baserate.engine.models.distances import dense
from baserate.engine.models.trees.sparse_builder import SparseCodes, sparse_codes

BINS = 256
_QUANTILE_BINS = 208  # the remaining bins are used to separate classes
_LABEL_MASK = 0x3FF  # room for 1,024 classes
_SAMPLE_CELLS = 1 << 25
_FEW_SIGNED_COLUMNS = 20
_BLOCK_ROWS = 4_096


@dataclass(frozen=True, eq=False)
class Bins:
    codes: Any  # rows x kept columns: each value's bin, in a dense or a CSR matrix
    edges: np.ndarray  # kept columns x BINS: each bin's upper edge, padded with infinity
    columns: np.ndarray  # indices of the kept columns: those that are neither constant nor a duplicate after binning
    width: int  # the number of columns, kept or not
    sparse: SparseCodes | None = None  # sparse codes again, as the tree builder reads them

    def encode(self, X: Any) -> np.ndarray:
        """Return the bin codes of new rows, as a dense matrix."""
        codes = np.empty((len(self.columns), X.shape[0]), np.uint8)
        for block in blocks(X.shape[0], _BLOCK_ROWS):
            _assign_bins(np.ascontiguousarray(dense(X[block][:, self.columns])), self.edges, codes[:, block])
        return codes.T


def _column_edges(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return one column's bin edges. Most are quantiles; the rest are placed where the class changes."""
    ordered = np.sort(values)
    starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
    levels = ordered[starts]  # the distinct values
    cuts = np.arange(len(levels) - 1)  # cut i lies between levels i and i + 1
    if len(levels) > BINS:
        starts = np.append(starts, len(values))
        bounds = np.r_[0, _quantile_cuts(np.diff(starts)) + 1, len(levels)]
        cuts = _split_impure_bins(bounds, starts, _labels_sorted_by_value(values, y)) - 1
    midpoints = levels[cuts] / 2 + levels[cuts + 1] / 2
    edges = np.full(BINS, np.inf)
    edges[: len(cuts)] = np.where(midpoints < levels[cuts + 1], midpoints, levels[cuts])
    return edges


def _labels_sorted_by_value(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Like `y[values.argsort()]`, but faster: store each label in the low bits of its value, and sort those."""
    tagged = (values.view(np.int64) & ~_LABEL_MASK) | (y & _LABEL_MASK)
    tagged.view(np.float64).sort()
    return tagged & _LABEL_MASK


def _quantile_cuts(counts: np.ndarray) -> np.ndarray:
    """Return the cuts that give bins of about equal size. `counts` is the number of rows with each distinct value."""
    # Cap the counts, so that a very common value (0, or a default window size) gets its own bin but uses up no more.
    mass = counts.astype(np.float64)
    for _ in range(6):
        mass = np.minimum(mass, 2 * mass.sum() / _QUANTILE_BINS)
    cumulative = np.cumsum(mass)
    levels = np.searchsorted(cumulative, np.arange(1, _QUANTILE_BINS) * cumulative[-1] / _QUANTILE_BINS)
    is_repeated = np.diff(levels, prepend=-1) == 0  # a level that spans two quantiles is also cut on its left
    return np.unique(np.where(is_repeated, levels - 1, levels).clip(0, len(mass) - 2))


@kernel
def _split_impure_bins(bounds: np.ndarray, starts: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Repeatedly split the bin with the highest Gini gain, up to BINS bins, so that rare classes get their own bins.

    A level is a distinct value, and `y` is sorted by value. Bin b covers levels `bounds[b]:bounds[b + 1]`, and level i
    begins at row `starts[i]` of `y`. Returns the first level of every bin but the lowest.
    """
    first, stop, split_level = np.zeros(BINS, np.int64), np.zeros(BINS, np.int64), np.zeros(BINS, np.int64)
    gains, counts = np.zeros(BINS), np.zeros((2, y.max() + 1))
    n_bins = len(bounds) - 1
    for b in range(n_bins):
        first[b], stop[b] = bounds[b], bounds[b + 1]
        gains[b], split_level[b] = _best_split(first[b], stop[b], starts, y, counts)
    while n_bins < BINS and gains.max() > 0:
        chosen = int(gains.argmax())
        first[n_bins], stop[n_bins] = split_level[chosen], stop[chosen]
        stop[chosen] = split_level[chosen]
        for b in (chosen, n_bins):
            gains[b], split_level[b] = _best_split(first[b], stop[b], starts, y, counts)
        n_bins += 1
    return np.sort(first[:n_bins])[1:]


@kernel
def _best_split(first: int, stop: int, starts: np.ndarray, y: np.ndarray, counts: np.ndarray) -> tuple[float, int]:
    """Return the highest Gini gain within levels `first:stop`, and the first level to the right of that split.

    `counts` is scratch space of shape (2, classes).
    """
    counts[:] = 0.0
    left, right = counts[0], counts[1]
    for row in range(starts[first], starts[stop]):
        right[y[row]] += 1
    n_rows, left_squares, right_squares = right.sum(), 0.0, (right * right).sum()
    parent_purity, best_gain, best_level = right_squares / n_rows, 0.0, first
    for level in range(first + 1, stop):
        for row in range(starts[level - 1], starts[level]):
            left_squares += 2 * left[y[row]] + 1
            right_squares -= 2 * right[y[row]] - 1
            left[y[row]] += 1
            right[y[row]] -= 1
        left_rows = starts[level] - starts[first]
        gain = left_squares / left_rows + right_squares / (n_rows - left_rows) - parent_purity
        if gain > best_gain:
            best_gain, best_level = gain, level
    return best_gain, best_level


@kernel
def _assign_bins(X: np.ndarray, edges: np.ndarray, codes: np.ndarray) -> None:
    """Write the bin of each value of `X` to `codes`, which has shape (columns, rows)."""
    for row in range(len(X)):
        for column in range(X.shape[1]):
            value, code = X[row, column], np.uint64(0)
            # A binary search, branch-free for speed.
            for step in (128, 64, 32, 16, 8, 4, 2, 1):
                code += np.uint64(step) * np.uint64(edges[column, code + np.uint64(step - 1)] < value)
            codes[column, row] = code


def bin_columns(X: Any, y: np.ndarray) -> Bins:
    """Choose bin edges for each column of a dense or CSR matrix using the labels, and return the binned matrix."""
    if issparse(X) and _bins_are_sparse(X):
        return _bin_sparse(csc_array(X), y)
    return bin_rows(lambda rows: dense(X[rows]), X.shape[1], y)


def _bins_are_sparse(X: Any) -> bool:
    """In a column with a negative value the zeros are above bin 0, and so all have to be stored."""
    signed_columns = len(np.unique(X.indices[X.data < 0]))
    return signed_columns <= max(_FEW_SIGNED_COLUMNS, X.shape[1] // 20)


def sample_size(width: int) -> int:
    """Return the number of rows on which the edges are found."""
    return min(200_000, max(20_000, _SAMPLE_CELLS // width))


def bin_rows(matrix_of: Callable[[Any], np.ndarray], width: int, y: np.ndarray) -> Bins:
    """Like `bin_columns`, for a matrix that is made piece by piece. `matrix_of` takes a slice or a mask of rows."""
    is_sampled, size = np.ones(len(y), bool), sample_size(width)
    if len(y) > size:  # find the edges on a sample that keeps every row of the small classes
        rate = np.maximum(size / len(y), size / 20 / np.maximum(np.bincount(y), 1))
        is_sampled = np.random.default_rng(0).random(len(y)) < rate[y]
    is_whole = is_sampled.all()
    sample, sample_y = matrix_of(slice(None) if is_whole else is_sampled), y[is_sampled].astype(np.int64)
    by_column = np.empty(sample.shape[::-1])
    in_parallel(lambda block: np.copyto(by_column[:, block], sample[block].T), blocks(len(sample), 1 << 10))
    edges = np.array(in_parallel(lambda values: _column_edges(values, sample_y), list(by_column)))

    codes = np.empty((len(edges), len(y)), np.uint8)
    in_parallel(
        lambda block: _assign_bins(sample[block] if is_whole else matrix_of(block), edges, codes[:, block]),
        blocks(len(y), 2 * _BLOCK_ROWS),
    )
    kept = _useful_columns([xxh3_128_digest(column.data) if column.any() else None for column in codes])
    by_row = np.empty((len(y), len(kept)), np.uint8)
    in_parallel(lambda block: np.copyto(by_row[block], codes[kept, block].T), blocks(len(y), _BLOCK_ROWS))
    return Bins(by_row, edges[kept], kept, len(edges))


def _useful_columns(hashes: list[bytes | None]) -> np.ndarray:
    """Return the first column with each hash. A constant column has none."""
    first_by_hash = {digest: column for column, digest in reversed(list(enumerate(hashes))) if digest}
    return np.array(sorted(first_by_hash.values()) or [0])


def _bin_sparse(X: csc_array, y: np.ndarray) -> Bins:
    y = y.astype(np.int64)
    columns = [_bin_sparse_column(X.indices[start:stop], X.data[start:stop], y) for start, stop in pairwise(X.indptr)]
    cells = (rows.tobytes() + codes.tobytes() for rows, codes, _ in columns)
    kept = _useful_columns([xxh3_128_digest(each) if each else None for each in cells])
    rows, codes, edges = zip(*(columns[column] for column in kept), strict=True)
    starts = np.cumsum([0, *map(len, rows)], dtype=X.indptr.dtype)
    by_row = csc_array((np.concatenate(codes), np.concatenate(rows), starts), (len(y), len(kept))).tocsr()
    return Bins(by_row, np.array(edges), kept, X.shape[1], sparse_codes(by_row, np.array(edges)))


def _bin_sparse_column(rows: np.ndarray, values: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the rows that are above bin 0, their bins, and the column's edges."""
    if 0 < len(rows) < len(y) and values.min() == values.max() > 0:  # a flag
        return rows, np.ones(len(rows), np.uint8), np.r_[values[0] / 2, np.full(BINS - 1, np.inf)]
    whole = np.zeros(len(y) if len(rows) else 1)
    whole[rows] = values
    edges = _column_edges(whole, y[: len(whole)])
    codes = np.searchsorted(edges, whole).astype(np.uint8)
    above = np.flatnonzero(codes).astype(rows.dtype)
    return above, codes[above], edges
