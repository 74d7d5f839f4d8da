"""What the dense and the sparse tree builder share."""

import numpy as np

from baserate.datasets.common.kernels import kernel

LEAF = 0  # marks a leaf in `Tree.child`; node 0 is the root, so it is never a child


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
def sum_class_weights(y: np.ndarray, weights: np.ndarray, rows: np.ndarray, totals: np.ndarray) -> None:
    totals[:] = 0.0
    for row in rows:
        totals[y[row]] += weights[row]
