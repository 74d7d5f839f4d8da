"""Scalers. Each takes a column's training values, of any numeric type, and returns the function that scales it."""

import math
from collections.abc import Callable

import numpy as np

Scale = Callable[[np.ndarray], np.ndarray]
_QUANTILES = 1_000


def _affine(centre: float, spread: float) -> Scale:
    # A constant column's spread is 0 or rounding error, so do not divide by it.
    spread = spread if spread > 1e-12 * abs(centre) else 1.0
    return lambda values: (values - centre) / spread


def _minmax(training: np.ndarray) -> Scale:
    low, high = float(training.min()), float(training.max())
    return _affine(low, high - low)


def _standard(training: np.ndarray) -> Scale:
    if training.dtype == np.int8 and training.view(np.uint8).max() <= 1:  # a flag; a table may have thousands
        mean = np.count_nonzero(training) / len(training)
        return _affine(mean, math.sqrt(mean * (1 - mean)))
    mean = training.mean(dtype=np.float64)
    deviations = training - mean
    return _affine(mean, math.sqrt(np.einsum("i,i", deviations, deviations) / len(training)))


def _robust(training: np.ndarray) -> Scale:
    low, median, high = np.quantile(training.astype(np.float64), [0.25, 0.5, 0.75])
    return _affine(median, high - low)


def signed_log(values: np.ndarray) -> np.ndarray:
    return np.copysign(np.log1p(np.abs(values)), values)


def _quantile(training: np.ndarray) -> Scale:
    ranks = np.linspace(0, 1, min(_QUANTILES, len(training)))
    knots = np.interp(ranks * (len(training) - 1), np.arange(len(training)), np.sort(training))

    def scale(values: np.ndarray) -> np.ndarray:
        # Tied values get their middle rank. The training minimum and maximum map to exactly 0 and 1.
        middle = (np.interp(values, knots, ranks) + np.interp(-values, -knots[::-1], ranks[::-1])) / 2
        return np.where(values <= knots[0], 0.0, np.where(values >= knots[-1], 1.0, middle))

    return scale


# "none" needs no fitting, and has no entry.
FIT_SCALER: dict[str, Callable[[np.ndarray], Scale]] = {
    "minmax": _minmax,
    "standard": _standard,
    "robust": _robust,
    "log": lambda training: signed_log,
    "quantile": _quantile,
}
