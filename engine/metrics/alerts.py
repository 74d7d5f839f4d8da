"""Alerts and episodes: rows grouped as an analyst would see them, and the threshold for a budget of false alerts."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from baserate.engine.core.deployment import AlertBudget
from baserate.engine.metrics.thresholds import threshold_above

SECONDS_A_DAY = 86_400
_MICROS = 1_000_000
_CURVE_POINTS = 30


@dataclass(frozen=True, eq=False)
class Groups:
    """Alerts or episodes. Each is a run of rows that share a key, in order of time."""

    rows: np.ndarray  # those of the first group, then those of the second, and so on
    starts: np.ndarray  # each group's position in `rows`

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts, append=len(self.rows))

    @property
    def first_rows(self) -> np.ndarray:
        return self.rows[self.starts]

    @property
    def last_rows(self) -> np.ndarray:
        return self.rows[self.starts + self.sizes - 1]

    def rows_of(self, group: int) -> np.ndarray:
        return self.rows[self.starts[group] : self.starts[group] + self.sizes[group]]

    def reduce(self, function: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Combine each group's values into one, as with np.add or np.maximum. `values` covers all rows."""
        return function.reduceat(values[self.rows], self.starts)


@dataclass(frozen=True, eq=False)
class Timeline:
    """Scored rows with their times. A row without a time is in no alert and no episode."""

    times: np.ndarray  # datetime64[us]
    pairs: np.ndarray  # rows with the same source and destination share a value
    labels: np.ndarray
    scores: np.ndarray
    seconds: float  # of observed traffic

    @cached_property
    def micros(self) -> np.ndarray:
        return self.times.view(np.int64)

    @cached_property
    def is_timed(self) -> np.ndarray:
        return ~np.isnat(self.times)

    @cached_property
    def _by_pair(self) -> np.ndarray:
        return self._sorted(self.is_timed, self.pairs)

    @cached_property
    def _attacks_by_class(self) -> np.ndarray:
        return self._sorted(self.is_timed & (self.labels > 0), self.labels)

    def _sorted(self, is_wanted: np.ndarray, keys: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(is_wanted)
        table = pl.DataFrame({"key": keys[rows], "time": self.micros[rows], "row": rows})
        return table.sort("key", "time", maintain_order=True)["row"].to_numpy()

    def _grouped(self, rows: np.ndarray, keys: np.ndarray, gap: float) -> Groups:
        is_start = np.ones(len(rows), bool)
        is_start[1:] = (np.diff(keys[rows]) != 0) | (np.diff(self.micros[rows]) > round(gap * _MICROS))
        return Groups(rows, np.flatnonzero(is_start))

    def alerts(self, flagged: np.ndarray, gap: float) -> Groups:
        """Group the flagged rows of each source and destination. A silence of more than `gap` seconds ends one."""
        return self._grouped(self._by_pair[flagged[self._by_pair]], self.pairs, gap)

    def episodes(self, gap: float) -> Groups:
        """Group the rows of each attack class in the same way."""
        return self._grouped(self._attacks_by_class, self.labels, gap)

    def per_day(self, count: int) -> float | None:
        return count * SECONDS_A_DAY / self.seconds if self.seconds else None

    @cached_property
    def _benign_alerts_by_gap(self) -> dict[float, tuple[np.ndarray, np.ndarray]]:
        return {}

    def benign_alerts(self, gap: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the benign rows' distinct scores from the highest, and the alerts that those rows raise at each.

        A row starts an alert at the thresholds that flag it, but flag no row of its pair in the `gap` before it.
        """
        if gap not in self._benign_alerts_by_gap:
            rows, gap_micros = self._by_pair[self.labels[self._by_pair] == 0], round(gap * _MICROS)
            # One clock for all pairs, on which every silence and every change of pair lasts just over the gap.
            steps = np.diff(self.micros[rows], prepend=0)
            steps[self._grouped(rows, self.pairs, gap).starts] = gap_micros + 1
            clock = np.cumsum(steps)
            levels, ranks = np.unique(-self.scores[rows], return_inverse=True)
            earlier = _lowest_before(ranks, np.searchsorted(clock, clock - gap_micros), len(levels))
            can_start = ranks < earlier
            changes = np.bincount(ranks[can_start], minlength=len(levels) + 1)
            changes -= np.bincount(earlier[can_start], minlength=len(levels) + 1)
            self._benign_alerts_by_gap[gap] = -levels, np.cumsum(changes)[:-1]
        return self._benign_alerts_by_gap[gap]

    def useful_levels(self, gap: float) -> int:
        """Return how many of `benign_alerts`' scores are worth flagging.

        Alerts merge as the threshold falls, until one endless alert holds everything. So stop where there are most
        alerts, and never flag most of the benign rows.
        """
        levels, counts = self.benign_alerts(gap)
        if not len(levels):
            return 0
        benign = self.scores[self.is_timed & (self.labels == 0)]
        median = np.partition(benign, (len(benign) - 1) // 2)[(len(benign) - 1) // 2]
        counts = counts[levels > median]
        return int(counts.argmax()) + 1 if len(counts) else 0

    @cached_property
    def _curves_by_gap(self) -> dict[float, tuple[np.ndarray, np.ndarray]]:
        return {}

    def caught_by_false_alerts(self, gap: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the false alerts and the episodes caught, at thresholds from just above every benign score down."""
        if gap not in self._curves_by_gap:
            levels, useful = self.benign_alerts(gap)[0], self.useful_levels(gap)
            chosen = np.unique(np.geomspace(1, useful + 1, _CURVE_POINTS).round().astype(np.int64) - 1)
            top_scores, is_attack = self.episodes(gap).reduce(np.maximum, self.scores), self.labels > 0
            points = []
            for unflagged in levels[chosen]:
                is_true = self.alerts(self.scores > unflagged, gap).reduce(np.logical_or, is_attack)
                points.append((np.count_nonzero(~is_true), np.count_nonzero(top_scores > unflagged)))
            false, caught = np.array(points).T
            self._curves_by_gap[gap] = false, caught
        return self._curves_by_gap[gap]

    def allowed_alerts(self, budget: AlertBudget) -> int:
        return math.floor(budget.per_day * self.seconds / SECONDS_A_DAY + 1e-9)

    def budget_threshold(self, budget: AlertBudget) -> float | None:
        """Return the threshold just before the benign rows first exceed the budget, or None if none can be set."""
        levels, counts = self.benign_alerts(budget.gap)
        if not len(levels):
            return None
        useful = self.useful_levels(budget.gap)
        over = np.flatnonzero(counts[:useful] > self.allowed_alerts(budget))
        unflagged = float(levels[over[0] if len(over) else useful])
        higher = self.scores[self.scores > unflagged]
        has_tied_attack = bool((self.scores[self.labels > 0] == unflagged).any())
        return threshold_above(unflagged, float(higher.min()) if len(higher) else None, has_tied_attack=has_tied_attack)


def _lowest_before(values: np.ndarray, window_starts: np.ndarray, empty: int) -> np.ndarray:
    """Return the minimum of values[window_starts[i]:i] for each i, or `empty`. Two spans of 2^k cover each window."""
    lowest, ends = np.full(len(values), empty), np.arange(len(values))
    lengths, span, minima = ends - window_starts, 1, values  # minima[i] is the minimum of values[i : i + span]
    while len(fitting := np.flatnonzero(lengths >= span)):
        chosen = fitting[lengths[fitting] < 2 * span]
        lowest[chosen] = np.minimum(minima[window_starts[chosen]], minima[chosen - span])
        minima, span = np.minimum(minima[:-span], minima[span:]), 2 * span
    return lowest
