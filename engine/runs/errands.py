"""Work other than a fit, such as an audit or a case study: a generator that runs in a worker. Light to import."""

import pickle
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from baserate.datasets.errors import InputError
from baserate.engine.runs.process import WorkerProcess, why_it_died
from baserate.engine.runs.workplace import Progress

if TYPE_CHECKING:
    from baserate.engine.job import Job
    from baserate.engine.runs.parcel import Parcel


@dataclass(frozen=True)
class Errand:
    function: str  # package.module:generator
    arguments: dict[str, Any]
    threads: int
    parcel: "Parcel | None"  # its job is the argument `job`


@dataclass(frozen=True)
class Ended:
    problem: str = ""
    is_input: bool = False


class WorkerFailed(Exception):
    """Through no fault of the input."""


class Errands:
    """One warm worker, which keeps what it has worked out from one errand to the next."""

    def __init__(self, jobs: int | None = None, warm: Iterable[WorkerProcess] = ()) -> None:
        self._jobs, self._worker = jobs, next(iter(warm), None)
        self._turn = threading.Lock()
        self._cancelled = self._closed = self._is_listening = False

    def run(self, function: str, job: "Job | None" = None, **arguments: Any) -> Iterator[Any]:
        """What the generator yields, with Progress in between. It just ends if it is cancelled."""
        from baserate.engine.effort import usable_cores
        from baserate.engine.runs.parcel import Parcel

        with self._turn:
            if self._closed:
                return
            self._cancelled, ended = False, None
            try:
                worker = self._worker = self._worker if self._worker and self._worker.is_alive else WorkerProcess()
            except OSError as error:
                raise WorkerFailed(f"No worker could be started: {error.strerror}.") from error
            try:
                parcel = Parcel.pack(job, 1, False, worker.datasets) if job else None
                worker.send(pickle.dumps(Errand(function, arguments, usable_cores(self._jobs), parcel)))
                self._is_listening = True
                while not isinstance(reply := worker.receive(), Ended):
                    yield Progress("", *reply) if type(reply) is tuple else reply
                ended = reply
            except (EOFError, OSError, pickle.UnpicklingError) as error:
                if not self._cancelled:
                    raise WorkerFailed(why_it_died(worker.bury())) from error
            finally:
                self._is_listening = False
                if not ended:  # it may be in mid-sentence
                    worker.bury()
        if ended and ended.problem:
            raise (InputError if ended.is_input else WorkerFailed)(ended.problem)

    def hurry(self) -> None:
        """Have the errand end after the next thing that it yields. The worker keeps what it has worked out."""
        if self._worker and self._is_listening:
            with suppress(OSError, ValueError):
                self._worker.send(pickle.dumps(None))

    def cancel(self) -> None:
        self._cancelled = True
        if self._worker and self._turn.locked():
            self._worker.kill()

    def close(self) -> None:
        self._cancelled = self._closed = True
        if self._worker:
            self._worker.kill() if self._turn.locked() else self._worker.bury()
