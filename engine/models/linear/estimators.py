"""Logistic regression and the linear SVM. Multi-class problems are fitted one-vs-rest."""

import numpy as np

from baserate.engine.core.parallel import report
from baserate.engine.models.base import MarginClassifier, margins_per_class
from baserate.engine.models.linear import newton


def fit_one_vs_rest(
    X: np.ndarray, y: np.ndarray, costs: np.ndarray, loss: newton.Loss, max_iter: int, tol: float
) -> list[newton.Solution]:
    """Fit one linear model per class, or a single one for two classes. `costs` is C times each row's weight."""
    n_classes = int(y.max()) + 1
    solutions = []
    for label in range(n_classes) if n_classes > 2 else [1]:
        solutions.append(newton.solve(X, np.where(y == label, 1.0, -1.0), costs, loss, max_iter, tol))
        report("fitting", (label + 1) / n_classes)
    return solutions


class _Linear(MarginClassifier):
    _loss: newton.Loss
    accepts_sparse = True

    def __init__(self, C: float = 1.0, class_weight: str | None = None, max_iter: int = 1000, tol: float = 1e-5):
        self.C = C
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.tol = tol

    def _fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        costs = self.C * self._apply_class_weight(y, weights)
        solutions = fit_one_vs_rest(X, y, costs, type(self)._loss, self.max_iter, self.tol)
        self.coef_ = np.array([solution.coef for solution in solutions])
        self.intercept_ = np.array([solution.intercept for solution in solutions])
        self.n_iter_ = max(solution.iterations for solution in solutions)
        converged = all(solution.converged for solution in solutions)
        self.notes_ = [] if converged else [f"The solver did not converge in {self.max_iter} iterations."]

    @property
    def n_parameters_(self) -> int:
        return self.coef_.size + self.intercept_.size

    def class_scores(self, X: np.ndarray) -> np.ndarray:
        return margins_per_class(X @ self.coef_.T + self.intercept_)


class LogisticRegression(_Linear):
    """Scores are log-odds, because probabilities round to 1 in the range that matters at low false-positive rates."""

    _loss = staticmethod(newton.logistic)
    gives_log_odds = True


class LinearSVM(_Linear):
    _loss = staticmethod(newton.squared_hinge)
