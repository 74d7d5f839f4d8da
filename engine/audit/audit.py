"""The audit of one result: the findings and ladder steps measured so far."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from baserate.engine.audit.checks import CHECKS, LADDER, TEST_REUSE, codes_with_speed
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
        """Return a finding for every check, in the order of CHECKS. Only the first check to find a cause reports it."""
        findings = []
        first_code_by_cause: dict[str, str] = {}
        for code, check in CHECKS.items():
            found = self._run_instant_check(code, deployment) if check.speed == "instant" else self.measured.get(code)
            if found is None:
                found = Finding("skipped", f"Not run. {check.question}", code=code, is_pending=True)
            if found.status == "found" and found.cause:
                first_code = first_code_by_cause.setdefault(found.cause, code)
                if first_code != code:
                    summary = f"Same cause as {first_code}, and counted there. {found.summary}"
                    found = replace(found, status="not-applicable", summary=summary)
            findings.append(found)
        return findings

    def _run_instant_check(self, code: str, deployment: Deployment) -> Finding:
        try:
            return replace(import_object(CHECKS[code].function)(self.result, deployment), code=code)
        except NotApplicable as reason:
            return Finding("not-applicable", str(reason), code=code)


def all_check_codes(fast_only: bool = False) -> list[str]:
    """Return the codes that a worker can run, in running order: fast checks, the ladder, slow checks."""
    fast = codes_with_speed("fast")
    return fast if fast_only else [*fast, LADDER, *codes_with_speed("slow")]
