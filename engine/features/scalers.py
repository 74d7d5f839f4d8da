"""Scalers. Each takes one column's training values and returns the function that scales that column."""

from collections.abc import Callable

import numpy as np

Scale = Callable[[np.ndarray], np.ndarray]
_QUANTILES = 1_000


def _affine(centre: float, spread: float) -> Scale:
    # A constant column's spread is 0 or rounding error, so do not divide by it.
    spread = spread if spread > 1e-12 * abs(centre) else 1.0
    return lambda values: (values - centre) / spread


def _minmax(training: np.ndarray) -> Scale:
    return _affine(training.min(), np.ptp(training))


def _standard(training: np.ndarray) -> Scale:
    return _affine(training.mean(), training.std())


def _robust(training: np.ndarray) -> Scale:
    low, median, high = np.quantile(training, [0.25, 0.5, 0.75])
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
