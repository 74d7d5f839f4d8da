"""Scored rows, and the rates that can be taken over them."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from baserate.engine.metrics.clusters import ClusteredRows
from baserate.engine.metrics.operating import Counts

BENIGN, ATTACKS = 0, -1  # in place of a class: the two sides of a binary task


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """What the model said of some rows, in the order of the data."""

    labels: np.ndarray  # indices into Result.classes, in a binary task too
    scores: np.ndarray  # higher for a likelier attack
    predicted: np.ndarray  # 0 or 1 in a binary task, else a class
    top_attack: np.ndarray  # the likeliest attack, for when a threshold overrules `predicted`
    groups: np.ndarray  # equal rows share a number
    seen: np.ndarray  # an equal row was trained on
    times: np.ndarray | None
    entities: np.ndarray | None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def arrays(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(ScoredRows)}

    def take(self, rows: np.ndarray) -> "ScoredRows":
        taken = {name: array[rows] for name, array in self.arrays.items() if array is not None}
        return ScoredRows(**self.arrays | taken)

    def joined(self, other: "ScoredRows") -> "ScoredRows":
        arrays = self.arrays
        for name, theirs in other.arrays.items():
            arrays[name] = None if theirs is None else np.concatenate([arrays[name], theirs])
        return ScoredRows(**arrays)

    @cached_property
    def _clustered(self) -> dict[int, tuple[np.ndarray, ClusteredRows]]:
        return {}

    def design_effect(self, label: int, flagged: np.ndarray) -> float:
        """Of the fraction of one class, or of all ATTACKS, that is flagged. `flagged` has a value for every row."""
        if label not in self._clustered:
            rows = np.flatnonzero(self.labels > 0 if label == ATTACKS else self.labels == label)
            own = self.take(rows)
            scores = _ranks_within_class(own) if label == ATTACKS else own.scores
            self._clustered[label] = rows, ClusteredRows(scores, own.groups, own.times, own.entities)
        rows, clustered = self._clustered[label]
        return clustered.design_effect(flagged[rows]) if len(rows) else 1.0

    def counts(self, flagged: np.ndarray) -> Counts:
        return replace(
            Counts.of(flagged, self.labels > 0),
            attack_effect=self.design_effect(ATTACKS, flagged),
            benign_effect=self.design_effect(BENIGN, flagged),
        )


def _ranks_within_class(rows: ScoredRows) -> np.ndarray:
    """From 0 to 1. Otherwise the lowest scores would be one hard attack's, and look like one long burst."""
    if np.count_nonzero(np.bincount(rows.labels)) < 2:
        return rows.scores
    score = pl.col("score")
    ranks = ((score.rank() - 0.5) / score.len()).over("label")
    return pl.DataFrame({"score": rows.scores, "label": rows.labels}).select(ranks).to_series().to_numpy()
