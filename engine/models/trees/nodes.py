"""What the dense and the sparse tree builder share."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from baserate.datasets.common.kernels import kernel

LEAF = 0  # marks a leaf in `Tree.child`; node 0 is the root, so it is never a child
NodeArrays = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # those of a `Tree`, in its order
Pending = tuple[int, int, int, int, np.uint64]  # a node, its start and stop in the rows, its depth and random state


@kernel
def next_random(state: np.uint64) -> np.uint64:
    """Advance the state of a small pseudo-random generator."""
    state = (state ^ (state >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return (state ^ (state >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)


@kernel
def shuffle_part(order: np.ndarray, first: int, last: int, state: np.uint64) -> np.uint64:
    """Fill `order[first:last]` with a random sample of `order[first:]`, by Fisher-Yates. Return the new state."""
    for i in range(first, last):
        state = next_random(state)
        j = i + np.int64((state >> np.uint64(33)) % np.uint64(len(order) - i))
        order[i], order[j] = order[j], order[i]
    return state


@kernel
def take_occupied(words: np.ndarray, slot: int, codes: np.ndarray) -> int:
    """List a slot's non-empty bins in `codes`, clear their flags, and return how many there are.

    Deep nodes occupy few bins, so each of `words` holds the flags of eight, one in each byte.
    """
    count = np.uintp(0)
    for word in range(words.shape[1]):
        flags, words[slot, word] = words[slot, word], 0
        while flags:
            codes[count] = 8 * word + np.int64(trailing_zeros(flags) >> np.uint64(3))
            count += np.uintp(1)
            flags &= flags - np.uint64(1)
    return np.intp(count).item()


@kernel
def sum_class_weights(y: np.ndarray, weights: np.ndarray, rows: np.ndarray, totals: np.ndarray) -> None:
    totals[:] = 0.0
    for row in rows:
        totals[y[row]] += weights[row]


@kernel
def empty_nodes(n_rows: int, max_depth: int, n_classes: int) -> NodeArrays:
    """Return room for the largest possible tree. Room that no node reaches is never touched, and takes no memory."""
    capacity = min(2 * n_rows, 2 << min(max_depth, 40)) + 1
    column, child = np.empty(capacity, np.uint32), np.empty(capacity, np.uint32)
    return column, np.empty(capacity), child, np.empty((capacity, n_classes))


@kernel
def make_leaf(nodes: NodeArrays, node: int, rows: np.ndarray, leaves: np.ndarray) -> None:
    column, threshold, child, _ = nodes
    column[node], threshold[node], child[node] = 0, np.inf, LEAF
    for row in rows:
        leaves[row] = node


@kernel
def used_nodes(nodes: NodeArrays, n_nodes: int) -> NodeArrays:
    """Cut off the unused room, and turn each node's class weights into fractions."""
    column, threshold, child, totals = nodes
    for node in range(n_nodes):
        totals[node] /= totals[node].sum()
    return column[:n_nodes].copy(), threshold[:n_nodes].copy(), child[:n_nodes].copy(), totals[:n_nodes]


@kernel
def children_of(
    parent: Pending,
    middle: int,
    left: int,
    rows: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    has_integer_weights: bool,
    totals: np.ndarray,
) -> tuple[Pending, Pending]:
    """Return the smaller and the larger child of a node whose rows are split at `middle`, and fill their `totals`."""
    node, start, stop, depth, state = parent
    small = (left + 1, middle, stop, depth + 1, next_random(state + np.uint64(1)))
    large = (left, start, middle, depth + 1, next_random(state + np.uint64(2)))
    if stop - middle > middle - start:
        small, large = large, small
    sum_class_weights(y, weights, rows[small[1] : small[2]], totals[small[0]])
    if has_integer_weights:  # so subtraction is exact
        for label in range(totals.shape[1]):
            totals[large[0], label] = totals[node, label] - totals[small[0], label]
    else:
        sum_class_weights(y, weights, rows[large[1] : large[2]], totals[large[0]])
    return small, large
