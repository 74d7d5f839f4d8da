"""A fitted decision tree, and scoring rows with it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from baserate.datasets.common.kernels import kernel
from baserate.engine.models.trees.nodes import LEAF


@dataclass(frozen=True, eq=False)
class Tree:
    """A fitted tree, as arrays with one entry per node."""

    column: np.ndarray  # the feature that the node splits on
    threshold: np.ndarray  # larger values go to the right child
    child: np.ndarray  # the left child, or LEAF; the right child is child + 1
    # Nodes x classes: class probabilities, or in AdaBoost the tree's weighted vote. Sparse if the classes are many.
    shares: np.ndarray | csr_array

    @property
    def depth(self) -> int:
        children, depth = self.child[:1], 0
        while (children != LEAF).any():
            left = children[children != LEAF]
            children, depth = self.child[np.r_[left, left + 1]], depth + 1
        return depth

    def add_proba(self, X: np.ndarray, proba: np.ndarray, max_depth: int = 1 << 30) -> None:
        """Add the value of each row's leaf to `proba`. Nodes at `max_depth` count as leaves."""
        nodes, shares = _find_nodes(X, self.column, self.threshold, self.child, max_depth), self.shares
        if isinstance(shares, np.ndarray):
            _add_rows(shares, nodes, proba)
        else:
            _add_sparse_rows(shares.indptr, shares.indices, shares.data, nodes, proba)


@kernel
def _find_nodes(
    X: np.ndarray, column: np.ndarray, threshold: np.ndarray, child: np.ndarray, max_depth: int
) -> np.ndarray:
    """Return the node that each row of `X` ends in. The other arrays are those of a `Tree`."""
    # Move all rows down one level at a time, so that their memory reads overlap. The inner loop is branch-free for
    # speed: it picks a child by adding 0 or 1, and keeps a row active by advancing `n_kept`.
    nodes = np.zeros(len(X), np.uint32)
    active = np.arange(len(X)).astype(np.uint32)
    n_active = np.int64(0 if child[0] == LEAF else len(X))
    depth = 0
    while n_active and depth < max_depth:
        n_kept = np.uint32(0)
        for i in range(n_active):
            row = active[i]
            node = nodes[row]
            nodes[row] = node = child[node] + np.uint32(X[row, column[node]] > threshold[node])
            active[n_kept] = row
            n_kept += np.uint32(child[node] != LEAF)
        n_active, depth = np.int64(n_kept), depth + 1
    return nodes


@kernel
def _add_rows(shares: np.ndarray, nodes: np.ndarray, proba: np.ndarray) -> None:
    for row in range(len(nodes)):
        for label in range(shares.shape[1]):
            proba[row, label] += shares[nodes[row], label]


@kernel
def _add_sparse_rows(
    starts: np.ndarray, labels: np.ndarray, shares: np.ndarray, nodes: np.ndarray, proba: np.ndarray
) -> None:
    for row, node in enumerate(nodes):
        for entry in range(starts[node], starts[node + 1]):
            proba[row, labels[entry]] += shares[entry]
