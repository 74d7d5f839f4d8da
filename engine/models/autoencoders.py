"""Many small autoencoders with tied weights and sigmoid units, packed into flat arrays for the kernels."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from baserate.engine.kernels import kernel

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
