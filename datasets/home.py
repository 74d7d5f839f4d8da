"""Where baserate keeps things, and how it writes them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

import platformdirs


def _folder(name: str, platform_default: Path) -> Path:
    home = os.environ.get("BASERATE_HOME")
    return Path(home).expanduser().absolute() / name if home else platform_default / name


def cache_folder() -> Path:
    return _folder("cache", platformdirs.user_cache_path("baserate"))


def log_folder() -> Path:
    return _folder("logs", platformdirs.user_state_path("baserate"))


def state_folder() -> Path:
    return _folder("open", platformdirs.user_state_path("baserate"))


def results_folder() -> Path:
    return _folder("results", platformdirs.user_data_path("baserate"))


def downloads_folder() -> Path:
    return _folder("data", platformdirs.user_data_path("baserate"))


def shared_folders(name: str) -> list[Path]:
    """That folder of a home which someone else has filled, and which is only ever read."""
    shared = os.environ.get("BASERATE_SHARED")
    return [Path(shared).expanduser().absolute() / name] if shared else []


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file so that readers see all of it or none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}.draft")
    try:
        with draft.open("xb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
