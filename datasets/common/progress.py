"""Reporting the progress of a load to the front end."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[str], None]] = ContextVar("listener", default=lambda line: None)


@contextmanager
def progress_listener(listener: Callable[[str], None]) -> Iterator[None]:
    """Send progress lines to `listener` within this context. An empty line means that a load has ended."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(line: str) -> None:
    _listener.get()(line)
