"""An exact k-d tree. Each node keeps the tight box of its points, so it prunes far more than SciPy's."""

from typing import NamedTuple

import numpy as np

from baserate.datasets.common.kernels import kernel, summing_kernel

_LEAF_POINTS = 24
_NO_CHILD = 0  # node 0 is the root, so it is never a child


class KDTree(NamedTuple):
    order: np.ndarray  # the indices of the points, leaf by leaf
    points: np.ndarray  # in that order
    ranges: np.ndarray  # for each node, its start and stop in `order`
    child: np.ndarray  # the left child; the right one is child + 1
    boxes: np.ndarray  # nodes x 2 x columns: the lowest and the highest values


def build(points: np.ndarray) -> KDTree:
    order, ranges, child = _split_points(points)
    points = points[order]
    return KDTree(order, points, ranges, child, _boxes(points, ranges, child))


@kernel
def _split_points(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split each node at the mean of the column that varies most in a sample of its points."""
    order = np.arange(len(points))
    ranges, child = np.empty((2 * len(points), 2), np.int64), np.zeros(2 * len(points), np.int64)
    ranges[0], node, n_nodes = (0, len(points)), 0, 1
    means, spreads = np.empty(points.shape[1]), np.empty(points.shape[1])
    while node < n_nodes:
        start, stop = ranges[node]
        middle = start
        if stop - start > _LEAF_POINTS:
            _measure_spread(points, order[start : stop : 1 + (stop - start) // 64], means, spreads)
            column = spreads.argmax()
            for place in range(start, stop):
                if points[order[place], column] <= means[column]:
                    order[place], order[middle] = order[middle], order[place]
                    middle += 1
            if middle in (start, stop):  # the sample is constant but for rounding; any split keeps the search exact
                middle = (start + stop) // 2
            child[node], ranges[n_nodes], ranges[n_nodes + 1] = n_nodes, (start, middle), (middle, stop)
            n_nodes += 2
        node += 1
    return order, ranges[:n_nodes].copy(), child[:n_nodes].copy()


@kernel
def _measure_spread(points: np.ndarray, rows: np.ndarray, means: np.ndarray, spreads: np.ndarray) -> None:
    means[:], spreads[:] = 0.0, 0.0
    for row in rows:
        for column in range(len(means)):
            means[column] += points[row, column]
    means /= len(rows)
    for row in rows:
        for column in range(len(means)):
            spreads[column] += (points[row, column] - means[column]) ** 2


@kernel
def _boxes(points: np.ndarray, ranges: np.ndarray, child: np.ndarray) -> np.ndarray:
    boxes = np.empty((len(child), 2, points.shape[1]))
    for node in range(len(child) - 1, -1, -1):  # children come after their parent
        if child[node] == _NO_CHILD:
            inside = points[ranges[node, 0] : ranges[node, 1]]
        else:
            inside = boxes[child[node] : child[node] + 2].reshape(4, -1)
        boxes[node, 0], boxes[node, 1] = np.inf, -np.inf
        for row in range(len(inside)):
            for column in range(points.shape[1]):
                boxes[node, 0, column] = min(boxes[node, 0, column], inside[row, column])
                boxes[node, 1, column] = max(boxes[node, 1, column], inside[row, column])
    return boxes


@summing_kernel
def _box_distance(boxes: np.ndarray, node: int, queries: np.ndarray, row: int, is_squared: bool) -> float:
    total = 0.0
    for column in range(queries.shape[1]):
        below, above = boxes[node, 0, column] - queries[row, column], queries[row, column] - boxes[node, 1, column]
        gap = (below if below > 0 else 0.0) + (above if above > 0 else 0.0)
        total += gap * gap if is_squared else gap
    return total


@summing_kernel
def point_distance(points: np.ndarray, point: int, queries: np.ndarray, row: int, is_squared: bool) -> float:
    total = 0.0
    for column in range(queries.shape[1]):
        gap = points[point, column] - queries[row, column]
        total += gap * gap if is_squared else abs(gap)
    return total


@kernel
def first_leaves(tree: KDTree, queries: np.ndarray) -> np.ndarray:
    """Return the start of a leaf that is near each query."""
    _, _, ranges, child, boxes = tree
    starts = np.empty(len(queries), np.int64)
    for row in range(len(queries)):
        node = 0
        while child[node] != _NO_CHILD:
            node = child[node]
            if _box_distance(boxes, node + 1, queries, row, False) < _box_distance(boxes, node, queries, row, False):
                node += 1
        starts[row] = ranges[node, 0]
    return starts


@kernel
def search(tree: KDTree, queries: np.ndarray, is_squared: bool, k: int) -> np.ndarray:
    """Return each query's `k` nearest points, nearest first."""
    order, points, ranges, child, boxes = tree
    nearest, best = np.zeros((len(queries), k), np.intp), np.empty(k)
    stack = [(0, 0.0)]  # nodes, with their distances
    for row in range(len(queries)):
        best[:] = np.inf
        stack.append((0, 0.0))
        while len(stack) > 1:
            node, distance = stack.pop()
            if distance >= best[-1]:
                continue
            left = child[node]
            if left == _NO_CHILD:
                for point in range(ranges[node, 0], ranges[node, 1]):
                    distance = point_distance(points, point, queries, row, is_squared)
                    if distance < best[-1]:
                        insert(best, nearest[row], distance, order[point])
                continue
            near = (left, _box_distance(boxes, left, queries, row, is_squared))
            far = (left + 1, _box_distance(boxes, left + 1, queries, row, is_squared))
            if far[1] < near[1]:
                near, far = far, near
            stack.append(far)
            stack.append(near)
    return nearest


@kernel
def insert(distances: np.ndarray, points: np.ndarray, distance: float, point: int) -> None:
    """Put a point into the sorted nearest ones, if it is closer than the last."""
    place = len(distances) - 1
    if distance < distances[place]:
        while place and distance < distances[place - 1]:
            distances[place], points[place] = distances[place - 1], points[place - 1]
            place -= 1
        distances[place], points[place] = distance, point
