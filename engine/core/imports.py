"""Our tables name heavy code by its path, so that reading a table imports none of it. Light to import."""

import gc
import sys
import threading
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


@contextmanager
def deferring_scipy_stats() -> Iterator[None]:
    """Make scikit-learn's imports of scipy.stats lazy. They take half of its import time, and our models never use it.

    Import only other libraries inside: every other import in the process is then eager, even one marked `lazy`. So
    it does nothing off the main thread, where other threads may be importing too.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def is_lazy(importer: str | None, name: str, fromlist: tuple[str, ...] | None) -> bool:
        return (importer or "").startswith("sklearn.") and (name == "scipy.stats" or "stats" in (fromlist or ()))

    mode, usual_filter = sys.get_lazy_imports(), sys.get_lazy_imports_filter()
    sys.set_lazy_imports_filter(is_lazy)
    sys.set_lazy_imports("all")
    try:
        yield
    finally:
        sys.set_lazy_imports(mode)
        sys.set_lazy_imports_filter(usual_filter)
