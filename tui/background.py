"""Runs work off the UI thread and passes its results back. Light to import."""

import threading
from collections.abc import Callable, Iterable
from functools import partial

from textual.message_pump import MessagePump

from baserate.datasets.errors import InputError
from baserate.engine.core.failures import type_and_message
from baserate.engine.workers.protocol import StopRequest, WorkerFailed


def run_in_background[Item](
    owner: MessagePump,
    work: Callable[[StopRequest], Iterable[Item]],
    on_item: Callable[[Item], object],
    on_end: Callable[[str], object] | None = None,
) -> StopRequest:
    """Iterate over `work` in a thread, and return the request that stops it.

    The callbacks run on the UI thread, in order. `on_end` gets the error's message, or "" if there was none.
    Without `on_end`, an error is shown as a notification.
    """

    def run() -> None:
        problem = ""
        try:
            for item in work(stop):
                owner.call_later(on_item, item)
        except Exception as error:  # otherwise `on_end` is never called and the app waits for ever
            problem = describe_error(error)
        owner.call_later(on_end or notify, problem)

    def notify(problem: str) -> None:
        if problem:
            owner.app.notify(problem, severity="error")

    stop = StopRequest()
    # A daemon thread, so that quitting never waits for a large file to load. Textual's workers are joined at exit.
    threading.Thread(target=run, daemon=True).start()
    return stop


def describe_error(error: Exception) -> str:
    """Return the message for the user. An unexpected error is prefixed with its type."""
    return str(error) if isinstance(error, InputError | WorkerFailed) else type_and_message(error)


class LatestWork[Item]:
    """Background work of which only the latest request matters. Use it on the UI thread only."""

    def __init__(self, owner: MessagePump, on_change: Callable[[], object]) -> None:
        self._owner, self._on_change = owner, on_change
        self._key: object = None
        self._request: object = None  # tells the events of the current work from those of earlier work
        self._stop: StopRequest | None = None  # None unless it is running
        self._item: Item | None = None
        self.problem = ""

    @property
    def is_busy(self) -> bool:
        return self._stop is not None

    def get(self, key: object, work: Callable[[StopRequest], Iterable[Item]]) -> Item | None:
        """Return the last item that the work for this key has yielded. A new key stops the old work and starts this."""
        if key != self._key:
            self.cancel()
            self._key, self._item, self.problem = key, None, ""
            request = self._request = object()
            self._stop = run_in_background(
                self._owner, work, partial(self._on_item, request), partial(self._on_end, request)
            )
        return self._item

    def cancel(self) -> bool:
        """Stop the work, and return whether it was running. It stays stopped until `reset` or a new key."""
        was_busy = self.is_busy
        if self._stop:
            self._stop.now.set()
            self.problem = "Cancelled. Press r to start again."
        self._stop = self._request = None
        return was_busy

    def reset(self) -> None:
        self.cancel()
        self._key = None

    def _on_item(self, request: object, item: Item) -> None:
        if request is self._request:
            self._item = item
            self._on_change()

    def _on_end(self, request: object, problem: str) -> None:
        if request is self._request:
            self._stop, self.problem = None, problem
            self._on_change()
