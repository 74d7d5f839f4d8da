"""Classifiers that go by distance."""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import cKDTree

from baserate.engine.effort import threads
from baserate.engine.groups import distinct, matrix_groups
from baserate.engine.models.base import MarginClassifier, Voter


class NearestNeighbours(Voter):
    """Exact. Equal training rows are one point, which votes in the proportions of their labels."""

    def __init__(self, n_neighbors: int = 1, metric: str = "manhattan"):
        self.n_neighbors = n_neighbors
        self.metric = metric

    def _fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        first, point = distinct(matrix_groups(X))
        self.weights_ = np.bincount(point, weights)
        self.shares_ = csr_array((weights / self.weights_[point], (point, y)))
        self.tree_ = cKDTree(X[first], balanced_tree=False)

    def neighbours(self, X: np.ndarray) -> np.ndarray:
        count = min(self.n_neighbors, len(self.weights_))
        power = 1 if self.metric == "manhattan" else 2
        return self.tree_.query(X, list(range(1, count + 1)), p=power, workers=threads())[1]

    def votes(self, neighbours: np.ndarray, count: int) -> np.ndarray:
        """The vote of the nearest `count` rows among these points."""
        weights = self.weights_[neighbours]
        taken = np.clip(count - (np.cumsum(weights, axis=1) - weights), 0, weights)
        starts = np.arange(len(taken) + 1) * taken.shape[1]
        ballots = csr_array((taken.ravel(), neighbours.ravel(), starts), (len(taken), len(self.weights_)))
        return (ballots @ self.shares_).toarray() / taken.sum(axis=1, keepdims=True)

    def evidence(self, X: np.ndarray) -> np.ndarray:
        return self.votes(self.neighbours(X), self.n_neighbors)


class NearestCentroid(MarginClassifier):
    """A class's margin is minus the Euclidean distance to its mean."""

    def _fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        shares = weights / np.bincount(y, weights)[y]
        self.centroids_ = csr_array((shares, (y, np.arange(len(y))))) @ X

    def evidence(self, X: np.ndarray) -> np.ndarray:
        from scipy.spatial.distance import cdist

        return -cdist(X, self.centroids_)
