"""Waits for fits and audits on the command line, and shows their progress."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence

from baserate.cli.output import print_message, show_progress
from baserate.engine.audit import storage
from baserate.engine.audit.audit import Audit
from baserate.engine.audit.driver import run_audit
from baserate.engine.core.parallel import COMPILING
from baserate.engine.pipeline.job import Job, unfinished
from baserate.engine.results.result import Result
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.fits import run_fits
from baserate.engine.workers.protocol import CANCELLED, Progress, WorkerFailed


def wait_for_fits(jobs: Sequence[Job], executor: Executor, *, trust_external: bool = False) -> dict[str, Result]:
    """Run the jobs and return their results by id. After Ctrl+C, unfinished jobs have a cancelled result."""
    results: dict[str, Result] = {}
    count = len({job.id for job in jobs})
    has_mentioned_compiling = False
    try:
        for job, event in run_fits(jobs, executor, trust_external=trust_external):
            if isinstance(event, Result):
                results[job.id] = event
            elif event.stage == COMPILING and not has_mentioned_compiling:
                has_mentioned_compiling = True
                show_progress("")
                print_message("Compiling kernels; later runs load them from a cache.")
            else:
                show_progress(f"{len(results)} of {count} done · {job.experiment.model}: {event}")
    except KeyboardInterrupt:
        results = {job.id: results.get(job.id) or unfinished(job, "cancelled", CANCELLED.reason) for job in jobs}
    show_progress("")
    for problem in dict.fromkeys(filter(None, (result.storage_problem for result in results.values()))):
        print_message(problem)
    return results


def exit_if_unfinished(results: Iterable[Result]) -> None:
    """Exit with status 1 if a run failed or was cancelled, or if none finished."""
    statuses = {result.status for result in results}
    if "done" not in statuses or statuses & {"failed", "cancelled"}:
        sys.exit(1)


def wait_for_audit(
    job: Job, result: Result, codes: Sequence[str], executor: Executor, on_update: Callable[[Audit], None] | None = None
) -> Audit:
    """Run these checks and return an audit of only them. After Ctrl+C or a failure, it has those that finished."""
    audit = Audit(result)
    try:
        for latest in show_progress_events(run_audit(job, storage.load_audit(result), codes, executor)):
            audit = latest
            if on_update:
                on_update(audit.only(codes))
    except KeyboardInterrupt:
        pass
    except WorkerFailed as error:
        print_message(f"The audit did not finish. {error}")
    return audit.only(codes)


def show_progress_events[Item](events: Iterable[Item | Progress]) -> Iterator[Item]:
    """Show the Progress events, and yield the others."""
    try:
        for event in events:
            if isinstance(event, Progress):
                show_progress(str(event))
            else:
                yield event
    finally:
        show_progress("")
