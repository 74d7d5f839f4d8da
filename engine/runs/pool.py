"""Warm worker processes and the queue for them. The threads of running jobs never exceed the cores."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass

from baserate.engine.job import Job, unfinished
from baserate.engine.result import Result
from baserate.engine.runs.attend import attend
from baserate.engine.runs.process import WorkerProcess
from baserate.engine.runs.workplace import Listener, Progress

MAX_RUNNING = 8  # each worker costs an import and a few hundred megabytes
_LARGE_JOB_THREADS = 8  # large jobs take turns and share a matrix, rather than each hold their own


@dataclass
class _Running:
    job: Job
    worker: WorkerProcess
    threads: int
    cancelled: bool = False


class Pool:
    def __init__(
        self, cores: int, listener: Listener, warm: Iterable[WorkerProcess] = (), time_limit: float | None = None
    ) -> None:
        self._cores, self._listener, self._time_limit = cores, listener, time_limit
        self._idle = list(warm)
        self._waiting: list[Job] = []
        self._running: dict[str, _Running] = {}
        self._lock = threading.RLock()
        self._closed = self._expects_previews = False

    def submit(self, jobs: Iterable[Job]) -> None:
        """Jobs start in the order given, except that previews go first."""
        with self._lock:
            known = {job.id for job in self._waiting} | set(self._running)
            self._waiting += {job.id: job for job in jobs if job.id not in known}.values()
            self._waiting.sort(key=lambda job: not job.experiment.preview)
            self._dispatch()

    def cancel(self, ids: Iterable[str]) -> None:
        ids = set(ids)
        with self._lock:
            jobs = [job for job in self._waiting if job.id in ids]
            self._waiting = [job for job in self._waiting if job.id not in ids]
            for run in [self._running.pop(job_id) for job_id in ids & set(self._running)]:
                run.cancelled = True
                run.worker.kill()
                jobs.append(run.job)
                if not self._closed:
                    self._idle.append(WorkerProcess())  # so that the next job finds one warm
            self._dispatch()
        for job in jobs:
            self._listener(unfinished(job, "cancelled", "Cancelled."))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self.cancel([*self._running, *(job.id for job in self._waiting)])
            for worker in self._idle:
                worker.kill()
            while self._idle:
                self._idle.pop().bury()

    def _dispatch(self) -> None:
        # A preview borrows the cores of the full runs, which stand still meanwhile.
        previewing = any(job.experiment.preview for job in (*self._waiting, *(r.job for r in self._running.values())))
        self._expects_previews |= previewing
        for run in self._running.values():
            if not run.job.experiment.preview:
                run.worker.pause(previewing)
        while self._waiting and not self._closed:
            job = self._waiting[0]
            active = [run for run in self._running.values() if not run.worker.is_paused]
            free = self._cores - sum(run.threads for run in active)
            least = min(self._cores, _LARGE_JOB_THREADS) if job.is_large or previewing else 1
            if free < least or len(active) == MAX_RUNNING or previewing != job.experiment.preview:
                return
            sharers = min(len(self._waiting), MAX_RUNNING - len(active))
            del self._waiting[0]
            try:
                run = _Running(job, self._take_worker(), max(least, free // sharers))
                if job.is_large and self._expects_previews and not self._idle:
                    self._idle.append(WorkerProcess())  # warm for the next preview
            except OSError as error:
                self._listener(unfinished(job, "failed", f"No worker could be started: {error.strerror}."))
                continue
            self._running[job.id] = run
            threading.Thread(target=self._attend, args=(run,), daemon=True).start()

    def _take_worker(self) -> WorkerProcess:
        while self._idle:
            worker = self._idle.pop(0)
            if worker.is_alive:
                return worker
            worker.bury()
        return WorkerProcess()

    def _attend(self, run: _Running) -> None:
        job, worker = run.job, run.worker

        def tell(event: Progress | Result) -> None:
            if not run.cancelled:
                self._listener(event)

        tell(Progress(job.id, "starting", 0.0))
        reply = attend(worker, job, run.threads, tell, self._time_limit)
        with self._lock:
            if run.cancelled:
                worker.bury()
                return
            del self._running[job.id]
            worker.pause(False)
            self._idle.insert(0, worker)  # the last one used holds the matrices that the next job wants
            self._dispatch()
        self._listener(reply)
