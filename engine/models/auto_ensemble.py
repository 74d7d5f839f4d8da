"""An automatic search with a budget: try some models on a part of the training rows, and blend the best."""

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

_DENSE_TERMS = 500  # what the forests get of sparse features
_BLENDED = 12


def _candidates(rng: np.random.Generator) -> Iterator[Classifier]:
    """Each family with its usual settings first, and then with drawn ones."""
    yield from (LogisticRegression(tol=1e-3), RandomForest(50), LightGBM(), AdaBoost(learning_rate=0.6))
    while True:
        yield LightGBM(int(rng.integers(50, 300)), 10 ** rng.uniform(-1.4, -0.6), int(rng.integers(8, 128)), 5)
        yield LogisticRegression(10 ** rng.uniform(-1.5, 2), tol=1e-3)
        yield RandomForest(50, max_features=rng.uniform(0.05, 0.4), random_state=int(rng.integers(1 << 30)))


class AutoEnsemble(ProbabilisticClassifier):
    """Greedy ensemble selection (Caruana et al., 2004) by the Brier score on a held-back quarter."""

    accepts_sparse = True

    def __init__(self, candidates: int = 10, seconds: float = 60.0, random_state: int | None = 0):
        self.candidates = candidates
        self.seconds = seconds
        self.random_state = random_state

    def _fit(self, X: Any, y: np.ndarray, weights: np.ndarray) -> None:
        rng, deadline = np.random.default_rng(self.random_state), time.monotonic() + self.seconds
        held = assign_groups(y, np.arange(len(y)), np.array([0.75, 0.25]), rng) == 1
        fitted_on, held = np.flatnonzero(~held), np.flatnonzero(held if held.any() else ~held)
        self.terms_ = most_informative(X[fitted_on], y[fitted_on], _DENSE_TERMS) if issparse(X) else None
        tried: list[Classifier] = []
        shares = []
        for model in islice(_candidates(rng), self.candidates):
            report("searching", len(tried) / self.candidates)
            with quietly():
                tried.append(model.fit(self._input(model, X[fitted_on]), y[fitted_on], weights[fitted_on]))
            shares.append(self._shares(model, X[held]))
            if time.monotonic() > deadline:
                break
        votes = _blend(np.array(shares) - np.eye(len(self.classes_))[y[held]], weights[held])
        self.members_ = [(model, vote) for model, vote in zip(tried, votes, strict=True) if vote]
        blend = ", ".join(f"{vote:.0%} {type(model).__name__}" for model, vote in self.members_)
        self.notes_ = [f"Tried {len(tried)} of {self.candidates} candidates, and kept {blend}."]
        if len(tried) < self.candidates:
            self.notes_.append(f"The budget of {self.seconds:g} s ended the search, so another machine may differ.")

    @property
    def n_parameters_(self) -> int:
        return sum(model.n_parameters_ for model, _ in self.members_)

    def _input(self, model: Classifier, X: Any) -> Any:
        if issparse(X):
            return X[:, self.terms_].toarray() if isinstance(model, TreeModel) else X
        return signed_log(X) if isinstance(model, LogisticRegression) else X

    def _shares(self, model: Classifier, X: Any) -> np.ndarray:
        class_scores = model.class_scores(self._input(model, X))
        return class_scores if isinstance(model, ProbabilisticClassifier) else softmax(class_scores, axis=1)

    def class_scores(self, X: Any) -> np.ndarray:
        return np.sum([vote * self._shares(model, X) for model, vote in self.members_], axis=0)


def _blend(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each candidate's share of the vote, from its errors by row and class."""
    picks, total = np.zeros(len(errors)), np.zeros(errors.shape[1:])
    for _ in range(_BLENDED):
        best = (((total + errors) ** 2).sum(axis=2) @ weights).argmin()
        picks[best] += 1
        total += errors[best]
    return picks / _BLENDED
