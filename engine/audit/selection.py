"""What the user asks of an audit: which findings fail it, which are ignored, and whose option is applied.

Light to import.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from baserate.datasets.common.options import option
from baserate.datasets.common.params import FlagParam, NamesParam, TextParam
from baserate.datasets.errors import InputError, unknown_name_error
from baserate.engine.audit.checks import CHECKS, INFLATION, KINDS, PITFALLS
lazy from baserate.engine.audit.findings import Finding


@dataclass(frozen=True)
class AuditSettings:
    fast: bool = option("fast", FlagParam(False), "Skip the ladder and the slow checks.")
    fail_on_findings: bool = option("fail_on_findings", FlagParam(False), "Exit with status 1 if inflation is found.")
    fail_on: tuple[str, ...] = option(
        "fail_on",
        NamesParam(()),
        "Exit with status 1 on these findings: checks (P3.seen), pitfalls (P3) or kinds (weakness).",
        metavar="CODES",
    )
    ignore: tuple[str, ...] = option(
        "ignore", NamesParam(()), "Leave these findings out of the verdict and the exit status.", metavar="CODES"
    )
    apply: str | None = option(
        "apply", TextParam(None), "Run again with this check's option, and show before and after.", metavar="CODE"
    )

    @cached_property
    def failing_names(self) -> set[str]:
        return _selectors(self.fail_on) | ({INFLATION} if self.fail_on_findings else set())

    @cached_property
    def ignored_names(self) -> set[str]:
        return _selectors(self.ignore)

    @property
    def applied_code(self) -> str | None:
        return None if self.apply is None else _known("check", self.apply, list(CHECKS))

    def validate(self) -> None:
        """Raise InputError for a name that is unknown, or that could have no effect."""
        for name in sorted(self.failing_names & self.ignored_names):
            raise InputError(f"{name} is both failed on and ignored.")
        for name in sorted(self.failing_names - set(KINDS)):
            checks = [check for check in CHECKS.values() if name in (check.code, check.pitfall)]
            if all(check.is_what_if for check in checks):
                raise InputError(f"{name} is a what-if, which is never a finding.")
            if self.fast and all(check.speed == "slow" for check in checks):
                raise InputError(f"{name} is slow, so a fast audit cannot fail on it.")
        if self.applied_code and self.fast and CHECKS[self.applied_code].speed == "slow":
            raise InputError(f"{self.applied_code} is slow, so a fast audit cannot apply it.")

    def failing(self, findings: Sequence[Finding]) -> list[str]:
        """Return the codes of the findings that fail the audit.

        One that is counted under another check fails only if its own code or pitfall is named.
        """
        return [
            found.code
            for found in findings
            if not found.is_ignored
            and (
                (found.status == "found" and found.is_named_in(self.failing_names))
                or (found.counted_under and found.is_named_in(self.failing_names - set(KINDS)))
            )
        ]


def _selectors(texts: Sequence[str]) -> set[str]:
    known = [*KINDS, *PITFALLS, *CHECKS]
    return {_known("check, pitfall or kind", name, known) for text in texts for name in text.split(",")}


def _known(noun: str, name: str, known: list[str]) -> str:
    by_lower_case = {each.lower(): each for each in known}
    if name.strip().lower() not in by_lower_case:
        raise unknown_name_error(noun, name.strip(), known)
    return by_lower_case[name.strip().lower()]
