"""The split search for data with many classes, where a dense histogram of bins x classes would be mostly zeros.

Each bin keeps a linked list of its rows instead, and the Gini sums are updated one row at a time. Bin 0 has no list:
its sums are whatever remains, and with term counts it holds nearly every row.
"""

import numpy as np

from baserate.datasets.common.kernels import kernel
from baserate.engine.models.trees.nodes import take_occupied

MANY_CLASSES = 32


@kernel
def link_rows(
    codes: np.ndarray, rows: np.ndarray, columns: np.ndarray, heads: np.ndarray, links: np.ndarray, occupied: np.ndarray
) -> None:
    """Build a linked list of the rows in each bin above 0, and mark those bins in `occupied`.

    `heads[slot, bin]` is the bin's last row and `links[slot, row]` the row before it, where a slot is a position in
    `columns`. Rows are 1-based positions in `rows`; 0 ends a list.
    """
    for i, row in enumerate(rows):
        for slot in range(len(columns)):
            code = codes[row, columns[slot]]
            if code:
                links[slot, i + 1] = heads[slot, code]
                heads[slot, code] = i + 1
                occupied[slot, code] = 1


@kernel
def best_sparse_split(
    y: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    heads: np.ndarray,
    links: np.ndarray,
    occupied: np.ndarray,
    totals: np.ndarray,
    right: np.ndarray,
) -> tuple[float, int, int, int]:
    """Find the best split in the lists from `link_rows`, and clear the lists for reuse.

    Returns the split's purity (-1 if there is no split), its slot, and the non-empty bins on its left and right.
    `totals` is the node's weight per class, and `right` is scratch space of the same shape, all zeros.
    """
    best_purity, best_slot, left_bin, right_bin = -1.0, 0, 0, 0
    node_weight = squares = 0.0
    for total in totals:
        node_weight += total
        squares += total * total
    words, codes = occupied.view(np.uint64), np.zeros(occupied.shape[1], np.uint8)
    above_zero = codes[1:]  # the first stays bin 0
    # Scan downwards and let the last tie win, to choose the same split as the dense histogram's upward scan.
    for slot in range(len(heads) - 1, -1, -1):
        n_right, previous = 0, 0
        right_weight, right_squares, left_squares = 0.0, 0.0, squares
        n_codes = take_occupied(words, slot, above_zero)
        if not n_codes:
            continue
        for place in range(n_codes, -1, -1):
            code = codes[place]
            if 0 < n_right < len(rows) and right_weight < node_weight:
                left_weight = node_weight - right_weight
                # Clipped, because with AdaBoost's tiny weights these differences may be pure rounding error.
                purity = min(max(left_squares, 0.0) / left_weight, left_weight) + right_squares / right_weight
                if purity >= best_purity:
                    best_purity, best_slot, left_bin, right_bin = purity, slot, code, previous
            link, previous = heads[slot, code], code
            heads[slot, code] = 0
            while link:  # move this bin's rows to the right side
                row = rows[link - 1]
                label, row_weight = y[row], weights[row]
                left_squares -= row_weight * (2 * (totals[label] - right[label]) - row_weight)
                right_squares += row_weight * (2 * right[label] + row_weight)
                right[label] += row_weight
                right_weight += row_weight
                n_right += 1
                link = links[slot, link]
        # Reset `right`: all of it, or only this node's classes if that is cheaper.
        if 8 * len(rows) > len(right):
            right[:] = 0.0
        else:
            for row in rows:
                right[y[row]] = 0.0
    return best_purity, best_slot, left_bin, right_bin
