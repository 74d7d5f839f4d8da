"""Running many jobs to the end, for a caller that waits."""

import queue
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress

from baserate.engine.job import Job
from baserate.engine.result import Result
from baserate.engine.runs import store
from baserate.engine.runs.process import WorkerProcess
from baserate.engine.runs.workplace import Progress, Workplace


def run_all(
    jobs: Iterable[Job], workplace: Workplace, warm: Iterable[WorkerProcess] = (), stop: threading.Event | None = None
) -> Iterator[Progress | Result]:
    """Yields each distinct job's result once: stored ones at once, the others as they finish."""
    events: queue.SimpleQueue[Progress | Result] = queue.SimpleQueue()
    runner = workplace.open(events.put, warm)
    try:
        missing = []
        for job in {job.id: job for job in jobs}.values():
            if stored := store.recall(job):
                yield stored
            else:
                missing.append(job)
        runner.submit(sorted(missing, key=_order))
        left = len(missing)
        while left and not (stop and stop.is_set()):
            with suppress(queue.Empty):
                event = events.get(timeout=0.2)
                left -= isinstance(event, Result)
                yield event
    finally:
        runner.close()


def _order(job: Job) -> tuple[object, ...]:
    """Small data first; one split and scaler at a time, to share them; dear models first, to finish together."""
    return len(job.dataset), job.dataset.name, job.experiment.protocol, job.experiment.seed, job.scaler, -job.model.cost
