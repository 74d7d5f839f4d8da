"""Newton steps by conjugate gradients, for data with too many columns to build the Hessian."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse, vstack
from scipy.sparse.linalg import LinearOperator, cg

from baserate.datasets.common.kernels import kernel
from baserate.engine.core.parallel import blocks, in_parallel

_BLOCK_ROWS = 2_048
_MAX_DENSITY = 0.25
_CG_TOLERANCE = 0.1  # loose, because an exact step is wasted while the set of active rows still changes
_PRECONDITIONING = 0.01  # the weight of the Hessian's diagonal beside the identity


def usual_values(X: np.ndarray) -> np.ndarray | None:
    """Return each column's usual value, or None unless most cells hold it. Scaled flags are sparse around theirs."""
    sample = X[:: max(1, len(X) // 500)]
    usual = np.sort(sample, axis=0)[len(sample) // 2]
    return usual if np.mean(sample != usual) < _MAX_DENSITY else None


def _sparse_differences(X: np.ndarray, usual: np.ndarray) -> csr_array:
    cells = np.flatnonzero(usual != X)
    columns, starts = cells % X.shape[1], np.searchsorted(cells, X.shape[1] * np.arange(len(X) + 1))
    values = X.ravel()[cells] - usual[columns]
    return csr_array((values, columns.astype(np.int32), starts.astype(np.int32)), X.shape)


class ConjugateGradientSolver:
    """Computes approximate Newton steps from Hessian-vector products. Same interface as the Cholesky solver."""

    def __init__(self, X: Any) -> None:
        self._X, self.centre = X, np.zeros(X.shape[1])
        if issparse(X):
            self._X = csr_array(X)
        elif (usual := usual_values(X)) is not None:
            parts = in_parallel(lambda block: _sparse_differences(X[block], usual), blocks(len(X), _BLOCK_ROWS))
            self._X, self.centre = vstack(parts, format="csr"), usual
        self._is_binary = issparse(self._X) and bool((self._X.data == 1).all())

    def margins(self, step: np.ndarray) -> np.ndarray:
        return self._X @ step[:-1] + step[-1]

    def newton_step(
        self, coef: np.ndarray, active: np.ndarray, slopes: np.ndarray, curvatures: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        rows, slopes, curvatures = self._X[np.flatnonzero(active)], slopes[active], curvatures[active]
        columns = rows.T
        # Eliminating the intercept centres the rows, which removes the Hessian's one very large eigenvalue.
        total = max(curvatures.sum(), 1e-12)
        mean = columns @ curvatures / total
        gradient = np.r_[coef[:-1] + columns @ slopes, slopes.sum()]

        def hessian_product(vector: np.ndarray) -> np.ndarray:
            if not self._is_binary:
                return vector + columns @ (curvatures * (rows @ vector - mean @ vector))
            # With unsigned indices, numba skips its check for negative ones.
            indices = rows.indices.view(f"u{rows.indices.itemsize}")
            return _binary_hessian_product(rows.indptr, indices, curvatures, vector, mean @ vector)

        hessian = LinearOperator((len(mean),) * 2, hessian_product, dtype=float)
        scaling = None
        # For flags the diagonal is known for free. With more columns than rows, using it slows CG down.
        if self._is_binary and self._X.shape[0] > self._X.shape[1]:
            inverse = 1 / (1 + _PRECONDITIONING * total * mean * (1 - mean))
            scaling = LinearOperator(hessian.shape, lambda vector: inverse * vector, dtype=float)
        step = cg(hessian, mean * gradient[-1] - gradient[:-1], rtol=_CG_TOLERANCE, maxiter=500, M=scaling)[0]
        return gradient, np.r_[step, -gradient[-1] / total - mean @ step]


@kernel
def _binary_hessian_product(
    indptr: np.ndarray, indices: np.ndarray, curvatures: np.ndarray, vector: np.ndarray, shift: float
) -> np.ndarray:
    """Return `vector + X.T @ (curvatures * (X @ vector - shift))` for a CSR matrix X of zeros and ones.

    Both products are done in one pass, while each row is in the cache.
    """
    result = vector.copy()
    for row in range(len(curvatures)):
        columns = indices[indptr[row] : indptr[row + 1]]
        half = len(columns) // 2
        front, back = columns[:half], columns[half:]
        # Two accumulators, so that the processor can overlap the additions.
        first = -shift
        second = vector[back[-1]] if len(columns) % 2 else 0.0
        for i in range(half):
            first += vector[front[i]]
            second += vector[back[i]]
        product = curvatures[row] * (first + second)
        for column in columns:
            result[column] += product
    return result
