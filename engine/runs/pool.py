"""Warm worker processes and the queue for them. The threads of running jobs never exceed the cores."""

import pickle
import signal
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from baserate.engine.job import Job
from baserate.engine.result import Result
from baserate.engine.runs import store
from baserate.engine.runs.parcel import Parcel
from baserate.engine.runs.process import WorkerProcess, log_file

MAX_RUNNING = 8  # each worker costs an import and a few hundred megabytes
_LARGE_JOB_THREADS = 8  # large jobs take turns and share a matrix, rather than each hold their own


@dataclass(frozen=True)
class Progress:
    id: str
    stage: str
    share: float


Listener = Callable[[Progress | Result], None]


@dataclass
class _Running:
    job: Job
    worker: WorkerProcess
    threads: int
    paused: bool = False
    cancelled: bool = False


class Pool:
    """The listener hears of progress and of each job's one result, from any thread."""

    def __init__(self, cores: int, listener: Listener, warm: Iterable[WorkerProcess] = ()) -> None:
        self._cores, self._listener = cores, listener
        self._idle = list(warm)
        self._waiting: list[Job] = []
        self._running: dict[str, _Running] = {}
        self._lock = threading.RLock()
        self._closed = False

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
            self._listener(store.unfinished(job, "cancelled", "Cancelled."))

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
        for run in self._running.values():
            if not run.job.experiment.preview and run.paused != previewing:
                run.paused = previewing
                run.worker.pause(previewing)
        while self._waiting and not self._closed:
            job = self._waiting[0]
            active = [run for run in self._running.values() if not run.paused]
            free = self._cores - sum(run.threads for run in active)
            least = min(self._cores, _LARGE_JOB_THREADS) if job.is_large or previewing else 1
            if free < least or len(active) == MAX_RUNNING or previewing != job.experiment.preview:
                return
            sharers = min(len(self._waiting), MAX_RUNNING - len(active))
            run = _Running(self._waiting.pop(0), self._take_worker(), max(least, free // sharers))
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
        try:
            self._listener(Progress(job.id, "starting", 0.0))
            worker.send(pickle.dumps(Parcel.pack(job, run.threads, worker.datasets)))
            while not isinstance(reply := worker.receive(), Result):
                if not run.cancelled:
                    self._listener(Progress(job.id, *reply))
        except (EOFError, OSError, pickle.UnpicklingError):
            reply = store.unfinished(job, "failed", _cause_of_death(worker.bury()))
        with self._lock:
            if run.cancelled:
                worker.bury()
                return
            del self._running[job.id]
            if run.paused:
                worker.pause(False)
            self._idle.insert(0, worker)  # the last one used holds the matrices that the next job wants
            self._dispatch()
        self._listener(reply)


def _cause_of_death(status: int) -> str:
    if status == -getattr(signal, "SIGKILL", 9):
        return "The worker was killed, most likely for lack of memory. Try a row budget (--rows)."
    return f"The worker crashed with status {status}. See {log_file()}."
