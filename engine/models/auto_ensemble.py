"""A time-limited model search: fit candidates on part of the training rows, and average the best of them."""

import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.special import softmax

from baserate.engine.core.parallel import quietly, report
from baserate.engine.core.stratify import assign_groups
from baserate.engine.features.scalers import signed_log
from baserate.engine.features.vocabulary import most_informative
from baserate.engine.models.base import Classifier, ProbabilisticClassifier
from baserate.engine.models.linear.estimators import LogisticRegression
from baserate.engine.models.trees.estimators import AdaBoost, RandomForest, TreeModel
from baserate.engine.models.trees.lightgbm_model import LightGBM

_TREE_FEATURES = 500  # how many columns of a sparse matrix the tree models get, as a dense matrix
_SELECTION_ROUNDS = 12


def _candidates(rng: np.random.Generator) -> Iterator[Classifier]:
    """Yield each model family with standard settings, then models with random hyperparameters, forever."""
    yield from (LogisticRegression(tol=1e-3), RandomForest(50), LightGBM(), AdaBoost(learning_rate=0.6))
    while True:
        yield LightGBM(int(rng.integers(50, 300)), 10 ** rng.uniform(-1.4, -0.6), int(rng.integers(8, 128)), 5)
        yield LogisticRegression(10 ** rng.uniform(-1.5, 2), tol=1e-3)
        yield RandomForest(50, max_features=rng.uniform(0.05, 0.4), random_state=int(rng.integers(1 << 30)))


class AutoEnsemble(ProbabilisticClassifier):
    """Greedy ensemble selection (Caruana et al., 2004), by Brier score on a holdout of 25% of the rows."""

    accepts_sparse = True

    def __init__(self, candidates: int = 10, seconds: float = 60.0, random_state: int | None = 0):
        self.candidates = candidates
        self.seconds = seconds
        self.random_state = random_state

    def _fit(self, X: Any, y: np.ndarray, weights: np.ndarray) -> None:
        rng, deadline = np.random.default_rng(self.random_state), time.monotonic() + self.seconds
        is_holdout = assign_groups(y, np.arange(len(y)), np.array([0.75, 0.25]), rng) == 1
        train = np.flatnonzero(~is_holdout)
        holdout = np.flatnonzero(is_holdout) if is_holdout.any() else train
        self.tree_features_ = most_informative(X[train], y[train], _TREE_FEATURES) if issparse(X) else None
        tried: list[Classifier] = []
        probas = []
        for model in islice(_candidates(rng), self.candidates):
            report("searching", len(tried) / self.candidates)
            with quietly():
                tried.append(model.fit(self._preprocess(model, X[train]), y[train], weights[train]))
            probas.append(self._proba(model, X[holdout]))
            if time.monotonic() > deadline:
                break
        residuals = np.array(probas) - np.eye(len(self.classes_))[y[holdout]]
        model_weights = _select_ensemble(residuals, weights[holdout])
        self.members_ = [(model, weight) for model, weight in zip(tried, model_weights, strict=True) if weight]
        blend = ", ".join(f"{weight:.0%} {type(model).__name__}" for model, weight in self.members_)
        self.notes_ = [f"Tried {len(tried)} of {self.candidates} candidates, and kept {blend}."]
        if len(tried) < self.candidates:
            self.notes_.append(f"The search hit its {self.seconds:g} s limit, so results may differ between machines.")

    @property
    def n_parameters_(self) -> int:
        return sum(model.n_parameters_ for model, _ in self.members_)

    def _preprocess(self, model: Classifier, X: Any) -> Any:
        if issparse(X):
            return X[:, self.tree_features_].toarray() if isinstance(model, TreeModel) else X
        return signed_log(X) if isinstance(model, LogisticRegression) else X

    def _proba(self, model: Classifier, X: Any) -> np.ndarray:
        scores = model.class_scores(self._preprocess(model, X))
        return scores if isinstance(model, ProbabilisticClassifier) else softmax(scores, axis=1)

    def class_scores(self, X: Any) -> np.ndarray:
        return np.sum([weight * self._proba(model, X) for model, weight in self.members_], axis=0)


def _select_ensemble(residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each candidate's ensemble weight, by greedy selection with replacement.

    `residuals` has shape (candidates, rows, classes): predicted probabilities minus one-hot labels.
    """
    picks, total = np.zeros(len(residuals)), np.zeros(residuals.shape[1:])
    for _ in range(_SELECTION_ROUNDS):
        best = (((total + residuals) ** 2).sum(axis=2) @ weights).argmin()
        picks[best] += 1
        total += residuals[best]
    return picks / _SELECTION_ROUNDS
