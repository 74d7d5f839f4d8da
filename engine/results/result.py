"""The Result of a run. Every metric and plot derives from it, so only a new experiment needs a new fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from scipy.special import expit

from baserate.datasets.dataset import Dataset, Provenance
from baserate.engine.core.experiment import Experiment
from baserate.engine.core.grouping import sorted_distinct
from baserate.engine.core.parts import MIN_DISTINCT_TEST_ROWS, Part
from baserate.engine.metrics.alerts import Timeline
from baserate.engine.metrics.curve import Curve
from baserate.engine.metrics.rows import ScoredRows
from baserate.engine.metrics.table import METRICS
from baserate.engine.results.traffic import Traffic
from baserate.engine.results.tuning import Tuning

Status = Literal["done", "failed", "cancelled", "unsuitable"]
OWN_DECISION = "the model's own decision"
ScoreKind = Literal["probability", "log-odds", "other"]


def repeat_id(result_id: str, repeat: int) -> str:
    """Return the id of one repeat of a run, given that of any of its repeats. The first has no suffix."""
    first = result_id.partition("-")[0]
    return f"{first}-{repeat}" if repeat else first


@dataclass(frozen=True)
class Origin:
    """The identity of the dataset behind a result."""

    name: str
    fingerprint: str
    provenance: Provenance
    rows: int
    noun: str
    has_labels: bool = True

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        return cls(
            dataset.name, dataset.fingerprint, dataset.provenance, len(dataset), dataset.noun, dataset.has_labels
        )


@dataclass(frozen=True, eq=False)
class PartScores(ScoredRows):
    """The validation rows or the test rows, with their curve."""

    curve: Curve

    @cached_property
    def distinct_by_class(self) -> np.ndarray:
        return np.bincount(sorted_distinct(self.groups.astype(np.int64) << 16 | self.labels) & 0xFFFF)

    @cached_property
    def has_too_few_rows(self) -> bool:
        # The first 1,000 rows nearly always have enough distinct ones, which saves sorting them all.
        return all(len(np.unique(groups)) < MIN_DISTINCT_TEST_ROWS for groups in (self.groups[:1_000], self.groups))


@dataclass(frozen=True, eq=False)
class Predictions:
    """The split and the scores of a finished run. Rows of a separate test dataset come after the source's rows."""

    classes: tuple[str, ...]
    has_benign: bool  # if so, it is class 0
    parts: np.ndarray
    labels: np.ndarray
    validation: PartScores
    test: PartScores
    repeats: ScoredRows
    validation_repeats: ScoredRows
    own_rule: str = OWN_DECISION  # names the rule that gave `predicted`
    score_kind: ScoreKind = "other"
    traffic: Traffic | None = None  # None if the test rows have no times, or there is no benign class

    def rows(self, part: Part) -> np.ndarray:
        return np.flatnonzero(self.parts == part)

    @property
    def has_probabilities(self) -> bool:
        return self.has_benign and self.score_kind != "other"

    def as_probabilities(self, curve: Curve) -> Curve:
        """Return a curve of these scores with probabilities as its thresholds. Needs `has_probabilities`."""
        return replace(curve, thresholds=expit(curve.thresholds)) if self.score_kind == "log-odds" else curve

    def score_metric(self, key: str, curve: Curve) -> float | None:
        """Compute a metric that needs no threshold, on a curve of these scores."""
        metric = METRICS[key]
        assert metric.from_curve
        if not metric.needs_probabilities:
            return metric.from_curve(curve)
        return metric.from_curve(self.as_probabilities(curve)) if self.has_probabilities and len(curve.tp) else None

    @cached_property
    def trained_by_class(self) -> np.ndarray:
        return np.bincount(self.labels[self.parts == Part.TRAIN], minlength=len(self.classes))

    @property
    def calibration(self) -> PartScores:
        """The rows that thresholds are set on: the validation rows, or the test rows if there are none."""
        return self.validation if len(self.validation) else self.test

    @property
    def test_and_repeats(self) -> tuple[ScoredRows, ScoredRows]:
        return self.test, self.repeats

    @property
    def calibration_and_repeats(self) -> tuple[ScoredRows, ScoredRows]:
        return (self.validation, self.validation_repeats) if len(self.validation) else self.test_and_repeats

    @property
    def can_meet_a_budget(self) -> bool:
        """Whether the rows that set thresholds cover some time, so that their alerts a day can be counted."""
        if self.traffic is None:
            return False
        return bool(self.traffic.validation_seconds if len(self.validation) else self.traffic.test_seconds)

    @cached_property
    def test_timeline(self) -> Timeline:
        """The test rows and then their repeats. Needs `traffic`."""
        assert self.traffic
        return _timeline(self.test_and_repeats, self.traffic.test_seconds)

    @cached_property
    def calibration_timeline(self) -> Timeline:
        """The rows that a budget's threshold is set on. Needs `traffic`."""
        assert self.traffic
        if not len(self.validation):
            return self.test_timeline
        return _timeline(self.calibration_and_repeats, self.traffic.validation_seconds)


def _timeline(pieces: Sequence[ScoredRows], seconds: float) -> Timeline:
    names = ("times", "pairs", "labels", "scores")
    times, pairs, labels, scores = (np.concatenate([each.arrays[name] for each in pieces]) for name in names)
    return Timeline(times, pairs, labels, scores, seconds)


@dataclass(frozen=True, eq=False)
class Result:
    id: str
    experiment: Experiment
    origin: Origin
    test_origin: Origin | None
    status: Status
    predictions: Predictions | None = None
    reason: str = ""  # why there are no predictions
    features: tuple[str, ...] = ()
    params: dict[str, Any] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)  # prepare, tune, fit, predict
    tuning: Tuning | None = None
    notes: tuple[str, ...] = ()
    approximate: bool = False
    is_same_traffic: bool = False  # the test data is another release or sample of the training data's capture
    versions: dict[str, str] = field(default_factory=dict)
    finished: str = ""  # ISO 8601, UTC
    storage_problem: str = ""  # a message for the user; never stored
    is_unsaved: bool = False  # storing it failed

    @property
    def done(self) -> Predictions:
        """The predictions. Raises ValueError if the run did not finish."""
        if self.predictions is None:
            raise ValueError(f"The run is {self.status}: {self.reason}")
        return self.predictions

    @property
    def model_seconds(self) -> float:
        return sum(seconds for stage, seconds in self.seconds.items() if stage != "prepare")

    @property
    def test_offset(self) -> int:
        """The index at which the test dataset's rows start; 0 without a separate test dataset."""
        return self.origin.rows if self.test_origin else 0

    @property
    def has_test_labels(self) -> bool:
        return (self.test_origin or self.origin).has_labels

    @property
    def is_binary(self) -> bool:
        return self.experiment.task == "binary"

    @property
    def marks(self) -> list[str]:
        """The caveats to show wherever the result appears, such as "simulated" or "preview"."""
        provenances = {origin.provenance for origin in (self.origin, self.test_origin) if origin}
        marks: list[str] = [*sorted(provenances - {"real"})]
        is_limited = self.experiment.rows or self.experiment.train_share < 1
        if self.experiment.preview:
            marks.append("preview")
        elif self.predictions is not None and is_limited and (self.predictions.parts == Part.SPARE).any():
            marks.append("sampled")
        if self.approximate:
            marks.append("approximate")
        return marks
