"""What an audit yields: a finding for each check, and the steps of the ladder."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from baserate.engine.audit.checks import CHECKS, INFLATION, KINDS, Kind
from baserate.engine.metrics.operating import Counts
from baserate.engine.views.values import View

Judgement = Literal["found", "borderline", "clear"]
CheckStatus = Literal["found", "borderline", "clear", "not-applicable", "skipped"]

# Causes that both the ladder and another check can find.
IDENTIFIERS, REPEATS, ENTITIES, FUTURE = "identifiers", "repeats", "entities", "future"

MIN_EFFECT = 0.02  # of MCC; a smaller fall is not called inflation
# Near an MCC of 1 a smaller fall counts too, if it doubles the distance to 1, since false alarms then double.
_MIN_EFFECT_NEAR_ONE = 0.005
_BORDERLINE_FRACTION = 0.1  # of a threshold


class NotApplicable(Exception):
    """The check has nothing to measure here. The message says why."""


@dataclass(frozen=True)
class Effect:
    """MCC with a suspected cause of inflation, and without it."""

    before: float
    after: float
    is_significant: bool  # the fall is more than the luck of the test rows

    @property
    def size(self) -> float:
        return self.before - self.after

    def judged(self, minimum: float = MIN_EFFECT) -> Judgement:
        """Judge a fall of at least `minimum` as found, or as borderline if it may be luck."""
        doubles_errors = self.size >= max(1 - self.before, _MIN_EFFECT_NEAR_ONE)
        if self.is_significant and doubles_errors and minimum <= MIN_EFFECT:
            return "found"
        if self.is_significant:
            return at_least(self.size, minimum, margin=minimum / 4)
        return "borderline" if self.size >= 2 * minimum else "clear"


@dataclass(frozen=True)
class Finding:
    status: CheckStatus
    summary: str  # one plain sentence
    evidence: dict[str, Any] = field(default_factory=dict)
    views: Sequence[View] = ()
    cause: str = ""  # findings with the same cause are reported once
    # Experiment fields to change, to see the effect in a full run. For inflation, they remove its cause.
    what_if: dict[str, Any] = field(default_factory=dict)
    sampled: bool = False  # measured on a sample of the rows
    effect: Effect | None = None
    own_kind: Kind | None = None  # replaces the check's kind
    own_remedy: str = ""  # replaces the check's remedy
    code: str = ""
    is_pending: bool = False  # the check has not been run yet
    is_ignored: bool = False  # the user has asked to leave it out of the verdict
    counted_under: str = ""  # the code of the check that reports the same cause

    @property
    def outcome(self) -> str:
        """The status in JSON, where a borderline check is clear and has a key of its own."""
        return "clear" if self.status == "borderline" else self.status

    @property
    def kind(self) -> Kind:
        return self.own_kind or CHECKS[self.code].kind

    @property
    def remedy(self) -> str:
        return self.own_remedy or CHECKS[self.code].remedy

    @property
    def title(self) -> str:
        return CHECKS[self.code].title

    def is_named_in(self, names: Collection[str]) -> bool:
        """Whether `names` holds its code, its pitfall or its kind."""
        return any(name in names for name in (self.code, CHECKS[self.code].pitfall, self.kind))

    @property
    def counts(self) -> bool:
        """Whether it is a finding that the verdict takes into account."""
        return self.status == "found" and not self.is_ignored

    @property
    def rank(self) -> tuple[int, float]:
        """The sort key: by kind, and inflation by its effect, largest first."""
        size = self.effect.size if self.effect and self.kind == INFLATION else 0.0
        return KINDS.index(self.kind), -size


def at_least(value: float, threshold: float, margin: float | None = None) -> Judgement:
    """Judge a value that is a finding from `threshold` up. It is borderline within `margin`, by default a tenth."""
    if value >= threshold:
        return "found"
    if margin is None:
        margin = _BORDERLINE_FRACTION * abs(threshold)
    return "borderline" if value >= threshold - margin else "clear"


def under(value: float, threshold: float, margin: float | None = None) -> Judgement:
    """Judge a value that is a finding below `threshold`."""
    return "borderline" if value == threshold else at_least(-value, -threshold, margin)


def worst(*judgements: Judgement) -> Judgement:
    return min(judgements, key=("found", "borderline", "clear").index, default="clear")


def finding(status: Judgement, summary: str, evidence: dict[str, Any], *views: View, **rest: Any) -> Finding:
    return Finding(status, summary, evidence, views, **rest)


@dataclass(frozen=True)
class Step:
    """One step of the ladder: the test counts after one more advantage is removed."""

    name: str
    counts: Counts | None  # None if it could not be run
    applies: bool = True  # if not, the counts are those of the step before
    note: str = ""
    at_base_rate: bool = False  # the reported precision uses the deployment's base rate, not the test rows'
    target_fpr: float | None = None  # the same on every step; None in a stored ladder that used the best F1
