"""Distance-based classifiers: k-nearest neighbours and nearest centroid."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
lazy from scipy.spatial.distance import cdist

from baserate.engine.core.duplicates import matrix_row_ids
from baserate.engine.core.grouping import unique_first_seen
from baserate.engine.models.base import MarginClassifier, ProbabilisticClassifier
from baserate.engine.models.distances import dense, squared_distances
from baserate.engine.models.neighbour_search import Power, search_for
from baserate.engine.models.sparse_search import SparseScan


class NearestNeighbours(ProbabilisticClassifier):
    """Exact k-nearest neighbours.

    Duplicate training rows become one point, which votes in proportion to their labels.
    """

    accepts_sparse = True

    def __init__(self, n_neighbors: int = 1, metric: str = "manhattan"):
        self.n_neighbors = n_neighbors
        self.metric = metric

    def _fit(self, X: Any, y: np.ndarray, weights: np.ndarray) -> None:
        if issparse(X):
            X = csr_array(X, copy=True)
            X.sum_duplicates()
            X.eliminate_zeros()
        first, point = unique_first_seen(matrix_row_ids(X))
        self.weights_ = np.bincount(point, weights)
        self.proba_ = csr_array((weights / self.weights_[point], (point, y)))
        points = X if len(first) == len(y) else X[first]
        power: Power = 1 if self.metric == "manhattan" else 2
        self.search_ = SparseScan(points, power) if issparse(X) else search_for(points, power)

    def find_neighbours(self, X: np.ndarray) -> np.ndarray:
        """Return the indices of each row's nearest distinct training points, nearest first."""
        X = csr_array(X) if isinstance(self.search_, SparseScan) else dense(X)
        return self.search_.nearest(X, min(self.n_neighbors, len(self.weights_)))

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

    accepts_sparse = True

    def _fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        fractions = weights / np.bincount(y, weights)[y]
        self.centroids_ = dense(csr_array((fractions, (y, np.arange(len(y))))) @ X)

    def class_scores(self, X: np.ndarray) -> np.ndarray:
        return -np.sqrt(squared_distances(X, self.centroids_)) if issparse(X) else -cdist(X, self.centroids_)
