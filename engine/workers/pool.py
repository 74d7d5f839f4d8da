"""Warm worker processes, and the queue for them. The threads of running tasks never exceed the cores."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from baserate.engine.core.failures import type_and_message
from baserate.engine.core.parallel import usable_cores
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.process import WorkerProcess
from baserate.engine.workers.protocol import CANCELLED, Finished, Listener, Output, Priority, Progress, Task
lazy from baserate.engine.workers.message import TaskMessage

MAX_RUNNING = 8  # each worker costs an import and a few hundred megabytes
_LARGE_TASK_THREADS = 8  # large fits take turns and share a matrix, rather than each hold their own


@dataclass
class _Running:
    listener: Listener
    worker: WorkerProcess
    threads: int
    has_started: bool = False  # the worker has read the whole task, so the pipe is free
    should_stop: bool = False
    is_cancelled: bool = False


class Pool(Executor):
    def __init__(self, jobs: int | None = None, time_limit: float | None = None, niceness: int = 0) -> None:
        self._jobs, self._time_limit, self._niceness = jobs, time_limit, niceness
        self._idle: list[WorkerProcess] = []  # the last one used comes first
        self._waiting: dict[Task, Listener] = {}
        self._running: dict[Task, _Running] = {}
        self._lock = threading.RLock()
        self._is_closed = self._expects_previews = False

    @cached_property
    def _cores(self) -> int:
        return usable_cores(self._jobs)

    def start(self) -> None:
        with self._lock:
            if not self._running:
                self._keep_one_warm()

    def submit(self, tasks: Sequence[Task], listener: Listener) -> None:
        with self._lock:
            self._waiting |= dict.fromkeys(tasks, listener)
            self._expects_previews |= any(task.priority == Priority.PREVIEW for task in tasks)
            self._dispatch()
        if self._is_closed:
            self.cancel(tasks)

    def cancel(self, tasks: Iterable[Task]) -> None:
        cancelled: dict[Task, Listener] = {}
        with self._lock:
            for task in tasks:
                if task in self._waiting:
                    cancelled[task] = self._waiting.pop(task)
                elif task in self._running:
                    run = self._running.pop(task)
                    run.is_cancelled, cancelled[task] = True, run.listener
                    run.worker.kill()
                    self._keep_one_warm()
            self._dispatch()
        for task, listener in cancelled.items():
            listener(task, CANCELLED)

    def stop_after_current(self, task: Task) -> None:
        with self._lock:
            run = self._running.get(task)
            if run and task.is_generator:
                run.should_stop = True
                if run.has_started:
                    run.worker.stop_after_current()
                return
        self.cancel([task])

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self.cancel([*self._waiting, *self._running])
            for worker in self._idle:
                worker.kill()
            while self._idle:
                self._idle.pop().reap()

    def _keep_one_warm(self) -> None:
        if not (self._idle or self._is_closed):
            with suppress(OSError):  # the task that needs a worker reports it
                self._idle.append(WorkerProcess(self._niceness))

    def _dispatch(self) -> None:
        """Pause the tasks that are not the most urgent, and start urgent ones while cores are free."""
        if self._is_closed or not (self._waiting or self._running):
            return
        priority = min(task.priority for task in (*self._waiting, *self._running))
        for task, run in self._running.items():
            run.worker.pause(task.priority != priority)
        queue = [task for task in self._waiting if task.priority == priority]
        for position, task in enumerate(queue):
            active = [run for run in self._running.values() if not run.worker.is_paused]
            free_cores = self._cores - sum(run.threads for run in active)
            needed_cores = min(self._cores, _LARGE_TASK_THREADS) if task.is_large else 1
            if free_cores < needed_cores or len(active) == MAX_RUNNING:
                return
            tasks_to_start = min(len(queue) - position, MAX_RUNNING - len(active))
            self._start_task(task, max(needed_cores, free_cores // tasks_to_start))

    def _start_task(self, task: Task, threads: int) -> None:
        listener = self._waiting.pop(task)
        try:
            run = _Running(listener, self._take_worker(task.affinity), threads)
        except OSError as error:
            listener(task, Finished("failed", f"No worker could be started: {error.strerror}."))
            return
        self._running[task] = run
        if task.is_large and task.priority > Priority.PREVIEW and self._expects_previews:
            self._keep_one_warm()  # for the next preview
        threading.Thread(target=self._supervise, args=(task, run), daemon=True).start()

    def _take_worker(self, affinity: str) -> WorkerProcess:
        for worker in sorted(self._idle, key=lambda worker: worker.affinity != affinity):
            self._idle.remove(worker)
            if worker.is_alive:
                break
            worker.reap()
        else:
            worker = WorkerProcess(self._niceness)
        worker.affinity = affinity
        return worker

    def _supervise(self, task: Task, run: _Running) -> None:
        def forward(event: Progress | Output) -> None:
            with self._lock:
                if run.should_stop and not run.has_started:
                    run.worker.stop_after_current()
                run.has_started = True
            if not run.is_cancelled:
                run.listener(task, event)

        run.listener(task, Progress("starting"))
        try:
            finished = run.worker.run(TaskMessage.of(task, run.threads), forward, self._time_limit)
        except Exception as error:  # the task cannot be pickled
            finished = Finished("failed", type_and_message(error))
        with self._lock:
            if not run.is_cancelled:
                del self._running[task]
                run.worker.pause(False)
                self._idle.insert(0, run.worker)  # it holds the matrices that the next fit may want
                self._dispatch()
        if run.is_cancelled:
            run.worker.reap()
        else:
            run.listener(task, finished)
