"""Measuring how far new rows lie from the training rows."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.preprocessing import normalize

from baserate.engine.core.parts import SCORED_PARTS, Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.features.encoding import named_columns
from baserate.engine.features.registry import experiment_features
from baserate.engine.features.scalers import signed_log
from baserate.engine.pipeline.training_set import encoder_for
from baserate.engine.results.prediction import USUAL_SHARE_FAR, ColumnShift, Shift

_TRAINING_ROWS, _QUERY_ROWS = 10_000, 2_000
_MIN_HELD_OUT_ROWS = 20
_COLUMNS_SHOWN = 5
_ROUNDING = 1e-4  # of a distance between equal rows


def measure_shift(split_data: SplitData, new_rows: np.ndarray) -> Shift | None:
    """Compare the new rows' distances to their nearest training rows with those of benign held-out rows.

    Return None if there are too few held-out rows, or if the features are token numbers, which have no distance.
    """
    rng, is_usual = np.random.default_rng(0), (split_data.labels == 0) | (not split_data.has_benign)
    is_own = np.arange(len(is_usual)) < len(split_data.datasets[0])
    full = (
        split_data.rows(Part.TRAIN),
        np.flatnonzero(np.isin(split_data.parts, SCORED_PARTS) & is_usual & is_own),
        new_rows,
    )
    if len(full[1]) < _MIN_HELD_OUT_ROWS or experiment_features(split_data.experiment).is_sequence:
        return None
    samples = [
        np.sort(rng.permutation(rows)[:size])
        for rows, size in zip(full, (_TRAINING_ROWS, _QUERY_ROWS, _QUERY_ROWS), strict=True)
    ]
    encoder = encoder_for(split_data, full[0], "none")
    wanted = np.sort(np.concatenate(samples))  # one pass in order, as features of a stream need
    matrix = encoder.matrix(wanted)
    training, usual, new = (matrix[np.searchsorted(wanted, rows)] for rows in samples)

    is_table = experiment_features(split_data.experiment).is_scalable
    points = _standardised(training, usual, new) if is_table else list(map(normalize, (training, usual, new)))
    usual_distances, new_distances = (pairwise_distances_argmin_min(each, points[0])[1] for each in points[1:])
    limit = np.quantile(usual_distances, 1 - USUAL_SHARE_FAR) + _ROUNDING
    columns: list[ColumnShift] = []
    if is_table and not issparse(matrix) and is_usual[samples[0]].any():
        before, after = (named_columns(encoder, each) for each in (training[is_usual[samples[0]]], new))
        columns = [column_shift(name, before[name], after[name]) for name in before]
    return Shift(
        share_far=float(np.mean(new_distances > limit)),
        columns=tuple(sorted(columns, key=lambda each: -each.distance)[:_COLUMNS_SHOWN]),
        is_sampled=len(wanted) < sum(map(len, full)),
    )


def _standardised(*matrices: Any) -> list[np.ndarray]:
    """Log-scale, since counts and rates span many decades, and give each column of the first matrix a spread of 1."""
    logs = [signed_log(each) for each in matrices]
    mean, spread = logs[0].mean(axis=0), logs[0].std(axis=0)
    return [(each - mean) / np.where(spread > 1e-9, spread, 1) for each in logs]


def column_shift(name: str, training: np.ndarray, new: np.ndarray) -> ColumnShift:
    values = np.concatenate([training, new])
    below = [np.searchsorted(np.sort(each), values, side="right") / len(each) for each in (training, new)]
    return ColumnShift(
        name, float(np.abs(below[0] - below[1]).max()), float(np.median(training)), float(np.median(new))
    )
