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


def run_checks(
    job: Job, result: Result, wanted: Iterable[str], stored_runs: Sequence[ResultEntry]
) -> Iterator[Finding | Ladder]:
    context, wanted = context_for(job, result), list(wanted)
    context.stored_runs = stored_runs
    for place, code in enumerate(wanted):
        with stage(code, place / len(wanted)), blas_threads():
            yield from _ladder(context) if code == LADDER else [replace(_finding(code, context), code=code)]


def _finding(code: str, context: AuditContext) -> Finding:
    try:
        found: Finding = import_object(CHECKS[code].function)(context)
        # Through JSON now, so that a fresh finding is just what a stored one will be.
        evidence = json.loads(json.dumps(found.evidence, default=lambda number: number.item(), allow_nan=False))
    except Exception as error:  # one broken check must not cost the others
        is_final, reason = _reason(error)
        return Finding("not-applicable" if is_final else "skipped", reason)
    return replace(found, evidence=evidence)


def _ladder(context: AuditContext) -> Iterator[Ladder]:
    """The ladder again with each new step."""
    steps: tuple[Step, ...] = ()
    try:
        for step in run_ladder(context):
            yield Ladder(steps := (*steps, step))
    except Exception as error:
        yield Ladder(steps, *_reason(error))
    else:
        yield Ladder(steps, is_complete=True)


def _reason(error: Exception) -> tuple[bool, str]:
    """Whether another try would end the same way, and why this one ended."""
    if isinstance(error, NotApplicable | Unsuitable | InputError):
        return not isinstance(error, TooLarge), str(error)
    return False, f"It failed: {log_and_describe(error)}"
