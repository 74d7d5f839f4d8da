"""Logistic regression and the linear SVM. With several classes the first is multinomial, and the second one-vs-rest."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
lazy from sklearn import linear_model
lazy from sklearn.svm import LinearSVC

from baserate.engine.core.parallel import in_parallel
from baserate.engine.models.base import MarginClassifier, margins_per_class
from baserate.engine.models.linear import multinomial, newton


def fit_one_vs_rest(
    X: Any,
    y: np.ndarray,
    costs: np.ndarray,
    rest_costs: np.ndarray,
    loss: newton.Loss,
    max_iter: int,
    tol: float,
    starts: Sequence[newton.Solution] = (),
) -> list[newton.Solution]:
    """Fit one linear model per class, or a single one for two classes.

    A row's cost is C times its weight: `costs` in its own class's model or the single one, and `rest_costs` in others.
    `starts` are earlier solutions to start from. They are ignored if they have another shape.
    """
    n_classes = int(y.max()) + 1
    labels = range(n_classes) if n_classes > 2 else [1]

    def fit_class(index: int) -> newton.Solution:
        is_own = y == labels[index]
        own_costs = np.where(is_own, costs, rest_costs) if n_classes > 2 else costs
        problem = newton.TwoClasses(X, np.where(is_own, 1.0, -1.0), own_costs, loss)
        return newton.minimise(problem, max_iter, tol, starts[index] if len(starts) == len(labels) else None)

    return in_parallel(fit_class, range(len(labels)), "fitting")


class _Linear(MarginClassifier):
    """Any solver but "newton" is scikit-learn's, and gives what its users get, including where it stops early."""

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
        starts: list[newton.Solution] = getattr(self, "solutions_", []) if self.warm_start else []
        self.solutions_ = self._solve(newton.as_solver_input(X), y, weights, starts)
        self.coef_ = np.vstack([solution.coef.T for solution in self.solutions_])
        self.intercept_ = np.hstack([solution.intercept for solution in self.solutions_])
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

    def _solve(
        self, X: Any, y: np.ndarray, weights: np.ndarray, starts: list[newton.Solution]
    ) -> list[newton.Solution]:
        raise NotImplementedError

    def _scikit_learn_model(self) -> Any:
        raise NotImplementedError

    @property
    def n_parameters_(self) -> int:
        return self.coef_.size + self.intercept_.size

    def class_scores(self, X: np.ndarray) -> np.ndarray:
        return margins_per_class(X @ self.coef_.T + self.intercept_)


class LogisticRegression(_Linear):
    """Scores are log-odds, because probabilities round to 1 in the range that matters at low false-positive rates."""

    gives_log_odds = True

    def _solve(
        self, X: Any, y: np.ndarray, weights: np.ndarray, starts: list[newton.Solution]
    ) -> list[newton.Solution]:
        costs = self.C * self._apply_class_weight(y, weights)
        if len(self.classes_) > 2:
            return [multinomial.solve(X, y, costs, self.max_iter, self.tol, *starts)]
        return fit_one_vs_rest(X, y, costs, costs, newton.logistic, self.max_iter, self.tol, starts)

    def _scikit_learn_model(self) -> Any:
        return linear_model.LogisticRegression(solver=self.solver)


class LinearSVM(_Linear):
    def _solve(
        self, X: Any, y: np.ndarray, weights: np.ndarray, starts: list[newton.Solution]
    ) -> list[newton.Solution]:
        # As in liblinear, a class's weight counts in its own model, and not where it is among the rest.
        costs, rest_costs = self.C * self._apply_class_weight(y, weights), self.C * weights
        return fit_one_vs_rest(X, y, costs, rest_costs, newton.squared_hinge, self.max_iter, self.tol, starts)

    def _scikit_learn_model(self) -> Any:
        return LinearSVC()
