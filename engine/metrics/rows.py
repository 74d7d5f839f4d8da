"""Rows with their labels, scores and predictions, and the design effects of rates over them."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from baserate.engine.metrics.clusters import ClusteredRows
from baserate.engine.metrics.operating import Counts

BENIGN, ATTACKS = 0, -1  # labels for `design_effect`; ATTACKS pools every attack class


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """A model's scores and predictions for some rows, in dataset order."""

    labels: np.ndarray  # indices into Result.classes, in a binary task too
    scores: np.ndarray  # higher for a likelier attack
    predicted: np.ndarray  # 0 or 1 in a binary task, else a class
    top_attack: np.ndarray  # the likeliest attack class, used when a threshold overrides `predicted`
    groups: np.ndarray  # duplicates have the same id
    seen: np.ndarray  # the row duplicates a training row
    times: np.ndarray | None
    entities: np.ndarray | None
    pairs: np.ndarray | None  # ids of the source and destination; see Traffic

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def arrays(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(ScoredRows)}

    def take(self, rows: np.ndarray) -> ScoredRows:
        taken = {name: array[rows] for name, array in self.arrays.items() if array is not None}
        return ScoredRows(**self.arrays | taken)

    def joined(self, other: ScoredRows) -> ScoredRows:
        arrays = self.arrays
        for name, array in other.arrays.items():
            arrays[name] = None if array is None else np.concatenate([arrays[name], array])
        return ScoredRows(**arrays)

    @cached_property
    def _clustered(self) -> dict[int, tuple[np.ndarray, ClusteredRows]]:
        return {}

    def design_effect(self, label: int, flagged: np.ndarray) -> float:
        """Return the design effect of the flagged fraction of one class, or of ATTACKS. `flagged` covers all rows."""
        if label not in self._clustered:
            rows = np.flatnonzero(self.labels > 0 if label == ATTACKS else self.labels == label)
            subset = self.take(rows)
            scores = _ranks_within_class(subset) if label == ATTACKS else subset.scores
            self._clustered[label] = rows, ClusteredRows(scores, subset.groups, subset.times, subset.entities)
        rows, clustered = self._clustered[label]
        return clustered.design_effect(flagged[rows]) if len(rows) else 1.0

    def counts(self, flagged: np.ndarray) -> Counts:
        return replace(
            Counts.of(flagged, self.labels > 0),
            attack_effect=self.design_effect(ATTACKS, flagged),
            benign_effect=self.design_effect(BENIGN, flagged),
        )


def _ranks_within_class(rows: ScoredRows) -> np.ndarray:
    """Rank the scores from 0 to 1 within each class.

    With raw scores, the lowest would all belong to one hard attack and would look like one long burst.
    """
    if np.count_nonzero(np.bincount(rows.labels)) < 2:
        return rows.scores
    score = pl.col("score")
    ranks = ((score.rank() - 0.5) / score.len()).over("label")
    return pl.DataFrame({"score": rows.scores, "label": rows.labels}).select(ranks).to_series().to_numpy()
