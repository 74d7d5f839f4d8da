"""LightGBM, set up to be repeatable and to cope with rare classes."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_matrix, issparse

from baserate.engine.core.parallel import report, threads
from baserate.engine.models.base import ProbabilisticClassifier
from baserate.engine.models.trees.binning import BINS, bin_columns

try:
    import lightgbm
except OSError as error:
    raise ImportError(
        f"LightGBM needs the system's OpenMP library ({error}). "
        "Install libgomp1 (Debian, Ubuntu), libgomp (Fedora) or libomp (Homebrew)."
    ) from error

_FEW_ROWS = 20_000
_RARE = 0.02  # of the rows


def _as_it_likes(X: np.ndarray) -> np.ndarray:
    return csr_matrix(X) if issparse(X) else X  # it knows no sparse arrays


class LightGBM(ProbabilisticClassifier):
    accepts_sparse = True

    def __init__(
        self,
        n_estimators: int = 100,
        learning_rate: float = 0.1,
        num_leaves: int = 31,
        min_child_samples: int = 20,
        reg_lambda: float = 1.0,  # with LightGBM's own default of 0, rare classes make it diverge
        random_state: int | None = 0,
    ):
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.num_leaves = num_leaves
        self.min_child_samples = min_child_samples
        self.reg_lambda = reg_lambda
        self.random_state = random_state

    def _fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        # LightGBM's own bins ignore the labels, so a rare class would share one with benign rows.
        self.bins_ = None
        if not issparse(X) and np.bincount(y).min() < _RARE * len(y):
            bins = bin_columns(X, y)
            X, self.bins_ = bins.codes.astype(np.float32), replace(bins, codes=bins.codes[:0].copy())
        # LightGBM's least leaf size counts rows, not weight, which stunts it where few rows are distinct.
        if (most := min(self.min_child_samples, _FEW_ROWS // len(y))) > 1:
            copies = np.rint(weights).clip(1, most).astype(int)
            X, y, weights = (values[np.repeat(np.arange(len(y)), copies)] for values in (X, y, weights / copies))
        classes = len(self.classes_)
        params = self.get_params() | {"deterministic": True, "force_row_wise": True, "verbose": -1}
        params |= {"objective": "binary"} if classes == 2 else {"objective": "multiclass", "num_class": classes}
        params |= {"max_bin": BINS, "min_data_in_bin": 1} if self.bins_ else {}
        rounds = params.pop("n_estimators")
        self.booster_ = lightgbm.train(
            params | {"num_threads": threads()},
            lightgbm.Dataset(_as_it_likes(X), y, weight=weights),
            rounds,
            callbacks=[lambda state: report("fitting", state.iteration / rounds)],
        )

    @property
    def n_parameters_(self) -> int:
        return sum(2 * tree["num_leaves"] - 1 for tree in self.booster_.dump_model()["tree_info"])

    def class_scores(self, X: np.ndarray) -> np.ndarray:
        return self.after_rounds(X, self.n_estimators)

    def after_rounds(self, X: np.ndarray, rounds: int) -> np.ndarray:
        X = self.bins_.encode(X).astype(np.float32) if self.bins_ else X
        shares = np.asarray(self.booster_.predict(_as_it_likes(X), num_iteration=rounds, num_threads=threads()))
        return np.column_stack([1 - shares, shares]) if shares.ndim == 1 else shares
