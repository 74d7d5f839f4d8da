"""Kitsune's detector (Mirsky et al., 2018): an ensemble of small autoencoders, and one over their errors."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from scipy.cluster.hierarchy import linkage, to_tree
from scipy.spatial.distance import squareform

from baserate.datasets.common.kernels import kernel
from baserate.engine.core.parallel import blocks, in_parallel
from baserate.engine.models.base import Detector

HIDDEN_RATIO = 0.75  # hidden units per input
_TILE = 128  # rows scored together, so that the inner loops use SIMD instructions
_MAX_INPUT = 1e100  # scaled inputs are clipped to this, so that squaring them cannot overflow


class Layer(NamedTuple):
    """A set of independent autoencoders.

    Autoencoder k reads `columns[input_starts[k]:input_starts[k + 1]]` of the data, and its hidden units are
    `hidden_starts[k]:hidden_starts[k + 1]`.
    """

    columns: np.ndarray
    input_starts: np.ndarray
    hidden_starts: np.ndarray
    weights: np.ndarray  # one row per input, one column per hidden unit of that input's autoencoder
    output_biases: np.ndarray
    hidden_biases: np.ndarray
    minima: np.ndarray  # of each input during training, for min-max scaling
    maxima: np.ndarray

    @classmethod
    def untrained(cls, clusters: Sequence[Sequence[int]], rng: np.random.Generator) -> Self:
        """Create one randomly initialised autoencoder for each cluster of columns."""
        sizes = [len(cluster) for cluster in clusters]
        hidden = [math.ceil(HIDDEN_RATIO * size) for size in sizes]
        input_starts, hidden_starts = np.cumsum([0, *sizes]), np.cumsum([0, *hidden])
        weights = np.zeros((input_starts[-1], max(hidden)))
        for start, size, count in zip(input_starts, sizes, hidden, strict=False):
            weights[start : start + size, :count] = rng.uniform(-1 / size, 1 / size, (size, count))
        return cls(
            np.concatenate(clusters),
            input_starts,
            hidden_starts,
            weights,
            output_biases=np.zeros(input_starts[-1]),
            hidden_biases=np.zeros(hidden_starts[-1]),
            minima=np.full(input_starts[-1], np.inf),
            maxima=np.full(input_starts[-1], -np.inf),
        )


@kernel
def _sigmoid(value: float) -> float:
    """Return the logistic sigmoid, accurate to 1e-12.

    Computes exp(v) as exp(v / 128) ** 128 with a Taylor series, because calling `exp` stops loops from vectorising.
    """
    x = min(max(-value, -40.0), 40.0) / 128
    series = 1 / 120 + x * (1 / 720 + x * (1 / 5040 + x * (1 / 40320)))
    series = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * series))))
    return 1 / (1 + series**128)


@kernel
def _minmax_scale(low: float, high: float) -> float:
    return 1 / (high - low) if high - low > 1 / _MAX_INPUT else 1.0


@kernel
def _sigmoid_inplace(values: np.ndarray) -> None:
    for i in range(len(values)):
        values[i] = _sigmoid(values[i])


@kernel
def _index_range(starts: np.ndarray, k: int) -> range:
    """Return autoencoder k's indices. They are unsigned, so that numba skips its check for negative indices."""
    return range(np.uint64(starts[k]), np.uint64(starts[k + 1]))


@kernel
def train(layer: Layer, X: np.ndarray, learning_rate: float) -> np.ndarray:
    """Train in place by SGD, one row at a time and in order.

    Returns the RMSE of each autoencoder on each row, measured before that row's update.
    """
    columns, input_starts, hidden_starts, weights, output_biases, hidden_biases, minima, maxima = layer
    n_autoencoders = len(input_starts) - 1
    errors = np.empty((len(X), n_autoencoders))
    scaled, residual, hidden = np.empty(len(columns)), np.empty(len(columns)), np.empty(len(hidden_biases))
    for row in range(len(X)):
        for i, column in enumerate(columns):
            minima[i], maxima[i] = min(minima[i], X[row, column]), max(maxima[i], X[row, column])
            scaled[i] = (X[row, column] - minima[i]) * _minmax_scale(minima[i], maxima[i])
        # Encode.
        for k in range(n_autoencoders):
            for j, unit in enumerate(_index_range(hidden_starts, k)):
                total = hidden_biases[unit]
                for i in _index_range(input_starts, k):
                    total += scaled[i] * weights[i, j]
                hidden[unit] = total
        _sigmoid_inplace(hidden)
        # Decode. `residual` holds the reconstruction until the next loop subtracts it from the input.
        for k in range(n_autoencoders):
            for i in _index_range(input_starts, k):
                total = output_biases[i]
                for j, unit in enumerate(_index_range(hidden_starts, k)):
                    total += hidden[unit] * weights[i, j]
                residual[i] = total
        _sigmoid_inplace(residual)
        # Record the error and backpropagate it.
        for k in range(n_autoencoders):
            squares = 0.0
            for i in _index_range(input_starts, k):
                residual[i] = scaled[i] - residual[i]
                squares += residual[i] ** 2
                output_biases[i] += learning_rate * residual[i]
            errors[row, k] = np.sqrt(squares / (input_starts[k + 1] - input_starts[k]))
            for j, unit in enumerate(_index_range(hidden_starts, k)):
                total, activation = 0.0, hidden[unit]
                for i in _index_range(input_starts, k):
                    total += residual[i] * weights[i, j]
                delta = total * activation * (1 - activation)
                hidden_biases[unit] += learning_rate * delta
                for i in _index_range(input_starts, k):
                    weights[i, j] += learning_rate * (scaled[i] * delta + residual[i] * activation)
    return errors


