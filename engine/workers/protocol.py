"""The one protocol for work in a worker: a Task goes in, and events come back. Light to import.

Fits, audits and studies are all tasks, so the time limit, the cap on cores and the cluster apply to each.
"""

import math
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal

from baserate.datasets.errors import InputError
from baserate.engine.core.failures import Unsuitable, log_and_describe
from baserate.engine.core.imports import import_object

_SECONDS_TO_KNOW_PACE = 2


class Priority(IntEnum):
    """While a task is waiting or running, all tasks with a later priority are paused."""

    PREVIEW = 0
    INTERACTIVE = 1  # short work that the user is waiting to see
    NORMAL = 2
    BACKGROUND = 3


@dataclass(frozen=True, eq=False)
class Task:
    function: str  # package.module:function
    arguments: Mapping[str, Any]
    is_generator: bool = False  # what it yields is sent back at once; otherwise its return value is
    is_large: bool = False  # it waits for many cores, and does not run beside small tasks
    priority: Priority = Priority.NORMAL
    affinity: str = ""  # tasks that share it prefer one worker, which may still hold their models


@dataclass(frozen=True)
class Progress:
    stage: str
    fraction: float = 0.0
    seconds_left: float | None = None  # of this stage

    @classmethod
    def after(cls, seconds: float, stage: str, fraction: float) -> Progress:
        """Return the progress of a stage that has run this long, with the time left once its pace is known."""
        is_pace_known = seconds >= _SECONDS_TO_KNOW_PACE and fraction > 0
        return cls(stage, fraction, seconds * (1 - fraction) / fraction if is_pace_known else None)

    @property
    def time_left(self) -> str:
        if self.seconds_left is None:
            return ""
        for unit, length in (("h", 3_600), ("min", 60)):
            if self.seconds_left >= 2 * length:
                return f"{self.seconds_left / length:.0f} {unit} left"
        return f"{math.ceil(self.seconds_left)} s left"

    def __str__(self) -> str:
        text = f"{self.stage} {self.fraction:.0%}" if self.fraction else self.stage
        return f"{text}, {self.time_left}" if self.time_left else text


@dataclass(frozen=True)
class Output:
    """One value that a generator yielded."""

    value: Any


@dataclass(frozen=True)
class Finished:
    """The last event of every task."""

    status: Literal["done", "bad input", "failed", "cancelled"]
    reason: str = ""
    value: Any = None  # what a plain function returned


CANCELLED = Finished("cancelled", "Cancelled.")

WorkerEvent = Progress | Output | Finished
Listener = Callable[[Task, WorkerEvent], None]  # called from any thread


class WorkerFailed(Exception):
    """A task failed through no fault of its input: it crashed, or reached the time limit."""


@dataclass(frozen=True)
class StopRequest:
    """Lets another thread stop the tasks that a caller is waiting for."""

    now: threading.Event = field(default_factory=threading.Event)  # kills their workers
    after_current: threading.Event = field(default_factory=threading.Event)  # ends a generator at its next yield


def run_task(task: Task) -> Iterator[Output | Finished]:
    """Run a task in this process. An error becomes a Finished event."""
    try:
        returned = import_object(task.function)(**task.arguments)
        if task.is_generator:
            yield from map(Output, returned)
    except (InputError, Unsuitable) as error:
        yield Finished("bad input", str(error))
    except (Exception, SystemExit) as error:
        yield Finished("failed", log_and_describe(error))
    else:
        yield Finished("done", value=None if task.is_generator else returned)
