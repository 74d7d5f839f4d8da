"""An experiment's rows and columns after the split. All its models and scalers share them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.engine.core.experiment import Experiment
from baserate.engine.core.grouping import unique_first_seen
from baserate.engine.core.parts import Part, group_has_part


@dataclass(frozen=True, eq=False)
class SplitData:
    table: pl.DataFrame  # the columns that the model sees
    identifiers: frozenset[str]
    classes: tuple[str, ...]
    has_benign: bool
    labels: np.ndarray
    parts: np.ndarray
    groups: np.ndarray  # ids of rows that are equal or nearly so in the default features
    model_groups: np.ndarray  # likewise, in the columns that the model gets
    duplicate_ids: np.ndarray  # rows that share an id give the model exactly the same input
    entities: np.ndarray | None  # such as users or hosts
    weights: np.ndarray  # of the training rows; above 1 where a budget sampled them
    notes: tuple[str, ...]
    experiment: Experiment  # without a model or a scaler
    datasets: tuple[Dataset, ...]  # the dataset and any test dataset, for features that need their other columns
    keeps_text: bool = False  # the model encodes categories by itself

    def rows(self, part: Part) -> np.ndarray:
        return np.flatnonzero(self.parts == part)

    def classes_in(self, part: Part) -> np.ndarray:
        return np.flatnonzero(np.bincount(self.labels[self.parts == part]))

    @cached_property
    def seen(self) -> np.ndarray:
        """For each row, whether it duplicates a training row."""
        return group_has_part(self.parts, self.model_groups, Part.TRAIN)

    @cached_property
    def copies(self) -> np.ndarray:
        """The duplicate ids that intervals allow for: whichever of `groups` and `model_groups` has fewer ids."""
        return min(self.groups, self.model_groups, key=lambda groups: np.count_nonzero(np.bincount(groups)))

    @cached_property
    def times(self) -> np.ndarray | None:
        if not any(dataset.time_column for dataset in self.datasets):
            return None
        return np.concatenate([dataset.times_or_nat for dataset in self.datasets])

    def split_as(self, parts: np.ndarray) -> Self:
        """Return the same rows with other parts, and no weights."""
        return replace(self, parts=parts, weights=np.ones(np.count_nonzero(parts == Part.TRAIN)))

    def collapsed(self, rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Merge duplicates of the same class into one row with their total weight. Return the rows and weights."""
        _, keys = np.unique(self.duplicate_ids[rows].astype(np.int64) << 16 | self.labels[rows], return_inverse=True)
        first, inverse = unique_first_seen(keys)
        return rows[first], np.bincount(inverse, weights)
