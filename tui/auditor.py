"""The app's audits, worked out one request at a time off the UI thread. Knows no widget."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from baserate.datasets.errors import InputError
from baserate.engine.runs.errands import Errands, WorkerFailed
from baserate.engine.runs.workplace import Progress

if TYPE_CHECKING:
    from baserate.engine.audit.audit import Audit
    from baserate.engine.job import Job
    from baserate.engine.result import Result


@dataclass(frozen=True)
class _Request:
    job: "Job"
    result: "Result"
    wanted: Sequence[str]
    is_asked: bool  # by the user; what came by itself gives way when the cursor moves on


class Auditor:
    """`changed` is called from any thread."""

    def __init__(self, jobs: int | None, changed: Callable[[], object]) -> None:
        self._errands, self._changed = Errands(jobs), changed
        self._audits: dict[tuple[str, str], Audit] = {}
        self._offered: set[tuple[str, str]] = set()
        self._waiting: list[_Request] = []
        self._lock = threading.Lock()
        self.is_busy = self._is_cancelled = False
        self.state = ""  # what it is doing, or what went wrong

    def audit(self, result: "Result") -> "Audit":
        from baserate.engine.audit.storage import recall

        key = result.id, result.finished
        return self._audits.get(key) or self._audits.setdefault(key, recall(result))

    def offer(self, job: "Job", result: "Result", wanted: Sequence[str]) -> None:
        """Run these unasked, and only once: a cancelled audit must stay cancelled."""
        if (result.id, result.finished) not in self._offered:
            self._offered.add((result.id, result.finished))
            self._queue(_Request(job, result, wanted, is_asked=False))

    def ask(self, job: "Job", result: "Result", wanted: Sequence[str]) -> None:
        self._queue(_Request(job, result, wanted, is_asked=True))

    def errand(self, function: str, job: "Job", **arguments: Any) -> Iterator[Any]:
        """Other work for the same worker, which may hold the model already. It blocks."""
        return (event for event in self._errands.run(function, job, **arguments) if not isinstance(event, Progress))

    def cancel(self) -> bool:
        with self._lock:
            self._waiting.clear()
            self._is_cancelled = True
        self._errands.cancel()
        return self.is_busy

    def close(self) -> None:
        self.cancel()
        self._errands.close()

    def _queue(self, request: _Request) -> None:
        with self._lock:
            if not request.is_asked:
                self._offered -= {(old.result.id, old.result.finished) for old in self._waiting if not old.is_asked}
                self._waiting = [old for old in self._waiting if old.is_asked]
            self._waiting.append(request)
            if not self.is_busy:
                self.is_busy, self.state = True, "starting"
                threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        problem = ""
        while True:
            with self._lock:
                if not self._waiting:
                    self.is_busy, self.state = False, problem
                    break
                request, self._is_cancelled = self._waiting.pop(0), False
            try:
                self._carry_out(request)
            except (InputError, WorkerFailed) as error:
                problem = str(error)
        self._changed()

    def _carry_out(self, request: _Request) -> None:
        from baserate.engine.audit.audit import RUN_CHECKS
        from baserate.engine.audit.storage import load_current, save
        from baserate.engine.core.versions import audit_version

        result = request.result
        if self.audit(result).version != audit_version():
            self._audits[result.id, result.finished] = load_current(result)
        if missing := self.audit(result).missing(request.wanted):
            for event in self._errands.run(RUN_CHECKS, request.job, result=result, wanted=missing):
                if self._is_cancelled:  # before there was a worker to stop
                    break
                if isinstance(event, Progress):
                    self.state = str(event)
                else:
                    self._audits[result.id, result.finished] = audit = self.audit(result).heard(event)
                    save(audit)
                self._changed()
