"""Squared Euclidean distances by a matrix product, for dense or sparse rows."""

from typing import Any

import numpy as np
from scipy.sparse import issparse


def dense(X: Any) -> np.ndarray:
    return X.toarray() if issparse(X) else X


def squared_norms(X: Any) -> np.ndarray:
    return X.power(2) @ np.ones(X.shape[1]) if issparse(X) else np.einsum("ij,ij->i", X, X)


def squared_distances(X: Any, points: np.ndarray) -> np.ndarray:
    """Return a matrix of shape (rows, points). Dense rows are centred, so that large values lose less precision."""
    if not issparse(X):
        centre = points.mean(axis=0)
        X, points = X - centre, points - centre
    distances = X @ (-2 * points.T)
    distances += squared_norms(X)[:, None]
    distances += squared_norms(points)
    return np.maximum(distances, 0, out=distances)
