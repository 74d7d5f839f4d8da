"""Runs work off the UI thread and passes its results back. Light to import."""

import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

from textual.message_pump import MessagePump

from baserate.datasets.errors import InputError
from baserate.engine.core.failures import type_and_message
from baserate.engine.workers.protocol import StopRequest, WorkerFailed

Item = TypeVar("Item")


def run_in_background(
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
