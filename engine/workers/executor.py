"""What every executor can do, and the one that runs tasks in the calling process. Light to import."""

import queue
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from typing import Any

from baserate.datasets.errors import InputError
from baserate.engine.core.parallel import parallel_config, usable_cores
from baserate.engine.workers.protocol import (
    Finished,
    Listener,
    Output,
    Progress,
    StopRequest,
    Task,
    WorkerEvent,
    WorkerFailed,
    run_task,
)

_SECONDS_BETWEEN_STOP_CHECKS = 0.05


class Executor(ABC):
    """Runs tasks. Its methods may be called from any thread."""

    @abstractmethod
    def start(self) -> None:
        """Get ready ahead of the first task, so that this overlaps with reading the data. It may block."""

    @abstractmethod
    def submit(self, tasks: Sequence[Task], listener: Listener) -> None:
        """Queue the tasks in this order. The listener gets their events, which end in one Finished for each."""

    @abstractmethod
    def cancel(self, tasks: Iterable[Task]) -> None:
        """Stop the tasks. Those that have finished are ignored."""

    @abstractmethod
    def close(self) -> None:
        """Cancel every task, and free the workers."""

    def stop_after_current(self, task: Task) -> None:
        """End a generator at its next yield, so that its worker keeps what it holds. The default is to cancel it."""
        self.cancel([task])

    def events(self, tasks: Sequence[Task], stop: StopRequest | None = None) -> Generator[tuple[Task, WorkerEvent]]:
        """Run the tasks and yield their events. Leaving the loop early cancels those that are unfinished."""
        stop, unfinished, is_stopping = stop or StopRequest(), set(tasks), False
        inbox: queue.SimpleQueue[tuple[Task, WorkerEvent]] = queue.SimpleQueue()
        try:
            self.submit(tasks, lambda task, event: inbox.put((task, event)))
            while unfinished and not stop.now.is_set():
                if stop.after_current.is_set() and not is_stopping:
                    is_stopping = True
                    for task in reversed(tasks):  # the last first, or stopping one would start the next
                        self.stop_after_current(task)
                with suppress(queue.Empty):
                    task, event = inbox.get(timeout=_SECONDS_BETWEEN_STOP_CHECKS)
                    if isinstance(event, Finished):
                        unfinished.discard(task)
                    yield task, event
        finally:
            self.cancel(unfinished)

    def stream(self, task: Task, stop: StopRequest | None = None) -> Iterator[Any]:
        """Run a generator task, and yield its values with Progress in between.

        It raises InputError or WorkerFailed if the task fails, and simply ends if the task is stopped.
        """
        with closing(self.events([task], stop)) as events:
            for _, event in events:
                match event:
                    case Progress():
                        yield event
                    case Output():
                        yield event.value
                    case Finished(status="bad input"):
                        raise InputError(event.reason)
                    case Finished(status="failed"):
                        raise WorkerFailed(event.reason)


class InProcess(Executor):
    """Runs each task in the calling thread, so it cannot stop one."""

    def __init__(self, jobs: int | None) -> None:
        self._jobs = jobs

    def events(self, tasks: Sequence[Task], stop: StopRequest | None = None) -> Generator[tuple[Task, WorkerEvent]]:
        for task in tasks:
            with parallel_config(usable_cores(self._jobs)):
                yield from ((task, event) for event in run_task(task))

    def submit(self, tasks: Sequence[Task], listener: Listener) -> None:
        for task, event in self.events(tasks):
            listener(task, event)

    def start(self) -> None:
        pass

    def cancel(self, tasks: Iterable[Task]) -> None:
        pass

    def close(self) -> None:
        pass
