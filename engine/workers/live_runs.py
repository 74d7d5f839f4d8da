"""The runs that the app shows: loaded if stored, otherwise started, with a preview where they are slow."""

import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from baserate.datasets.common.threads import on_threads
from baserate.engine.core.experiment import Experiment
from baserate.engine.pipeline.job import PREVIEW_ROWS, Job
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.result import Result
from baserate.engine.storage import results as store
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.fits import fit_task, save_result
from baserate.engine.workers.protocol import Finished, Progress, Task, WorkerEvent

_MIN_COST_FOR_PREVIEW = 2  # cheaper models finish about as soon as their preview would


@dataclass(frozen=True)
class Run:
    id: str
    experiment: Experiment
    result: Result | None = None
    preview: Result | None = None
    stage: str = "waiting"
    progress: float = 0.0
    time_left: str = ""
    job: Job | None = None  # None for a stored result, which is never fitted again

    @property
    def shown(self) -> Result | None:
        """The result if there is one to read, or else the preview."""
        return next((result for result in (self.result, self.preview) if result and result.predictions), None)


class LiveRuns:
    """`on_change` is called from any thread, with whether more than progress has changed."""

    def __init__(self, executor: Executor, on_change: Callable[[bool], None]) -> None:
        self._executor, self._on_change = executor, on_change
        self._lock = threading.Lock()  # guards the fields, and is never held while the executor is called
        self._runs: dict[str, Run] = {}
        self._previous: dict[str, Result] = {}  # the results of the last choice, since users switch back and forth
        self._tasks: dict[Task, tuple[str, Job]] = {}  # the id of its run, and its job or its preview's

    @property
    def runs(self) -> list[Run]:
        with self._lock:
            return list(self._runs.values())

    def set_jobs(self, jobs: Sequence[Job]) -> None:
        """Make these the runs, and cancel any other. It reads the store, so call it off the UI thread."""
        wanted = {job.id: job for job in jobs}
        self._cancel_runs({run.id for run in self.runs} - set(wanted))
        running_or_done = {run.id for run in self.runs if run.result is None or run.result.predictions}
        new_jobs = (job for job in wanted.values() if job.id not in running_or_done)
        new = {run.id: run for run in on_threads(self._stored_or_waiting, new_jobs)}
        self._previous = {run.id: run.result for run in self.runs if run.result and run.result.predictions}
        missing = sorted((wanted[run.id] for run in new.values() if not run.result), key=lambda job: job.model.cost)
        slow = [job for job in missing if _is_slow(job)]
        queue = [(job.id, job.as_preview()) for job in slow] + [(job.id, job) for job in missing]
        tasks = {fit_task(job): (run_id, job) for run_id, job in queue}
        with self._lock:
            self._runs = {job.id: new.get(job.id) or _renamed(self._runs[job.id], job) for job in wanted.values()}
            self._tasks |= tasks
        self._on_change(True)
        self._executor.submit(list(tasks), self._on_event)

    def _stored_or_waiting(self, job: Job) -> Run:
        previous = self._previous.get(job.id)
        if previous and previous.experiment == job.experiment and store.find_stored(job):
            return Run(job.id, job.experiment, previous, job=job)
        result = store.load_cached(job)
        return Run(job.id, job.experiment, result and _with_metrics(result), job=job)

    def cancel(self) -> int:
        """Cancel the unfinished runs, and return how many there were."""
        unfinished = {run.id for run in self.runs if run.result is None}
        self._cancel_runs(unfinished)
        return len(unfinished)

    def _cancel_runs(self, run_ids: Collection[str]) -> None:
        with self._lock:
            tasks = [task for task, (run_id, _) in self._tasks.items() if run_id in run_ids]
        self._executor.cancel(tasks)

    def _on_event(self, task: Task, event: WorkerEvent) -> None:
        with self._lock:
            if task not in self._tasks:
                return
            run_id, job = self._tasks.pop(task) if isinstance(event, Finished) else self._tasks[task]
        changes: dict[str, Any]
        if isinstance(event, Progress):
            changes = {"stage": event.stage, "progress": 0.0 if job.experiment.preview else event.fraction}
            changes["time_left"] = event.time_left
        else:
            assert isinstance(event, Finished)
            result = _with_metrics(save_result(job, event))
            changes = {"preview": result, "stage": "waiting"} if job.experiment.preview else {"result": result}
        with self._lock:
            run = self._runs.get(run_id)
            if run is None or run.result:
                return
            self._runs[run_id] = replace(run, **changes)
        self._on_change(isinstance(event, Finished))


def _is_slow(job: Job) -> bool:
    if job.experiment.model == "knn":  # its time may grow with the square of the rows
        return len(job.dataset) >= 3 * PREVIEW_ROWS
    return job.is_large and job.model.cost >= _MIN_COST_FOR_PREVIEW


def _renamed(run: Run, job: Job) -> Run:
    """Return the run under the job's names, which are no part of its id."""
    if run.experiment == job.experiment:
        return run
    return replace(run, experiment=job.experiment, job=job, result=run.result and store.as_result_of(job, run.result))


def _with_metrics(result: Result) -> Result:
    """Fill the caches that the leaderboard reads, here and not on the UI thread."""
    if result.predictions:
        evaluation = evaluate(result)
        _ = evaluation.metrics, evaluation.validation_metrics
    return result
