"""Speed up tuning: fit once at the largest value of a parameter, and derive the scores for its smaller values."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Refit = Callable[[int], Any]  # fits a new model with the given value of the parameter


@dataclass(frozen=True)
class ParamPath:
    """A parameter whose values can all be scored from one fitted model, and the function that does so."""

    param: str
    # Yields the class scores for each value, in order. Yielding the same array object again means no change.
    class_scores: Callable[[Any, np.ndarray, Sequence[int], Refit], Iterator[np.ndarray]]


def _by_depth(model: Any, X: np.ndarray, depths: Sequence[int], refit: Refit) -> Iterator[np.ndarray]:
    deepest, proba = max(tree.depth for tree in model.trees_), None
    for depth, previous_depth in zip(depths, [-1, *depths], strict=False):
        if proba is None or previous_depth < deepest:  # past the deepest tree, a higher limit changes nothing
            proba = model.average_proba(X, model.trees_, depth)
        yield proba


def _by_tree_count(model: Any, X: np.ndarray, counts: Sequence[int], refit: Refit) -> Iterator[np.ndarray]:
    return (model.average_proba(X, model.trees_[:count]) for count in counts)


def _by_boosting_round(model: Any, X: np.ndarray, counts: Sequence[int], refit: Refit) -> Iterator[np.ndarray]:
    return (model.predict_proba_at(X, count) for count in counts)


def _by_neighbour_count(model: Any, X: np.ndarray, counts: Sequence[int], refit: Refit) -> Iterator[np.ndarray]:
    nearest = model.find_neighbours(X)
    return (model.vote(nearest[:, :count], count) for count in counts)


def _by_max_iter(model: Any, X: np.ndarray, limits: Sequence[int], refit: Refit) -> Iterator[np.ndarray]:
    scores = model.class_scores(X)
    return (scores if model.n_iter_ <= limit else refit(limit).class_scores(X) for limit in limits)


PARAM_PATHS = {
    "dtree": ParamPath("max_depth", _by_depth),
    "rforest": ParamPath("max_depth", _by_depth),
    "ada": ParamPath("n_estimators", _by_tree_count),
    "knn": ParamPath("n_neighbors", _by_neighbour_count),
    "linsvc": ParamPath("max_iter", _by_max_iter),
    "binlr": ParamPath("max_iter", _by_max_iter),
    "lightgbm": ParamPath("n_estimators", _by_boosting_round),
}