@kernel
def reconstruction_errors(layer: Layer, X: np.ndarray) -> np.ndarray:
    """Return the RMSE of each autoencoder on each row, without updating the weights or the scaling."""
    columns, input_starts, hidden_starts, weights, output_biases, hidden_biases, minima, maxima = layer
    n_autoencoders = len(input_starts) - 1
    matrices = [
        weights[input_starts[k] : input_starts[k + 1], : hidden_starts[k + 1] - hidden_starts[k]].copy()
        for k in range(n_autoencoders)
    ]
    errors, squares = np.empty((len(X), n_autoencoders)), np.empty(_TILE)
    scaled, output = np.zeros((len(columns), _TILE)), np.empty((np.diff(input_starts).max(), _TILE))
    hidden = np.empty((weights.shape[1], _TILE))
    for start in range(0, len(X), _TILE):
        tile, tile_errors = X[start : start + _TILE], errors[start : start + _TILE]
        for i, column in enumerate(columns.view(np.uint64)):
            low, scale = minima[i], _minmax_scale(minima[i], maxima[i])
            for row in range(len(tile)):
                scaled[i, row] = min(max((tile[row, column] - low) * scale, -_MAX_INPUT), _MAX_INPUT)
        for k, matrix in enumerate(matrices):
            n_inputs, n_hidden = matrix.shape
            inputs = scaled[input_starts[k] : input_starts[k + 1]]
            np.dot(matrix.T, inputs, hidden[:n_hidden])
            for unit in range(n_hidden):
                bias = hidden_biases[hidden_starts[k] + unit]
                for row in range(len(tile)):
                    hidden[unit, row] = _sigmoid(hidden[unit, row] + bias)
            np.dot(matrix, hidden[:n_hidden], output[:n_inputs])
            squares[:] = 0
            for i in range(n_inputs):
                bias = output_biases[input_starts[k] + i]
                for row in range(len(tile)):
                    squares[row] += (inputs[i, row] - _sigmoid(output[i, row] + bias)) ** 2
            for row in range(len(tile)):
                tile_errors[row, k] = np.sqrt(squares[row] / n_inputs)
    return errors


_THRESHOLD_ROWS = 25_000
_THRESHOLD_QUANTILE = 0.999


class Kitsune(Detector):
    """Kitsune's anomaly detector. Sample weights are ignored.

    The first `mapping_rows` rows are used to cluster the columns. The rest train the autoencoders, in one pass and in
    order. The threshold is the 99.9th percentile of the scores of the last training rows.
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

    def fit_blocks(self, matrices: Iterable[np.ndarray], n_rows: int) -> Self:
        """Like `fit`, for `n_rows` rows that arrive in blocks, so that they need not all be in memory at once."""
        if min(self.mapping_rows, self.largest_cluster) < 1 or not 0 < self.learning_rate < np.inf:
            raise ValueError("mapping_rows, largest_cluster and learning_rate must be above 0.")
        mapping_rows, remaining_blocks = min(self.mapping_rows, n_rows // 2), iter(matrices)
        first = next(remaining_blocks)
        while len(first) < mapping_rows:
            first = np.concatenate([first, next(remaining_blocks)])
        self.n_features_in_ = first.shape[1]
        self.clusters_ = map_features(first[:mapping_rows], self.largest_cluster)
        rng = np.random.default_rng(self.random_state)
        self.ensemble_ = Layer.untrained(self.clusters_, rng)
        self.output_ = Layer.untrained([range(len(self.clusters_))], rng)
        last_blocks, rows_left = [], n_rows - mapping_rows
        for X in chain([first[mapping_rows:]], remaining_blocks):
            errors = train(self.ensemble_, X, float(self.learning_rate))
            train(self.output_, errors, float(self.learning_rate))
            rows_left -= len(X)
            if rows_left < _THRESHOLD_ROWS:
                last_blocks.append(X[rows_left - _THRESHOLD_ROWS :])
        self.threshold_ = float(np.quantile(self.anomaly_score(np.concatenate(last_blocks)), _THRESHOLD_QUANTILE))
        return self

    def anomaly_score(self, X: np.ndarray) -> np.ndarray:
        def score(block: slice) -> np.ndarray:
            return reconstruction_errors(self.output_, reconstruction_errors(self.ensemble_, X[block]))[:, 0]

        return np.concatenate(in_parallel(score, blocks(len(X), 1024)))


def map_features(X: np.ndarray, max_size: int) -> list[list[int]]:
    """Cluster correlated columns by single linkage, splitting until no cluster has more than `max_size` columns."""
    if X.shape[1] <= max_size:
        return [list(range(X.shape[1]))]
    clusters, stack = [], [to_tree(linkage(squareform(1 - _correlations(X), checks=False), "single"))]
    while stack:
        node = stack.pop()
        if node.count <= max_size:
            clusters.append(sorted(node.pre_order()))
        else:
            stack += [node.left, node.right]
    return sorted(clusters)


def _correlations(X: np.ndarray) -> np.ndarray:
    """Return the correlation matrix of the columns, with 0 for constant columns.

    It is rounded so that duplicate columns tie exactly on every machine.
    """
    varies = (X[:1] != X).any(axis=0)
    correlations = np.zeros((X.shape[1], X.shape[1]))
    if varies.any():
        varying = X[:, varies] / np.abs(X[:, varies]).max(axis=0)
        correlations[np.ix_(varies, varies)] = np.corrcoef(varying, rowvar=False)
    return correlations.round(9)
