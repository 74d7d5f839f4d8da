"""Running many jobs to the end, for a caller that waits."""

import queue
from collections.abc import Iterable, Iterator

from baserate.engine.job import Job
from baserate.engine.result import Result
from baserate.engine.runs import store
from baserate.engine.runs.pool import Pool, Progress
from baserate.engine.runs.process import WorkerProcess


def run_all(jobs: Iterable[Job], cores: int, warm: Iterable[WorkerProcess] = ()) -> Iterator[Progress | Result]:
    """Yields each distinct job's result once: stored ones at once, the others as they finish."""
    events: queue.SimpleQueue[Progress | Result] = queue.SimpleQueue()
    pool = Pool(cores, events.put, warm)
    try:
        missing = []
        for job in {job.id: job for job in jobs}.values():
            if stored := store.recall(job):
                yield stored
            else:
                missing.append(job)
        pool.submit(sorted(missing, key=_order))
        left = len(missing)
        while left:
            event = events.get()
            left -= isinstance(event, Result)
            yield event
    finally:
        pool.close()


def _order(job: Job) -> tuple[str, int]:
    """One scaler at a time, to share its matrix; dear models first, so that the cores finish together."""
    return job.experiment.scaler.replace("any", "none"), -job.model.cost
