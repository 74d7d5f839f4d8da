"""Waiting for jobs at the command line."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from baserate.engine.effort import COMPILING
from baserate.engine.runs.errands import Errands
from baserate.engine.runs.process import WorkerProcess
from baserate.engine.runs.workplace import Progress, Workplace

if TYPE_CHECKING:
    from baserate.engine.audit.audit import Audit
    from baserate.engine.job import Job
    from baserate.engine.result import Result


def wait_for(jobs: "Sequence[Job]", workplace: Workplace, warm: Sequence[WorkerProcess] = ()) -> "dict[str, Result]":
    """Results by id. After Ctrl+C the unfinished ones are there too, as cancelled."""
    from baserate.cli.output import say, show_progress
    from baserate.engine.job import unfinished
    from baserate.engine.runs.batch import run_all

    by_id, results, told = {job.id: job for job in jobs}, {}, False
    try:
        for event in run_all(jobs, workplace, warm):
            if not isinstance(event, Progress):
                results[event.id] = event
            elif event.stage == COMPILING and not told:
                told = True
                show_progress("")
                say("Compiling kernels; later runs take them from a cache.")
            else:
                show_progress(f"{len(results)} of {len(by_id)} done · {by_id[event.id].experiment.model}: {event}")
    except KeyboardInterrupt:
        results = {job.id: results.get(job.id) or unfinished(job, "cancelled", "Cancelled.") for job in jobs}
    show_progress("")
    for problem in dict.fromkeys(filter(None, (result.storage_problem for result in results.values()))):
        say(problem)
    return results


def stream(errands: Errands, function: str, job: "Job | None" = None, **arguments: Any) -> Iterator[Any]:
    """What an errand yields, with its progress shown."""
    from baserate.cli.output import show_progress

    try:
        for event in errands.run(function, job, **arguments):
            if isinstance(event, Progress):
                show_progress(str(event))
            else:
                yield event
    finally:
        show_progress("")
        errands.close()


def complete_audit(errands: Errands, job: "Job", result: "Result", wanted: Sequence[str]) -> "Audit":
    """After Ctrl+C, as far as it got. Only what is wanted is in it, whatever was stored before."""
    from baserate.engine.audit import storage
    from baserate.engine.audit.audit import RUN_CHECKS

    audit = storage.load_current(result)
    with suppress(KeyboardInterrupt):
        for event in stream(errands, RUN_CHECKS, job, result=result, wanted=audit.missing(wanted)):
            storage.save(audit := audit.heard(event))
    return audit.only(wanted)
