"""The audit of one result: the findings and ladder steps measured so far."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from baserate.engine.audit.checks import CHECKS, KINDS, LADDER, TEST_REUSE, codes_with_speed
from baserate.engine.audit.findings import Finding, NotApplicable, Step
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.imports import import_object
from baserate.engine.results.result import Result


@dataclass(frozen=True)
class Ladder:
    steps: Sequence[Step] = ()
    is_complete: bool = False
    reason: str = ""  # why it has no steps, or stopped early


@dataclass(frozen=True)
class Audit:
    result: Result
    measured: Mapping[str, Finding] = field(default_factory=dict)  # by code; instant checks are computed on demand
    ladder: Ladder = Ladder()
    version: str = ""  # of the code that measured it
    ignored: Collection[str] = ()  # codes, pitfalls and kinds that the user leaves out of the verdict; never stored
    has_kinds: bool = True  # False for a stored audit from before findings had kinds and effects

    @property
    def has_results(self) -> bool:
        return bool(self.measured or self.ladder.steps)

    def updated(self, event: Finding | Ladder) -> Self:
        """Return a copy with a new finding, or with a newer ladder."""
        if isinstance(event, Ladder):
            return replace(self, ladder=event)
        return replace(self, measured={**self.measured, event.code: event})

    def missing(self, wanted: Iterable[str], *, include_stale: bool = True) -> list[str]:
        """Return the wanted codes that still need to run.

        With `include_stale`, that always includes the test reuse check, whose answer may have changed.
        """
        done = {code for code, found in self.measured.items() if found.status != "skipped"}
        if include_stale:
            done.discard(TEST_REUSE)
        if self.ladder.is_complete:
            done.add(LADDER)
        return [code for code in wanted if code not in done]

    def only(self, wanted: Collection[str]) -> Self:
        """Return a copy that keeps only the wanted checks, and the ladder if it is wanted."""
        measured = {code: found for code, found in self.measured.items() if code in wanted}
        return replace(self, measured=measured, ladder=self.ladder if LADDER in wanted else Ladder())

    def findings(self, deployment: Deployment) -> list[Finding]:
        """Return a finding for every check, in the order of CHECKS. Each cause is reported once, at its gravest."""
        findings = {code: self._own_finding(code, deployment) for code in CHECKS}
        with_cause = [found for found in findings.values() if found.status == "found" and found.cause]
        first_code_by_cause: dict[str, str] = {}
        for found in sorted(with_cause, key=lambda found: KINDS.index(found.kind)):
            first_code = first_code_by_cause.setdefault(found.cause, found.code)
            if first_code != found.code:
                summary = f"Same cause as {first_code}, and counted there. {found.summary}"
                findings[found.code] = replace(
                    found, status="not-applicable", summary=summary, counted_under=first_code
                )
        return [replace(found, is_ignored=found.is_named_in(self.ignored)) for found in findings.values()]

    def finding(self, code: str, deployment: Deployment) -> Finding:
        return next(found for found in self.findings(deployment) if found.code == code)

    def _own_finding(self, code: str, deployment: Deployment) -> Finding:
        if CHECKS[code].speed == "instant":
            return self._run_instant_check(code, deployment)
        pending = Finding("skipped", f"Not run. {CHECKS[code].question}", code=code, is_pending=True)
        return self.measured.get(code, pending)

    def _run_instant_check(self, code: str, deployment: Deployment) -> Finding:
        try:
            return replace(import_object(CHECKS[code].function)(self.result, deployment), code=code)
        except NotApplicable as reason:
            return Finding("not-applicable", str(reason), code=code)


def all_check_codes(fast_only: bool = False) -> list[str]:
    """Return the codes that a worker can run, in running order: fast checks, the ladder, slow checks."""
    fast = codes_with_speed("fast")
    return fast if fast_only else [*fast, LADDER, *codes_with_speed("slow")]
