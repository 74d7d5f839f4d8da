"""Waiting for fits and audits at the command line, with progress shown."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from baserate.cli.output import say, show_progress
from baserate.engine.audit import storage
from baserate.engine.audit.audit import Audit
from baserate.engine.audit.driver import run_audit
from baserate.engine.core.parallel import COMPILING
from baserate.engine.pipeline.job import Job, unfinished
from baserate.engine.results.result import Result
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.fits import run_fits
from baserate.engine.workers.protocol import CANCELLED, Progress, WorkerFailed

Item = TypeVar("Item")


def wait_for_fits(jobs: Sequence[Job], executor: Executor) -> dict[str, Result]:
    """Return the results by id. After Ctrl+C the unfinished ones are there too, as cancelled."""
    results: dict[str, Result] = {}
    count, has_mentioned_compiling = len({job.id for job in jobs}), False
    try:
        for job, event in run_fits(jobs, executor):
            if isinstance(event, Result):
                results[job.id] = event
            elif event.stage == COMPILING and not has_mentioned_compiling:
                has_mentioned_compiling = True
                show_progress("")
                say("Compiling kernels; later runs take them from a cache.")
            else:
                show_progress(f"{len(results)} of {count} done · {job.experiment.model}: {event}")
    except KeyboardInterrupt:
        results = {job.id: results.get(job.id) or unfinished(job, "cancelled", CANCELLED.reason) for job in jobs}
    show_progress("")
    for problem in dict.fromkeys(filter(None, (result.storage_problem for result in results.values()))):
        say(problem)
    return results


def wait_for_audit(job: Job, result: Result, wanted: Sequence[str], executor: Executor) -> Audit:
    """Return the wanted checks, whatever else is stored. After Ctrl+C or a failure, return those that finished."""
    audit = Audit(result)
    try:
        for latest in with_progress_shown(run_audit(job, storage.load_audit(result), wanted, executor)):
            audit = latest
    except KeyboardInterrupt:
        pass
    except WorkerFailed as error:
        say(f"The audit did not finish. {error}")
    return audit.only(wanted)


def with_progress_shown(events: Iterable[Item | Progress]) -> Iterator[Item]:
    """Show the Progress events, and yield the others."""
    try:
        for event in events:
            if isinstance(event, Progress):
                show_progress(str(event))
            else:
                yield event
    finally:
        show_progress("")
