"""How well probabilities match outcomes. Each function takes a curve whose thresholds are probabilities."""

from typing import NamedTuple

import numpy as np

from baserate.engine.metrics.curve import Curve

BINS = 10


class Reliability(NamedTuple):
    """For each bin of equal width from 0 to 1."""

    rows: np.ndarray
    attacks: np.ndarray
    expected: np.ndarray  # the sum of the probabilities


def reliability(curve: Curve) -> Reliability:
    attacks, benign = curve.rows_by_score
    bins = (curve.thresholds * BINS).astype(np.int64).clip(0, BINS - 1)
    rows = attacks + benign
    return Reliability(*(np.bincount(bins, values, BINS) for values in (rows, attacks, rows * curve.thresholds)))


def calibration_error(curve: Curve) -> float:
    bins = reliability(curve)
    return float(np.abs(bins.attacks - bins.expected).sum() / bins.rows.sum())


def brier_score(curve: Curve) -> float:
    attacks, benign = curve.rows_by_score
    squared_errors = attacks * (1 - curve.thresholds) ** 2 + benign * curve.thresholds**2
    return float(squared_errors.sum() / (curve.attacks + curve.benign))
