"""Kitsune's detector (Mirsky et al., 2018): an ensemble of small autoencoders, and one over their errors."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from scipy.cluster.hierarchy import linkage, to_tree
from scipy.spatial.distance import squareform

from baserate.engine.core.kernels import kernel
from baserate.engine.core.parallel import blocks, in_parallel
from baserate.engine.models.base import Detector

HIDDEN_SHARE = 0.75
_TILE = 128  # rows scored side by side, so that the processor's vector units take several at once
_FARTHEST = 1e100  # a scaled input can be squared without overflow


class Layer(NamedTuple):
    """Autoencoder k reads `columns[inputs[k]:inputs[k + 1]]`, and `units[k]:units[k + 1]` are its hidden units."""

    columns: np.ndarray
    inputs: np.ndarray
    units: np.ndarray
    weights: np.ndarray  # a row for each input, a column for each unit of its autoencoder
    input_biases: np.ndarray
    unit_biases: np.ndarray
    lows: np.ndarray
    highs: np.ndarray

    @classmethod
    def untrained(cls, clusters: Sequence[Sequence[int]], rng: np.random.Generator) -> Self:
        sizes = [len(cluster) for cluster in clusters]
        hidden = [math.ceil(HIDDEN_SHARE * size) for size in sizes]
        inputs, units = np.cumsum([0, *sizes]), np.cumsum([0, *hidden])
        weights = np.zeros((inputs[-1], max(hidden)))
        for start, size, count in zip(inputs, sizes, hidden, strict=False):
            weights[start : start + size, :count] = rng.uniform(-1 / size, 1 / size, (size, count))
        bounds = np.full(inputs[-1], np.inf), np.full(inputs[-1], -np.inf)
        return cls(np.concatenate(clusters), inputs, units, weights, np.zeros(inputs[-1]), np.zeros(units[-1]), *bounds)


@kernel
def _sigmoid(value: float) -> float:
    """Good to 1e-12. The library's exponential would keep a loop from being vectorised."""
    small = min(max(-value, -40.0), 40.0) / 128
    power = 1 / 120 + small * (1 / 720 + small * (1 / 5040 + small * (1 / 40320)))
    power = 1 + small * (1 + small * (1 / 2 + small * (1 / 6 + small * (1 / 24 + small * power))))
    return 1 / (1 + power**128)


@kernel
def _scale(low: float, high: float) -> float:
    return 1 / (high - low) if high - low > 1 / _FARTHEST else 1.0


@kernel
def _squash(values: np.ndarray) -> None:
    for at in range(len(values)):
        values[at] = _sigmoid(values[at])


@kernel
def _span(bounds: np.ndarray, coder: int) -> range:
    """Unsigned, as such an index is not checked for counting from the end."""
    return range(np.uint64(bounds[coder]), np.uint64(bounds[coder + 1]))


@kernel
def train(layer: Layer, X: np.ndarray, rate: float) -> np.ndarray:
    """One step of gradient descent a row, in order. Gives each autoencoder's error from before each step."""
    columns, inputs, units, weights, input_biases, unit_biases, lows, highs = layer
    coders = len(inputs) - 1
    errors = np.empty((len(X), coders))
    given, missed, code = np.empty(len(columns)), np.empty(len(columns)), np.empty(len(unit_biases))
    for row in range(len(X)):
        for at, column in enumerate(columns):
            lows[at], highs[at] = min(lows[at], X[row, column]), max(highs[at], X[row, column])
            given[at] = (X[row, column] - lows[at]) * _scale(lows[at], highs[at])
        for coder in range(coders):
            for place, unit in enumerate(_span(units, coder)):
                total = unit_biases[unit]
                for at in _span(inputs, coder):
                    total += given[at] * weights[at, place]
                code[unit] = total
        _squash(code)
        for coder in range(coders):
            for at in _span(inputs, coder):
                total = input_biases[at]
                for place, unit in enumerate(_span(units, coder)):
                    total += code[unit] * weights[at, place]
                missed[at] = total
        _squash(missed)
        for coder in range(coders):
            squares = 0.0
            for at in _span(inputs, coder):
                missed[at] = given[at] - missed[at]
                squares += missed[at] ** 2
                input_biases[at] += rate * missed[at]
            errors[row, coder] = np.sqrt(squares / (inputs[coder + 1] - inputs[coder]))
            for place, unit in enumerate(_span(units, coder)):
                total, active = 0.0, code[unit]
                for at in _span(inputs, coder):
                    total += missed[at] * weights[at, place]
                blame = total * active * (1 - active)
                unit_biases[unit] += rate * blame
                for at in _span(inputs, coder):
                    weights[at, place] += rate * (given[at] * blame + missed[at] * active)
    return errors


@kernel
def reconstruction_errors(layer: Layer, X: np.ndarray) -> np.ndarray:
    """The RMSE of each autoencoder on each row, with bounds and weights frozen."""
    columns, inputs, units, weights, input_biases, unit_biases, lows, highs = layer
    coders = len(inputs) - 1
    tied = [weights[inputs[k] : inputs[k + 1], : units[k + 1] - units[k]].copy() for k in range(coders)]
    errors, squares = np.empty((len(X), coders)), np.empty(_TILE)
    given, rebuilt = np.zeros((len(columns), _TILE)), np.empty((np.diff(inputs).max(), _TILE))
    code = np.empty((weights.shape[1], _TILE))
    for start in range(0, len(X), _TILE):
        tile, tile_errors = X[start : start + _TILE], errors[start : start + _TILE]
        for at, column in enumerate(columns.view(np.uint64)):
            low, scale = lows[at], _scale(lows[at], highs[at])
            for row in range(len(tile)):
                given[at, row] = min(max((tile[row, column] - low) * scale, -_FARTHEST), _FARTHEST)
        for coder, matrix in enumerate(tied):
            size, hidden = matrix.shape
            own = given[inputs[coder] : inputs[coder + 1]]
            np.dot(matrix.T, own, code[:hidden])
            for unit in range(hidden):
                bias = unit_biases[units[coder] + unit]
                for row in range(len(tile)):
                    code[unit, row] = _sigmoid(code[unit, row] + bias)
            np.dot(matrix, code[:hidden], rebuilt[:size])
            squares[:] = 0
            for at in range(size):
                bias = input_biases[inputs[coder] + at]
                for row in range(len(tile)):
                    squares[row] += (own[at, row] - _sigmoid(rebuilt[at, row] + bias)) ** 2
            for row in range(len(tile)):
                tile_errors[row, coder] = np.sqrt(squares[row] / size)
    return errors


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
        self.threshold_ = float(np.quantile(self.anomaly_score(np.concatenate(last)), _THRESHOLD_QUANTILE))
        return self

    def anomaly_score(self, X: np.ndarray) -> np.ndarray:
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
