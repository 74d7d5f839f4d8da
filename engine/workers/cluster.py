"""Running tasks on Dask distributed. Each Dask task hands its work to a worker process like the local ones."""

import logging
import pickle
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from uuid import uuid4

lazy from distributed import Queue, get_worker
lazy from distributed.worker import thread_state

from baserate.datasets.errors import InputError
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.process import WorkerProcess
from baserate.engine.workers.protocol import CANCELLED, Finished, Listener, Output, Progress, Task, WorkerEvent
lazy from baserate.datasets.common.hashing import code_digest, library_versions
lazy from baserate.datasets.dataset import Dataset
lazy from baserate.engine.core.versions import SPECIAL_LIBRARIES, result_version
lazy from baserate.engine.workers.message import TaskMessage

CONNECT_SECONDS = 5
_MAX_ATTEMPTS = 4
_POLL_SECONDS = 0.2
_warm = threading.local()  # on a Dask worker: each thread's process


@dataclass
class _Pending:
    listener: Listener
    future: Any = None  # once the task is sent


class Cluster(Executor):
    def __init__(self, address: str, time_limit: float | None = None) -> None:
        self._address, self._time_limit = address, time_limit
        self._client: Any = None
        self._sender = ThreadPoolExecutor(1)  # keeps the order, and the network off the caller's thread
        self._lock, self._connecting = threading.Lock(), threading.Lock()
        self._pending: dict[Task, _Pending] = {}
        self._scattered: dict[str, Any] = {}  # futures of datasets, by fingerprint

    def start(self) -> None:
        try:
            import distributed
        except ImportError as error:
            raise InputError("--scheduler needs Dask: install baserate with its `cluster` extra.") from error
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its log would land on the screen
        try:
            with self._connecting:
                if self._client is None:
                    self._client = distributed.Client(self._address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            message = f"No Dask scheduler answers at {self._address}. Is `dask scheduler` running there?"
            raise InputError(message) from error

    def submit(self, tasks: Sequence[Task], listener: Listener) -> None:
        self.start()
        with self._lock:
            for task in tasks:
                self._pending[task] = _Pending(listener)
                self._sender.submit(self._send, task, 1)

    def cancel(self, tasks: Iterable[Task]) -> None:
        with self._lock:
            cancelled = {task: self._pending.pop(task) for task in set(tasks) if task in self._pending}
        for task, pending in cancelled.items():
            if pending.future is not None:
                self._sender.submit(pending.future.cancel)
            pending.listener(task, CANCELLED)

    def close(self) -> None:
        self.cancel(list(self._pending))
        self._sender.shutdown(wait=False, cancel_futures=True)
        if self._client:
            with suppress(OSError):
                self._client.close(timeout=CONNECT_SECONDS)  # which cancels all that this client asked for

    def _send(self, task: Task, attempt: int) -> None:
        try:
            while task in self._pending and not self._client.nthreads():
                self._tell(task, Progress("waiting for a Dask worker"))
                threading.Event().wait(1)
            if task not in self._pending:
                return
            key = f"baserate-{uuid4().hex}"
            # Dask drops a queue when its last user closes it, so this end opens first.
            events = self._open_queue(key) if task.is_generator else None
            future = self._submit_to_dask(task, key)
        except Exception as error:
            self._tell(task, Finished("failed", f"The cluster did not take the job: {error}"))
            return
        with self._lock:
            if task not in self._pending:
                return  # dropping the future cancels it
            self._pending[task].future = future
        self._tell(task, Progress("on the cluster"))
        if events:
            threading.Thread(target=self._relay, args=(task, future, events, attempt), daemon=True).start()
        else:
            future.add_done_callback(lambda future: self._collect(task, future, attempt))

    def _open_queue(self, name: str) -> Any:
        return Queue(name, self._client)

    def _submit_to_dask(self, task: Task, key: str) -> Any:
        message = TaskMessage.of(task)
        datasets = [self._scatter(dataset) for dataset in message.datasets.values()]
        arguments = (_versions(), message.pickled_task, task.is_generator, self._time_limit, *datasets)
        return self._client.submit(_run_on_dask_worker, *arguments, key=key, priority=-task.priority)

    def _scatter(self, dataset: Any) -> Any:
        """Send a dataset once. A Dask worker fetches it from its peers when it first needs it, and keeps it."""
        future = self._scattered.get(dataset.fingerprint)
        if future is None or future.status != "finished":
            (future,) = self._client.scatter([replace(dataset, cache_file=None)], hash=False)
            self._scattered[dataset.fingerprint] = future
        return future

    def _relay(self, task: Task, future: Any, events: Any, attempt: int) -> None:
        """Pass on a generator's events as they arrive in its Dask queue."""
        try:
            while task in self._pending and (not future.done() or events.qsize()):
                with suppress(TimeoutError):
                    self._tell(task, pickle.loads(events.get(timeout=_POLL_SECONDS)))
            events.close()
        except Exception as error:
            self._tell(task, Finished("failed", f"The connection to the cluster failed: {error}"))
        self._collect(task, future, attempt)

    def _collect(self, task: Task, future: Any, attempt: int) -> None:
        if task not in self._pending:
            return
        try:
            finished = future.result()
        except CancelledError:
            # Dask reruns a dead worker's tasks by itself, unless the only copy of the data died too.
            if attempt < _MAX_ATTEMPTS and self._client.status == "running":
                with suppress(RuntimeError):  # closed meanwhile
                    self._sender.submit(self._send, task, attempt + 1)
                return
            finished = Finished("failed", "The cluster lost the job. Is the scheduler still up?")
        except Exception as error:
            finished = Finished("failed", f"On the cluster: {error}")
        self._tell(task, finished)

    def _tell(self, task: Task, event: WorkerEvent) -> None:
        with self._lock:
            pending = self._pending.pop(task, None) if isinstance(event, Finished) else self._pending.get(task)
        if pending:
            pending.listener(task, event)


def _versions() -> dict[str, str | None]:
    """Return the versions that must be the same here and on a Dask worker, since a result's id covers them."""
    ours = code_digest("baserate.engine") + result_version(())
    return {"baserate or its libraries": ours, **library_versions(SPECIAL_LIBRARIES)}


def _run_on_dask_worker(
    versions: dict[str, str | None],
    pickled_task: bytes,
    is_generator: bool,
    time_limit: float | None,
    *datasets: Dataset,
) -> Finished:
    for name, version in _versions().items():
        if version and versions[name] and version != versions[name]:  # an optional library may be absent on one side
            raise RuntimeError(f"a worker has another version of {name}. Install the same everywhere.")
    process = _warm_process()
    tasks, key, finished = get_worker().state.tasks, thread_state.key, threading.Event()
    events = Queue(key) if is_generator else None

    def kill_if_cancelled() -> None:
        while not finished.wait(0.5):
            if getattr(tasks.get(key), "state", None) == "cancelled":  # Dask itself cannot stop a running task
                process.kill()

    def forward(event: Progress | Output) -> None:
        if events:
            events.put(pickle.dumps(event))

    threading.Thread(target=kill_if_cancelled, daemon=True).start()
    try:
        message = TaskMessage(pickled_task, {dataset.fingerprint: dataset for dataset in datasets})
        return process.run(message, forward, time_limit)
    finally:
        finished.set()
        if events:
            events.close()


def _warm_process() -> WorkerProcess:
    process: WorkerProcess | None = getattr(_warm, "process", None)
    if process and process.is_alive:
        return process
    if process:
        process.reap()
    _warm.process = WorkerProcess()
    return _warm.process
