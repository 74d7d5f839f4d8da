"""The alerts that a decision rule raises on some rows, and the episodes of attack that they catch."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from baserate.engine.core.deployment import Deployment
from baserate.engine.metrics.alerts import Groups, Timeline
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.result import Result
from baserate.engine.results.traffic import Traffic

_SPLITS_THAT_KEEP_EPISODES = ("forward", "given", "prefix")


@dataclass(frozen=True, eq=False)
class Alerts:
    timeline: Timeline
    traffic: Traffic
    classes: tuple[str, ...]
    flagged: np.ndarray
    gap: float
    has_labels: bool  # if not, no alert is known to be false
    whole_classes: np.ndarray = field(default_factory=lambda: np.arange(0))  # the split leaves their episodes whole

    @cached_property
    def groups(self) -> Groups:
        return self.timeline.alerts(self.flagged, self.gap)

    def __len__(self) -> int:
        return len(self.groups)

    @cached_property
    def attack_rows(self) -> np.ndarray:
        """How many of each alert's rows are attacks."""
        return self.groups.reduce(np.add, self.timeline.labels > 0)

    @cached_property
    def false(self) -> int | None:
        return int(np.count_nonzero(self.attack_rows == 0)) if self.has_labels else None

    @property
    def precision(self) -> float | None:
        return 1 - self.false / len(self) if self.false is not None and len(self) and len(self.episodes) else None

    @property
    def false_per_day(self) -> float | None:
        return None if self.false is None else self.timeline.per_day(self.false)

    @cached_property
    def by_time(self) -> np.ndarray:
        """The alerts' indices, earliest first. Users see them numbered from 1 in this order."""
        return np.argsort(self.timeline.micros[self.groups.first_rows], kind="stable")

    @cached_property
    def episodes(self) -> Groups:
        return self.timeline.episodes(self.gap)

    @cached_property
    def flagged_in_episode(self) -> np.ndarray:
        return self.episodes.reduce(np.add, self.flagged)

    @property
    def episodes_caught(self) -> int:
        return int(np.count_nonzero(self.flagged_in_episode))

    @cached_property
    def is_whole(self) -> np.ndarray:
        """For each episode, whether it starts in these rows and has no row in another part of the split."""
        micros, first, last = self.timeline.micros, self.episodes.first_rows, self.episodes.last_rows
        labels = self.timeline.labels[first]
        is_cut = self.traffic.has_other_rows(labels, micros[first] - round(self.gap * 1e6), micros[last])
        return np.isin(labels, self.whole_classes) & ~is_cut

    @cached_property
    def delays(self) -> np.ndarray:
        """Seconds from each episode's first row to its first flagged row. NaN if it is missed or not whole."""
        micros = self.timeline.micros
        first_flagged = self.episodes.reduce(np.minimum, np.where(self.flagged, micros, np.iinfo(np.int64).max))
        is_known = self.is_whole & (self.flagged_in_episode > 0)
        return np.where(is_known, first_flagged - micros[self.episodes.first_rows], np.nan) / 1e6

    @property
    def median_delay(self) -> float | None:
        known = self.delays[~np.isnan(self.delays)]
        return float(np.median(known)) if len(known) else None

    def to_json(self) -> dict[str, Any]:
        return {
            "count": len(self),
            "false": self.false,
            "precision": self.precision,
            "per_day": self.timeline.per_day(len(self)),
            "false_per_day": self.false_per_day,
            "episodes": len(self.episodes) if self.has_labels else None,
            "episodes_caught": self.episodes_caught if self.has_labels else None,
            "episodes_with_delay": int(np.count_nonzero(~np.isnan(self.delays))),
            "median_delay_seconds": self.median_delay,
            "flagged_rows": len(self.groups.rows),
            "rows_without_time": int(np.count_nonzero(~self.timeline.is_timed)),
            "observed_seconds": self.timeline.seconds,
            "gap_seconds": self.gap,
            "by_address": self.traffic.has_addresses,
        }


def alerts_of(result: Result, deployment: Deployment) -> Alerts | None:
    """Return the alerts on the test rows and their repeats, which an analyst gets too. None without times."""
    predictions, experiment = result.done, result.experiment
    if predictions.traffic is None:
        return None
    evaluation = evaluate(result, deployment.rule)
    flagged = np.concatenate([evaluation.flagged(rows) for rows in predictions.test_and_repeats])
    keeps_episodes = result.test_origin or experiment.split in _SPLITS_THAT_KEEP_EPISODES
    whole = [label for label, name in enumerate(predictions.classes) if keeps_episodes or name in experiment.hold_out]
    return Alerts(
        timeline=predictions.test_timeline,
        traffic=predictions.traffic,
        classes=predictions.classes,
        flagged=flagged,
        gap=deployment.alert_gap,
        has_labels=result.has_test_labels,
        whole_classes=np.array(whole, int),
    )
