"""Columns cut into at most 256 bins, which is what the tree grower splits on."""

from dataclasses import dataclass

import numpy as np
from xxhash import xxh3_128_digest

from baserate.engine.effort import blocks, in_parallel
from baserate.engine.kernels import kernel

BINS = 256
_SAMPLE_ROWS = 200_000


@dataclass(frozen=True, eq=False)
class Bins:
    codes: np.ndarray  # rows x useful columns
    edges: np.ndarray  # useful columns x BINS: a bin's upper edge, padded with infinity
    columns: np.ndarray  # which columns those are: the ones that vary and repeat no other


def _edges(values: np.ndarray) -> np.ndarray:
    values.sort()
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
    levels, cuts = values[starts], np.arange(len(starts) - 1)
    if len(levels) > BINS:
        # A very common value, such as 0 or a default window size, gets a bin to itself and no more.
        mass = np.diff(starts, append=len(values)).astype(np.float64)
        for _ in range(6):
            mass = np.minimum(mass, 2 * mass.sum() / BINS)
        ends = np.cumsum(mass)
        hit = np.searchsorted(ends, np.arange(1, BINS) * ends[-1] / BINS)
        cuts = np.unique(hit - (np.diff(hit, prepend=-1) == 0)).clip(0, len(levels) - 2)
    middles = levels[cuts] / 2 + levels[cuts + 1] / 2
    edges = np.full(BINS, np.inf)
    edges[: len(cuts)] = np.where(middles < levels[cuts + 1], middles, levels[cuts])
    return edges


@kernel
def _code(X: np.ndarray, edges: np.ndarray, codes: np.ndarray) -> None:
    for row in range(len(X)):
        for column in range(X.shape[1]):
            value, code = X[row, column], np.uint64(0)
            for step in (128, 64, 32, 16, 8, 4, 2, 1):
                code += np.uint64(step) * np.uint64(edges[column, code + np.uint64(step - 1)] < value)
            codes[column, row] = code


def bin_columns(X: np.ndarray, y: np.ndarray) -> Bins:
    sample = X
    if len(X) > _SAMPLE_ROWS:  # edges come from a sample that holds small classes whole
        rate = np.maximum(_SAMPLE_ROWS / len(X), _SAMPLE_ROWS / 20 / np.maximum(np.bincount(y), 1))
        sample = X[np.random.default_rng(0).random(len(X)) < rate[y]]
    by_column = np.empty(sample.shape[::-1])
    in_parallel(lambda block: np.copyto(by_column[:, block], sample[block].T), blocks(len(sample), 1 << 10))
    edges = np.array(in_parallel(_edges, list(by_column)))

    codes = np.empty(X.shape[::-1], np.uint8)
    in_parallel(lambda block: _code(X[block], edges, codes[:, block]), blocks(len(X), 1 << 12))
    first_like = {xxh3_128_digest(codes[column].data): column for column in reversed(range(len(codes)))}
    useful = np.array(sorted(column for column in first_like.values() if codes[column].any()) or [0])
    by_row = np.empty((len(X), len(useful)), np.uint8)
    in_parallel(lambda block: np.copyto(by_row[block], codes[useful, block].T), blocks(len(X), 1 << 12))
    return Bins(by_row, edges[useful], useful)
