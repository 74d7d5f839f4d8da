"""Running checks, in a worker or in the caller's own process."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from baserate.datasets.errors import InputError
from baserate.engine.audit.audit import Ladder
from baserate.engine.audit.checks import CHECKS, LADDER
from baserate.engine.audit.context import AuditContext, context_for
from baserate.engine.audit.findings import Finding, NotApplicable, Step
from baserate.engine.audit.ladder import run_ladder
from baserate.engine.core.failures import TooLarge, Unsuitable, log_and_describe
from baserate.engine.core.imports import import_object
from baserate.engine.core.kernels import blas_threads
from baserate.engine.core.parallel import stage
from baserate.engine.pipeline.job import Job
from baserate.engine.results.result import Result
from baserate.engine.storage.result_format import ResultEntry

_EXPECTED_ERRORS = (NotApplicable, Unsuitable, InputError)  # their messages are written for the user


def run_checks(
    job: Job, result: Result, wanted: Iterable[str], stored_runs: Sequence[ResultEntry]
) -> Iterator[Finding | Ladder]:
    """Yield a finding for each wanted check. For the ladder, yield it again after each step."""
    context, wanted = context_for(job, result), list(wanted)
    context.stored_runs = stored_runs
    for index, code in enumerate(wanted):
        with stage(code, index / len(wanted)), blas_threads():
            if code == LADDER:
                yield from _ladder_updates(context)
            else:
                yield replace(_run_check(code, context), code=code)


def _run_check(code: str, context: AuditContext) -> Finding:
    try:
        found: Finding = import_object(CHECKS[code].function)(context)
        # A round trip through JSON makes a fresh finding equal to a stored one.
        evidence = json.loads(json.dumps(found.evidence, default=lambda number: number.item(), allow_nan=False))
    except Exception as error:  # one broken check must not stop the others
        return Finding("not-applicable" if _is_permanent(error) else "skipped", _describe(error))
    return replace(found, evidence=evidence)


def _ladder_updates(context: AuditContext) -> Iterator[Ladder]:
    """Yield the ladder so far after each step, and once more when it ends."""
    steps: tuple[Step, ...] = ()
    try:
        for step in run_ladder(context):
            steps = (*steps, step)
            yield Ladder(steps)
    except Exception as error:
        yield Ladder(steps, is_complete=_is_permanent(error), reason=_describe(error))
    else:
        yield Ladder(steps, is_complete=True)


def _is_permanent(error: Exception) -> bool:
    """Return whether a retry would fail in the same way. A memory shortage may be temporary."""
    return isinstance(error, _EXPECTED_ERRORS) and not isinstance(error, TooLarge)


def _describe(error: Exception) -> str:
    if isinstance(error, _EXPECTED_ERRORS):
        return str(error)
    return f"It failed: {log_and_describe(error)}"
