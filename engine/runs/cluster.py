"""The same jobs on Dask distributed. Each task hands its job to a worker process like the local ones."""

import logging
import threading
from collections.abc import Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any
from uuid import uuid4

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.engine.core.versions import result_version
from baserate.engine.experiment import Experiment
from baserate.engine.job import Job, unfinished
from baserate.engine.result import Result
from baserate.engine.runs import store
from baserate.engine.runs.attend import attend
from baserate.engine.runs.process import WorkerProcess
from baserate.engine.runs.workplace import Listener, Progress

CONNECT_SECONDS = 5
_ATTEMPTS = 4
_warm = threading.local()  # on a Dask worker: each thread's process


class Cluster:
    def __init__(self, address: str, listener: Listener, time_limit: float | None) -> None:
        try:
            import distributed
        except ImportError as error:
            raise InputError("--scheduler needs Dask: install baserate with its `cluster` extra.") from error
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its log would land on the screen
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"No Dask scheduler answers at {address}. Is `dask scheduler` running there?") from error
        self._listener, self._time_limit = listener, time_limit
        self._sender = ThreadPoolExecutor(1)  # keeps the order, and the network off the caller's thread
        self._lock = threading.Lock()
        self._pending: dict[str, tuple[Job, Any]] = {}  # with its future, once it is sent
        self._sent: dict[str, Any] = {}  # datasets by fingerprint

    def submit(self, jobs: Iterable[Job]) -> None:
        with self._lock:
            for job in jobs:
                if job.id not in self._pending:
                    self._pending[job.id] = job, None
                    self._sender.submit(self._send, job, 1)

    def cancel(self, ids: Iterable[str]) -> None:
        with self._lock:
            cancelled = [self._pending.pop(job_id) for job_id in set(ids) & set(self._pending)]
        for job, future in cancelled:
            if future is not None:
                self._sender.submit(future.cancel)
            self._listener(unfinished(job, "cancelled", "Cancelled."))

    def close(self) -> None:
        with self._lock:
            self._pending.clear()
        self._sender.shutdown(wait=False, cancel_futures=True)
        with suppress(OSError):
            self._client.close(timeout=CONNECT_SECONDS)  # which cancels all that this client asked for

    def _send(self, job: Job, attempt: int) -> None:
        try:
            while job.id in self._pending and not self._client.nthreads():
                self._listener(Progress(job.id, "waiting for a Dask worker", 0.0))
                threading.Event().wait(1)
            if job.id not in self._pending:
                return
            datasets = [self._on_cluster(dataset) for dataset in (job.dataset, job.test_dataset) if dataset]
            arguments = (result_version(), job.id, job.experiment, self._time_limit, *datasets)
            future = self._client.submit(_run_task, *arguments, key=f"baserate-{uuid4().hex}")
        except Exception as error:
            self._finish(unfinished(job, "failed", f"The cluster did not take the job: {error}"))
            return
        with self._lock:
            if job.id not in self._pending:
                return
            self._pending[job.id] = job, future
        self._listener(Progress(job.id, "on the cluster", 0.0))
        future.add_done_callback(lambda future: self._collect(job, future, attempt))

    def _on_cluster(self, dataset: Dataset) -> Any:
        """Sent once; a worker fetches it from its peers when it first needs it, and keeps it."""
        sent = self._sent.get(dataset.fingerprint)
        if sent is None or sent.status != "finished":
            (sent,) = self._client.scatter([replace(dataset, cache_file=None)], hash=False)
            self._sent[dataset.fingerprint] = sent
        return sent

    def _collect(self, job: Job, future: Any, attempt: int) -> None:
        if not any(sent is future for _, sent in list(self._pending.values())):
            return
        try:
            result = store.save(future.result())
        except CancelledError:
            # Dask reruns a dead worker's tasks by itself, unless the only copy of the data died too.
            if attempt < _ATTEMPTS and self._client.status == "running":
                with suppress(RuntimeError):  # closed meanwhile
                    self._sender.submit(self._send, job, attempt + 1)
                return
            result = unfinished(job, "failed", "The cluster lost the job. Is the scheduler still up?")
        except Exception as error:
            result = unfinished(job, "failed", f"On the cluster: {error}")
        self._finish(result)

    def _finish(self, result: Result) -> None:
        with self._lock:
            is_wanted = self._pending.pop(result.id, None)
        if is_wanted:
            self._listener(result)


def _run_task(
    version: str, job_id: str, experiment: Experiment, time_limit: float | None, *datasets: Dataset
) -> Result:
    from distributed import get_worker
    from distributed.worker import thread_state

    if version != result_version():
        raise RuntimeError("a worker has another version of baserate; install the same one everywhere.")
    if not (getattr(_warm, "process", None) and _warm.process.is_alive):
        _warm.process = WorkerProcess()
    process, tasks, key, finished = _warm.process, get_worker().state.tasks, thread_state.key, threading.Event()

    def stop_if_cancelled() -> None:
        while not finished.wait(0.5):
            if getattr(tasks.get(key), "state", None) == "cancelled":  # Dask itself cannot stop a running task
                process.kill()

    threading.Thread(target=stop_if_cancelled, daemon=True).start()
    try:
        return attend(process, Job(job_id, experiment, *datasets), 1, lambda event: None, time_limit, stores=False)
    finally:
        finished.set()
