"""Balancing the classes of the training rows: by weights, by undersampling or by SMOTE."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.neighbors import NearestNeighbors
lazy from imblearn.over_sampling import SMOTE, SMOTENC, RandomOverSampler
lazy from imblearn.under_sampling import RandomUnderSampler

from baserate.datasets.common.limits import format_size, free_memory
from baserate.engine.core.failures import USE_FEWER_ROWS, TooLarge
from baserate.engine.core.parallel import portion, threads
from baserate.engine.models.neighbour_search import search_for
from baserate.engine.pipeline.external.importing import limited_cores
from baserate.engine.pipeline.training_set import TrainingSet, targets

_SMOTE_NEIGHBOURS = 5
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
        return _smote(training, y, weights, seed % 2**31)
    if method == "undersample":
        sampler, note = RandomUnderSampler(random_state=seed % 2**31), "Undersampled"
    else:
        sampler, note = RandomOverSampler(random_state=seed % 2**31), "This estimator takes no weights. Copied rows"
    sampler.fit_resample(np.zeros((len(y), 1)), y)
    picked = np.sort(sampler.sample_indices_)
    note += f" from {len(y):,} to {len(picked):,} training rows."
    return TrainingData(training.encoder.matrix(rows[picked]), y[picked], weights[picked], note)


class _Neighbours(NearestNeighbors):
    """Our search for neighbours, as SMOTE asks for it. scikit-learn's measures every distance."""

    def fit(self, X: np.ndarray) -> Self:
        self.search_ = search_for(X, 2)
        return self

    def kneighbors(self, X: np.ndarray, return_distance: bool = False) -> np.ndarray:
        return self.search_.nearest(X, self.n_neighbors)


def _smote(training: TrainingSet, y: np.ndarray, weights: np.ndarray, seed: int) -> TrainingData:
    counts, X = np.bincount(y), training.encoder.matrix(training.unmerged_rows)
    # A class of one row has no neighbour to interpolate with, and stays as it is.
    wanted = {label: int(counts.max()) for label, count in enumerate(counts.tolist()) if 1 < count < counts.max()}
    if not wanted:
        return TrainingData(X, y, weights, "SMOTE found no class to add rows to.")
    neighbours = min(_SMOTE_NEIGHBOURS, int(counts[list(wanted)].min()) - 1)
    options: dict[str, Any] = {"sampling_strategy": wanted, "k_neighbors": neighbours, "random_state": seed}
    text_columns = getattr(training.encoder, "text_columns", [])
    if not (text_columns or issparse(X)):
        options["k_neighbors"] = _Neighbours(n_neighbors=neighbours + 1)  # each row finds itself too
    with limited_cores(threads()), portion("finding neighbours for SMOTE", 0, 1):
        X, new_y = (SMOTENC(text_columns, **options) if text_columns else SMOTE(**options)).fit_resample(X, y)
    added = len(new_y) - len(y)
    note = f"SMOTE added {added:,} synthetic rows to {len(y):,} training rows, from {neighbours} neighbours each."
    return TrainingData(X, new_y, np.r_[weights, np.ones(added)], note)


def _check_memory(training: TrainingSet, y: np.ndarray) -> None:
    sample = training.encoder.matrix(training.rows[:1_000])
    bytes_per_row = 12 * sample.nnz / sample.shape[0] if hasattr(sample, "nnz") else 8 * training.encoder.width
    rows = int(np.bincount(y).max()) * len(np.unique(y))
    needed = _COPIES_OF_MATRIX * rows * bytes_per_row
    if needed > free_memory():
        raise TooLarge(f"Balanced classes make {rows:,} rows, which need about {format_size(needed)}. {USE_FEWER_ROWS}")
