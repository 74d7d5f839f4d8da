"""The exact search for the nearest points among sparse rows."""

import numpy as np
from scipy.sparse import csr_array

from baserate.datasets.common.kernels import kernel
from baserate.engine.core.parallel import blocks, in_parallel
from baserate.engine.models import kd_tree
from baserate.engine.models.distances import squared_norms
from baserate.engine.models.neighbour_search import BLOCK_POINTS, Power


class SparseScan:
    """Measures the distance to every point, but reads only the columns in which the query is not zero.

    The distance is the point's own norm, corrected in those columns. Of equally near points, the first wins.
    """

    def __init__(self, points: csr_array, power: Power) -> None:
        self._points, self._power = points, power
        self._norms = squared_norms(points) if power == 2 else abs(points) @ np.ones(points.shape[1])

    def nearest(self, X: csr_array, k: int) -> np.ndarray:
        nearest = np.zeros((X.shape[0], k), np.intp)
        points = self._points.indptr, self._points.indices, self._points.data

        def query_block(block: slice) -> None:
            queries = X.indptr[block.start : block.stop + 1], X.indices, X.data
            _scan(points, self._norms, queries, X.shape[1], self._power == 2, nearest[block])

        in_parallel(query_block, blocks(X.shape[0], 512), "scoring")
        return nearest


@kernel
def _scan(points: tuple, norms: np.ndarray, queries: tuple, width: int, is_squared: bool, nearest: np.ndarray) -> None:
    """Fill each row of `nearest`, nearest first. `points` and `queries` are the three arrays of a CSR matrix."""
    (starts, columns, values), (query_starts, query_columns, query_values) = points, queries
    best, distances = np.full(nearest.shape, np.inf), np.empty(BLOCK_POINTS)
    # A block of points as a dense matrix, by column, and how many of them are set in each column.
    block, counts = np.zeros((width, BLOCK_POINTS)), np.zeros(width, np.int32)
    block_norms = np.zeros(BLOCK_POINTS)
    for first in range(0, len(norms), BLOCK_POINTS):
        size = min(BLOCK_POINTS, len(norms) - first)
        for point in range(size):
            block_norms[point] = norms[first + point]
            for cell in range(starts[first + point], starts[first + point + 1]):
                block[columns[cell], point] = values[cell]
                counts[columns[cell]] += 1
        for row in range(len(nearest)):
            for point in range(BLOCK_POINTS):
                distances[point] = block_norms[point]
            shared = 0.0  # from the columns in which the whole block is zero
            for cell in range(query_starts[row], query_starts[row + 1]):
                column, value = np.uintp(query_columns[cell]), query_values[cell]
                if not counts[column]:
                    shared += value * value if is_squared else abs(value)
                elif is_squared:
                    for point in range(BLOCK_POINTS):
                        distances[point] += value * (value - 2 * block[column, point])
                else:
                    for point in range(BLOCK_POINTS):
                        distances[point] += abs(block[column, point] - value) - abs(block[column, point])
            for point in range(BLOCK_POINTS):
                distances[point] += shared
            _keep_nearest(distances, first, size, best[row], nearest[row])
        for point in range(size):
            for cell in range(starts[first + point], starts[first + point + 1]):
                block[columns[cell], point], counts[columns[cell]] = 0.0, 0


@kernel
def _keep_nearest(distances: np.ndarray, first: int, count: int, best: np.ndarray, nearest: np.ndarray) -> None:
    """Update one query's nearest points and their `best` distances from a block of `count` points."""
    limit, closer = best[-1], 0
    for point in range(BLOCK_POINTS):  # counting is vectorised, and most blocks hold no closer point
        closer += distances[point] < limit
    for point in range(count if closer else 0):
        kd_tree.insert(best, nearest, distances[point], first + point)
