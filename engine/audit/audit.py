"""One result's audit as far as it has got, put together for reading."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from baserate.engine.audit.checks import CHECKS, LADDER, TEST_REUSE, codes
from baserate.engine.audit.findings import Finding, NotApplicable, Step
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.imports import import_object
from baserate.engine.results.result import Result


@dataclass(frozen=True)
class Ladder:
    steps: Sequence[Step] = ()
    is_complete: bool = False
    reason: str = ""  # why it has no steps, or no more


@dataclass(frozen=True)
class Audit:
    result: Result
    measured: Mapping[str, Finding] = field(default_factory=dict)  # all but the instant checks
    ladder: Ladder = Ladder()
    version: str = ""  # of the code that measured it

    @property
    def has_begun(self) -> bool:
        return bool(self.measured or self.ladder.steps)

    def updated(self, event: Finding | Ladder) -> Self:
        if isinstance(event, Ladder):
            return replace(self, ladder=event)
        return replace(self, measured={**self.measured, event.code: event})

    def missing(self, wanted: Iterable[str], *, again: bool = True) -> list[str]:
        """With `again`, also what may have changed since it was measured."""
        done = {code for code, found in self.measured.items() if found.status != "skipped"}
        done = (done - {TEST_REUSE} if again else done) | ({LADDER} if self.ladder.is_complete else set())
        return [code for code in wanted if code not in done]

    def only(self, wanted: Collection[str]) -> Self:
        measured = {code: found for code, found in self.measured.items() if code in wanted}
        return replace(self, measured=measured, ladder=self.ladder if LADDER in wanted else Ladder())

    def findings(self, deployment: Deployment) -> list[Finding]:
        """One for every check, in the table's order."""
        findings, reporter = [], dict[str, str]()
        for code, check in CHECKS.items():
            found = self._instant(code, deployment) if check.speed == "instant" else self.measured.get(code)
            found = found or Finding("skipped", f"Not run. {check.question}", code=code, is_pending=True)
            if found.status == "found" and found.cause and reporter.setdefault(found.cause, code) != code:
                summary = f"Same cause as {reporter[found.cause]}, and counted there. {found.summary}"
                found = replace(found, status="not-applicable", summary=summary)
            findings.append(found)
        return findings

    def _instant(self, code: str, deployment: Deployment) -> Finding:
        try:
            return replace(import_object(CHECKS[code].function)(self.result, deployment), code=code)
        except NotApplicable as reason:
            return Finding("not-applicable", str(reason), code=code)


def all_check_codes(fast_only: bool = False) -> list[str]:
    """What a worker can be asked for, in the order in which answers are most wanted."""
    return codes("fast") if fast_only else [*codes("fast"), LADDER, *codes("slow")]
