"""What an audit yields: a finding for each check, and the steps of the ladder."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from baserate.engine.metrics.operating import Counts
from baserate.engine.views.values import View

CheckStatus = Literal["found", "clear", "not-applicable", "skipped"]


class NotApplicable(Exception):
    """The check has nothing to measure here. The message says why."""


@dataclass(frozen=True)
class Finding:
    status: CheckStatus
    summary: str  # one plain sentence
    evidence: dict[str, Any] = field(default_factory=dict)
    views: Sequence[View] = ()
    cause: str = ""  # findings with the same cause are reported once
    what_if: dict[str, Any] = field(
        default_factory=dict
    )  # Experiment fields to change, to see the effect in a full run
    sampled: bool = False  # measured on a sample of the rows
    code: str = ""
    is_pending: bool = False  # the check has not been run yet


def finding(is_found: object, summary: str, evidence: dict[str, Any], *views: View, **rest: Any) -> Finding:
    """Return a Finding whose status is "found" if `is_found` is truthy, and "clear" otherwise."""
    return Finding("found" if is_found else "clear", summary, evidence, views, **rest)


@dataclass(frozen=True)
class Step:
    """One step of the ladder: the test counts after one more advantage is removed."""

    name: str
    counts: Counts | None  # None if it could not be run
    applies: bool = True  # if not, the counts are those of the step before
    note: str = ""
    at_base_rate: bool = False  # the reported precision uses the deployment's base rate, not the test rows'
