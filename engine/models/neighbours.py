"""Distance-based classifiers: k-nearest neighbours and nearest centroid."""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import cKDTree

from baserate.engine.core.duplicates import matrix_row_ids
from baserate.engine.core.grouping import unique_first_seen
from baserate.engine.core.parallel import blocks, in_parallel, threads
from baserate.engine.models.base import MarginClassifier, ProbabilisticClassifier


class NearestNeighbours(ProbabilisticClassifier):
    """Exact k-nearest neighbours.

    Duplicate training rows become one point, which votes in proportion to their labels.
    """

    def __init__(self, n_neighbors: int = 1, metric: str = "manhattan"):
        self.n_neighbors = n_neighbors
        self.metric = metric

    def _fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        # Sort the rows with a coarse k-d tree, so that close rows are adjacent in memory. This halves the later work.
        order = cKDTree(X, leafsize=128, compact_nodes=False, balanced_tree=False).indices
        first, point = unique_first_seen(matrix_row_ids(X)[order])
        y, weights = y[order], weights[order]
        self.weights_ = np.bincount(point, weights)
        self.proba_ = csr_array((weights / self.weights_[point], (point, y)))
        self.tree_ = cKDTree(X[order[first]], leafsize=32, balanced_tree=False)

    def find_neighbours(self, X: np.ndarray) -> np.ndarray:
        """Return the indices of each row's nearest distinct training points, nearest first."""
        k = min(self.n_neighbors, len(self.weights_))
        p = 1 if self.metric == "manhattan" else 2
        # Sort the queries by an approximate neighbour, so that consecutive queries visit leaves already in the cache.
        order = np.argsort(self.tree_.query(X, p=p, eps=1e9, workers=threads())[1])
        nearest = np.empty((len(X), k), np.intp)

        def query_block(block: slice) -> None:
            nearest[order[block]] = self.tree_.query(X[order[block]], list(range(1, k + 1)), p=p)[1]

        in_parallel(query_block, blocks(len(X), 512))
        return nearest

    def vote(self, neighbours: np.ndarray, k: int) -> np.ndarray:
        """Return class probabilities from the `k` nearest training rows. A point of weight n counts as n rows."""
        weights = self.weights_[neighbours]
        used_weight = np.clip(k - (np.cumsum(weights, axis=1) - weights), 0, weights)
        starts = np.arange(len(used_weight) + 1) * used_weight.shape[1]
        votes = csr_array((used_weight.ravel(), neighbours.ravel(), starts), (len(used_weight), len(self.weights_)))
        return (votes @ self.proba_).toarray() / used_weight.sum(axis=1, keepdims=True)

    def class_scores(self, X: np.ndarray) -> np.ndarray:
        return self.vote(self.find_neighbours(X), self.n_neighbors)


class NearestCentroid(MarginClassifier):
    """A class's margin is the negative Euclidean distance to its mean."""

    def _fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        fractions = weights / np.bincount(y, weights)[y]
        self.centroids_ = csr_array((fractions, (y, np.arange(len(y))))) @ X

    def class_scores(self, X: np.ndarray) -> np.ndarray:
        from scipy.spatial.distance import cdist

        return -cdist(X, self.centroids_)
