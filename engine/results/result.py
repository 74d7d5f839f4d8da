"""The Result. Every metric and plot derives from it, so nothing but a new experiment refits."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from baserate.datasets.dataset import Dataset, Provenance
from baserate.datasets.kinds import KINDS
from baserate.engine.core.experiment import Experiment
from baserate.engine.core.parts import FEWEST_DISTINCT, Part
from baserate.engine.metrics.curve import Curve
from baserate.engine.metrics.rows import ScoredRows
from baserate.engine.results.tuning import Tuning

Status = Literal["done", "failed", "cancelled", "unsuitable"]
OWN_DECISION = "the model's own decision"


@dataclass(frozen=True)
class Origin:
    """What a result remembers of its data."""

    name: str
    fingerprint: str
    provenance: Provenance
    rows: int
    noun: str

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        return cls(dataset.name, dataset.fingerprint, dataset.provenance, len(dataset), dataset.noun)

    @property
    def is_capture(self) -> bool:
        return any(kind.is_stream for kind in KINDS.values() if kind.noun == self.noun)  # only the noun is stored


@dataclass(frozen=True, eq=False)
class PartScores(ScoredRows):
    """The validation rows or the test rows, with their curve."""

    curve: Curve

    @cached_property
    def distinct_by_class(self) -> np.ndarray:
        pairs = np.unique(self.groups.astype(np.int64) << 16 | self.labels)
        return np.bincount(pairs & 0xFFFF)

    @cached_property
    def is_too_few(self) -> bool:
        # The first rows settle it for nearly every result, without a sort of them all.
        return all(len(np.unique(groups)) < FEWEST_DISTINCT for groups in (self.groups[:1_000], self.groups))


@dataclass(frozen=True, eq=False)
class Predictions:
    """The rows of a finished run. With test data from elsewhere, its rows follow the source's."""

    classes: tuple[str, ...]
    has_benign: bool  # if so, it is class 0
    parts: np.ndarray
    labels: np.ndarray
    validation: PartScores
    test: PartScores
    repeats: ScoredRows
    validation_repeats: ScoredRows
    own_rule: str = OWN_DECISION  # what `predicted` is

    def rows(self, part: Part) -> np.ndarray:
        return np.flatnonzero(self.parts == part)

    @cached_property
    def trained_by_class(self) -> np.ndarray:
        return np.bincount(self.labels[self.parts == Part.TRAIN], minlength=len(self.classes))

    @property
    def calibration(self) -> PartScores:
        """The rows that thresholds are set on: the test rows only where there is nothing else."""
        return self.validation if len(self.validation) else self.test


@dataclass(frozen=True, eq=False)
class Result:
    id: str
    experiment: Experiment
    origin: Origin
    test_origin: Origin | None
    status: Status
    predictions: Predictions | None = None
    reason: str = ""  # why there is no outcome
    features: tuple[str, ...] = ()
    params: dict[str, Any] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)  # prepare, tune, fit, predict
    tuning: Tuning | None = None
    notes: tuple[str, ...] = ()
    approximate: bool = False
    versions: dict[str, str] = field(default_factory=dict)
    finished: str = ""  # ISO 8601, UTC
    storage_problem: str = ""  # for the user to hear; never stored
    is_unsaved: bool = False  # storing it failed

    @property
    def done(self) -> Predictions:
        if self.predictions is None:
            raise ValueError(f"The run is {self.status}: {self.reason}")
        return self.predictions

    @property
    def model_seconds(self) -> float:
        return sum(seconds for stage, seconds in self.seconds.items() if stage != "prepare")

    @property
    def test_offset(self) -> int:
        """The index of the first row of the data that the test rows come from."""
        return self.origin.rows if self.test_origin else 0

    @property
    def is_binary(self) -> bool:
        return self.experiment.task == "binary"

    @property
    def marks(self) -> list[str]:
        """What must be said wherever the result shows."""
        origins = {origin.provenance for origin in (self.origin, self.test_origin) if origin}
        sampled = self.predictions is not None and self.experiment.rows and (self.predictions.parts == Part.SPARE).any()
        return [
            *sorted(origins - {"real"}),
            *(["preview"] if self.experiment.preview else ["sampled"] if sampled else []),
            *(["approximate"] if self.approximate else []),
        ]
