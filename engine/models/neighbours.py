"""Classifiers that go by distance."""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import cKDTree

from baserate.engine.core.duplicates import matrix_row_ids
from baserate.engine.core.grouping import unique_first_seen
from baserate.engine.core.parallel import blocks, in_parallel, threads
from baserate.engine.models.base import MarginClassifier, ProbabilisticClassifier


class NearestNeighbours(ProbabilisticClassifier):
    """Exact. Equal training rows are one point, which votes in the proportions of their labels."""

    def __init__(self, n_neighbors: int = 1, metric: str = "manhattan"):
        self.n_neighbors = n_neighbors
        self.metric = metric

    def _fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        # A rough tree first, to put near rows side by side in memory: it halves the time of all that follows.
        order = cKDTree(X, leafsize=128, compact_nodes=False, balanced_tree=False).indices
        first, point = unique_first_seen(matrix_row_ids(X)[order])
        y, weights = y[order], weights[order]
        self.weights_ = np.bincount(point, weights)
        self.shares_ = csr_array((weights / self.weights_[point], (point, y)))
        self.tree_ = cKDTree(X[order[first]], leafsize=32, balanced_tree=False)

    def neighbours(self, X: np.ndarray) -> np.ndarray:
        count = min(self.n_neighbors, len(self.weights_))
        power = 1 if self.metric == "manhattan" else 2
        # Likewise ask in order of a first guess, so that each query finds the last one's leaves in the cache.
        order = np.argsort(self.tree_.query(X, p=power, eps=1e9, workers=threads())[1])
        nearest = np.empty((len(X), count), np.intp)

        def ask(block: slice) -> None:
            nearest[order[block]] = self.tree_.query(X[order[block]], list(range(1, count + 1)), p=power)[1]

        in_parallel(ask, blocks(len(X), 512))
        return nearest

    def votes(self, neighbours: np.ndarray, count: int) -> np.ndarray:
        """The vote of the nearest `count` rows among these points."""
        weights = self.weights_[neighbours]
        taken = np.clip(count - (np.cumsum(weights, axis=1) - weights), 0, weights)
        starts = np.arange(len(taken) + 1) * taken.shape[1]
        ballots = csr_array((taken.ravel(), neighbours.ravel(), starts), (len(taken), len(self.weights_)))
        return (ballots @ self.shares_).toarray() / taken.sum(axis=1, keepdims=True)

    def class_scores(self, X: np.ndarray) -> np.ndarray:
        return self.votes(self.neighbours(X), self.n_neighbors)


class NearestCentroid(MarginClassifier):
    """A class's margin is minus the Euclidean distance to its mean."""

    def _fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        shares = weights / np.bincount(y, weights)[y]
        self.centroids_ = csr_array((shares, (y, np.arange(len(y))))) @ X

    def class_scores(self, X: np.ndarray) -> np.ndarray:
        from scipy.spatial.distance import cdist

        return -cdist(X, self.centroids_)
