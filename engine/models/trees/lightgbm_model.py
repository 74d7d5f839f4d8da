"""LightGBM, configured to be deterministic and to handle rare classes."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, issparse

from baserate.engine.core.imports import deferring_scipy_stats
from baserate.engine.core.parallel import blocks, report, threads
from baserate.engine.models.trees.binned_classifier import BinnedClassifier
from baserate.engine.models.trees.binning import BINS, Bins

try:
    with deferring_scipy_stats():
        import lightgbm
except OSError as error:
    raise ImportError(
        f"LightGBM needs the system's OpenMP library ({error}). "
        "Install libgomp1 (Debian, Ubuntu), libgomp (Fedora) or libomp (Homebrew)."
    ) from error

_BLOCK_CELLS = 1 << 23
_MANY_ROWS = 4_000_000
_MAX_EXPANDED_ROWS = 20_000
_RARE_CLASS_FRACTION = 0.02


def _to_lightgbm_input(X: np.ndarray) -> np.ndarray:
    return csr_matrix(X) if issparse(X) else X  # LightGBM takes csr_matrix, but not csr_array


class LightGBM(BinnedClassifier):
    def __init__(
        self,
        n_estimators: int = 100,
        learning_rate: float = 0.1,
        num_leaves: int = 31,
        min_child_samples: int = 20,
        reg_lambda: float = 1.0,  # with LightGBM's default of 0, training diverges on rare classes
        random_state: int | None = 0,
    ):
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.num_leaves = num_leaves
        self.min_child_samples = min_child_samples
        self.reg_lambda = reg_lambda
        self.random_state = random_state

    def uses_bins(self, y: np.ndarray) -> bool:
        """LightGBM's own binning ignores the labels, so a rare class could end up in the same bin as benign rows.

        For very many rows, ours also takes half the memory of the matrix.
        """
        counts = np.bincount(y)
        return len(y) > _MANY_ROWS or bool(counts[counts > 0].min() < _RARE_CLASS_FRACTION * len(y))

    def _fit(self, X: Any, y: np.ndarray, weights: np.ndarray) -> None:
        if self.uses_bins(y) and not issparse(X):
            super()._fit(X, y, weights)
        else:
            self.bins_: Bins | None = None
            self._train(X, y, weights)

    def _fit_bins(self, bins: Bins, y: np.ndarray, weights: np.ndarray) -> None:
        self.bins_ = replace(bins, codes=None, sparse=None)
        self._train(bins.codes.astype(np.float32), y, weights)

    def _train(self, X: Any, y: np.ndarray, weights: np.ndarray) -> None:
        # min_child_samples counts rows, not weight, so trees stay too small when there are few distinct rows.
        # Expand weighted rows into copies to make up for that.
        max_copies = min(self.min_child_samples, _MAX_EXPANDED_ROWS // len(y))
        if max_copies > 1:
            copies = np.rint(weights).clip(1, max_copies).astype(int)
            X, y, weights = (values[np.repeat(np.arange(len(y)), copies)] for values in (X, y, weights / copies))
        n_classes = len(self.classes_)
        params = self.get_params() | {"deterministic": True, "force_row_wise": True, "verbose": -1}
        params |= {"objective": "binary"} if n_classes == 2 else {"objective": "multiclass", "num_class": n_classes}
        if self.bins_:
            params |= {"max_bin": BINS, "min_data_in_bin": 1}
        rounds = params.pop("n_estimators")
        self.booster_ = lightgbm.train(
            params | {"num_threads": threads()},
            lightgbm.Dataset(_to_lightgbm_input(X), y, weight=weights),
            rounds,
            callbacks=[lambda state: report("fitting", state.iteration / rounds)],
        )

    @property
    def n_parameters_(self) -> int:
        return sum(2 * tree["num_leaves"] - 1 for tree in self.booster_.dump_model()["tree_info"])

    def class_scores(self, X: np.ndarray) -> np.ndarray:
        return self.predict_proba_at(X, self.n_estimators)

    def predict_proba_at(self, X: np.ndarray, rounds: int) -> np.ndarray:
        """Return the class probabilities after the first `rounds` boosting rounds."""
        pieces: Iterable[Any] = [_to_lightgbm_input(X)]
        if bins := self.bins_:  # in blocks, as the codes of sparse rows are dense
            rows = blocks(X.shape[0], max(1, _BLOCK_CELLS // len(bins.columns)))
            pieces = (bins.encode(X[block]).astype(np.float32) for block in rows)
        proba = np.concatenate(
            [np.asarray(self.booster_.predict(piece, num_iteration=rounds, num_threads=threads())) for piece in pieces]
        )
        return np.column_stack([1 - proba, proba]) if proba.ndim == 1 else proba
