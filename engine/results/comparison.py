"""Several runs side by side: which is best, and which others differ from it by more than noise."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from baserate.datasets.errors import InputError
from baserate.engine.core.deployment import Deployment
from baserate.engine.metrics.table import COMPARED_METRICS
from baserate.engine.results.difference import Difference, Pair, are_comparable, holm_corrected
from baserate.engine.results.jackknife import metric_on
from baserate.engine.results.repeats import RepeatedRun
from baserate.engine.results.result import Result

MIN_BENIGN_FOR_BOUNDED_AUC = 1_000  # with fewer, it rests on under ten rows and can tell few models apart
_ALIKE_ROWS = 0.98  # runs that share this much of their test rows can be read side by side

Verdict = Literal["best", "within noise", "worse", "better"]


@dataclass(frozen=True)
class Standing:
    """How a run stands against the best of those on the same test rows."""

    best: RepeatedRun
    difference: Difference | None = None  # the run's metric less the best's; None for the best itself

    @property
    def differs_from_best(self) -> bool | None:
        return self.difference.exceeds_noise if self.difference else False

    @property
    def verdict(self) -> Verdict | None:
        """None if there are no repeats to test with. "better" is possible, as validation rows choose the best."""
        if self.difference is None:
            return "best"
        if not self.differs_from_best:
            return None if self.differs_from_best is None else "within noise"
        assert self.difference.interval
        is_higher = sum(self.difference.interval) > 0
        return "better" if is_higher == COMPARED_METRICS[self.difference.metric].higher_is_better else "worse"


@dataclass(frozen=True, eq=False)
class Comparison:
    runs: Sequence[RepeatedRun]
    rank_by: str | None = None  # a metric, to rank and to test by

    @classmethod
    def of(cls, results: Sequence[Result], deployment: Deployment) -> Comparison:
        """Compare results that were not repeated."""
        return cls([RepeatedRun((result,), deployment) for result in results])

    @property
    def results(self) -> list[Result]:
        """The first repeat of each run."""
        return [run.first for run in self.runs]

    @property
    def finished(self) -> list[RepeatedRun]:
        return [run for run in self.runs if not run.unfinished]

    @property
    def repeats(self) -> int:
        return max(len(run.results) for run in self.runs)

    @cached_property
    def metric(self) -> str:
        """The metric that ranks and tests the runs. By default no threshold, and so no model's own cut, affects it."""
        if self.rank_by:
            return self.rank_by
        if not all(run.first.is_binary for run in self.runs):
            return "macro_f1"
        curves = [run.first.done.test.curve for run in self.finished]
        if curves and not any(curve.attacks for curve in curves):
            return "fpr"
        return "bounded_auc" if all(curve.benign >= MIN_BENIGN_FOR_BOUNDED_AUC for curve in curves) else "roc_auc"

    @cached_property
    def groups(self) -> list[list[RepeatedRun]]:
        """The finished runs, in groups that share their data, test rows and deployment. Each has its best first."""
        groups: list[list[RepeatedRun]] = []
        for run in self.finished:
            group = next((each for each in groups if _belong_together(each[0], run)), None)
            if group is None:
                groups.append([run])
            else:
                group.append(run)
        return [self._ranked(group) for group in groups]

    @cached_property
    def standings(self) -> dict[RepeatedRun, Standing]:
        """The standing of each run that has another to be compared with."""
        standings: dict[RepeatedRun, Standing] = {}
        for best, *others in (group for group in self.groups if len(group) > 1):
            differences = {}
            for run in others:
                with suppress(InputError):  # a later repeat has other test rows
                    differences[run] = Pair(run, best).difference(self.metric)
            corrected = zip(differences, holm_corrected(list(differences.values())), strict=True)
            standings |= {best: Standing(best)} | {run: Standing(best, each) for run, each in corrected}
        return standings

    def is_ranked_on_validation(self, group: Sequence[RepeatedRun]) -> bool:
        return all(each.ranking_score is not None for run in group for each in run.evaluations)

    def _ranked(self, group: list[RepeatedRun]) -> list[RepeatedRun]:
        if self.is_ranked_on_validation(group):
            ranked = sorted(group, key=self._validation_key, reverse=True)
        else:
            ranked = sorted(group, key=lambda run: self._signed_mean(run.values(self.metric)), reverse=True)
        return sorted(ranked, key=lambda run: len(run.results) == 1)  # nothing can be tested against a single fit

    @cached_property
    def groups_on_unlike_rows(self) -> list[list[RepeatedRun]]:
        """The groups whose runs set different repeats aside, as when a dropped column made rows equal."""
        sizes = ([len(run.first.done.test) for run in group] for group in self.groups)
        return [group for group, each in zip(self.groups, sizes, strict=True) if min(each) < _ALIKE_ROWS * max(each)]

    def _validation_key(self, run: RepeatedRun) -> tuple[float, float]:
        """Return what ranks a run on its validation rows, averaged over its repeats. Ties go to ROC-AUC."""
        values: list[float | None] = []
        for each in run.evaluations:
            rows = each.predictions.validation
            if self.rank_by or self.metric not in each.validation_metrics:
                values.append(metric_on(each, rows, self.metric, run.deployment.base_rate))
            else:
                values.append(each.validation_metrics[self.metric])
        return self._signed_mean(values), float(np.mean([each.ranking_key[1] for each in run.evaluations]))

    def _signed_mean(self, values: Sequence[float | None]) -> float:
        """Return a number that is higher for a better run, and lowest if the metric is undefined."""
        mean = float(np.array(values, np.float64).mean())
        if np.isnan(mean):
            return -np.inf
        return mean if COMPARED_METRICS[self.metric].higher_is_better else -mean


def _belong_together(one: RepeatedRun, other: RepeatedRun) -> bool:
    # Validation scores on different training data cannot be ranked. A file of scores names no training data.
    origins = {run.first.origin.fingerprint for run in (one, other) if run.first.features}
    return len(origins) <= 1 and one.deployment == other.deployment and are_comparable(one.first, other.first)
