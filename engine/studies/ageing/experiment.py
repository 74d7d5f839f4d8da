"""The study's measurements. Each is cached, so that only what an option changes is done again."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.datasets.source import Source
from baserate.engine.core.experiment import Experiment
from baserate.engine.core.kernels import blas_threads
from baserate.engine.core.parallel import stage
from baserate.engine.core.parts import Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.features.encoding import FeatureEncoder
from baserate.engine.metrics.operating import Counts
from baserate.engine.metrics.over_time import PeriodScores, area_under_time
from baserate.engine.models.registry import MODELS
from baserate.engine.pipeline.job import Job, plan
from baserate.engine.pipeline.over_time import Retraining, ScoredPeriod, score_over_time
from baserate.engine.pipeline.prepare import prepare_split
from baserate.engine.pipeline.suitability import check_features
from baserate.engine.storage.study_cache import StudyCache
from baserate.engine.studies.ageing import paper
from baserate.engine.studies.ageing.drift import MovedFeature, moved_features
from baserate.engine.studies.ageing.periods import Timeline, make_timeline
from baserate.engine.studies.ageing.training import Refitter, has_only_flags, lasting_encoder
from baserate.engine.studies.study import StudySettings

_cache = StudyCache("baserate.engine.studies.ageing")


@dataclass(frozen=True)
class Run:
    """One way to retrain, followed through all the periods."""

    periods: list[PeriodScores]
    labels: int  # bought after the first fit, and used
    # For each period, each attack class in it: its index, whether it is new to the model, its rows, and those caught.
    classes: list[list[tuple[int, bool, int, int]]]

    def values(self, rate: str) -> list[float | None]:
        return [period.value(rate) for period in self.periods]

    def aut(self, rate: str = "f1") -> float | None:
        return area_under_time(self.values(rate))

    @property
    def new_rows_aut(self) -> float | None:
        return area_under_time([period.new_rows.f1 for period in self.periods])


@dataclass(frozen=True, eq=False)
class Ageing:
    """A model and a timeline. The rows are prepared only when something is not in the cache."""

    job: Job  # on a random split
    timeline: Timeline

    @property
    def _key(self) -> tuple[str, str, int]:
        return self.job.id, self.timeline.unit, len(self.timeline.training)

    @cached_property
    def _split_data(self) -> SplitData:
        check_features(self.job)
        return prepare_split(self.job)

    @cached_property
    def _encoder(self) -> FeatureEncoder | None:
        return lasting_encoder(self.job, self._split_data)

    def run(self, retraining: Retraining) -> Run:
        if retraining.strategy == "never":
            retraining = Retraining()
        elif retraining.strategy == "all":
            retraining = Retraining("all", delay=retraining.delay)
        stored = _cache.memoize((self._key, asdict(retraining)), lambda: asdict(self.follow(retraining)))
        return Run(list(map(PeriodScores.from_json, stored["periods"])), stored["labels"], stored["classes"])

    def follow(self, retraining: Retraining) -> Run:
        """Like `run`, without the cache."""
        periods, classes, training_rows = [], [], []
        with blas_threads():
            for scored in self._scored_periods(retraining):
                periods.append(PeriodScores.of(scored.period.name, scored.rows))
                classes.append(_counts_by_class(scored))
                training_rows.append(scored.training_rows)
        return Run(periods, training_rows[-1] - training_rows[0], classes)

    def _scored_periods(self, retraining: Retraining) -> Iterator[ScoredPeriod]:
        tested, name = self.timeline.tested, paper.STRATEGIES[retraining.strategy]
        with stage(name, 0):
            train = Refitter(self.job, self._split_data, self._encoder)
        scored = score_over_time(self._split_data, self.timeline.training_rows, tested, train, retraining)
        for index, period in enumerate(tested):
            with stage(f"{name}: {period.name}", index / len(tested)):
                next_period = next(scored)
            yield next_period

    def random_split(self) -> Counts:
        """Return the counts of the same model on a random split of all rows."""

        def measure() -> dict[str, Any]:
            with stage("a random split", 0), blas_threads():
                split_data = self._split_data
                model = Refitter(self.job, split_data, self._encoder)(split_data.rows(Part.TRAIN))
                test = split_data.rows(Part.TEST)
                flagged = model.predict_rows(test, split_data.duplicate_ids).predicted > 0
            return asdict(Counts.of(flagged, split_data.labels[test] > 0))

        return Counts(**_cache.memoize((self.job.id, "random split"), measure))

    def moved_features(self, late_periods: int) -> list[MovedFeature]:
        """Return the features that differ most between the training span and the last periods."""

        def measure() -> list[dict[str, Any]]:
            late = np.sort(np.concatenate([period.rows for period in self.timeline.tested[-late_periods:]]))
            with stage("comparing features", 0):
                moved = moved_features(self._split_data, self._encoder, self.timeline.training_rows, late)
            return list(map(asdict, moved))

        return [MovedFeature(**each) for each in _cache.memoize((self._key, "moved", late_periods), measure)]


def _counts_by_class(scored: ScoredPeriod) -> list[tuple[int, bool, int, int]]:
    rows = scored.rows
    sizes, caught = np.bincount(rows.labels), np.bincount(rows.labels, rows.predicted)
    is_new = np.bincount(rows.labels, scored.is_new_class) > 0
    present = np.flatnonzero(sizes[1:]) + 1
    return [(int(label), bool(is_new[label]), int(sizes[label]), int(caught[label])) for label in present]


def set_up(settings: StudySettings, dataset: Dataset) -> Ageing:
    options = settings.options
    model, c = options["model"], options["c"]
    takes_c = "C" in MODELS[model].params
    if c is not None and not takes_c:
        raise InputError(f"{model} has no parameter C. Leave out --c, or choose an SVM or binlr.")
    if options["select"] and dataset.kind.is_table:
        raise InputError("Here --select is for apps and code. Leave a table's column out with --column COL=metadata.")
    timeline = _timeline(dataset, options["period"], options["train"])
    experiment = Experiment(
        Source(dataset.name),
        model,
        options["scaler"] or ("none" if _trains_on_flags(dataset, timeline) else "standard"),
        params=(("C", c or paper.C),) if takes_c else (),
        split="random",
        imbalance=options["imbalance"],
        select=options["select"],
        seed=options["seed"],
    )
    return _ageing(experiment, dataset, timeline)


_timeline = lru_cache(maxsize=1)(make_timeline)


@lru_cache(maxsize=1)
def _trains_on_flags(dataset: Dataset, timeline: Timeline) -> bool:
    """Later rows must not decide the scaler."""
    return dataset.kind.is_table and has_only_flags(dataset.table[dataset.columns("feature")][timeline.training_rows])


@lru_cache(maxsize=1)
def _ageing(experiment: Experiment, dataset: Dataset, timeline: Timeline) -> Ageing:
    return Ageing(plan(experiment, dataset), timeline)
