"""Loads the data and starts the runs for the user's choices, off the UI thread. It uses no widgets."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from textual.message_pump import MessagePump

from baserate.datasets.errors import InputError
from baserate.datasets.source import Source
from baserate.engine.core.choices import Choices
from baserate.engine.core.deployment import Deployment
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.protocol import StopRequest
from baserate.tui.background import describe_error, run_in_background
lazy from baserate.datasets.load import Loader, load_pair
lazy from baserate.engine.workers.live_runs import LiveRuns, Run
lazy from baserate.engine.workers.planning import Planner

if TYPE_CHECKING:
    from baserate.datasets.dataset import Dataset
    from baserate.engine.workers.planning import PlannedRun


@dataclass(frozen=True)
class Opened:
    """The data is loaded and its runs have started."""

    requested: Choices
    choices: Choices  # `requested`, with the default models filled in
    dataset: Dataset
    test_dataset: Dataset | None
    planned: list[PlannedRun]  # only the first repeat of each has started


@dataclass(frozen=True)
class OpenFailed:
    """The data could not be read, or the choices do not suit it."""

    choices: Choices
    error: Exception
    source: Source | None = None  # set if this source could not be read
    dataset: Dataset | None = None  # set if the data was read but the runs could not be planned


@dataclass(frozen=True)
class RunsChanged:
    finished: bool  # False if only a run's progress changed


SessionEvent = Opened | OpenFailed | RunsChanged


class Session:
    """Holds the loaded datasets and the current runs. `on_event` is called on the UI thread."""

    def __init__(self, owner: MessagePump, executor: Executor, on_event: Callable[[SessionEvent], object]) -> None:
        self._owner, self._executor, self._on_event = owner, executor, on_event
        self._runs: LiveRuns | None = None
        self._lock = threading.Lock()  # lets only one thread at a time replace the runs
        self._opening = StopRequest()
        self._loaded: dict[Source, Dataset] = {}

    @property
    def runs(self) -> list[Run]:
        return self._runs.runs if self._runs else []

    def choose(self, choices: Choices, *, reread: bool = False) -> None:
        """Read the data and start the runs, in the background. A later choice replaces this one."""
        self._opening.now.set()
        if reread:
            self._loaded = {}
        self._opening = run_in_background(self._owner, partial(self._open, choices), self._on_event)

    def cancel(self) -> int:
        """Cancel the unfinished runs, and return how many there were."""
        return self._runs.cancel() if self._runs else 0

    def close(self) -> None:
        self._opening.now.set()

    def _open(self, choices: Choices, stop: StopRequest) -> Iterator[SessionEvent]:
        loader = None
        try:
            self._executor.start()
            loader = Loader({source: self._loaded[source] for source in choices.sources if source in self._loaded})
            dataset, test_dataset = load_pair(choices.base.data, choices.base.test_on, loader.read)
            resolved = choices.with_default_models(dataset)
            planned = Planner(self._executor, loader).plan(resolved, Deployment())
        except Exception as error:
            if not stop.now.is_set():
                input_error = error if isinstance(error, InputError) else InputError(describe_error(error))
                unread = loader.being_read if loader else None
                read = loader.datasets.get(choices.base.data) if loader and not unread else None
                yield OpenFailed(choices, input_error, unread, read)
            return
        with self._lock:
            if stop.now.is_set():
                return
            self._loaded = loader.datasets
            self._runs = self._runs or LiveRuns(self._executor, self._on_runs_changed)
            self._runs.set_jobs([run.first for run in planned])
            yield Opened(choices, resolved, dataset, test_dataset, planned)

    def _on_runs_changed(self, finished: bool) -> None:
        self._owner.call_later(self._on_event, RunsChanged(finished))
