"""Build one decision tree on binned columns, using Gini impurity. All the tree models except LightGBM use this."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from baserate.datasets.common.kernels import kernel
from baserate.engine.core.kernels import prefetch
from baserate.engine.models.trees.binning import BINS, Bins
from baserate.engine.models.trees.nodes import (
    NodeArrays,
    children_of,
    empty_nodes,
    make_leaf,
    shuffle_part,
    sum_class_weights,
    take_occupied,
    used_nodes,
)
from baserate.engine.models.trees.sparse_builder import build_sparse_tree
from baserate.engine.models.trees.sparse_histogram import MANY_CLASSES, best_sparse_split, link_rows
from baserate.engine.models.trees.tree import Tree

_LARGE_NODE = 2_048  # rows; from this size, copying a histogram is cheaper than building it
_PREFETCH_ROWS = 12  # how far ahead to prefetch: a node's rows are scattered over more memory than the cache holds


@dataclass(frozen=True, eq=False)
class BinnedData:
    """The binned training rows, their labels, and the number of classes."""

    bins: Bins
    y: np.ndarray
    classes: int


def build_tree(
    rows: BinnedData,
    weights: np.ndarray,
    *,
    max_depth: int | None,
    rng: np.random.Generator,
    columns: np.ndarray | None = None,
    per_split: int | None = None,
) -> tuple[Tree, np.ndarray]:
    """Build a tree. Returns it, and the leaf of each row with a non-zero weight.

    Each split considers `per_split` columns sampled from `columns`; both default to all.
    """
    bins, y, classes = rows.bins, rows.y, rows.classes
    columns = np.arange(len(bins.columns)) if columns is None else columns
    leaves = np.zeros(len(y), np.int32)
    build: Any = build_sparse_tree if bins.sparse else _build_tree
    column, threshold, child, value = build(
        bins.sparse or bins.codes,
        bins.edges,
        y,
        weights,
        classes,
        columns.astype(np.uint32),
        min(per_split or len(columns), len(columns)),
        min(max_depth or len(y), len(y)),
        rng.integers(1 << 63, dtype=np.uint64),
        leaves,
    )
    # Most nodes hold few of the classes, and a forest that kept all the zeros would take gigabytes.
    shares = csr_array(value) if classes >= MANY_CLASSES else value.copy()
    return Tree(bins.columns[column].astype(np.uint32), threshold, child, shares), leaves


@kernel
def _build_tree(
    codes: np.ndarray,
    edges: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    n_classes: int,
    columns: np.ndarray,
    per_split: int,
    max_depth: int,
    seed: np.uint64,
    leaves: np.ndarray,
) -> NodeArrays:
    """Build a tree depth first, and return the arrays of a `Tree`.

    codes, edges: as in `Bins`
    y, weights: each row's class and sample weight; rows with weight 0 are ignored
    columns: the columns of `codes` that may be split on, `per_split` of them at each node
    leaves: output, the leaf that each row ends in
    """
    rows = np.flatnonzero(weights).astype(np.uint32)
    scratch = np.empty_like(rows)
    column, threshold, child, totals = nodes = empty_nodes(len(rows), max_depth, n_classes)
    # With many classes, linked lists (`heads`, `links`) replace the dense histogram. The unused one has length 0.
    # The bin axis is padded, or the most common bin of every column would map to the same few cache lines.
    is_sparse = n_classes >= MANY_CLASSES
    histogram = np.zeros((0 if is_sparse else per_split, BINS + 5, n_classes))
    heads = np.zeros((per_split if is_sparse else 0, BINS + 5), np.uint32)
    links = np.empty((per_split if is_sparse else 0, len(rows) + 1), np.uint32)
    occupied = np.zeros((per_split, BINS + 8), np.uint8)
    left = np.zeros(n_classes)

    # Histogram subtraction: most splits take a few rows off a large node, so compute the larger child's sums as
    # the parent's minus the smaller child's. That is exact only for integer weights, and the parent's histogram can
    # be reused only if every split tries the same columns.
    has_integer_weights = bool((weights == np.floor(weights)).all())
    can_subtract = has_integer_weights and per_split == len(columns) and not is_sparse
    # `cached` holds the histogram of `cached_node`, for all columns.
    cached, cached_node = np.zeros((per_split if can_subtract else 0, BINS + 5, n_classes)), -1
    slot_of = np.zeros(codes.shape[1], np.int64)
    slot_of[columns] = np.arange(len(columns))
    sum_class_weights(y, weights, rows, totals[0])

    # A node's random state depends only on its path from the root, so a shallow tree equals a deep one truncated.
    stack = [(0, 0, len(rows), 0, seed)]  # see `Pending`
    n_nodes = 1
    while stack:
        node, start, stop, depth, state = stack.pop()
        node_rows = rows[start:stop]
        use_cache = can_subtract and len(node_rows) >= _LARGE_NODE
        best_purity, best_column, left_bin, right_bin = -1.0, 0, 0, 0
        if depth < max_depth and np.count_nonzero(totals[node]) > 1:
            if use_cache and node != cached_node:
                cached[:] = 0.0
                _fill_histogram(codes, y, weights, node_rows, columns, cached, occupied)
            order = columns.copy()
            for first in range(0, len(order), per_split):  # sample more columns only if all so far are constant
                last = min(first + per_split, len(order))
                state = shuffle_part(order, first, last, state)
                sampled = order[first:last]
                if is_sparse:
                    link_rows(codes, node_rows, sampled, heads, links, occupied)
                    best_purity, slot, left_bin, right_bin = best_sparse_split(
                        y, weights, node_rows, heads, links, occupied, totals[node], left
                    )
                else:
                    if use_cache:
                        _copy_histogram(cached, slot_of[sampled], histogram, occupied)
                    else:
                        _fill_histogram(codes, y, weights, node_rows, sampled, histogram, occupied)
                    best_purity, slot, left_bin, right_bin = _best_split(
                        histogram[: len(sampled)], occupied, totals[node], left
                    )
                best_column = sampled[slot]
                if best_purity >= 0:
                    break
        if best_purity < 0:
            make_leaf(nodes, node, node_rows, leaves)
            continue
        middle = start + _partition(codes, best_column, left_bin, node_rows, scratch)
        column[node], child[node] = best_column, n_nodes
        threshold[node] = edges[best_column, left_bin] / 2 + edges[best_column, right_bin - 1] / 2
        parent = node, start, stop, depth, state
        small, large = children_of(parent, middle, n_nodes, rows, y, weights, has_integer_weights, totals)
        if use_cache and large[2] - large[1] >= _LARGE_NODE and depth + 1 < max_depth:
            _fill_histogram(codes, y, weights, rows[small[1] : small[2]], columns, histogram, occupied)
            cached -= histogram
            cached_node = large[0]
            histogram[:], occupied[:] = 0.0, 0
        stack.append(small)
        stack.append(large)
        n_nodes += 2
    return used_nodes(nodes, n_nodes)


@kernel
def _copy_histogram(source: np.ndarray, slots: np.ndarray, histogram: np.ndarray, occupied: np.ndarray) -> None:
    """Copy the given slots of `source` to `histogram`, and mark the non-empty bins in `occupied`."""
    for slot in range(len(slots)):
        cells, copied = source[slots[slot]].reshape(-1), histogram[slot].reshape(-1)
        for cell in range(len(cells)):
            copied[cell] = cells[cell]
    _mark_occupied(histogram[: len(slots)], occupied)


@kernel
def _fill_histogram(
    codes: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    histogram: np.ndarray,
    occupied: np.ndarray,
) -> None:
    """Add the weights of `rows` to `histogram[slot, bin, class]`, and mark the non-empty bins in `occupied`.

    A slot is a position in `columns`.
    """
    is_small = len(rows) < 2 * BINS  # in a large node it is cheaper to find the occupied bins afterwards
    flat_codes, width = codes.reshape(-1), codes.shape[1]
    for i, row in enumerate(rows):
        if i + _PREFETCH_ROWS < len(rows):
            ahead = np.int64(rows[i + _PREFETCH_ROWS])
            prefetch(flat_codes, ahead * width)
            prefetch(flat_codes, ahead * width + width - 1)
            prefetch(y, ahead)
            prefetch(weights, ahead)
        label, weight = np.uint64(y[row]), weights[row]
        for slot in range(len(columns)):
            code = codes[row, columns[slot]]
            histogram[slot, code, label] += weight
            if is_small:
                occupied[slot, code] = 1
    if not is_small:
        _mark_occupied(histogram[: len(columns)], occupied)


@kernel
def _mark_occupied(histogram: np.ndarray, occupied: np.ndarray) -> None:
    for slot in range(len(histogram)):
        for code in range(BINS):
            is_occupied = (histogram[slot, code, 0] > 0) | (histogram[slot, code, 1] > 0)
            for label in range(2, histogram.shape[2]):
                is_occupied |= histogram[slot, code, label] > 0
            occupied[slot, code] = is_occupied


@kernel
def _best_split(
    histogram: np.ndarray, occupied: np.ndarray, totals: np.ndarray, left: np.ndarray
) -> tuple[float, int, int, int]:
    """Find the best split, and clear `histogram` and the `occupied` flags for reuse.

    Returns the split's purity (-1 if there is no split), its slot, and the non-empty bins on its left and right. Purity
    is the node's weight minus the children's weighted Gini impurity. `totals` is the node's weight per class, and
    `left` is scratch space of the same shape.
    """
    best_purity, best_slot, left_bin, right_bin = -1.0, 0, 0, 0
    words, codes = occupied.view(np.uint64), np.empty(BINS, np.uint8)
    for slot in range(len(histogram)):
        n_codes = take_occupied(words, slot, codes)
        if len(totals) == 2:
            purity, place = _scan_two_classes(histogram, slot, codes, n_codes, totals[0], totals[1])
        else:
            purity, place = _scan_classes(histogram, slot, codes, n_codes, totals, left)
        if purity > best_purity:
            best_purity, best_slot, left_bin, right_bin = purity, slot, codes[place - 1], codes[place]
    return best_purity, best_slot, left_bin, right_bin


@kernel
def _scan_classes(
    histogram: np.ndarray, slot: int, codes: np.ndarray, n_codes: int, totals: np.ndarray, left: np.ndarray
) -> tuple[float, int]:
    """Return the best purity in one slot, and the place in `codes` of the first bin on that split's right."""
    best_purity, best_place = -1.0, 0
    left[:] = 0.0
    for place in range(n_codes):
        code = codes[place]
        left_weight = right_weight = left_squares = right_squares = 0.0
        for label in range(len(totals)):
            right = totals[label] - left[label]
            left_weight += left[label]
            right_weight += right
            left_squares += left[label] * left[label]
            right_squares += right * right
            left[label] += histogram[slot, code, label]
            histogram[slot, code, label] = 0.0
        if place and right_weight > 0:
            purity = left_squares / left_weight + right_squares / right_weight
            if purity > best_purity:
                best_purity, best_place = purity, place
    return best_purity, best_place


