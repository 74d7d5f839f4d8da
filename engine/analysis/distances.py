"""Which columns make up the distance between two rows, under each scaler."""

import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.engine.core.parts import Part
from baserate.engine.features.encoding import TableEncoder
from baserate.engine.results.result import Result

PAIRS = 2_000
_FITTED_ROWS = 20_000
_MAX_CELLS = 4_000_000


def training_sample(result: Result, dataset: Dataset, columns: list[str]) -> pl.DataFrame:
    """Return evenly spread training rows: enough to fit a scaler on, and few enough to be quick."""
    training = result.done.rows(Part.TRAIN)
    return dataset.table[columns][training[:: 1 + len(training) // min(_FITTED_ROWS, _MAX_CELLS // len(columns))]]


def distance_shares(sample: pl.DataFrame, identifiers: list[str], scaler: str) -> dict[str, float]:
    """Return each column's share of the squared Euclidean distance, largest first.

    It is the mean over random pairs of rows, in which every pair counts the same, so that no outlier decides it.
    """
    encoder = TableEncoder(sample, np.arange(len(sample)), scaler, identifiers)
    first, second = np.random.default_rng(0).integers(len(sample), size=(2, PAIRS))
    rows = np.union1d(first, second)
    matrix = encoder.matrix(rows) / 2  # halved, so that no difference overflows
    gaps = np.abs(matrix[np.searchsorted(rows, first)] - matrix[np.searchsorted(rows, second)])
    gaps = gaps[gaps.any(axis=1)]
    if not len(gaps):
        return {}
    squares = (gaps / gaps.max(axis=1, keepdims=True)) ** 2
    by_matrix_column = (squares / squares.sum(axis=1, keepdims=True)).mean(axis=0)
    shares = {name: float(by_matrix_column[span].sum()) for name, span in encoder.spans.items()}
    return dict(sorted(shares.items(), key=lambda pair: -pair[1]))
