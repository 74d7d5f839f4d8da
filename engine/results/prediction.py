"""A model's scores for new rows that have no labels. It is never stored."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from baserate.engine.core.deployment import Deployment
from baserate.engine.metrics.alerts import Timeline
from baserate.engine.results.alerts import Alerts
from baserate.engine.results.evaluation import Evaluation, evaluate
from baserate.engine.results.result import Origin, Result
from baserate.engine.results.traffic import Traffic

USUAL_SHARE_FAR = 0.05


@dataclass(frozen=True)
class ColumnShift:
    name: str
    distance: float  # Kolmogorov-Smirnov: 0 for equal distributions, and 1 for ones that do not overlap
    training_median: float
    new_median: float


@dataclass(frozen=True)
class Shift:
    """How far the new rows lie from the training rows."""

    share_far: float  # of the new rows: further from the training rows than all but USUAL_SHARE_FAR of held-out rows
    columns: tuple[ColumnShift, ...]  # those that differ most
    is_sampled: bool


@dataclass(frozen=True, eq=False)
class NewScores:
    result: Result  # of the same fit, whose validation rows set the threshold
    origin: Origin  # of the new rows
    scores: np.ndarray
    own_decision: np.ndarray
    top_attack: np.ndarray
    shift: Shift | None
    timeline: Timeline | None  # None without times
    traffic: Traffic | None


@dataclass(frozen=True, eq=False)
class Prediction:
    """New rows' scores under one decision rule."""

    new: NewScores
    asked: Deployment
    is_all_benign: bool = False  # the user says so

    @cached_property
    def deployment(self) -> Deployment:
        """Without a rule from the user: the lowest target FPR that the run resolves and that flags any attack."""
        result = self.new.result
        if self.asked.rule is not None or not result.done.has_benign:
            return self.asked
        return self.asked.with_rule(target_fpr=evaluate(result).validated_target)

    @cached_property
    def evaluation(self) -> Evaluation:
        """The run's own evaluation under the same rule."""
        return evaluate(self.new.result, self.deployment.rule)

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.evaluation.decide(self.new.scores, self.new.own_decision, self.new.top_attack)

    @property
    def flagged_count(self) -> int | None:
        return int(np.count_nonzero(self.predicted)) if self.evaluation.predictions.has_benign else None

    @cached_property
    def alerts(self) -> Alerts | None:
        new = self.new
        if new.timeline is None or new.traffic is None:
            return None
        classes, gap = self.evaluation.predictions.classes, self.asked.alert_gap
        return Alerts(new.timeline, new.traffic, classes, self.predicted > 0, gap, has_labels=self.is_all_benign)

    @property
    def marks(self) -> list[str]:
        provenance = [] if self.new.origin.provenance == "real" else [self.new.origin.provenance]
        return list(dict.fromkeys([*self.new.result.marks, *provenance]))
