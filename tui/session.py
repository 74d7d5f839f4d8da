"""The app's data and runs, kept in step with the user's choices off the UI thread. Knows no widget."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from baserate.datasets.errors import InputError
from baserate.engine.runs.process import WorkerProcess
from baserate.engine.runs.workplace import Workplace
from baserate.tui.choices import Choices

if TYPE_CHECKING:
    from baserate.datasets.dataset import Dataset
    from baserate.datasets.source import Source
    from baserate.engine.runs.comparison import Comparison, Run


@dataclass(frozen=True)
class Opened:
    asked: Choices
    choices: Choices  # with the models filled in
    dataset: "Dataset"
    test_dataset: "Dataset | None"


@dataclass(frozen=True)
class Refused:
    choices: Choices
    error: Exception
    source: "Source | None" = None  # the one that could not be read
    dataset: "Dataset | None" = None  # read, though nothing can be run on it


@dataclass(frozen=True)
class RunsChanged:
    finished: bool


Event = Opened | Refused | RunsChanged


class Session:
    def __init__(self, tell: Callable[[Event], object], workplace: Workplace) -> None:
        self._tell, self._workplace = tell, workplace
        self._warm: list[WorkerProcess] = []
        self._comparison: Comparison | None = None
        self._lock = threading.Lock()
        self._latest: object = None
        self._loaded: dict[Source, Dataset] = {}

    @property
    def runs(self) -> "list[Run]":
        return self._comparison.runs if self._comparison else []

    def choose(self, choices: Choices, *, reread: bool = False) -> None:
        """Returns at once. A later choice overtakes this one."""
        self._latest = ticket = object()
        if reread:
            self._loaded = {}
        # A daemon, so that quitting never waits for a large file.
        threading.Thread(target=self._open, args=(choices, ticket), daemon=True).start()

    def cancel(self) -> int:
        return self._comparison.cancel() if self._comparison else 0

    def close(self) -> None:
        self._latest = None
        if self._comparison:
            self._comparison.close()
        for worker in self._warm:
            worker.bury()

    def _open(self, choices: Choices, ticket: object) -> None:
        if self._comparison is None and not self._warm:
            self._warm = self._workplace.warm_up()
        # Imported here, after the first frame is on screen.
        from baserate.datasets.load import load
        from baserate.engine.runs.comparison import Comparison

        base, loaded, reading = choices.base, {}, None
        try:
            for reading in filter(None, (base.data, base.test_on)):
                loaded[reading] = self._loaded.get(reading) or load(reading)
            reading = None
            dataset, other = loaded[base.data], loaded[base.test_on] if base.test_on else None
            jobs = choices.suited_to(dataset).jobs(dataset, other)
            with self._lock:
                if self._comparison is None and ticket is self._latest:
                    warm, self._warm = self._warm, []
                    self._comparison = Comparison(self._workplace, self._runs_changed, warm)
        except Exception as error:  # on this thread anything uncaught would leave the app waiting for ever
            if ticket is self._latest:
                error = error if isinstance(error, InputError) else InputError(f"{type(error).__name__}: {error}")
                self._tell(Refused(choices, error, reading, None if reading else loaded[base.data]))
            return
        with self._lock:
            if ticket is not self._latest or not self._comparison:
                return
            self._loaded = loaded
            self._comparison.want(jobs)
            self._tell(Opened(choices, choices.suited_to(dataset), dataset, other))

    def _runs_changed(self, finished: bool) -> None:
        self._tell(RunsChanged(finished))
