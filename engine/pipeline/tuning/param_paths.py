"""How one fit, at the largest value of a parameter, answers for all its smaller values."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Refit = Callable[[int], Any]


@dataclass(frozen=True)
class ParamPath:
    param: str
    # The evidence for each value in turn. The very same array twice means that nothing changed.
    class_scores: Callable[[Any, np.ndarray, Sequence[int], Refit], Iterator[np.ndarray]]


def _depths(model: Any, X: np.ndarray, depths: Sequence[int], refit: Refit) -> Iterator[np.ndarray]:
    deepest, votes = max(tree.depth for tree in model.trees_), None
    for depth, before in zip(depths, [-1, *depths], strict=False):
        votes = votes if votes is not None and before >= deepest else model.votes(X, model.trees_, depth)
        yield votes


def _boosted_trees(model: Any, X: np.ndarray, lengths: Sequence[int], refit: Refit) -> Iterator[np.ndarray]:
    return (model.votes(X, model.trees_[:length]) for length in lengths)


def _rounds(model: Any, X: np.ndarray, lengths: Sequence[int], refit: Refit) -> Iterator[np.ndarray]:
    return (model.after_rounds(X, length) for length in lengths)


def _neighbours(model: Any, X: np.ndarray, counts: Sequence[int], refit: Refit) -> Iterator[np.ndarray]:
    nearest = model.neighbours(X)
    return (model.votes(nearest[:, :count], count) for count in counts)


def _iteration_limits(model: Any, X: np.ndarray, limits: Sequence[int], refit: Refit) -> Iterator[np.ndarray]:
    converged = model.class_scores(X)
    return (converged if model.n_iter_ <= limit else refit(limit).class_scores(X) for limit in limits)


PARAM_PATHS = {
    "dtree": ParamPath("max_depth", _depths),
    "rforest": ParamPath("max_depth", _depths),
    "ada": ParamPath("n_estimators", _boosted_trees),
    "knn": ParamPath("n_neighbors", _neighbours),
    "linsvc": ParamPath("max_iter", _iteration_limits),
    "binlr": ParamPath("max_iter", _iteration_limits),
    "lightgbm": ParamPath("n_estimators", _rounds),
}
