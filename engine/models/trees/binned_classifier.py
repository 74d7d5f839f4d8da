"""The base class of the models that can learn from bins alone."""

from typing import Any

import numpy as np

from baserate.engine.models.base import ProbabilisticClassifier
from baserate.engine.models.trees.binning import Bins, bin_columns


class BinnedClassifier(ProbabilisticClassifier):
    """Several of these can share one binning, and none needs the matrix, which is eight times as large."""

    accepts_sparse = True

    def uses_bins(self, y: np.ndarray) -> bool:
        return True

    def fit_bins(self, bins: Bins, y: np.ndarray, weights: np.ndarray) -> None:
        """Like `fit`, for rows that are binned already and have positive weights."""
        self.n_features_in_ = bins.width
        self._fit_bins(bins, self._encode_classes(y), weights)

    def _fit(self, X: Any, y: np.ndarray, weights: np.ndarray) -> None:
        self._fit_bins(bin_columns(X, y), y, weights)

    def _fit_bins(self, bins: Bins, y: np.ndarray, weights: np.ndarray) -> None:
        raise NotImplementedError
