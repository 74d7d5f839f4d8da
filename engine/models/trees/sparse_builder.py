"""Build one decision tree on a sparse matrix of bins, in which most rows are in bin 0 of most columns.

One histogram of all columns follows the build. A split takes few rows off a node, so only those are subtracted from
it, and they are added back when it is their turn.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from baserate.datasets.common.kernels import kernel
from baserate.engine.models.trees.nodes import (
    NodeArrays,
    children_of,
    empty_nodes,
    make_leaf,
    shuffle_part,
    sum_class_weights,
    used_nodes,
)


class SparseCodes(NamedTuple):
    """The cells above bin 0, by row and by column. A slot is a place in the histogram: one bin of one column."""

    first_slot: np.ndarray  # of each column, which is that of its bin 1; and then the number of slots
    row_starts: np.ndarray
    slots_by_row: np.ndarray
    column_starts: np.ndarray
    rows_by_column: np.ndarray
    codes_by_column: np.ndarray


def sparse_codes(codes: csr_array, edges: np.ndarray) -> SparseCodes:
    first_slot = np.r_[0, np.cumsum(np.isfinite(edges).sum(axis=1))]
    slots, by_column = first_slot[codes.indices] + codes.data - 1, codes.tocsc()
    # With unsigned indices, numba skips its check for negative ones.
    return SparseCodes(
        first_slot,
        codes.indptr.astype(np.int64),
        slots.astype(np.uint32),
        by_column.indptr.astype(np.int64),
        by_column.indices.astype(np.uint32),
        by_column.data,
    )


@kernel
def build_sparse_tree(
    codes: SparseCodes,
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
    """Take and return the same as the dense builder, and choose the same splits."""
    rows = np.flatnonzero(weights).astype(np.uint32)
    scratch, goes_right = np.empty_like(rows), np.zeros(len(y), np.uint8)
    column, threshold, child, totals = nodes = empty_nodes(len(rows), max_depth, n_classes)
    histogram, counts = np.zeros((codes.first_slot[-1], n_classes)), np.zeros(codes.first_slot[-1], np.int32)
    right, counted_node = np.zeros(n_classes), -1  # the histogram holds this node's rows, or none
    has_integer_weights = bool((weights == np.floor(weights)).all())
    sum_class_weights(y, weights, rows, totals[0])

    stack = [(0, 0, len(rows), 0, seed)]  # see `Pending`
    n_nodes = 1
    while stack:
        node, start, stop, depth, state = stack.pop()
        node_rows = rows[start:stop]
        best_purity, best_column, left_bin, right_bin = -1.0, 0, 0, 0
        if depth < max_depth and np.count_nonzero(totals[node]) > 1:
            if node != counted_node:
                _count(codes, y, weights, node_rows, 1, histogram, counts)
                counted_node = node
            order = columns.copy()
            for first in range(0, len(order), per_split):  # sample more columns only if all so far are constant
                last = min(first + per_split, len(order))
                state = shuffle_part(order, first, last, state)
                best_purity, best_column, left_bin, right_bin = _best_split(
                    histogram, counts, codes.first_slot, order[first:last], len(node_rows), totals[node], right
                )
                if best_purity >= 0:
                    break
        if best_purity < 0:
            make_leaf(nodes, node, node_rows, leaves)
            if node == counted_node:
                _clear(codes, y, node_rows, histogram, counts)
            continue
        middle = start + _partition(codes, best_column, left_bin, node_rows, goes_right, scratch)
        column[node], child[node] = best_column, n_nodes
        threshold[node] = edges[best_column, left_bin] / 2 + edges[best_column, right_bin - 1] / 2
        parent = node, start, stop, depth, state
        small, large = children_of(parent, middle, n_nodes, rows, y, weights, has_integer_weights, totals)
        if depth + 1 < max_depth:
            _count(codes, y, weights, rows[small[1] : small[2]], -1, histogram, counts)
            counted_node = large[0]
        else:
            _clear(codes, y, node_rows, histogram, counts)
        stack.append(small)
        stack.append(large)
        n_nodes += 2
    return used_nodes(nodes, n_nodes)


@kernel
def _count(
    codes: SparseCodes,
    y: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    sign: int,
    histogram: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add rows to the weights and the numbers of rows in each slot, or with a `sign` of -1 subtract them."""
    starts, slots = codes.row_starts, codes.slots_by_row
    for row in rows:
        label, weight = np.uintp(y[row]), sign * weights[row]
        for cell in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            histogram[slots[cell], label] += weight
            counts[slots[cell]] += sign


