"""Running checks, in a worker or in the caller's own process."""

import json
import warnings
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from queue import SimpleQueue

from baserate.datasets.errors import InputError
from baserate.engine.audit.audit import Ladder
from baserate.engine.audit.checks import CHECKS, LADDER, LADDER_FALL
from baserate.engine.audit.context import AuditContext, context_for
from baserate.engine.audit.findings import Finding, NotApplicable, Step
from baserate.engine.audit.ladder import run_ladder
from baserate.engine.core.failures import TooLarge, Unsuitable, log_and_describe
from baserate.engine.core.imports import import_object
from baserate.engine.core.kernels import blas_threads
from baserate.engine.core.parallel import parallel_config, report, stage, threads
from baserate.engine.features.registry import FEATURES
from baserate.engine.models.registry import MODELS
from baserate.engine.pipeline.job import Job
from baserate.engine.results.result import Result
from baserate.engine.storage.result_format import ResultEntry

_EXPECTED_ERRORS = (NotApplicable, Unsuitable, InputError)  # their messages are written for the user
_MAX_SIDE_BY_SIDE = 8  # checks; more would mostly wait for the GIL
_LONGEST = (LADDER, "P9.unseen")


def run_checks(
    job: Job, result: Result, wanted: Iterable[str], stored_runs: Sequence[ResultEntry]
) -> Iterator[Finding | Ladder]:
    """Yield each wanted check's finding as it finishes. For the ladder, yield it again after each step."""
    context, wanted = context_for(job, result), sorted(wanted, key=_starting_order)
    context.stored_runs = stored_runs
    batches = _batches(job, wanted)
    finished = 0
    # A fit records its warnings in global state, which fits that overlap may restore in the wrong order.
    with blas_threads(), warnings.catch_warnings():
        for batch in batches:
            if len(batch) == 1:
                with stage(batch[0], finished / len(wanted)):
                    yield from _events(batch[0], context)
            else:
                yield from _side_by_side(batch, context, finished, len(wanted))
            finished += len(batch)


def _starting_order(code: str) -> int:
    """Fast checks start first, as they give the verdict. The longest follow, so that no core idles at the end."""
    if code in _LONGEST:
        return 1
    if code == LADDER_FALL:  # it waits for the ladder's fits
        return 3
    return 0 if CHECKS[code].speed == "fast" else 2


def _batches(job: Job, wanted: list[str]) -> list[list[str]]:
    """Divide the codes into batches. Those of one batch run side by side, since a small fit uses many cores poorly."""
    # Other people's estimators and PyTorch keep their seeds and thread counts in global state.
    if threads() == 1 or job.model.is_external or "torch" in job.model.libraries:
        return [[code] for code in wanted]
    if job.is_large and LADDER in wanted:  # its fits are on all rows, and use all cores well
        index = wanted.index(LADDER)
        return [batch for batch in (wanted[:index], [LADDER], wanted[index + 1 :]) if batch]
    return [wanted] if wanted else []


def _side_by_side(codes: list[str], context: AuditContext, finished: int, total: int) -> Iterator[Finding | Ladder]:
    """Run checks on threads, and yield their events as they come. `finished` and `total` are for the progress."""
    _import_ahead(codes, context.job)
    workers = min(threads(), len(codes), _MAX_SIDE_BY_SIDE)
    threads_each = threads() // workers
    events: SimpleQueue[Finding | Ladder | str] = SimpleQueue()  # a code says that its check has ended

    def work(code: str) -> None:
        try:
            with parallel_config(threads_each):
                for event in _events(code, context):
                    events.put(event)
        finally:
            events.put(code)

    pool = ThreadPoolExecutor(workers)
    try:
        running = {code: pool.submit(work, code) for code in codes}
        while running:
            report(next(iter(running)), (finished + len(codes) - len(running)) / total)
            event = events.get()
            if isinstance(event, str):
                running.pop(event).result()
            else:
                yield event
    finally:
        pool.shutdown(cancel_futures=True)


def _import_ahead(codes: list[str], job: Job) -> None:
    """Import what the checks will use. Two threads that import a package at once may see it half loaded."""
    names = [CHECKS[code].function for code in codes if code != LADDER]
    names += [model.estimator for model in MODELS.values() if "torch" not in model.libraries]
    names += [FEATURES[name].encoder for name in (job.experiment.features, "rate") if name]
    names += ["sklearn.svm:SVC", *(["imblearn.over_sampling:SMOTE"] if job.experiment.imbalance else [])]
    for name in names:
        with suppress(ImportError):  # the check that needs it will say so
            import_object(name)


def _events(code: str, context: AuditContext) -> Iterator[Finding | Ladder]:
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
        for measured in run_ladder(context):
            steps = (*steps, measured.step)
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
