"""Balancing the classes of the training rows: by weights, by undersampling or by SMOTE."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from imblearn.over_sampling import RandomOverSampler
lazy from imblearn.under_sampling import RandomUnderSampler

from baserate.datasets.common.limits import format_size, free_memory
from baserate.engine.core.failures import USE_FEWER_ROWS, TooLarge
from baserate.engine.pipeline.training_set import TrainingSet, targets
lazy from baserate.engine.pipeline.smote import smote

_COPIES_OF_MATRIX = 3  # that SMOTE and the fit hold at once


@dataclass(frozen=True)
class TrainingData:
    """What an estimator is fitted on."""

    X: Any  # None if the rows are still those of the training set
    y: np.ndarray
    weights: np.ndarray
    note: str = ""


def resamples(method: str | None, takes_weights: bool) -> bool:
    return not (method in (None, "none") or (method == "weights" and takes_weights))


def balanced(training: TrainingSet, task: str, method: str | None, seed: int, takes_weights: bool) -> TrainingData:
    """Return the training data after applying one of IMBALANCE's methods, if any."""
    if not resamples(method, takes_weights):
        y, weights = targets(training.labels, task).astype(np.int64), training.weights
        if method == "weights":  # as scikit-learn's class_weight="balanced"
            weights = weights * weights.sum() / len(np.unique(y)) / np.bincount(y, weights)[y]
        return TrainingData(None, y, weights)

    # Resampling counts rows, so duplicates must not be merged.
    rows, y = training.unmerged_rows, targets(training.unmerged_labels, task).astype(np.int64)
    # A row budget's weights stay within each class, and no longer change the classes' sizes.
    weights = training.unmerged_weights * np.bincount(y)[y] / np.bincount(y, training.unmerged_weights)[y]
    if method != "undersample":
        _check_memory(training, y)
    if method == "smote":
        X, new_y, note = smote(training, y, seed % 2**31)
        return TrainingData(X, new_y, np.r_[weights, np.ones(len(new_y) - len(y))], note)
    if method == "undersample":
        sampler, note = RandomUnderSampler(random_state=seed % 2**31), "Undersampled"
    else:
        sampler, note = RandomOverSampler(random_state=seed % 2**31), "This estimator takes no weights. Copied rows"
    sampler.fit_resample(np.zeros((len(y), 1)), y)
    picked = np.sort(sampler.sample_indices_)
    note += f" from {len(y):,} to {len(picked):,} training rows."
    return TrainingData(training.encoder.matrix(rows[picked]), y[picked], weights[picked], note)


def _check_memory(training: TrainingSet, y: np.ndarray) -> None:
    sample = training.encoder.matrix(training.rows[:1_000])
    bytes_per_row = 12 * sample.nnz / sample.shape[0] if hasattr(sample, "nnz") else 8 * training.encoder.width
    rows = int(np.bincount(y).max()) * len(np.unique(y))
    needed = _COPIES_OF_MATRIX * rows * bytes_per_row
    if needed > free_memory():
        raise TooLarge(f"Balanced classes make {rows:,} rows, which need about {format_size(needed)}. {USE_FEWER_ROWS}")
