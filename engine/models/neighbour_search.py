"""Exact searches for the nearest points: a k-d tree, or every distance where a tree could skip few of them."""

from typing import Literal

import numpy as np
lazy from scipy.spatial.distance import cdist

from baserate.datasets.common.kernels import kernel
from baserate.engine.core.parallel import blocks, in_parallel
from baserate.engine.models import kd_tree

Power = Literal[1, 2]  # 1 is the Manhattan distance, and 2 the Euclidean
BLOCK_POINTS = 128  # their columns stay in the processor's cache while a block of queries passes over them
_COLUMNS_AT_ONCE = 4
_PROBES, _PROBED_POINTS = 12, 20_000
_MIN_POINTS_TO_SCAN = 1_000
_MAX_TREE_RATIO = 0.25  # of the distance to the nearest point, to that to a typical one


class TreeSearch:
    def __init__(self, points: np.ndarray, power: Power) -> None:
        self._tree, self._power = kd_tree.build(points), power

    def nearest(self, X: np.ndarray, k: int) -> np.ndarray:
        # Sort the queries by a nearby leaf, so that consecutive queries visit leaves that are already in the cache.
        leaves = in_parallel(lambda block: kd_tree.first_leaves(self._tree, X[block]), blocks(len(X), 4_096))
        order, nearest = np.argsort(np.concatenate(leaves), kind="stable"), np.empty((len(X), k), np.intp)

        def query_block(block: slice) -> None:
            nearest[order[block]] = kd_tree.search(self._tree, X[order[block]], self._power == 2, k)

        in_parallel(query_block, blocks(len(X), 512), "scoring")
        return nearest


class FullScan:
    """Measures the distance to every point, with vector instructions. Of equally near points, the first wins."""

    def __init__(self, points: np.ndarray, power: Power) -> None:
        self._count, self._power = len(points), power
        padded = np.pad(_with_padded_columns(points), ((0, -len(points) % BLOCK_POINTS), (0, 0)))
        self._blocks = np.ascontiguousarray(padded.reshape(-1, BLOCK_POINTS, padded.shape[1]).swapaxes(1, 2))

    def nearest(self, X: np.ndarray, k: int) -> np.ndarray:
        nearest = np.zeros((len(X), k), np.intp)

        def query_block(block: slice) -> None:
            _scan(self._blocks, self._count, _with_padded_columns(X[block]), self._power == 2, nearest[block])

        in_parallel(query_block, blocks(len(X), 256), "scoring")
        return nearest


def search_for(points: np.ndarray, power: Power) -> TreeSearch | FullScan:
    """Choose by the points alone, and not by timing, so that ties fall the same way in every run."""
    is_scanned = len(points) >= _MIN_POINTS_TO_SCAN and _nearest_to_typical_ratio(points) > _MAX_TREE_RATIO
    return (FullScan if is_scanned else TreeSearch)(points, power)


def _nearest_to_typical_ratio(points: np.ndarray) -> float:
    """A tree skips what is much farther than the nearest point. In many independent columns, little is."""
    sample = points[:: 1 + len(points) // _PROBED_POINTS]
    distances = cdist(sample[:: len(sample) // _PROBES], sample, "cityblock")
    nearest, typical = np.partition(distances, (1, len(sample) // 2), axis=1)[:, (1, len(sample) // 2)].T
    return float(np.median(np.divide(nearest, typical, out=np.zeros_like(nearest), where=typical > 0)))


def _with_padded_columns(X: np.ndarray) -> np.ndarray:
    return np.pad(np.ascontiguousarray(X), ((0, 0), (0, -X.shape[1] % _COLUMNS_AT_ONCE)))


@kernel
def _scan(point_blocks: np.ndarray, count: int, queries: np.ndarray, is_squared: bool, nearest: np.ndarray) -> None:
    """Fill each row of `nearest`, nearest first."""
    best, distances = np.full(nearest.shape, np.inf), np.empty(BLOCK_POINTS)
    for number in range(len(point_blocks)):
        start, columns = number * BLOCK_POINTS, point_blocks[number].ravel()
        for row in range(len(queries)):
            _measure(columns, queries[row], is_squared, distances)
            keep_nearest(distances, start, min(BLOCK_POINTS, count - start), best[row], nearest[row])


@kernel
def keep_nearest(distances: np.ndarray, first: int, count: int, best: np.ndarray, nearest: np.ndarray) -> None:
    """Update one query's nearest points and their `best` distances from a block of `count` points."""
    limit, closer = best[-1], 0
    for point in range(BLOCK_POINTS):  # counting is vectorised, and most blocks hold no closer point
        closer += distances[point] < limit
    for point in range(count if closer else 0):
        kd_tree.insert(best, nearest, distances[point], first + point)


@kernel
def _measure(columns: np.ndarray, query: np.ndarray, is_squared: bool, distances: np.ndarray) -> None:
    """The indices are unsigned, because a check for negative ones would keep the loop from being vectorised."""
    distances[:] = 0
    size = np.uintp(BLOCK_POINTS)
    for first in range(0, len(query), _COLUMNS_AT_ONCE):
        q0, q1, q2, q3 = query[first], query[first + 1], query[first + 2], query[first + 3]
        start = np.uintp(first) * size
        for point in range(size):
            index = start + point
            a, b = columns[index] - q0, columns[index + size] - q1
            c, d = columns[index + size + size] - q2, columns[index + size + size + size] - q3
            if is_squared:
                distances[point] += (a * a + b * b) + (c * c + d * d)
            else:
                distances[point] += (abs(a) + abs(b)) + (abs(c) + abs(d))