@kernel
def _clear(codes: SparseCodes, y: np.ndarray, rows: np.ndarray, histogram: np.ndarray, counts: np.ndarray) -> None:
    """Empty a histogram that holds these rows: all of it, or only their slots if that is cheaper."""
    starts, slots = codes.row_starts, codes.slots_by_row
    if 8 * len(rows) * len(slots) > histogram.size * len(y):
        histogram[:], counts[:] = 0.0, 0
        return
    for row in rows:
        for cell in range(starts[row], starts[row + 1]):
            histogram[slots[cell], y[row]], counts[slots[cell]] = 0.0, 0


@kernel
def _best_split(
    histogram: np.ndarray,
    counts: np.ndarray,
    first_slot: np.ndarray,
    columns: np.ndarray,
    n_rows: int,
    totals: np.ndarray,
    right: np.ndarray,
) -> tuple[float, int, int, int]:
    """Return the best split's purity (-1 if there is none), its column, and the non-empty bins on its two sides.

    Bin 0 holds whatever the others do not, so each column is scanned downwards. `right` is scratch space.
    """
    best_purity, best_column, left_bin, right_bin = -1.0, 0, 0, 0
    for column in columns:
        n_right = previous = 0
        for code in range(first_slot[column + 1] - first_slot[column], -1, -1):
            slot = first_slot[column] + code - 1
            if code and not counts[slot]:
                continue
            if 0 < n_right < n_rows:
                purity = _purity(totals, right)
                # Ties go to the first column and its lowest bin.
                if purity > best_purity or (purity == best_purity and column == best_column):
                    best_purity, best_column, left_bin, right_bin = purity, column, code, previous
            if code:
                for label in range(len(right)):
                    right[label] = histogram[slot, label] + (right[label] if n_right else 0.0)
                n_right, previous = n_right + counts[slot], code
    return best_purity, best_column, left_bin, right_bin


@kernel
def _purity(totals: np.ndarray, right: np.ndarray) -> float:
    left_weight = right_weight = left_squares = right_squares = 0.0
    for label in range(len(totals)):
        # Clipped, because with AdaBoost's tiny weights a sum may be pure rounding error.
        on_right = min(max(right[label], 0.0), totals[label])
        on_left = totals[label] - on_right
        left_weight, left_squares = left_weight + on_left, left_squares + on_left * on_left
        right_weight, right_squares = right_weight + on_right, right_squares + on_right * on_right
    return left_squares / left_weight + right_squares / right_weight if left_weight and right_weight else -1.0


@kernel
def _partition(
    codes: SparseCodes, column: int, last_left_bin: int, rows: np.ndarray, goes_right: np.ndarray, scratch: np.ndarray
) -> int:
    """Reorder `rows` so that the left child's come first, and return how many those are. The order is stable."""
    start, stop = codes.column_starts[column], codes.column_starts[column + 1]
    is_by_column = stop - start < 16 * len(rows)  # otherwise, searching each row's own cells is cheaper
    if is_by_column:
        for cell in range(np.uintp(start), np.uintp(stop)):
            goes_right[codes.rows_by_column[cell]] = codes.codes_by_column[cell] > last_left_bin
    else:
        low, high = codes.first_slot[column] + last_left_bin, codes.first_slot[column + 1]
        for row in rows:
            for cell in range(np.uintp(codes.row_starts[row]), np.uintp(codes.row_starts[row + 1])):
                goes_right[row] |= (low <= codes.slots_by_row[cell]) & (codes.slots_by_row[cell] < high)
    n_left = n_right = np.uintp(0)
    for row in rows:
        # Branch-free for speed: write the row to both sides, and advance only one.
        rows[n_left] = scratch[n_right] = row
        n_right += np.uintp(goes_right[row])
        n_left += np.uintp(1 - goes_right[row])
    for i in range(n_right):
        rows[n_left + np.uintp(i)] = scratch[i]
        goes_right[scratch[i]] = 0
    if is_by_column:  # rows of other nodes were marked too
        for cell in range(np.uintp(start), np.uintp(stop)):
            goes_right[codes.rows_by_column[cell]] = 0
    return np.intp(n_left).item()
