"""Kitsune's feature mapper and its ensemble of autoencoders (Mirsky et al., NDSS 2018)."""

from collections.abc import Iterable
from itertools import chain
from typing import Self

import numpy as np
from scipy.cluster.hierarchy import linkage, to_tree
from scipy.spatial.distance import squareform

from baserate.engine.effort import blocks, in_parallel
from baserate.engine.models.autoencoders import Layer, reconstruction_errors, train
from baserate.engine.models.base import Detector

_THRESHOLD_ROWS = 25_000
_THRESHOLD_QUANTILE = 0.999


class Kitsune(Detector):
    """The first rows group the columns, and the others train, once each and in order; weights play no part.

    Its own threshold is passed by one in a thousand of the last training rows.
    """

    def __init__(
        self, mapping_rows: int = 5000, largest_cluster: int = 10, learning_rate: float = 0.1, random_state: int = 0
    ):
        self.mapping_rows = mapping_rows
        self.largest_cluster = largest_cluster
        self.learning_rate = learning_rate
        self.random_state = random_state

    def _fit(self, X: np.ndarray, weights: np.ndarray) -> None:
        self.fit_blocks([X], len(X))

    def fit_blocks(self, matrices: Iterable[np.ndarray], rows: int) -> Self:
        """Like `fit`, on `rows` rows that come a block at a time and need never be in memory together."""
        if min(self.mapping_rows, self.largest_cluster) < 1 or not 0 < self.learning_rate < np.inf:
            raise ValueError("mapping_rows, largest_cluster and learning_rate must be above 0.")
        mapping_rows, coming = min(self.mapping_rows, rows // 2), iter(matrices)
        first = next(coming)
        while len(first) < mapping_rows:
            first = np.concatenate([first, next(coming)])
        self.n_features_in_ = first.shape[1]
        self.clusters_ = map_features(first[:mapping_rows], self.largest_cluster)
        rng = np.random.default_rng(self.random_state)
        self.ensemble_ = Layer.untrained(self.clusters_, rng)
        self.output_ = Layer.untrained([range(len(self.clusters_))], rng)
        last, left = [], rows - mapping_rows
        for X in chain([first[mapping_rows:]], coming):
            train(self.output_, train(self.ensemble_, X, float(self.learning_rate)), float(self.learning_rate))
            left -= len(X)
            if left < _THRESHOLD_ROWS:
                last.append(X[left - _THRESHOLD_ROWS :])
        self.threshold_ = float(np.quantile(self.anomaly(np.concatenate(last)), _THRESHOLD_QUANTILE))
        return self

    def anomaly(self, X: np.ndarray) -> np.ndarray:
        def score(block: slice) -> np.ndarray:
            return reconstruction_errors(self.output_, reconstruction_errors(self.ensemble_, X[block]))[:, 0]

        return np.concatenate(in_parallel(score, blocks(len(X), 1024)))


def map_features(X: np.ndarray, largest: int) -> list[list[int]]:
    """Columns that correlate, by single linkage, split until no cluster has more than `largest`."""
    if X.shape[1] <= largest:
        return [list(range(X.shape[1]))]
    clusters, waiting = [], [to_tree(linkage(squareform(1 - _correlations(X), checks=False), "single"))]
    while waiting:
        node = waiting.pop()
        if node.count <= largest:
            clusters.append(sorted(node.pre_order()))
        else:
            waiting += [node.left, node.right]
    return sorted(clusters)


def _correlations(X: np.ndarray) -> np.ndarray:
    """0 with a constant column. Rounded, so that copies of a column tie on every machine."""
    varies = (X[:1] != X).any(axis=0)
    correlations = np.zeros((X.shape[1], X.shape[1]))
    if varies.any():
        varying = X[:, varies] / np.abs(X[:, varies]).max(axis=0)
        correlations[np.ix_(varies, varies)] = np.corrcoef(varying, rowvar=False)
    return correlations.round(9)
