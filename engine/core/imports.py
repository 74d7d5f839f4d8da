"""Our tables name heavy code by its path, so that reading a table imports none of it. Light to import."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any


def import_object(path: str) -> Any:
    """Import and return `package.module:name`. Never call this with text from a file."""
    module, _, name = path.partition(":")
    return getattr(import_module(module), name)


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """For the imports at start-up. They make no garbage, and looking for it takes a tenth of their time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
