"""An SVM with an RBF kernel: exact on small data, and a linear SVM on Nystroem features on larger data."""

from typing import Any

import numpy as np

from baserate.engine.core.imports import deferring_scipy_stats
from baserate.engine.core.parallel import blocks, in_parallel
from baserate.engine.models.base import MarginClassifier, margins_per_class
from baserate.engine.models.distances import dense, squared_norms
from baserate.engine.models.linear import nystroem


class KernelSVM(MarginClassifier):
    accepts_sparse = True

    def __init__(
        self,
        C: float = 1.0,
        gamma: float | str = "scale",
        class_weight: str | None = None,
        landmarks: int = 300,
        exact_up_to: int = 3_000,
        random_state: int | None = 0,
    ):
        self.C = C
        self.gamma = gamma
        self.class_weight = class_weight
        self.landmarks = landmarks
        self.exact_up_to = exact_up_to
        self.random_state = random_state

    def _fit(self, X: Any, y: np.ndarray, weights: np.ndarray, origin: np.ndarray | None = None) -> None:
        """If `origin` was subtracted from the rows, gamma is still that of the rows as they were."""
        self.gamma_ = self._gamma(X, weights, np.zeros(X.shape[1]) if origin is None else origin)
        costs = self._apply_class_weight(y, weights)
        self.approximate_ = len(y) > self.exact_up_to
        if self.approximate_:
            rng = np.random.default_rng(self.random_state)
            self.nystroem_ = nystroem.fit(X, y, self.C * costs, self.gamma_, self.landmarks, rng)
            self.notes_ = [
                f"Approximate kernel: {len(self.nystroem_.coef)} Nystroem landmarks and a squared hinge loss. "
                f"The exact kernel is used for up to {self.exact_up_to:,} distinct training rows."
            ]
        else:
            with deferring_scipy_stats():
                from sklearn.svm import SVC
            self.exact_ = SVC(C=self.C, gamma=self.gamma_).fit(dense(X), y, sample_weight=costs)
            self.notes_ = ["Exact kernel."]

    def _gamma(self, X: Any, weights: np.ndarray, origin: np.ndarray) -> float:
        if self.gamma == "auto":
            return 1 / X.shape[1]
        if isinstance(self.gamma, str):  # "scale": 1 / (n_features * X.var()), as in scikit-learn
            fractions = weights / weights.sum()
            means = fractions @ X
            within_columns = (fractions @ squared_norms(X) - means @ means) / X.shape[1]
            variance = within_columns + np.var(means + origin)
            return float(1 / (X.shape[1] * variance)) if variance > 0 else 1.0
        return self.gamma

    def class_scores(self, X: Any) -> np.ndarray:
        def margins(block: slice) -> np.ndarray:
            if self.approximate_:
                return self.nystroem_.margins(X[block])
            return self.exact_.decision_function(dense(X[block]))

        pieces = in_parallel(margins, blocks(X.shape[0], nystroem.BLOCK_ROWS), "scoring")
        return margins_per_class(np.concatenate(pieces))
