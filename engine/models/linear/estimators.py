"""Logistic regression and the linear SVM. Multi-class problems are fitted one-vs-rest."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
lazy from sklearn import linear_model
lazy from sklearn.svm import LinearSVC

from baserate.engine.core.parallel import report
from baserate.engine.models.base import MarginClassifier, margins_per_class
from baserate.engine.models.linear import newton


def fit_one_vs_rest(
    X: np.ndarray,
    y: np.ndarray,
    costs: np.ndarray,
    loss: newton.Loss,
    max_iter: int,
    tol: float,
    starts: Sequence[newton.Solution] = (),
) -> list[newton.Solution]:
    """Fit one linear model per class, or a single one for two classes. `costs` is C times each row's weight.

    `starts` are earlier solutions to start from. They are ignored if they have another shape.
    """
    n_classes = int(y.max()) + 1
    labels = range(n_classes) if n_classes > 2 else [1]
    is_warm = len(starts) == len(labels) and len(starts[0].coef) == X.shape[1]
    solutions = []
    for index, label in enumerate(labels):
        signs, start = np.where(y == label, 1.0, -1.0), starts[index] if is_warm else None
        solutions.append(newton.solve(X, signs, costs, loss, max_iter, tol, start))
        report("fitting", (label + 1) / n_classes)
    return solutions


class _Linear(MarginClassifier):
    """Any solver but "newton" is scikit-learn's, and gives what its users get, including where it stops early."""

    _loss: newton.Loss
    accepts_sparse = True

    def __init__(
        self,
        C: float = 1.0,
        class_weight: str | None = None,
        max_iter: int = 1000,
        tol: float = 1e-5,
        solver: str = "newton",
        warm_start: bool = False,
        random_state: int = 0,
    ):
        self.C = C
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.warm_start = warm_start
        self.random_state = random_state

    def _fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        if self.solver == "newton":
            converged = self._fit_by_newton(X, y, weights)
        else:
            converged = self._fit_by_scikit_learn(X, y, weights)
        self.notes_ = [] if converged else [f"The solver did not converge in {self.max_iter:,} iterations."]

    def _fit_by_newton(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> bool:
        costs = self.C * self._apply_class_weight(y, weights)
        starts: list[newton.Solution] = getattr(self, "solutions_", []) if self.warm_start else []
        self.solutions_ = fit_one_vs_rest(X, y, costs, type(self)._loss, self.max_iter, self.tol, starts)
        self.coef_ = np.array([solution.coef for solution in self.solutions_])
        self.intercept_ = np.array([solution.intercept for solution in self.solutions_])
        self.n_iter_ = max(solution.iterations for solution in self.solutions_)
        return all(solution.converged for solution in self.solutions_)

    def _fit_by_scikit_learn(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> bool:
        names = ("C", "class_weight", "max_iter", "tol", "random_state")
        model = self._scikit_learn_model().set_params(**{name: getattr(self, name) for name in names})
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the run's notes say so instead
            model.fit(X, y, sample_weight=weights)
        self.coef_, self.intercept_, self.n_iter_ = model.coef_, model.intercept_, int(np.max(model.n_iter_))
        return self.n_iter_ < self.max_iter

    def _scikit_learn_model(self) -> Any:
        raise NotImplementedError

    @property
    def n_parameters_(self) -> int:
        return self.coef_.size + self.intercept_.size

    def class_scores(self, X: np.ndarray) -> np.ndarray:
        return margins_per_class(X @ self.coef_.T + self.intercept_)


class LogisticRegression(_Linear):
    """Scores are log-odds, because probabilities round to 1 in the range that matters at low false-positive rates."""

    _loss = staticmethod(newton.logistic)
    gives_log_odds = True

    def _scikit_learn_model(self) -> Any:
        return linear_model.LogisticRegression(solver=self.solver)


class LinearSVM(_Linear):
    _loss = staticmethod(newton.squared_hinge)

    def _scikit_learn_model(self) -> Any:
        return LinearSVC()
