"""Runs the app's audits in the background, one request at a time. Light to import."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from textual.message_pump import MessagePump

from baserate.engine.workers.executor import Executor
from baserate.engine.workers.protocol import Priority, Progress, StopRequest
from baserate.tui.background import run_in_background
lazy from baserate.engine.audit.audit import Audit
lazy from baserate.engine.audit.driver import run_audit
lazy from baserate.engine.audit.storage import load_audit

if TYPE_CHECKING:
    from baserate.engine.pipeline.job import Job
    from baserate.engine.results.result import Result


@dataclass(frozen=True, eq=False)
class _Request:
    job: Job
    result: Result
    codes: Sequence[str]
    is_automatic: bool  # not requested by the user; while it waits, one for another result replaces it

    @property
    def identity(self) -> object:
        return _key(self.result), self.codes


def _key(result: Result) -> tuple[str, str]:
    return result.id, result.finished


class Auditor:
    """Queues audit requests and keeps the latest audit of each result. Use it on the UI thread only."""

    def __init__(self, owner: MessagePump, executor: Executor, on_change: Callable[[], object]) -> None:
        self._owner, self._executor, self._on_change = owner, executor, on_change
        self._audits: dict[tuple[str, str], Audit] = {}
        self._started_automatically: set[object] = set()
        self._waiting: list[_Request] = []
        self._stop: StopRequest | None = None  # None unless a request is running
        self.status = ""  # the current stage, or the last error

    @property
    def is_busy(self) -> bool:
        return self._stop is not None

    def audit(self, result: Result) -> Audit:
        """Return the result's audit so far. The first call loads it from storage."""
        if _key(result) not in self._audits:
            self._audits[_key(result)] = load_audit(result)
        return self._audits[_key(result)]

    def run_automatically(self, job: Job, result: Result, codes: Sequence[str]) -> None:
        """Queue these checks at most once per result, so that a redraw does not restart a cancelled audit."""
        request = _Request(job, result, tuple(codes), is_automatic=True)
        if request.identity in self._started_automatically:
            return
        outdated = [old for old in self._waiting if old.is_automatic and _key(old.result) != _key(result)]
        self._started_automatically -= {old.identity for old in outdated}
        self._waiting = [old for old in self._waiting if old not in outdated]
        self._started_automatically.add(request.identity)
        self._queue(request)

    def run(self, job: Job, result: Result, codes: Sequence[str]) -> None:
        self._queue(_Request(job, result, codes, is_automatic=False))

    def cancel(self) -> bool:
        """Stop the running request and drop the waiting ones. Return whether one was running."""
        self._waiting.clear()
        if self._stop:
            self._stop.now.set()
        return self.is_busy

    def _queue(self, request: _Request) -> None:
        self._waiting.append(request)
        if not self.is_busy:
            self._start_next()

    def _start_next(self) -> None:
        request = self._waiting.pop(0)
        self.status = "starting"
        work = partial(self._run_checks, request, self.audit(request.result))
        self._stop = run_in_background(self._owner, work, self._on_event, self._on_end)

    def _run_checks(self, request: _Request, audit: Audit, stop: StopRequest) -> Iterator[Audit | Progress]:
        priority = Priority.INTERACTIVE if request.is_automatic else Priority.BACKGROUND
        return run_audit(request.job, audit, request.codes, self._executor, priority, stop)

    def _on_event(self, event: Audit | Progress) -> None:
        if isinstance(event, Progress):
            self.status = str(event)
        else:
            self._audits[_key(event.result)] = event
        self._on_change()

    def _on_end(self, problem: str) -> None:
        self._stop = None
        self.status = problem
        if self._waiting:
            self._start_next()
        self._on_change()
