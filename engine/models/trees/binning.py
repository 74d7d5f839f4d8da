"""Columns cut into at most 256 bins, which is what the tree grower splits on."""

from dataclasses import dataclass

import numpy as np
from xxhash import xxh3_128_digest

from baserate.engine.core.kernels import kernel
from baserate.engine.core.parallel import blocks, in_parallel

BINS = 256
_EQUAL_BINS = 208
_LABEL_BITS = 0x3FF  # room for 1,024 classes
_SAMPLE_ROWS = 200_000


@dataclass(frozen=True, eq=False)
class Bins:
    codes: np.ndarray  # rows x useful columns
    edges: np.ndarray  # useful columns x BINS: a bin's upper edge, padded with infinity
    columns: np.ndarray  # which columns those are: the ones that vary and repeat no other

    def encode(self, X: np.ndarray) -> np.ndarray:
        """The codes of other rows."""
        codes = np.empty((len(self.columns), len(X)), np.uint8)
        _code(np.ascontiguousarray(X[:, self.columns]), self.edges, codes)
        return codes.T


def _edges(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """One column's edges. Most make bins of equal size; the rest lie where the classes change."""
    ordered = np.sort(values)
    starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
    levels = ordered[starts]
    cuts = np.arange(len(levels) - 1)  # cut i lies between levels i and i + 1
    if len(levels) > BINS:
        starts = np.append(starts, len(values))
        bounds = np.r_[0, _equal_size_cuts(np.diff(starts)) + 1, len(levels)]
        cuts = _split_mixed_bins(bounds, starts, _labels_in_order(values, y)) - 1
    middles = levels[cuts] / 2 + levels[cuts + 1] / 2
    edges = np.full(BINS, np.inf)
    edges[: len(cuts)] = np.where(middles < levels[cuts + 1], middles, levels[cuts])
    return edges


def _labels_in_order(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Like y[values.argsort()], but faster: the label takes the last bits of its value, and they sort as one."""
    tagged = (values.view(np.int64) & ~_LABEL_BITS) | (y & _LABEL_BITS)
    tagged.view(np.float64).sort()
    return tagged & _LABEL_BITS


def _equal_size_cuts(rows_by_level: np.ndarray) -> np.ndarray:
    # A very common value, such as 0 or a default window size, gets a bin to itself and no more.
    mass = rows_by_level.astype(np.float64)
    for _ in range(6):
        mass = np.minimum(mass, 2 * mass.sum() / _EQUAL_BINS)
    ends = np.cumsum(mass)
    hit = np.searchsorted(ends, np.arange(1, _EQUAL_BINS) * ends[-1] / _EQUAL_BINS)
    return np.unique((hit - (np.diff(hit, prepend=-1) == 0)).clip(0, len(mass) - 2))


@kernel
def _split_mixed_bins(bounds: np.ndarray, starts: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Split the bin with the highest Gini gain until there are BINS. Without this, a rare class shares its bin.

    Bin b holds the levels from bounds[b] up to bounds[b + 1], and level i the rows of `y` from starts[i].
    Returns the first level of every bin but the lowest.
    """
    first, stop, best = np.zeros(BINS, np.int64), np.zeros(BINS, np.int64), np.zeros(BINS, np.int64)
    gains, counts = np.zeros(BINS), np.zeros((2, y.max() + 1))
    bins = len(bounds) - 1
    for each in range(bins):
        first[each], stop[each] = bounds[each], bounds[each + 1]
        gains[each], best[each] = _best_split(first[each], stop[each], starts, y, counts)
    while bins < BINS and gains.max() > 0:
        mixed = int(gains.argmax())
        first[bins], stop[bins] = best[mixed], stop[mixed]
        stop[mixed] = best[mixed]
        for each in (mixed, bins):
            gains[each], best[each] = _best_split(first[each], stop[each], starts, y, counts)
        bins += 1
    return np.sort(first[:bins])[1:]


@kernel
def _best_split(first: int, stop: int, starts: np.ndarray, y: np.ndarray, counts: np.ndarray) -> tuple[float, int]:
    """The highest Gini gain within one bin, and the first level to the right of that split."""
    counts[:] = 0.0
    left, right = counts[0], counts[1]
    for row in range(starts[first], starts[stop]):
        right[y[row]] += 1
    rows, left_squares, right_squares = right.sum(), 0.0, (right * right).sum()
    unsplit, best_gain, best_level = right_squares / rows, 0.0, first
    for level in range(first + 1, stop):
        for row in range(starts[level - 1], starts[level]):
            left_squares += 2 * left[y[row]] + 1
            right_squares -= 2 * right[y[row]] - 1
            left[y[row]] += 1
            right[y[row]] -= 1
        left_rows = starts[level] - starts[first]
        gain = left_squares / left_rows + right_squares / (rows - left_rows) - unsplit
        if gain > best_gain:
            best_gain, best_level = gain, level
    return best_gain, best_level


@kernel
def _code(X: np.ndarray, edges: np.ndarray, codes: np.ndarray) -> None:
    for row in range(len(X)):
        for column in range(X.shape[1]):
            value, code = X[row, column], np.uint64(0)
            for step in (128, 64, 32, 16, 8, 4, 2, 1):
                code += np.uint64(step) * np.uint64(edges[column, code + np.uint64(step - 1)] < value)
            codes[column, row] = code


def bin_columns(X: np.ndarray, y: np.ndarray) -> Bins:
    sample, sample_y = X, y.astype(np.int64)
    if len(X) > _SAMPLE_ROWS:  # edges come from a sample that holds small classes whole
        rate = np.maximum(_SAMPLE_ROWS / len(X), _SAMPLE_ROWS / 20 / np.maximum(np.bincount(y), 1))
        is_sampled = np.random.default_rng(0).random(len(X)) < rate[y]
        sample, sample_y = X[is_sampled], sample_y[is_sampled]
    by_column = np.empty(sample.shape[::-1])
    in_parallel(lambda block: np.copyto(by_column[:, block], sample[block].T), blocks(len(sample), 1 << 10))
    edges = np.array(in_parallel(lambda values: _edges(values, sample_y), list(by_column)))

    codes = np.empty(X.shape[::-1], np.uint8)
    in_parallel(lambda block: _code(X[block], edges, codes[:, block]), blocks(len(X), 1 << 12))
    first_like = {xxh3_128_digest(codes[column].data): column for column in reversed(range(len(codes)))}
    useful = np.array(sorted(column for column in first_like.values() if codes[column].any()) or [0])
    by_row = np.empty((len(X), len(useful)), np.uint8)
    in_parallel(lambda block: np.copyto(by_row[block], codes[useful, block].T), blocks(len(X), 1 << 12))
    return Bins(by_row, edges[useful], useful)
