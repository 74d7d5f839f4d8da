"""Newton's method for an L2-penalised linear classifier. Unlike gradient descent, it needs no feature scaling."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.sparse import csr_array, issparse

from baserate.datasets.common.kernels import kernel
from baserate.engine.core.parallel import blocks, in_parallel
from baserate.engine.models.linear.newton_cg import ConjugateGradientSolver

# Maps signed margins to each row's loss, first derivative (slope) and second derivative (curvature).
Loss = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]
_BLOCK_ROWS = 4_096
_MANY_COLUMNS = 400
_MAX_DENSITY = 0.25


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
    coef: np.ndarray  # a value for each column, or a matrix of columns by classes
    intercept: Any
    iterations: int
    converged: bool


class Problem(Protocol):
    """A loss of the margins, which are linear in the coefficients. The last coefficient is the intercept."""

    shape: tuple[int, ...]  # of the coefficients
    centre: np.ndarray  # what is subtracted from the rows

    def margins(self, coef: np.ndarray) -> np.ndarray: ...

    def loss(self, margins: np.ndarray) -> tuple[float, Any]:
        """Return the loss, and the derivatives that `newton_step` needs."""

    def newton_step(self, coef: np.ndarray, derivatives: Any, last_size: float, /) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient and the step. `last_size` is the fraction of the last step that was taken."""


def minimise(problem: Problem, max_iter: int, tol: float, start: Solution | None = None) -> Solution:
    """Minimise the problem's loss plus `|w|^2 / 2`, to a relative tolerance of `tol`.

    `start` is the solution of a similar problem, from which fewer steps are needed. Another shape is ignored.
    """
    coef = np.zeros(problem.shape)
    if start and start.coef.shape == coef[:-1].shape:
        coef[:-1], coef[-1] = start.coef, start.intercept + problem.centre @ start.coef
    margins = problem.margins(coef)
    loss, derivatives = problem.loss(margins)
    objective, converged, iteration = np.vdot(coef[:-1], coef[:-1]) / 2 + loss, False, 0
    step_size = 1.0
    while iteration < max_iter and not converged:
        iteration += 1
        gradient, step = problem.newton_step(coef, derivatives, step_size)
        expected_decrease = -np.vdot(gradient, step)
        margin_step, step_size = problem.margins(step), 1.0
        for _ in range(60):  # a backtracking line search, with the Armijo condition
            new_coef, new_margins = coef + step_size * step, margins + step_size * margin_step
            loss, derivatives = problem.loss(new_margins)
            new_objective = np.vdot(new_coef[:-1], new_coef[:-1]) / 2 + loss
            if new_objective <= objective - 1e-4 * step_size * expected_decrease:
                break
            step_size /= 2
        is_stalled = objective - new_objective <= min(tol, 1e-12) * objective
        converged = expected_decrease / 2 <= tol * objective or is_stalled
        coef, margins, objective = new_coef, new_margins, new_objective
    return Solution(coef[:-1], coef[-1] - problem.centre @ coef[:-1], iteration, bool(converged))


def is_wide(X: Any) -> bool:
    """Whether building the Hessian would cost more than conjugate gradients."""
    n_rows, n_columns = X.shape
    return issparse(X) or (n_columns > _MANY_COLUMNS and n_rows < 10 * n_columns)


def as_solver_input(X: Any) -> Any:
    """Return a wide matrix of mostly zeros as a sparse one, and a sparse one with sorted indices."""
    if issparse(X):  # SciPy would sort it in place later, while several threads read it
        return X if X.has_sorted_indices else X.sorted_indices()
    if X.shape[1] <= _MANY_COLUMNS or np.mean(X[:: 1 + len(X) // 500] != 0) > _MAX_DENSITY:
        return X
    return csr_array(X)


class TwoClasses:
    """The loss `sum(costs * loss(signs * (X w + b)))`, where `signs` holds the labels as -1 and +1."""

    def __init__(self, X: Any, signs: np.ndarray, costs: np.ndarray, loss: Loss) -> None:
        self._solver = ConjugateGradientSolver(X) if is_wide(X) else CholeskySolver(X)
        self._signs, self._costs, self._loss = signs, costs, loss
        self.shape: tuple[int, ...] = (X.shape[1] + 1,)
        self.centre = self._solver.centre

    def margins(self, coef: np.ndarray) -> np.ndarray:
        return self._signs * self._solver.margins(coef) if coef.any() else np.zeros(len(self._signs))

    def loss(self, margins: np.ndarray) -> tuple[float, Any]:
        losses, slope, curvature = self._loss(margins)
        return self._costs @ losses, (slope, curvature)

    def newton_step(self, coef: np.ndarray, derivatives: Any, last_size: float) -> tuple[np.ndarray, np.ndarray]:
        slope, curvature = derivatives
        active = np.abs(slope) > 1e-12
        return self._solver.newton_step(coef, active, self._costs * self._signs * slope, self._costs * curvature)


class CholeskySolver:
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
            rows = self._centred(block.start + chosen)
            gradient = slopes[block][chosen].astype(X.dtype) @ rows
            rows *= np.sqrt(curvatures[block][chosen]).astype(X.dtype)[:, None]
            return gradient, rows.T @ rows

        penalty = np.r_[np.ones(X.shape[1]), 0.0]
        gradient, hessian = penalty * coef, np.diag(penalty)
        for batch in blocks(len(self._blocks), 64):  # so that few partial Hessians are held at once
            for block_gradient, block_hessian in in_parallel(derivatives, self._blocks[batch]):
                gradient += block_gradient
                hessian += block_hessian
        return gradient, -solve_positive_definite(hessian, gradient)

    def hessian(self, chosen: np.ndarray, curvatures: np.ndarray) -> np.ndarray:
        """Return the Hessian of these rows' loss alone."""
        hessian = np.zeros((self._X.shape[1] + 1,) * 2)
        for block in blocks(len(chosen), _BLOCK_ROWS):
            rows = self._centred(chosen[block])
            rows *= np.sqrt(curvatures[block])[:, None]
            hessian += rows.T @ rows
        return hessian

    def _centred(self, chosen: np.ndarray) -> np.ndarray:
        """Return these rows minus the centre, with a last column of ones."""
        rows = np.empty((len(chosen), self._X.shape[1] + 1), self._X.dtype)
        _gather_centred(self._X, chosen, self.centre, rows)
        return rows


@kernel
def _gather_centred(X: np.ndarray, chosen: np.ndarray, centre: np.ndarray, rows: np.ndarray) -> None:
    for place, row in enumerate(chosen):
        for column in range(len(centre)):
            rows[place, column] = X[row, column] - centre[column]
        rows[place, -1] = 1


def solve_positive_definite(hessian: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """Solve `hessian @ x = gradient` by Cholesky factorisation. `gradient` may have several columns.

    Raw flow columns span 15 orders of magnitude and are often collinear, so scale the Hessian to a unit diagonal, and
    add damping until it factorises.
    """
    scale = 1 / np.sqrt(np.maximum(np.diag(hessian), 1e-12))
    scaled = hessian * scale * scale[:, None]
    for damping in 10.0 ** np.arange(-13, 2, 2):
        try:
            factor = cho_factor(scaled + damping * np.eye(len(scale)))
            return (scale * cho_solve(factor, (scale * gradient.T).T).T).T
        except LinAlgError:
            continue
    raise ValueError("The feature values are too large for the solver. Try the log scaler.")
