"""Newton steps where there are too many columns for a Hessian: conjugate gradients, from products with the rows."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from scipy.sparse.linalg import LinearOperator, cg

from baserate.engine.core.kernels import kernel

_ROUGHLY = 0.1  # an exact step is wasted while the active rows still change


class WideSystem:
    def __init__(self, X: Any) -> None:
        self._X = csr_array(X) if issparse(X) or np.count_nonzero(X) < X.size / 4 else X
        self._is_binary = issparse(self._X) and bool((self._X.data == 1).all())
        self.centre = np.zeros(X.shape[1])

    def times(self, step: np.ndarray) -> np.ndarray:
        return self._X @ step[:-1] + step[-1]

    def step(
        self, weights: np.ndarray, active: np.ndarray, slopes: np.ndarray, curvatures: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        rows, slopes, curvatures = self._X[np.flatnonzero(active)], slopes[active], curvatures[active]
        columns = rows.T
        # Eliminating the intercept centres the rows, which takes away the Hessian's one huge direction.
        total = max(curvatures.sum(), 1e-12)
        mean = columns @ curvatures / total
        gradient = np.r_[weights[:-1] + columns @ slopes, slopes.sum()]

        def curved(vector: np.ndarray) -> np.ndarray:
            if not self._is_binary:
                return vector + columns @ (curvatures * (rows @ vector - mean @ vector))
            # Unsigned places spare numba its check for negative ones.
            places = rows.indices.view(f"u{rows.indices.itemsize}")
            return _curved_binary(rows.indptr, places, curvatures, vector, mean @ vector)

        hessian = LinearOperator((len(mean),) * 2, curved, dtype=float)
        step = cg(hessian, mean * gradient[-1] - gradient[:-1], rtol=_ROUGHLY, maxiter=500)[0]
        return gradient, np.r_[step, -gradient[-1] / total - mean @ step]


@kernel
def _curved_binary(
    starts: np.ndarray, places: np.ndarray, curvatures: np.ndarray, vector: np.ndarray, shift: float
) -> np.ndarray:
    """Both products with a row of ones and zeros, while it is in the cache."""
    curved = vector.copy()
    for row in range(len(curvatures)):
        ones = places[starts[row] : starts[row + 1]]
        half = len(ones) // 2
        front, back = ones[:half], ones[half:]
        # Two sums, so that one addition need not wait for the other.
        first, second = -shift, vector[back[-1]] if len(ones) % 2 else 0.0
        for at in range(half):
            first += vector[front[at]]
            second += vector[back[at]]
        product = curvatures[row] * (first + second)
        for place in ones:
            curved[place] += product
    return curved
