"""Newton steps by conjugate gradients, for data with too many columns to build the Hessian."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from baserate.datasets.common.kernels import kernel
from baserate.engine.core.parallel import blocks, in_parallel

PRECONDITIONING = 0.01  # the weight of the Hessian's diagonal beside the identity
_TOLERANCE = 0.1  # loose, because an exact step is wasted while the set of active rows still changes
_MAX_STEPS = 500
_BLOCK_CELLS = 400_000  # below this, threads cost more than they save

Product = Callable[[np.ndarray], np.ndarray]


def conjugate_gradients(product: Product, precondition: Product, target: np.ndarray) -> np.ndarray:
    """Solve `product(x) = target` roughly.

    SciPy's `cg` measures the plain residual, which the largest columns decide. The preconditioned one does not depend
    on the columns' scales.
    """
    solution, residual = np.zeros_like(target), target.copy()
    direction = precondition(residual)
    first_size = size = residual @ direction
    for _ in range(_MAX_STEPS):
        if size <= _TOLERANCE**2 * first_size:
            break
        curved = product(direction)
        curvature = direction @ curved
        if curvature <= 0:  # rounding error
            break
        solution += size / curvature * direction
        residual -= size / curvature * curved
        preconditioned = precondition(residual)
        previous_size, size = size, residual @ preconditioned
        direction = preconditioned + size / previous_size * direction
    return solution


class ConjugateGradientSolver:
    """Computes approximate Newton steps from Hessian-vector products. Same interface as the Cholesky solver."""

    def __init__(self, X: Any) -> None:
        self._X, self.centre = csr_array(X) if issparse(X) else X, np.zeros(X.shape[1])
        self._is_binary = issparse(X) and bool((self._X.data == 1).all())

    def margins(self, step: np.ndarray) -> np.ndarray:
        return self._X @ step[:-1] + step[-1]

    def newton_step(
        self, coef: np.ndarray, active: np.ndarray, slopes: np.ndarray, curvatures: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        rows = self._X
        if not active.all():
            rows, slopes, curvatures = rows[np.flatnonzero(active)], slopes[active], curvatures[active]
        # Eliminating the intercept centres the rows, which removes the Hessian's one very large eigenvalue.
        total = max(curvatures.sum(), 1e-12)
        mean = rows.T @ curvatures / total
        gradient = np.r_[coef[:-1] + rows.T @ slopes, slopes.sum()]
        inverse_diagonal: Any = 1.0
        # For flags in more columns than rows, such as terms, preconditioning slows the search down.
        if not self._is_binary or self._X.shape[0] > self._X.shape[1]:
            squares = mean if self._is_binary else (rows.power(2) if issparse(rows) else rows**2).T @ curvatures / total
            inverse_diagonal = 1 / (1 + PRECONDITIONING * total * np.maximum(squares - mean**2, 0))
        step = conjugate_gradients(
            self._hessian_product(rows, curvatures, mean),
            lambda residual: inverse_diagonal * residual,
            mean * gradient[-1] - gradient[:-1],
        )
        return gradient, np.r_[step, -gradient[-1] / total - mean @ step]

    def _hessian_product(self, rows: Any, curvatures: np.ndarray, mean: np.ndarray) -> Product:
        if not issparse(rows):
            return lambda vector: vector + rows.T @ (curvatures * (rows @ vector - mean @ vector))
        # With unsigned indices, numba skips its check for negative ones.
        indices, values = rows.indices.view(f"u{rows.indices.itemsize}"), None if self._is_binary else rows.data
        n_blocks = max(1, min(8, rows.nnz // max(_BLOCK_CELLS, 4 * len(mean))))
        pieces = blocks(len(curvatures), 1 + len(curvatures) // n_blocks)

        def product(vector: np.ndarray) -> np.ndarray:
            shift = mean @ vector

            def of_block(block: slice) -> np.ndarray:
                return _sparse_product(rows.indptr[block.start :], indices, values, curvatures[block], vector, shift)

            return sum(in_parallel(of_block, pieces), vector)

        return product


@kernel
def _sparse_product(
    starts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray | None,
    curvatures: np.ndarray,
    vector: np.ndarray,
    shift: float,
) -> np.ndarray:
    """Return `X.T @ (curvatures * (X @ vector - shift))` for a CSR matrix X. Without `values`, they are all 1.

    Both products are done in one pass, while each row is in the cache.
    """
    result, one = np.zeros_like(vector), np.uintp(1)
    for row in range(len(curvatures)):
        start, stop = np.uintp(starts[row]), np.uintp(starts[row + 1])
        # Two accumulators, so that the processor can overlap the additions.
        first, second, cell = -shift, 0.0, start
        while cell + one < stop:
            first += vector[indices[cell]] * (1.0 if values is None else values[cell])
            second += vector[indices[cell + one]] * (1.0 if values is None else values[cell + one])
            cell += one + one
        if cell < stop:
            first += vector[indices[cell]] * (1.0 if values is None else values[cell])
        product = curvatures[row] * (first + second)
        for each in range(start, stop):
            result[indices[each]] += product * (1.0 if values is None else values[each])
    return result
