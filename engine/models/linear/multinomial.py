"""Multinomial logistic regression, by Newton's method with preconditioned conjugate gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import issparse

from baserate.datasets.common.kernels import kernel
from baserate.engine.core.parallel import blocks, in_parallel, report
from baserate.engine.models.linear import newton
from baserate.engine.models.linear.newton_cg import PRECONDITIONING, conjugate_gradients

_BLOCK_CELLS = 1 << 17
_MAX_BLOCKS = 16  # each holds a gradient of its own
_MAX_PRECONDITIONER_CELLS = 1 << 24
_FIRST_DAMPING, _MIN_DAMPING, _MAX_DAMPING = 1e-2, 1e-14, 0.1


def solve(
    X: Any, y: np.ndarray, costs: np.ndarray, max_iter: int, tol: float, start: newton.Solution | None = None
) -> newton.Solution:
    """Minimise `|W|^2 / 2 + sum(costs * cross_entropy(softmax(X W + b), y))`. W has a column for each class."""
    return newton.minimise(_Multinomial(X, y, costs), max_iter, tol, start)


class _Multinomial:
    def __init__(self, X: Any, y: np.ndarray, costs: np.ndarray) -> None:
        self._y, self._costs = y, costs
        self.shape: tuple[int, ...] = (X.shape[1] + 1, int(y.max()) + 1)
        size = max(_BLOCK_CELLS // self.shape[1], 1 + len(y) // _MAX_BLOCKS)
        self._blocks = [(block, X[block]) for block in blocks(len(y), size)]
        has_room = self.shape[0] ** 2 * self.shape[1] <= _MAX_PRECONDITIONER_CELLS
        self._hessians = newton.CholeskySolver(X) if has_room and not newton.is_wide(X) else None
        self.centre = self._hessians.centre if self._hessians else np.asarray(X.mean(axis=0)).ravel()
        # A row that is classified with confidence has no curvature, so Newton's step may throw an outlier far to the
        # wrong side. Damping gives every row a little, more so after a step that had to be cut (Levenberg-Marquardt).
        self._damping, self._steps = _FIRST_DAMPING, 0
        self._gram = self._hessians.hessian(np.arange(len(y)), costs) if self._hessians else None

    def _sum_over_rows(self, per_class: Callable[[slice, Any], np.ndarray]) -> np.ndarray:
        """Return the transpose of the centred X, with a column of ones, times a matrix of rows by classes."""

        def product(item: tuple[slice, Any]) -> np.ndarray:
            values = per_class(*item)
            return np.vstack([item[1].T @ values, np.ones(len(values)) @ values])

        total = sum(in_parallel(product, self._blocks), np.zeros(self.shape))
        total[:-1] -= np.outer(self.centre, total[-1])
        return total

    def _times(self, X: Any, coef: np.ndarray) -> np.ndarray:
        values = X @ coef[:-1]
        values += coef[-1] - self.centre @ coef[:-1]
        return values

    def margins(self, coef: np.ndarray) -> np.ndarray:
        return np.concatenate(in_parallel(lambda item: self._times(item[1], coef), self._blocks))

    def loss(self, margins: np.ndarray) -> tuple[float, np.ndarray]:
        proba = np.empty_like(margins)

        def block_loss(item: tuple[slice, Any]) -> float:
            block = item[0]
            return _softmax(margins[block], self._y[block], self._costs[block], proba[block])

        return sum(in_parallel(block_loss, self._blocks)), proba

    def newton_step(self, coef: np.ndarray, proba: np.ndarray, last_size: float) -> tuple[np.ndarray, np.ndarray]:
        self._steps += 1
        report(f"fitting, step {self._steps}")  # how many it will take is not known
        factor = 0.2 if last_size == 1 else 1 / last_size
        self._damping = min(max(factor * self._damping, _MIN_DAMPING), _MAX_DAMPING)
        penalty = np.r_[np.ones(len(coef) - 1), 0.0][:, None]

        def slopes(block: slice, X: Any) -> np.ndarray:
            errors = proba[block].copy()
            errors[np.arange(len(errors)), self._y[block]] -= 1
            errors *= self._costs[block, None]
            return errors

        def hessian_product(vector: np.ndarray) -> np.ndarray:
            direction = vector.reshape(self.shape)
            curved = self._sum_over_rows(
                lambda block, X: _times_curvature(self._times(X, direction), proba[block], self._costs[block])
            )
            if self._gram is not None:
                curved += self._damping * self._gram @ direction
            return (curved + penalty * direction).ravel()

        gradient, precondition = self._sum_over_rows(slopes) + penalty * coef, self._preconditioner(proba)

        def preconditioned(vector: np.ndarray) -> np.ndarray:
            # Adding one vector to every class changes no probability, so the search leaves such directions out.
            return _centred(precondition(_centred(vector.reshape(self.shape)))).ravel()

        return gradient, conjugate_gradients(hessian_product, preconditioned, -gradient.ravel()).reshape(self.shape)

    def _preconditioner(self, proba: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Invert each class's own Hessian, so that the columns' scales do not matter. For wide data, its diagonal."""
        if self._hessians and self._gram is not None:
            hessians, identity = self._hessians, np.eye(self.shape[0])
            shared = identity + self._damping * self._gram

            def inverse(label: int) -> np.ndarray:
                curvatures = proba[:, label] * (1 - proba[:, label])
                rows = np.flatnonzero(curvatures > 10 * self._damping)  # the damping stands in for the others
                own = hessians.hessian(rows, self._costs[rows] * curvatures[rows])
                return newton.solve_positive_definite(shared + own, identity)

            inverses = np.array(in_parallel(inverse, range(self.shape[1])))
            return lambda residual: np.matvec(inverses, residual.T).T

        def moments(item: tuple[slice, Any]) -> np.ndarray:
            block, X = item
            curvatures = self._costs[block, None] * proba[block] * (1 - proba[block])
            return np.vstack([(X.power(2) if issparse(X) else X * X).T @ curvatures, curvatures.sum(axis=0)])

        diagonal = 1 + PRECONDITIONING * sum(in_parallel(moments, self._blocks))
        return lambda residual: residual / diagonal


def _centred(coef: np.ndarray) -> np.ndarray:
    return coef - coef.mean(axis=1, keepdims=True)


@kernel
def _softmax(margins: np.ndarray, y: np.ndarray, costs: np.ndarray, proba: np.ndarray) -> float:
    """Fill `proba`, and return the weighted cross-entropy."""
    loss = 0.0
    for row in range(len(y)):
        highest, total = margins[row].max(), 0.0
        for label in range(margins.shape[1]):
            below = margins[row, label] - highest
            proba[row, label] = np.exp(below) if below > -40 else 0.0
            total += proba[row, label]
        for label in range(margins.shape[1]):
            proba[row, label] /= total
        loss += costs[row] * (np.log(total) + (highest - margins[row, y[row]]))
    return loss


@kernel
def _times_curvature(values: np.ndarray, proba: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Multiply each row of `values`, in place, by the Hessian of that row's loss."""
    for row in range(len(values)):
        mean = 0.0
        for label in range(values.shape[1]):
            mean += proba[row, label] * values[row, label]
        for label in range(values.shape[1]):
            values[row, label] = costs[row] * proba[row, label] * (values[row, label] - mean)
    return values
