"""Running an audit through an executor, and storing it as it goes. The commands, the app and Python all use this."""

from collections.abc import Iterator, Sequence
from typing import Any

from baserate.datasets.errors import InputError
from baserate.engine.audit import storage
from baserate.engine.audit.audit import Audit
from baserate.engine.audit.checks import TEST_REUSE
from baserate.engine.audit.findings import Finding
from baserate.engine.audit.remedies import applied_job
from baserate.engine.core.versions import audit_version
from baserate.engine.pipeline.job import Job
from baserate.engine.results.result import Result
from baserate.engine.storage import results as store
from baserate.engine.views.values import Table
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.fits import run_fits
from baserate.engine.workers.protocol import Priority, Progress, StopRequest, Task


def run_audit(
    job: Job,
    audit: Audit,
    wanted: Sequence[str],
    executor: Executor,
    priority: Priority = Priority.BACKGROUND,
    stop: StopRequest | None = None,
) -> Iterator[Audit | Progress]:
    """Run the wanted checks that `audit` lacks. Yield the audit at the start and after each finding.

    An audit made by another version of the code is restarted, so that old and new findings are never mixed.
    """
    if audit.version != audit_version():
        audit = Audit(audit.result, version=audit_version())
    yield audit
    missing = audit.missing(wanted)
    if not missing:
        return
    # Looked up here, since a worker on a cluster does not see the user's store.
    stored_runs = store.on_same_test_rows(audit.result) if TEST_REUSE in missing else []
    arguments = {"job": job, "result": audit.result, "wanted": missing, "stored_runs": stored_runs}
    for event in executor.stream(_task("baserate.engine.audit.run_checks:run_checks", arguments, priority), stop):
        if isinstance(event, Progress):
            yield event
        else:
            audit = audit.updated(event)
            storage.save(audit)
            yield audit


def apply_finding(job: Job, found: Finding, executor: Executor) -> Iterator[Result | Progress]:
    """Yield progress, and then the stored result of the job with the finding's option. Raise InputError if it fails."""
    for _, event in run_fits([applied_job(job, found)], executor):
        if isinstance(event, Result) and event.predictions is None:
            raise InputError(f"With the option of {found.code}, the run is {event.status}: {event.reason}")
        yield event


def explain_row(
    job: Job, result: Result, row: int, executor: Executor, stop: StopRequest | None = None
) -> Iterator[Table | Progress]:
    """Yield progress, and then a table that explains the row's score."""
    arguments = {"job": job, "result": result, "row": row}
    return executor.stream(
        _task("baserate.engine.audit.methods.shapley:explain_row", arguments, Priority.INTERACTIVE), stop
    )


def _task(function: str, arguments: dict[str, Any], priority: Priority) -> Task:
    return Task(function, arguments, is_generator=True, is_large=True, priority=priority, affinity="audit")
