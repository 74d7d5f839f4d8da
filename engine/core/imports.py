"""Our tables name heavy code by its path, so that reading a table imports none of it. Light to import."""

from importlib import import_module
from typing import Any


def import_object(path: str) -> Any:
    """Import and return `package.module:name`. Never call this with text from a file."""
    module, _, name = path.partition(":")
    return getattr(import_module(module), name)
