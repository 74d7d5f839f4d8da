"""Exact searches for the nearest points: a k-d tree, or every distance where a tree could skip few of them."""

from typing import Literal

import numpy as np
lazy from scipy.spatial.distance import cdist

from baserate.datasets.common.kernels import kernel, summing_kernel
from baserate.engine.core.parallel import blocks, in_parallel
from baserate.engine.models import kd_tree

Power = Literal[1, 2]  # 1 is the Manhattan distance, and 2 the Euclidean
BLOCK_POINTS = 128  # their columns stay in the processor's cache while a block of queries passes over them
_COLUMNS_AT_ONCE = 4
_ROUNDING, _UNDERFLOW = 3e-7, 1e-30  # with room to spare: float32's relative error for each term, and its absolute one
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
    """Checks every point. Of equally near points, the first wins.

    A lower bound in float32 rules out nearly all of them, and only the others are measured exactly. The bounds use
    |a - b| = 2 max(a, b) - a - b and (a - b)^2 = a^2 + b^2 - 2ab, which need half the instructions.
    """

    def __init__(self, points: np.ndarray, power: Power) -> None:
        self._points, self._power, self._centre = points, power, points.mean(axis=0)
        self._scale = float(np.abs(points - self._centre).max()) or 1.0
        rounded, offsets = self._rounded(points)
        padding = -len(points) % BLOCK_POINTS
        self._offsets = np.pad(offsets, (0, padding), constant_values=np.inf).astype(np.float32)
        by_block = np.pad(rounded, ((0, padding), (0, 0))).reshape(-1, BLOCK_POINTS, rounded.shape[1])
        self._blocks = np.ascontiguousarray(by_block.swapaxes(1, 2))

    def _rounded(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows in float32, and each one's own part of a distance less what rounding could add."""
        X = (X - self._centre) / self._scale
        norms = (np.abs(X) ** self._power).sum(axis=1)
        slack = _ROUNDING * (X.shape[1] + 8) * norms + _UNDERFLOW
        with np.errstate(over="ignore"):  # a query so far out gets no useful bound, and is measured exactly
            rounded = np.pad(X.astype(np.float32), ((0, 0), (0, -X.shape[1] % _COLUMNS_AT_ONCE)))
        return rounded, (norms if self._power == 2 else -X.sum(axis=1)) - slack

    def nearest(self, X: np.ndarray, k: int) -> np.ndarray:
        nearest = np.zeros((len(X), k), np.intp)
        points, unit = (self._points, self._blocks, self._offsets), self._scale**self._power

        def query_block(block: slice) -> None:
            _scan(points, (X[block], *self._rounded(X[block])), unit, self._power == 2, nearest[block])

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


@kernel
def _scan(points: tuple, queries: tuple, unit: float, is_squared: bool, nearest: np.ndarray) -> None:
    """Fill each row of `nearest`, nearest first.

    `points` and `queries` each hold the exact rows, the rounded ones and their offsets. The bounds are in `unit`s.
    """
    (exact, point_blocks, offsets), (exact_queries, rounded_queries, query_offsets) = points, queries
    best, bounds = np.full(nearest.shape, np.inf), np.empty(BLOCK_POINTS, np.float32)
    for number in range(len(point_blocks)):
        start, columns = number * BLOCK_POINTS, point_blocks[number].ravel()
        for row in range(len(nearest)):
            for point in range(BLOCK_POINTS):
                bounds[point] = offsets[np.uintp(start + point)] * np.float32(0.5)
            _add_shared_parts(columns, rounded_queries, row, is_squared, bounds)
            limit, n_ruled_out = np.float32((best[row, -1] / unit - query_offsets[row]) / 2), 0
            for point in range(BLOCK_POINTS):  # counting is vectorised, and most blocks hold no closer point
                n_ruled_out += bounds[point] > limit
            if n_ruled_out == BLOCK_POINTS:
                continue
            for point in range(start, min(start + BLOCK_POINTS, len(exact))):
                if not bounds[point - start] > limit:
                    distance = kd_tree.point_distance(exact, point, exact_queries, row, is_squared)
                    if distance < best[row, -1]:
                        kd_tree.insert(best[row], nearest[row], distance, point)


@summing_kernel
def _add_shared_parts(columns: np.ndarray, queries: np.ndarray, row: int, is_squared: bool, bounds: np.ndarray) -> None:
    """Add the part of each half distance that depends on both rows.

    The indices are unsigned, because a check for negative ones would keep the loop from being vectorised.
    """
    size = np.uintp(BLOCK_POINTS)
    for first in range(0, queries.shape[1], _COLUMNS_AT_ONCE):
        q0, q1, q2, q3 = queries[row, first], queries[row, first + 1], queries[row, first + 2], queries[row, first + 3]
        start = np.uintp(first) * size
        for point in range(size):
            index = start + point
            a, b = columns[index], columns[index + size]
            c, d = columns[index + size + size], columns[index + size + size + size]
            if is_squared:
                bounds[point] -= (a * q0 + b * q1) + (c * q2 + d * q3)
            else:
                bounds[point] += (_larger(a, q0) + _larger(b, q1)) + (_larger(c, q2) + _larger(d, q3))


@kernel
def _larger(a: float, b: float) -> float:
    """Unlike `max`, this is one instruction."""
    return a if a > b else b
