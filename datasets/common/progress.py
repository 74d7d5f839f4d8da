"""Telling a front end how far reading has got."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[str], None]] = ContextVar("listener", default=lambda line: None)


@contextmanager
def progress_listener(listener: Callable[[str], None]) -> Iterator[None]:
    """The listener gets one line at a time, and an empty one when a load ends."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(line: str) -> None:
    _listener.get()(line)
