"""Newton's method for an L2-penalised linear classifier. Unlike gradient methods, it needs no scaling."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.sparse import issparse

from baserate.engine.core.parallel import blocks, in_parallel
from baserate.engine.models.linear.newton_cg import WideSystem

# From signed margins to each row's loss, its slope and its curvature.
Loss = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]
_BLOCK_ROWS = 4_096
_WIDE = 400  # columns


def squared_hinge(margins: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    short = np.maximum(1 - margins, 0)
    return short * short, -2 * short, 2.0 * (short > 0)


def logistic(margins: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    small = np.exp(-np.minimum(np.abs(margins), 60))
    sure = 1 / (1 + small)
    loss = np.log1p(small) + np.maximum(-margins, 0)
    return loss, -np.where(margins > 0, small * sure, sure), small * sure * sure


@dataclass(frozen=True)
class Solution:
    coef: np.ndarray
    intercept: float
    iterations: int
    converged: bool


def solve(X: Any, signs: np.ndarray, costs: np.ndarray, loss: Loss, max_iter: int, tol: float) -> Solution:
    """Minimise |w|^2 / 2 + sum(costs * loss(signs * (X w + b))), until within `tol` of it, relatively."""
    rows, width = X.shape
    system = WideSystem(X) if issparse(X) or (width > _WIDE and rows < 10 * width) else _TallSystem(X)
    weights, margins = np.zeros(width + 1), np.zeros(rows)
    each, slope, curvature = loss(margins)
    objective, converged, iteration = costs @ each, False, 0
    while iteration < max_iter and not converged:
        iteration += 1
        active = np.abs(slope) > 1e-12
        gradient, step = system.step(weights, active, costs * signs * slope, costs * curvature)
        promised, change, length = -gradient @ step, signs * system.times(step), 1.0
        for _ in range(60):
            moved = weights + length * step
            each, slope, curvature = loss(margins + length * change)
            reached = moved[:-1] @ moved[:-1] / 2 + costs @ each
            if reached <= objective - 1e-4 * length * promised:
                break
            length /= 2
        converged = promised / 2 <= tol * objective or objective - reached <= 1e-12 * objective
        weights, margins, objective = moved, margins + length * change, reached
    return Solution(weights[:-1], float(weights[-1] - system.centre @ weights[:-1]), iteration, bool(converged))


class _TallSystem:
    """Few columns: the Hessian is built and solved exactly."""

    def __init__(self, X: np.ndarray) -> None:
        self._X, self._pieces = X, blocks(len(X), _BLOCK_ROWS)
        # Centring keeps a column such as a time, far from 0, from looking just like the intercept.
        self.centre = X[:: max(1, len(X) // 1_000)].mean(axis=0)

    def times(self, step: np.ndarray) -> np.ndarray:
        direction = step[:-1].astype(self._X.dtype)
        products = np.concatenate(in_parallel(lambda piece: self._X[piece] @ direction, self._pieces))
        return products + (step[-1] - float(self.centre @ direction))

    def step(
        self, weights: np.ndarray, active: np.ndarray, slopes: np.ndarray, curvatures: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        X = self._X

        def derivatives(piece: slice) -> tuple[np.ndarray, np.ndarray]:
            chosen = np.flatnonzero(active[piece])
            rows = np.empty((len(chosen), len(weights)), X.dtype)
            np.subtract(X[piece][chosen], self.centre, out=rows[:, :-1])
            rows[:, -1] = 1
            gradient = slopes[piece][chosen].astype(X.dtype) @ rows
            rows *= np.sqrt(curvatures[piece][chosen]).astype(X.dtype)[:, None]
            return gradient, rows.T @ rows

        penalty = np.r_[np.ones(X.shape[1]), 0.0]
        gradient, hessian = penalty * weights, np.diag(penalty)
        for batch in blocks(len(self._pieces), 64):  # so that few partial Hessians are held at once
            for piece_gradient, piece_hessian in in_parallel(derivatives, self._pieces[batch]):
                gradient += piece_gradient
                hessian += piece_hessian
        return gradient, -_solve_positive(hessian, gradient)


def _solve_positive(hessian: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """Raw flow columns span 15 orders of magnitude and repeat each other, so rescale and damp."""
    scale = 1 / np.sqrt(np.maximum(np.diag(hessian), 1e-12))
    balanced = hessian * scale * scale[:, None]
    for damping in 10.0 ** np.arange(-13, 2, 2):
        try:
            return scale * cho_solve(cho_factor(balanced + damping * np.eye(len(scale))), scale * gradient)
        except LinAlgError:
            continue
    raise ValueError("The features are too large to compute with. Try the log scaler.")
