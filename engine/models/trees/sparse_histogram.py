"""The grower's search for a cut where classes are many, so that a histogram of bins by class would be nearly empty.

Each bin chains its rows instead, and the Gini sums change one row at a time. The lowest bin is never walked:
it is what is left, and with counts of terms it holds nearly every row.
"""

import numpy as np

from baserate.engine.core.kernels import kernel

MANY_CLASSES = 32


@kernel
def chain_rows(
    codes: np.ndarray, rows: np.ndarray, columns: np.ndarray, heads: np.ndarray, links: np.ndarray, occupied: np.ndarray
) -> None:
    """`heads` has each bin's last row and `links` the one before it, as places in `rows` from 1; 0 ends a chain."""
    for place, row in enumerate(rows):
        for slot in range(len(columns)):
            code = codes[row, columns[slot]]
            if code:
                links[slot, place + 1] = heads[slot, code]
                heads[slot, code] = place + 1
                occupied[slot, code] = 1


@kernel
def best_chained_cut(
    y: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    heads: np.ndarray,
    links: np.ndarray,
    occupied: np.ndarray,
    totals: np.ndarray,
    right: np.ndarray,
) -> tuple[float, int, int, int]:
    """The purest cut, its slot, and the occupied bins on either side of it. Leaves the chains empty."""
    best, best_slot, below, above = -1.0, 0, 0, 0
    weight = squares = 0.0
    for total in totals:
        weight += total
        squares += total * total
    words = occupied.view(np.uint64)
    for slot in range(len(heads) - 1, -1, -1):  # downwards, with ties going to the last, as a histogram breaks them
        moved, previous = 0, 0
        right_weight, right_squares, left_squares = 0.0, 0.0, squares
        for word in range(words.shape[1] - 1, -1, -1):
            if words[slot, word] == 0 and not (word == 0 and moved):
                continue
            for code in range(8 * word + 7, 8 * word - 1, -1):
                if not (occupied[slot, code] or code == 0):
                    continue
                if 0 < moved < len(rows) and right_weight < weight:
                    left_weight = weight - right_weight
                    # Bounded, since with AdaBoost's tiny weights the differences may be all rounding.
                    purity = min(max(left_squares, 0.0) / left_weight, left_weight) + right_squares / right_weight
                    if purity >= best:
                        best, best_slot, below, above = purity, slot, code, previous
                place, heads[slot, code], previous = heads[slot, code], 0, code
                while place:
                    row = rows[place - 1]
                    label, share = y[row], weights[row]
                    left_squares -= share * (2 * (totals[label] - right[label]) - share)
                    right_squares += share * (2 * right[label] + share)
                    right[label] += share
                    right_weight += share
                    moved += 1
                    place = links[slot, place]
            words[slot, word] = 0
        if moved and 8 * len(rows) > len(right):
            right[:] = 0.0
        elif moved:
            for row in rows:
                right[y[row]] = 0.0
    return best, best_slot, below, above
