"""An approximate RBF SVM: a linear SVM on the Nystroem features of a few hundred landmarks.

In many independent columns, random rows are poor landmarks. So only the first are random, and the others are moved to
where they lower the loss most, much as in Burges's reduced sets (1996).
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from baserate.engine.core.grouping import unique_first_seen
from baserate.engine.core.parallel import blocks, in_parallel, portion
from baserate.engine.models.distances import dense, squared_distances
from baserate.engine.models.linear.estimators import fit_one_vs_rest
from baserate.engine.models.linear.newton import Solution, squared_hinge

BLOCK_ROWS = 1_024
_ROUNDS = 3  # the landmarks are added in this many equal parts
_SAMPLE_ROWS = 10_000  # on which they are chosen
_MOVES = 3


@dataclass(frozen=True, eq=False)
class Landmarks:
    points: np.ndarray
    gamma: float

    def kernel(self, X: Any, dtype: type = np.float32) -> np.ndarray:
        """Return the RBF kernel between the rows of `X` and the landmarks."""
        exponent = squared_distances(X, self.points)
        exponent *= -self.gamma
        exponent = exponent.clip(-40, None, out=exponent).astype(dtype, copy=False)  # clipped to avoid slow denormals
        return np.exp(exponent, out=exponent)

    @cached_property
    def whitening(self) -> np.ndarray:
        """The matrix that turns a row's kernel values into its features."""
        eigenvalues, eigenvectors = np.linalg.eigh(self.kernel(self.points, np.float64))
        is_kept = eigenvalues > 1e-7 * eigenvalues[-1]
        return eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept])

    def features(self, X: Any) -> np.ndarray:
        whitening = self.whitening.astype(np.float32)
        features = np.empty((X.shape[0], whitening.shape[1]), np.float32)
        in_parallel(
            lambda block: np.matmul(self.kernel(X[block]), whitening, out=features[block]),
            blocks(len(features), BLOCK_ROWS),
        )
        return features


@dataclass(frozen=True, eq=False)
class NystroemSVM:
    landmarks: Landmarks
    coef: np.ndarray  # landmarks x models; there is one model for two classes, and otherwise one for each class
    intercept: np.ndarray

    def margins(self, X: Any) -> np.ndarray:
        return self.landmarks.kernel(X) @ self.coef + self.intercept


def fit(X: Any, y: np.ndarray, costs: np.ndarray, gamma: float, count: int, rng: np.random.Generator) -> NystroemSVM:
    """Fit with `count` landmarks. A row's cost is C times its weight."""
    if len(y) <= count:
        return _fit_on(Landmarks(dense(X), gamma), X, y, costs, None)
    sample, sample_costs = _sample(y, costs, rng)
    sample_X, sample_y = X[sample], y[sample]
    first, *later = map(len, np.array_split(np.arange(count), min(_ROUNDS, count)))
    landmarks = Landmarks(dense(X[rng.choice(len(y), first, replace=False, p=costs / costs.sum())]), gamma)
    model = None
    with portion("choosing landmarks", 0, 1):
        for added in later:
            model = _fit_on(landmarks, sample_X, sample_y, sample_costs, model)
            new_points = _new_landmarks(model, sample_X, sample_y, sample_costs, added, rng)
            landmarks = replace(landmarks, points=np.vstack([landmarks.points, new_points]))
    return _fit_on(landmarks, X, y, costs, model)


def _sample(y: np.ndarray, costs: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Draw rows by their costs, with at least one of each class. Return them, and costs that undo the sampling."""
    if len(y) <= _SAMPLE_ROWS:
        return np.arange(len(y)), costs
    chances = np.minimum(1, _SAMPLE_ROWS * costs / costs.sum())
    chances[unique_first_seen(y)[0]] = 1
    rows = np.flatnonzero(rng.random(len(y)) < chances)
    return rows, costs[rows] / chances[rows]


def _fit_on(landmarks: Landmarks, X: Any, y: np.ndarray, costs: np.ndarray, start: NystroemSVM | None) -> NystroemSVM:
    """`start` is a model on some of these landmarks, from which the solver needs fewer steps."""
    starts = []
    if start:
        coefs = (start.landmarks.kernel(landmarks.points, np.float64) @ start.coef).T @ landmarks.whitening
        starts = [Solution(coef, intercept, 0, False) for coef, intercept in zip(coefs, start.intercept, strict=True)]
    solutions = fit_one_vs_rest(landmarks.features(X), y, costs, costs, squared_hinge, 100, 1e-4, starts)
    coef = landmarks.whitening @ np.array([solution.coef for solution in solutions]).T
    return NystroemSVM(landmarks, coef, np.array([solution.intercept for solution in solutions]))


def _new_landmarks(
    model: NystroemSVM, X: Any, y: np.ndarray, costs: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Start at rows that the model gets wrong, and move each point to where the objective's gradient is steeper."""
    n_models = len(model.intercept)
    signs = np.where(y[:, None] == (np.arange(n_models) if n_models > 1 else 1), 1.0, -1.0)
    margins = np.concatenate(in_parallel(lambda block: model.margins(X[block]), blocks(len(y), BLOCK_ROWS)))
    slopes = costs[:, None] * signs * squared_hinge(signs * margins)[1]
    sizes = np.abs(slopes).ravel()
    if not sizes.any():
        return np.empty((0, X.shape[1]))
    cells = rng.choice(len(sizes), min(count, int(np.count_nonzero(sizes))), replace=False, p=sizes / sizes.sum())
    rows, models = np.divmod(cells, n_models)
    # The gradient for a new landmark's coefficient is a weighted sum of its kernel values: with the rows for the loss,
    # and with the other landmarks for the penalty.
    active = np.flatnonzero(slopes.any(axis=1))
    terms = [(X[active[block]], slopes[active[block]]) for block in blocks(len(active), BLOCK_ROWS)]
    terms.append((model.landmarks.points, model.coef))

    def steepness_at(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient's size at each point, and the direction in which that grows."""
        candidates = replace(model.landmarks, points=points)

        def sums(term: tuple[Any, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            centres, weights = term
            weighted = candidates.kernel(centres) * weights[:, models]
            return weighted.sum(axis=0), centres.T @ weighted

        gradient, pull = (reduce(np.add, each) for each in zip(*in_parallel(sums, terms), strict=True))
        return np.abs(gradient), np.sign(gradient)[:, None] * (pull.T - gradient[:, None] * points)

    points = dense(X[rows])
    steepness, directions = steepness_at(points)
    distances = np.full(len(points), 0.5 / np.sqrt(model.landmarks.gamma))  # about half the kernel's width
    for _ in range(_MOVES):
        moved = points + (distances / np.linalg.norm(directions, axis=1).clip(1e-100))[:, None] * directions
        new_steepness, new_directions = steepness_at(moved)
        is_better = new_steepness > steepness
        points[is_better], directions[is_better] = moved[is_better], new_directions[is_better]
        steepness = np.maximum(steepness, new_steepness)
        distances[~is_better] /= 4
    return points
