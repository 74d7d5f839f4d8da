"""Fits as tasks: what to send for a job, and the Result that comes of it."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import replace

from baserate.engine.pipeline.job import Job, unfinished
from baserate.engine.results.result import Result
from baserate.engine.storage import results as store
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.protocol import Finished, Priority, Progress, StopRequest, Task


def fit_task(job: Job, priority: Priority = Priority.NORMAL) -> Task:
    is_preview = job.experiment.preview
    priority = Priority.PREVIEW if is_preview else priority
    return Task(
        "baserate.engine.pipeline.execute:execute", {"job": job}, is_large=job.is_large or is_preview, priority=priority
    )


def save_result(job: Job, finished: Finished) -> Result:
    """Store and return the result of a fit task. The caller stores it, as a worker's disk may not be the user's."""
    if finished.status == "done":
        return store.save(finished.value)
    return unfinished(job, "cancelled" if finished.status == "cancelled" else "failed", finished.reason)


def run_fits(
    jobs: Iterable[Job],
    executor: Executor,
    stop: StopRequest | None = None,
    *,
    trust_external: bool = False,
    priority: Priority = Priority.NORMAL,
) -> Generator[tuple[Job, Progress | Result]]:
    """Yield progress, and each distinct job's result once: stored ones at once, the others as they finish."""
    missing = []
    for job in {job.id: job for job in jobs}.values():
        if stored := store.load_cached(job, trust_external=trust_external):
            yield job, stored
        else:
            missing.append(job)
    job_of = {fit_task(job, priority): job for job in sorted(missing, key=_queue_order)}
    with closing(executor.events(list(job_of), stop)) as events:
        for task, event in events:
            if isinstance(event, Finished):
                yield job_of[task], save_result(job_of[task], event)
            elif isinstance(event, Progress):
                yield job_of[task], event


def _queue_order(job: Job) -> tuple[object, ...]:
    """Small data first. Fits that share a split and a scaler are adjacent, and among them the slowest are first."""
    experiment = job.experiment
    split = repr(replace(experiment.shared(), repeat=0, model_seed=None, imbalance=None, calibrate="none"))
    return len(job.dataset), job.dataset.name, split, experiment.repeat, job.scaler, -job.model.cost
