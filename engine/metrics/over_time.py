"""A detector's scores in one period of time, and summaries of many periods."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from baserate.engine.metrics.decisions import Decisions
from baserate.engine.metrics.intervals import Interval
from baserate.engine.metrics.operating import Counts
from baserate.engine.metrics.rows import ScoredRows

RATES = ("f1", "recall", "fpr")


@dataclass(frozen=True)
class PeriodScores:
    name: str
    counts: Counts
    f1_interval: Interval | None
    new_rows: Counts  # of the rows that repeat no training row; without design effects

    @classmethod
    def of(cls, name: str, rows: ScoredRows) -> Self:
        if rows.times is not None and rows.times.min() == rows.times.max():
            rows = replace(rows, times=None)  # equal times say nothing about bursts
        flagged = rows.predicted > 0
        decisions = Decisions(rows, flagged.astype(np.int16), max(int(rows.labels.max()) + 1, 2), binary=True)
        new_rows = Counts.of(flagged[~rows.seen], rows.labels[~rows.seen] > 0)
        return cls(name, decisions.counts, decisions.all_intervals["f1"], new_rows)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        interval = stored["f1_interval"] and tuple(stored["f1_interval"])
        return cls(stored["name"], Counts(**stored["counts"]), interval, Counts(**stored["new_rows"]))

    def value(self, rate: str) -> float | None:
        """Return one of RATES, or None if the period lacks the class that it needs."""
        value: float | None = getattr(self.counts, rate)
        return value

    def interval(self, rate: str) -> Interval | None:
        if self.value(rate) is None:
            return None
        return self.f1_interval if rate == "f1" else getattr(self.counts, f"{rate}_interval")


def area_under_time(values: Sequence[float | None]) -> float | None:
    """Return the AUT of Pendlebury et al.: the trapezoid mean over the periods. Those without a value are skipped."""
    known = np.array([value for value in values if value is not None])
    if len(known) < 2:
        return float(known[0]) if len(known) else None
    return float(np.mean(known[1:] + known[:-1]) / 2)


def first_below(values: Sequence[float | None], floor: float) -> int | None:
    """Return the index of the first value under the floor, or None if there is none."""
    return next((index for index, value in enumerate(values) if value is not None and value < floor), None)
