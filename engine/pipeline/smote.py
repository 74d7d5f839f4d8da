"""SMOTE (Chawla et al., 2002), by imbalanced-learn with our search for neighbours."""

from typing import Any, Self

import numpy as np
from imblearn.over_sampling import SMOTE, SMOTENC
from scipy.sparse import issparse
from sklearn.neighbors import NearestNeighbors

from baserate.engine.core.parallel import portion, threads
from baserate.engine.models.neighbour_search import search_for
from baserate.engine.pipeline.external.importing import limited_cores
from baserate.engine.pipeline.training_set import TrainingSet

_NEIGHBOURS = 5


class _Neighbours(NearestNeighbors):
    """Our search for neighbours, as SMOTE asks for it. scikit-learn's measures every distance."""

    def fit(self, X: np.ndarray) -> Self:
        self.search_ = search_for(X, 2)
        return self

    def kneighbors(self, X: np.ndarray, return_distance: bool = False) -> np.ndarray:
        return self.search_.nearest(X, self.n_neighbors)


def smote(training: TrainingSet, y: np.ndarray, seed: int) -> tuple[Any, np.ndarray, str]:
    """Return the unmerged training rows followed by synthetic ones, their targets, and a note for the user."""
    counts, X = np.bincount(y), training.encoder.matrix(training.unmerged_rows)
    # A class of one row has no neighbour to interpolate with, and stays as it is.
    wanted = {label: int(counts.max()) for label, count in enumerate(counts.tolist()) if 1 < count < counts.max()}
    if not wanted:
        return X, y, "SMOTE found no class to add rows to."
    neighbours = min(_NEIGHBOURS, int(counts[list(wanted)].min()) - 1)
    options: dict[str, Any] = {"sampling_strategy": wanted, "k_neighbors": neighbours, "random_state": seed}
    text_columns = getattr(training.encoder, "text_columns", [])
    if not (text_columns or issparse(X)):
        options["k_neighbors"] = _Neighbours(n_neighbors=neighbours + 1)  # each row finds itself too
    with limited_cores(threads()), portion("finding neighbours for SMOTE", 0, 1):
        X, new_y = (SMOTENC(text_columns, **options) if text_columns else SMOTE(**options)).fit_resample(X, y)
    added = len(new_y) - len(y)
    note = f"SMOTE added {added:,} synthetic rows to {len(y):,} training rows, from {neighbours} neighbours each."
    return X, new_y, note
