"""The decision tree, the random forest, bagging and AdaBoost, on one grower."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from baserate.engine.core.parallel import blocks, in_parallel, report
from baserate.engine.models.base import ProbabilisticClassifier
from baserate.engine.models.trees.binning import Bins, bin_columns
from baserate.engine.models.trees.tree_builder import BinnedData, Tree, build_tree

Amount = int | float | str | None  # a count, a share, "sqrt", or None for all


def _count(amount: Amount, total: int) -> int:
    if amount is None:
        return total
    if isinstance(amount, str):
        return math.isqrt(total)
    return min(amount, total) if isinstance(amount, int) else max(1, int(amount * total))


@lru_cache(maxsize=16)
def _poisson_quantiles(mean: float) -> np.ndarray:
    cumulative = np.cumsum(math.exp(-mean) * np.cumprod(np.r_[1, mean / np.arange(1, 20)]))
    return np.searchsorted(cumulative, (np.arange(1 << 16) + 0.5) / (1 << 16)).astype(np.uint8)


def _bootstrap(weights: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """How often each row is drawn. A row that stands for many is drawn as often as they would be."""
    # Most rows stand for themselves alone, and for those a table is ten times quicker than a draw.
    drawn = _poisson_quantiles(share).take(rng.integers(1 << 16, size=len(weights), dtype=np.uint16)).astype(np.float64)
    heavy = np.flatnonzero(weights != 1)
    drawn[heavy] = rng.poisson(weights[heavy] * share)
    return drawn if drawn.any() else weights


class TreeModel(ProbabilisticClassifier):
    """`fit` takes `bins=` so that several models can share one binning."""

    random_state: int | None

    def _fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray, bins: Bins | None = None) -> None:
        rng = np.random.default_rng(self.random_state)
        self.trees_ = self._grow(
            BinnedData(bins or bin_columns(X, y), y.astype(np.int16), len(self.classes_)), weights, rng
        )

    def _grow(self, rows: BinnedData, weights: np.ndarray, rng: np.random.Generator) -> list[Tree]:
        raise NotImplementedError

    @property
    def n_parameters_(self) -> int:
        return sum(len(tree.child) for tree in self.trees_)

    def class_scores(self, X: np.ndarray) -> np.ndarray:
        return self.votes(X, self.trees_)

    def votes(self, X: np.ndarray, trees: list[Tree], max_depth: int = 1 << 30) -> np.ndarray:
        votes = np.zeros((len(X), len(self.classes_)))

        def vote(block: slice) -> None:
            for tree in trees:
                tree.add_votes(X[block], votes[block], max_depth)

        in_parallel(vote, blocks(len(X), 1 << 11))
        return votes / votes.sum(axis=1, keepdims=True)


class DecisionTree(TreeModel):
    def __init__(self, max_depth: int | None = None, max_features: Amount = None, random_state: int | None = 0):
        self.max_depth = max_depth
        self.max_features = max_features
        self.random_state = random_state

    def _grow(self, rows: BinnedData, weights: np.ndarray, rng: np.random.Generator) -> list[Tree]:
        per_split = _count(self.max_features, self.n_features_in_)
        return [build_tree(rows, weights, max_depth=self.max_depth, per_split=per_split, rng=rng)[0]]


class Stump(DecisionTree):
    def __init__(self, random_state: int | None = 0):
        super().__init__(max_depth=1, random_state=random_state)


class RandomForest(TreeModel):
    def __init__(
        self,
        n_estimators: int = 100,
        max_depth: int | None = None,
        max_features: Amount = "sqrt",
        random_state: int | None = 0,
    ):
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.max_features = max_features
        self.random_state = random_state

    def _grow(self, rows: BinnedData, weights: np.ndarray, rng: np.random.Generator) -> list[Tree]:
        per_split = _count(self.max_features, self.n_features_in_)

        def one_tree(rng: np.random.Generator) -> Tree:
            drawn = _bootstrap(weights, 1.0, rng)
            return build_tree(rows, drawn, max_depth=self.max_depth, per_split=per_split, rng=rng)[0]

        return in_parallel(one_tree, rng.spawn(self.n_estimators), "fitting")


class Bagging(TreeModel):
    def __init__(
        self,
        n_estimators: int = 10,
        max_features: Amount = 1.0,
        max_samples: float = 1.0,
        random_state: int | None = 0,
    ):
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.max_samples = max_samples
        self.random_state = random_state

    def _grow(self, rows: BinnedData, weights: np.ndarray, rng: np.random.Generator) -> list[Tree]:
        useful = len(rows.bins.columns)

        def one_tree(rng: np.random.Generator) -> Tree:
            columns = rng.choice(useful, _count(self.max_features, useful), replace=False)
            drawn = _bootstrap(weights, self.max_samples, rng)
            return build_tree(rows, drawn, max_depth=None, columns=columns, rng=rng)[0]

        return in_parallel(one_tree, rng.spawn(self.n_estimators), "fitting")


class AdaBoost(TreeModel):
    """SAMME (Zhu, Zou, Rosset and Hastie, 2009). Its probabilities are shares of the weighted vote."""

    def __init__(
        self,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        max_depth: int = 3,
        random_state: int | None = 0,
    ):
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.random_state = random_state

    def _grow(self, rows: BinnedData, weights: np.ndarray, rng: np.random.Generator) -> list[Tree]:
        trees: list[Tree] = []
        classes = rows.classes
        while len(trees) < self.n_estimators:
            weights = np.maximum(weights / weights.sum(), 1e-30)
            tree, leaves = build_tree(rows, weights, max_depth=self.max_depth, rng=rng)
            output = tree.shares.argmax(axis=1)
            wrong = output[leaves] != rows.y
            error = float((weights * wrong).sum())
            can_go_on = 0 < error < 1 - 1 / classes
            say = self.learning_rate * math.log((1 - error) / error * (classes - 1)) if can_go_on else 1.0
            if can_go_on or error == 0 or not trees:
                trees.append(replace(tree, shares=say * np.eye(classes)[output]))
            if not can_go_on:
                break
            weights = np.where(wrong, weights, weights * math.exp(-say))
            report("fitting", len(trees) / self.n_estimators)
        return trees
