"""The predictions of one decision rule on some rows, with their confusion matrix, metrics and intervals."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from baserate.engine.metrics.confusion import ClassCounts, cell_indices, none_if_nan
from baserate.engine.metrics.intervals import Interval, metric_intervals
from baserate.engine.metrics.operating import Counts
from baserate.engine.metrics.rows import ScoredRows
from baserate.engine.metrics.table import WITH_INTERVALS


def matrix_metrics(matrix: np.ndarray, binary: bool) -> dict[str, float | None]:
    return {name: none_if_nan(value) for name, value in ClassCounts.of_matrix(matrix).metrics(binary).items()}


@dataclass(frozen=True, eq=False)
class Decisions:
    rows: ScoredRows
    predicted: np.ndarray
    classes: int
    binary: bool

    @cached_property
    def by_class(self) -> np.ndarray:
        """Row counts by true and predicted class. True attack classes stay separate even in a binary task."""
        shape = self.classes, 2 if self.binary else self.classes
        cells = cell_indices(self.rows.labels, self.predicted, shape[1])
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    @cached_property
    def matrix(self) -> np.ndarray:
        return np.array([self.by_class[0], self.by_class[1:].sum(axis=0)]) if self.binary else self.by_class

    @cached_property
    def counts(self) -> Counts:
        return self.rows.counts(self.predicted > 0)

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        return matrix_metrics(self.matrix, self.binary)

    @cached_property
    def design_effects(self) -> list[float]:
        """The design effect of each class's recall."""
        # High scores go with an error for a benign row, and with a hit for an attack.
        is_hit = self.predicted > 0 if self.binary else self.predicted == self.rows.labels
        flagged = np.where(self.rows.labels == 0, self.predicted > 0, is_hit)
        return [self.rows.design_effect(label, flagged) for label in range(self.classes)]

    @cached_property
    def all_intervals(self) -> Mapping[str, Interval | None]:
        effects = [self.counts.benign_effect, self.counts.attack_effect] if self.binary else self.design_effects
        return metric_intervals(self.matrix, np.array(effects), self.binary)

    @property
    def intervals(self) -> Mapping[str, Interval | None]:
        return {name: self.all_intervals[name] for name in WITH_INTERVALS}
