"""Decision tree, random forest, bagging and AdaBoost. All use the same tree builder."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from baserate.engine.core.parallel import blocks, in_parallel, report
from baserate.engine.models.distances import dense
from baserate.engine.models.trees.binned_classifier import BinnedClassifier
from baserate.engine.models.trees.binning import Bins
from baserate.engine.models.trees.tree import Tree
from baserate.engine.models.trees.tree_builder import BinnedData, build_tree

Size = int | float | str | None  # a count, a fraction, "sqrt", or None for all
_BLOCK_CELLS = 1 << 19  # of the rows that are scored at once, so that they stay in the cache


def _resolve_size(size: Size, total: int) -> int:
    if size is None:
        return total
    if isinstance(size, str):
        return math.isqrt(total)
    return min(size, total) if isinstance(size, int) else max(1, int(size * total))


@lru_cache(maxsize=16)
def _poisson_quantiles(mean: float) -> np.ndarray:
    """Return 65,536 evenly spaced quantiles of a Poisson distribution, for sampling by table lookup."""
    cumulative = np.cumsum(math.exp(-mean) * np.cumprod(np.r_[1, mean / np.arange(1, 20)]))
    return np.searchsorted(cumulative, (np.arange(1 << 16) + 0.5) / (1 << 16)).astype(np.uint8)


def _bootstrap(weights: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """Return each row's count in a Poisson bootstrap sample. A row of weight n is drawn as often as n rows would be."""
    # Most rows have weight 1, and for those a lookup table is ten times faster than `rng.poisson`.
    uniform = rng.integers(1 << 16, size=len(weights), dtype=np.uint16)
    counts = _poisson_quantiles(fraction).take(uniform).astype(np.float64)
    weighted = np.flatnonzero(weights != 1)
    counts[weighted] = rng.poisson(weights[weighted] * fraction)
    return counts if counts.any() else weights


class TreeModel(BinnedClassifier):
    """Base class for the tree models."""

    random_state: int | None

    def _fit_bins(self, bins: Bins, y: np.ndarray, weights: np.ndarray) -> None:
        rows = BinnedData(bins, y.astype(np.int16), len(self.classes_))
        self.trees_ = self._grow(rows, weights, np.random.default_rng(self.random_state))

    def _grow(self, rows: BinnedData, weights: np.ndarray, rng: np.random.Generator) -> list[Tree]:
        raise NotImplementedError

    @property
    def n_parameters_(self) -> int:
        return sum(len(tree.child) for tree in self.trees_)

    def class_scores(self, X: Any) -> np.ndarray:
        return self.average_proba(X, self.trees_)

    def average_proba(self, X: Any, trees: list[Tree], max_depth: int = 1 << 30) -> np.ndarray:
        """Return the class probabilities from the given trees, each truncated at `max_depth`."""
        proba = np.zeros((X.shape[0], len(self.classes_)))

        def score_block(block: slice) -> None:
            rows = dense(X[block])
            for tree in trees:
                tree.add_proba(rows, proba[block], max_depth)

        in_parallel(score_block, blocks(X.shape[0], min(2_048, max(256, _BLOCK_CELLS // X.shape[1]))))
        return proba / proba.sum(axis=1, keepdims=True)


class DecisionTree(TreeModel):
    def __init__(self, max_depth: int | None = None, max_features: Size = None, random_state: int | None = 0):
        self.max_depth = max_depth
        self.max_features = max_features
        self.random_state = random_state

    def _grow(self, rows: BinnedData, weights: np.ndarray, rng: np.random.Generator) -> list[Tree]:
        per_split = _resolve_size(self.max_features, self.n_features_in_)
        return [build_tree(rows, weights, max_depth=self.max_depth, per_split=per_split, rng=rng)[0]]


class Stump(DecisionTree):
    def __init__(self, random_state: int | None = 0):
        super().__init__(max_depth=1, random_state=random_state)


class RandomForest(TreeModel):
    def __init__(
        self,
        n_estimators: int = 100,
        max_depth: int | None = None,
        max_features: Size = "sqrt",
        random_state: int | None = 0,
    ):
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.max_features = max_features
        self.random_state = random_state

    def _grow(self, rows: BinnedData, weights: np.ndarray, rng: np.random.Generator) -> list[Tree]:
        per_split = _resolve_size(self.max_features, self.n_features_in_)

        def build_one(rng: np.random.Generator) -> Tree:
            counts = _bootstrap(weights, 1.0, rng)
            return build_tree(rows, counts, max_depth=self.max_depth, per_split=per_split, rng=rng)[0]

        return in_parallel(build_one, rng.spawn(self.n_estimators), "fitting")


class Bagging(TreeModel):
    def __init__(
        self,
        n_estimators: int = 10,
        max_features: Size = 1.0,
        max_samples: float = 1.0,
        random_state: int | None = 0,
    ):
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.max_samples = max_samples
        self.random_state = random_state

    def _grow(self, rows: BinnedData, weights: np.ndarray, rng: np.random.Generator) -> list[Tree]:
        n_columns = len(rows.bins.columns)

        def build_one(rng: np.random.Generator) -> Tree:
            columns = rng.choice(n_columns, _resolve_size(self.max_features, n_columns), replace=False)
            counts = _bootstrap(weights, self.max_samples, rng)
            return build_tree(rows, counts, max_depth=None, columns=columns, rng=rng)[0]

        return in_parallel(build_one, rng.spawn(self.n_estimators), "fitting")


class AdaBoost(TreeModel):
    """SAMME (Zhu, Zou, Rosset and Hastie, 2009). A class's probability is its fraction of the weighted vote."""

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
        n_classes = rows.classes
        while len(trees) < self.n_estimators:
            weights = np.maximum(weights / weights.sum(), 1e-30)
            tree, leaves = build_tree(rows, weights, max_depth=self.max_depth, rng=rng)
            leaf_class = tree.shares.argmax(axis=1)
            is_wrong = leaf_class[leaves] != rows.y
            error = float((weights * is_wrong).sum())
            can_continue = 0 < error < 1 - 1 / n_classes  # neither perfect nor as bad as chance
            alpha = self.learning_rate * math.log((1 - error) / error * (n_classes - 1)) if can_continue else 1.0
            if can_continue or error == 0 or not trees:
                trees.append(replace(tree, shares=alpha * np.eye(n_classes)[leaf_class]))
            if not can_continue:
                break
            weights = np.where(is_wrong, weights, weights * math.exp(-alpha))
            report("fitting", len(trees) / self.n_estimators)
        return trees
