"""Our own tables name heavy code instead of importing it. Light to import."""

from importlib import import_module
from typing import Any


def import_object(path: str) -> Any:
    """What `package.module:name` stands for. Never call this with text from a file."""
    module, _, name = path.partition(":")
    return getattr(import_module(module), name)
