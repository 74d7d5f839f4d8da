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
    groups: np.ndarray  # of equal rows, by the default features, whatever is kept or dropped
    model_groups: np.ndarray  # likewise, by the columns that the model gets
    duplicate_ids: np.ndarray  # rows that share a number are exactly the same to the model
    entities: np.ndarray | None  # such as users or hosts
    weights: np.ndarray  # of the training rows; above 1 where a budget sampled them
    notes: tuple[str, ...]
    experiment: Experiment  # without a model or a scaler
    datasets: tuple[Dataset, ...]  # whose rows these are, one after the other; for features that look at other columns

    def rows(self, part: Part) -> np.ndarray:
        return np.flatnonzero(self.parts == part)

    @cached_property
    def seen(self) -> np.ndarray:
        return group_has_part(self.parts, self.model_groups, Part.TRAIN)

    @cached_property
    def copies(self) -> np.ndarray:
        """The groups that intervals allow for: of the two kinds of equal rows, the one that joins more."""
        return min(self.groups, self.model_groups, key=lambda groups: np.count_nonzero(np.bincount(groups)))

    @cached_property
    def times(self) -> np.ndarray | None:
        if not any(dataset.time_column for dataset in self.datasets):
            return None
        pieces = [
            np.full(len(dataset), np.datetime64("NaT", "us")) if dataset.times is None else dataset.times
            for dataset in self.datasets
        ]
        return np.concatenate(pieces)

    def split_as(self, parts: np.ndarray) -> Self:
        return replace(self, parts=parts, weights=np.ones(np.count_nonzero(parts == Part.TRAIN)))

    def collapsed(self, rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One of each set of equal rows of a class, weighing as much as the set."""
        _, keys = np.unique(self.duplicate_ids[rows].astype(np.int64) << 16 | self.labels[rows], return_inverse=True)
        first, place = unique_first_seen(keys)
        return rows[first], np.bincount(place, weights)
