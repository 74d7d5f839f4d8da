"""Loads the data and starts the runs for the user's choices, off the UI thread. It uses no widgets."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from textual.message_pump import MessagePump

from baserate.datasets.errors import InputError
from baserate.datasets.source import Source
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.protocol import StopRequest
from baserate.tui.background import describe_error, run_in_background
from baserate.tui.choices import Choices

if TYPE_CHECKING:
    from baserate.datasets.dataset import Dataset
    from baserate.engine.workers.comparison import Comparison, Run


@dataclass(frozen=True)
class Opened:
    """The data is loaded and its runs have started."""

    requested: Choices
    choices: Choices  # `requested`, with the default models filled in
    dataset: "Dataset"
    test_dataset: "Dataset | None"


@dataclass(frozen=True)
class OpenFailed:
    """The data could not be read, or the choices do not suit it."""

    choices: Choices
    error: Exception
    source: "Source | None" = None  # set if this source could not be read
    dataset: "Dataset | None" = None  # set if the data was read but the runs could not be planned


@dataclass(frozen=True)
class RunsChanged:
    finished: bool  # False if only a run's progress changed


SessionEvent = Opened | OpenFailed | RunsChanged


class Session:
    """Holds the loaded datasets and the current runs. `on_event` is called on the UI thread."""

    def __init__(self, owner: MessagePump, executor: Executor, on_event: Callable[[SessionEvent], object]) -> None:
        self._owner, self._executor, self._on_event = owner, executor, on_event
        self._comparison: Comparison | None = None
        self._lock = threading.Lock()  # lets only one thread at a time replace the runs
        self._opening = StopRequest()
        self._loaded: dict[Source, Dataset] = {}

    @property
    def runs(self) -> "list[Run]":
        return self._comparison.runs if self._comparison else []

    def choose(self, choices: Choices, *, reread: bool = False) -> None:
        """Read the data and start the runs, in the background. A later choice replaces this one."""
        self._opening.now.set()
        if reread:
            self._loaded = {}
        self._opening = run_in_background(self._owner, partial(self._open, choices), self._on_event)

    def cancel(self) -> int:
        """Cancel the unfinished runs, and return how many there were."""
        return self._comparison.cancel() if self._comparison else 0

    def close(self) -> None:
        self._opening.now.set()

    def _open(self, choices: Choices, stop: StopRequest) -> Iterator[SessionEvent]:
        base = choices.base
        loaded: dict[Source, Dataset] = {}
        being_read: Source | None = None
        try:
            self._executor.start()
            # Imported here, after the first frame is on screen.
            from baserate.datasets.load import load, load_pair
            from baserate.engine.workers.comparison import Comparison

            def read(source: "Source") -> "Dataset":
                nonlocal being_read
                being_read = source
                loaded[source] = self._loaded.get(source) or load(source)
                return loaded[source]

            dataset, test_dataset = load_pair(base.data, base.test_on, read)
            being_read = None
            resolved = choices.with_default_models(dataset)
            jobs = resolved.jobs(dataset, test_dataset)
        except Exception as error:
            if not stop.now.is_set():
                input_error = error if isinstance(error, InputError) else InputError(describe_error(error))
                yield OpenFailed(choices, input_error, being_read, None if being_read else loaded.get(base.data))
            return
        with self._lock:
            if stop.now.is_set():
                return
            self._loaded = loaded
            self._comparison = self._comparison or Comparison(self._executor, self._on_runs_changed)
            self._comparison.set_jobs(jobs)
            yield Opened(choices, resolved, dataset, test_dataset)

    def _on_runs_changed(self, finished: bool) -> None:
        self._owner.call_later(self._on_event, RunsChanged(finished))
