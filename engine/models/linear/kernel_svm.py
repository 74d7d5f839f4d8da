"""An SVM with an RBF kernel: exact on small data, and a linear SVM on Nystroem features on larger data."""

from typing import Any

import numpy as np
lazy from sklearn.svm import SVC

from baserate.engine.core.parallel import blocks, in_parallel
from baserate.engine.models.base import MarginClassifier, margins_per_class
from baserate.engine.models.distances import dense, squared_distances, squared_norms
from baserate.engine.models.linear.estimators import fit_one_vs_rest
from baserate.engine.models.linear.newton import squared_hinge

_BLOCK_ROWS = 1_024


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
            self._fit_nystroem(X, y, costs)
            self.notes_ = [
                f"Approximate kernel: {len(self.landmarks_)} Nystroem landmarks and a squared hinge loss. "
                f"The exact kernel is used for up to {self.exact_up_to:,} distinct training rows."
            ]
        else:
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

    def _fit_nystroem(self, X: Any, y: np.ndarray, costs: np.ndarray) -> None:
        rng = np.random.default_rng(self.random_state)
        self.landmarks_ = dense(
            X[rng.choice(len(y), min(self.landmarks, len(y)), replace=False, p=costs / costs.sum())]
        )
        eigenvalues, eigenvectors = np.linalg.eigh(self._kernel(self.landmarks_))
        is_kept = eigenvalues > 1e-7 * eigenvalues[-1]
        whitening = eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept])
        features = np.empty((len(y), whitening.shape[1]), np.float32)
        in_parallel(
            lambda block: np.copyto(features[block], self._kernel(X[block]) @ whitening),
            blocks(len(y), _BLOCK_ROWS),
        )
        solutions = fit_one_vs_rest(features, y, self.C * costs, self.C * costs, squared_hinge, max_iter=100, tol=1e-4)
        self.dual_coef_ = whitening @ np.array([solution.coef for solution in solutions]).T
        self.intercept_ = np.array([solution.intercept for solution in solutions])

    def _kernel(self, X: Any) -> np.ndarray:
        """Return the RBF kernel between the rows of `X` and the landmarks."""
        exponent = squared_distances(X, self.landmarks_)
        exponent *= -self.gamma_
        return np.exp(exponent.clip(-60, 0, out=exponent), out=exponent)  # clipped to avoid slow denormals

    def class_scores(self, X: Any) -> np.ndarray:
        def margins(block: slice) -> np.ndarray:
            if self.approximate_:
                return self._kernel(X[block]) @ self.dual_coef_ + self.intercept_
            return self.exact_.decision_function(dense(X[block]))

        return margins_per_class(np.concatenate(in_parallel(margins, blocks(X.shape[0], _BLOCK_ROWS), "scoring")))
