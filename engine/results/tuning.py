"""The scores of a grid search, and the vote among metrics by which D'hooge et al. choose a point."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from baserate.datasets.common.params import Value

VOTING_METRICS = ("balanced_accuracy", "precision", "recall", "f1", "roc_auc")
TIE_BREAK = "Ties, on a metric or in the vote, go to the higher mean F1 and then to the earlier point in the grid."


@dataclass(frozen=True, eq=False)
class Tuning:
    axes: dict[str, list[Value]]
    folds: str  # describes how the folds were made
    scores: np.ndarray  # points x folds x VOTING_METRICS

    @cached_property
    def points(self) -> list[dict[str, Value]]:
        return [dict(zip(self.axes, values, strict=True)) for values in product(*self.axes.values())]

    @cached_property
    def means(self) -> np.ndarray:
        """Mean scores, points x VOTING_METRICS. Rounded, so that floating-point error cannot break a tie."""
        return self.scores.mean(axis=1).round(12)

    @cached_property
    def winners(self) -> dict[str, int]:
        """For each metric, the index of its best point."""
        f1 = self.means[:, VOTING_METRICS.index("f1")]
        return {
            name: int(np.lexsort((-f1, -means))[0]) for name, means in zip(VOTING_METRICS, self.means.T, strict=True)
        }

    @cached_property
    def chosen(self) -> int:
        """The index of the point that wins the most metrics."""
        votes = Counter(self.winners.values())
        return max(votes, key=lambda index: (votes[index], self.means[index, VOTING_METRICS.index("f1")], -index))
