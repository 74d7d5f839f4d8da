"""Many small autoencoders with tied weights and sigmoid units, packed into flat arrays for the kernels."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from baserate.engine.kernels import kernel

HIDDEN_SHARE = 0.75
_TILE = 64  # rows scored side by side, so that the processor's vector units take several at once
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
def train(layer: Layer, X: np.ndarray, rate: float) -> np.ndarray:
    """One step of gradient descent a row, in order. Gives each autoencoder's error from before each step."""
    columns, inputs, units, weights, input_biases, unit_biases, lows, highs = layer
    errors = np.empty((len(X), len(inputs) - 1))
    given, missed = np.empty(len(columns)), np.empty(len(columns))
    code, blame = np.empty(weights.shape[1]), np.empty(weights.shape[1])
    for row in range(len(X)):
        for at, column in enumerate(columns):
            lows[at], highs[at] = min(lows[at], X[row, column]), max(highs[at], X[row, column])
            given[at] = (X[row, column] - lows[at]) * _scale(lows[at], highs[at])
        for coder in range(len(inputs) - 1):
            own, first, count = range(inputs[coder], inputs[coder + 1]), units[coder], units[coder + 1] - units[coder]
            for unit in range(count):
                total = unit_biases[first + unit]
                for at in own:
                    total += given[at] * weights[at, unit]
                code[unit] = _sigmoid(total)
            squares = 0.0
            for at in own:
                total = input_biases[at]
                for unit in range(count):
                    total += code[unit] * weights[at, unit]
                missed[at] = given[at] - _sigmoid(total)
                squares += missed[at] ** 2
            errors[row, coder] = np.sqrt(squares / len(own))
            for unit in range(count):
                total = 0.0
                for at in own:
                    total += missed[at] * weights[at, unit]
                blame[unit] = total * code[unit] * (1 - code[unit])
                unit_biases[first + unit] += rate * blame[unit]
            for at in own:
                input_biases[at] += rate * missed[at]
                for unit in range(count):
                    weights[at, unit] += rate * (given[at] * blame[unit] + missed[at] * code[unit])
    return errors


@kernel
def reconstruction_errors(layer: Layer, X: np.ndarray) -> np.ndarray:
    """The RMSE of each autoencoder on each row, with bounds and weights frozen."""
    columns, inputs, units, weights, input_biases, unit_biases, lows, highs = layer
    errors = np.empty((len(X), len(inputs) - 1))
    given, code = np.zeros((len(columns), _TILE)), np.empty((weights.shape[1], _TILE))
    total, squares = np.empty(_TILE), np.empty(_TILE)
    for start in range(0, len(X), _TILE):
        rows = range(min(_TILE, len(X) - start))
        for at, column in enumerate(columns):
            low, scale = lows[at], _scale(lows[at], highs[at])
            for row in rows:
                given[at, row] = min(max((X[start + row, column] - low) * scale, -_FARTHEST), _FARTHEST)
        for coder in range(len(inputs) - 1):
            own, first, count = range(inputs[coder], inputs[coder + 1]), units[coder], units[coder + 1] - units[coder]
            for unit in range(count):
                total[:] = unit_biases[first + unit]
                for at in own:
                    _add(total, given, at, weights[at, unit])
                for row in rows:
                    code[unit, row] = _sigmoid(total[row])
            squares[:] = 0
            for at in own:
                total[:] = input_biases[at]
                for unit in range(count):
                    _add(total, code, unit, weights[at, unit])
                for row in rows:
                    squares[row] += (given[at, row] - _sigmoid(total[row])) ** 2
            for row in rows:
                errors[start + row, coder] = np.sqrt(squares[row] / len(own))
    return errors


@kernel
def _add(total: np.ndarray, tiles: np.ndarray, which: int, weight: float) -> None:
    for row in range(len(total)):
        total[row] += tiles[which, row] * weight