@kernel
def _scan_two_classes(
    histogram: np.ndarray, slot: int, codes: np.ndarray, n_codes: int, total_0: float, total_1: float
) -> tuple[float, int]:
    """Like `_scan_classes`, with the sums in registers."""
    best_purity, best_place, left_0, left_1 = -1.0, 0, 0.0, 0.0
    for place in range(n_codes):
        code, right_0, right_1 = codes[place], total_0 - left_0, total_1 - left_1
        if place and right_0 + right_1 > 0:
            purity = (left_0**2 + left_1**2) / (left_0 + left_1) + (right_0**2 + right_1**2) / (right_0 + right_1)
            if purity > best_purity:
                best_purity, best_place = purity, place
        left_0, left_1 = left_0 + histogram[slot, code, 0], left_1 + histogram[slot, code, 1]
        histogram[slot, code, 0] = histogram[slot, code, 1] = 0.0
    return best_purity, best_place


@kernel
def _partition(codes: np.ndarray, column: int, last_left_bin: int, rows: np.ndarray, scratch: np.ndarray) -> int:
    """Reorder `rows` in place so that the left child's come first, and return how many those are.

    The partition is stable, so that every node reads its rows in memory order.
    """
    n_left = n_right = 0
    flat_codes, width = codes.reshape(-1), codes.shape[1]
    for i, row in enumerate(rows):
        prefetch(flat_codes, np.int64(rows[min(i + 2 * _PREFETCH_ROWS, len(rows) - 1)]) * width + column)
        goes_left = codes[row, column] <= last_left_bin
        # Branch-free for speed: write the row to both sides, and advance only one.
        rows[n_left] = scratch[n_right] = row
        n_left += goes_left
        n_right += 1 - goes_left
    for i in range(n_right):
        rows[n_left + i] = scratch[i]
    return n_left
