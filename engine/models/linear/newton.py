"""Newton's method for an L2-penalised linear classifier. Unlike gradient descent, it needs no feature scaling."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.sparse import issparse

from baserate.engine.core.parallel import blocks, in_parallel
from baserate.engine.models.linear.newton_cg import ConjugateGradientSolver, usual_values

# Maps signed margins to each row's loss, first derivative (slope) and second derivative (curvature).
Loss = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]
_BLOCK_ROWS = 4_096
_MANY_COLUMNS = 400


def squared_hinge(margins: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    slack = np.maximum(1 - margins, 0)
    return slack * slack, -2 * slack, 2.0 * (slack > 0)


def logistic(margins: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    odds = np.exp(-np.minimum(np.abs(margins), 60))  # of the less likely class, so that exp cannot overflow
    proba = 1 / (1 + odds)  # of the more likely class
    loss = np.log1p(odds) + np.maximum(-margins, 0)
    return loss, -np.where(margins > 0, odds * proba, proba), odds * proba * proba


@dataclass(frozen=True)
class Solution:
    coef: np.ndarray
    intercept: float
    iterations: int
    converged: bool


def solve(
    X: Any, signs: np.ndarray, costs: np.ndarray, loss: Loss, max_iter: int, tol: float, start: Solution | None = None
) -> Solution:
    """Minimise `|w|^2 / 2 + sum(costs * loss(signs * (X w + b)))` to a relative tolerance of `tol`.

    `signs` holds the labels as -1 and +1. `start` is the solution of a similar problem, from which fewer steps are
    needed.
    """
    n_rows, n_columns = X.shape
    is_wide = issparse(X) or (n_columns > _MANY_COLUMNS and (n_rows < 10 * n_columns or usual_values(X) is not None))
    solver = ConjugateGradientSolver(X) if is_wide else _CholeskySolver(X)
    coef, margins = np.zeros(n_columns + 1), np.zeros(n_rows)  # the last coefficient is the intercept
    if start:
        coef = np.r_[start.coef, start.intercept + solver.centre @ start.coef]
        margins = signs * solver.margins(coef)
    losses, slope, curvature = loss(margins)
    objective, converged, iteration = coef[:-1] @ coef[:-1] / 2 + costs @ losses, False, 0
    while iteration < max_iter and not converged:
        iteration += 1
        active = np.abs(slope) > 1e-12
        gradient, step = solver.newton_step(coef, active, costs * signs * slope, costs * curvature)
        expected_decrease = -gradient @ step
        margin_step, step_size = signs * solver.margins(step), 1.0
        for _ in range(60):  # a backtracking line search, with the Armijo condition
            new_coef = coef + step_size * step
            losses, slope, curvature = loss(margins + step_size * margin_step)
            new_objective = new_coef[:-1] @ new_coef[:-1] / 2 + costs @ losses
            if new_objective <= objective - 1e-4 * step_size * expected_decrease:
                break
            step_size /= 2
        converged = expected_decrease / 2 <= tol * objective or objective - new_objective <= 1e-12 * objective
        coef, margins, objective = new_coef, margins + step_size * margin_step, new_objective
    return Solution(coef[:-1], float(coef[-1] - solver.centre @ coef[:-1]), iteration, bool(converged))


class _CholeskySolver:
    """Computes exact Newton steps by building and factorising the Hessian. For data with few columns."""

    def __init__(self, X: np.ndarray) -> None:
        self._X, self._blocks = X, blocks(len(X), _BLOCK_ROWS)
        # Without centring, a column far from 0, such as a timestamp, is nearly collinear with the intercept.
        self.centre = X[:: max(1, len(X) // 1_000)].mean(axis=0)

    def margins(self, step: np.ndarray) -> np.ndarray:
        """Return the change in each row's decision value for a step in the coefficients and intercept."""
        direction = step[:-1].astype(self._X.dtype)
        products = np.concatenate(in_parallel(lambda block: self._X[block] @ direction, self._blocks))
        return products + (step[-1] - float(self.centre @ direction))

    def newton_step(
        self, coef: np.ndarray, active: np.ndarray, slopes: np.ndarray, curvatures: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient and the Newton step.

        `slopes` and `curvatures` are the first and second derivatives of each row's weighted loss with respect to its
        decision value. Only the rows in the mask `active` contribute.
        """
        X = self._X

        def derivatives(block: slice) -> tuple[np.ndarray, np.ndarray]:
            chosen = np.flatnonzero(active[block])
            rows = np.empty((len(chosen), len(coef)), X.dtype)
            np.subtract(X[block][chosen], self.centre, out=rows[:, :-1])
            rows[:, -1] = 1
            gradient = slopes[block][chosen].astype(X.dtype) @ rows
            rows *= np.sqrt(curvatures[block][chosen]).astype(X.dtype)[:, None]
            return gradient, rows.T @ rows

        penalty = np.r_[np.ones(X.shape[1]), 0.0]
        gradient, hessian = penalty * coef, np.diag(penalty)
        for batch in blocks(len(self._blocks), 64):  # so that few partial Hessians are held at once
            for block_gradient, block_hessian in in_parallel(derivatives, self._blocks[batch]):
                gradient += block_gradient
                hessian += block_hessian
        return gradient, -_solve_positive_definite(hessian, gradient)


def _solve_positive_definite(hessian: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """Solve `hessian @ x = gradient` by Cholesky factorisation.

    Raw flow columns span 15 orders of magnitude and are often collinear, so scale the Hessian to a unit diagonal, and
    add damping until it factorises.
    """
    scale = 1 / np.sqrt(np.maximum(np.diag(hessian), 1e-12))
    scaled = hessian * scale * scale[:, None]
    for damping in 10.0 ** np.arange(-13, 2, 2):
        try:
            return scale * cho_solve(cho_factor(scaled + damping * np.eye(len(scale))), scale * gradient)
        except LinAlgError:
            continue
    raise ValueError("The feature values are too large for the solver. Try the log scaler.")
