"""Where baserate keeps things, and how it writes them: private to the user, unless prepared for a class."""

import fcntl
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

import platformdirs

_FOLDERS = ("cache", "logs", "open", "results", "data")
_SHARED_FOLDERS = ("cache", "results", "data")
_SHARED_MARK = "shared-with-a-class"
_PREPARING = "BASERATE_PREPARING"  # in the environment, so that workers see it too
_OTHERS = 0o077


def _folder(name: str, platform_default: Path) -> Path:
    chosen = os.environ.get("BASERATE_HOME")
    home = Path(chosen).expanduser().absolute() if chosen else platform_default
    _make_private(home)
    return home / name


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
    """That folder of a home which someone else has prepared, and which is only ever read."""
    shared = os.environ.get("BASERATE_SHARED")
    return [Path(shared).expanduser().absolute() / name] if shared else []


def make_all_private() -> None:
    """Close every folder of the home, whichever of them this command goes on to use."""
    for folder in (cache_folder, log_folder, results_folder):
        folder()


@cache
def _make_private(home: Path) -> None:
    """Take other users' access away from a home that has it. A folder prepared for a class keeps it."""
    with suppress(OSError):
        names = {path.name for path in home.iterdir()}
        if _SHARED_MARK in names:
            return
        for folder in (home / name for name in _FOLDERS if name in names):
            if folder.stat().st_mode & _OTHERS:
                for path in folder.iterdir():
                    if not path.is_symlink():
                        _close(path)
                _close(folder)
        if names <= set(_FOLDERS):  # otherwise it is a folder with other uses
            _close(home)


def _close(path: Path) -> None:
    with suppress(OSError):
        path.chmod(stat.S_IMODE(path.stat().st_mode) & ~_OTHERS)


def make_folder(folder: Path) -> None:
    """One of the home's folders."""
    folder.parent.mkdir(0o700, parents=True, exist_ok=True)
    folder.mkdir(0o700, exist_ok=True)


@contextmanager
def preparing_shared_home(home: Path) -> Iterator[None]:
    """Make this the home, and let everyone read what is written to it meanwhile. What it held before stays private."""
    os.environ["BASERATE_HOME"] = str(home)
    _make_private(home.absolute())
    for name in _SHARED_FOLDERS:
        make_folder(home / name)
    for folder in (home, *(home / name for name in _SHARED_FOLDERS)):
        make_world_readable(folder)
    (home / _SHARED_MARK).touch()
    os.environ[_PREPARING] = "1"
    try:
        yield
    finally:
        del os.environ[_PREPARING]


def make_world_readable(path: Path) -> None:
    path.chmod(stat.S_IMODE(path.stat().st_mode) | (0o555 if path.is_dir() else 0o444))


def open_private(path: Path, mode: str) -> BinaryIO:
    return open(path, mode, opener=partial(os.open, mode=0o600))  # type: ignore[return-value]


@contextmanager
def write_in_home(path: Path) -> Iterator[BinaryIO]:
    """Write one of the home's files."""
    make_folder(path.parent)
    with _drafting(path, 0o600) as file:
        yield file
        if _PREPARING in os.environ and path.parent.name in _SHARED_FOLDERS:
            os.fchmod(file.fileno(), 0o644)


@contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """Write a file outside the home. If it replaces one, it gets that one's mode and group."""
    old = path.stat() if path.exists() else None
    with _drafting(path, 0o600 if old else 0o666) as file:
        yield file
        if old:
            with suppress(PermissionError):
                os.fchown(file.fileno(), -1, old.st_gid)
            os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))


@contextmanager
def _drafting(path: Path, mode: int) -> Iterator[BinaryIO]:
    """Write a file so that readers see all of it or none."""
    draft = path.with_name(f".{uuid4().hex}.draft")
    try:
        with open(draft, "x+b", opener=partial(os.open, mode=mode)) as file:
            with suppress(OSError):  # not every file system has locks
                fcntl.flock(file, fcntl.LOCK_EX)
            yield file
            file.flush()
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_stale_temp_files() -> None:
    """Those that a killed process left. A live writer holds a lock on its own."""
    for folder in (cache_folder(), results_folder(), downloads_folder(), state_folder()):
        for draft in folder.glob(".*.draft"):
            with suppress(OSError), draft.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                status = draft.stat()
                if status.st_size or time.time() - status.st_mtime > 1:  # an empty one may be about to be locked
                    draft.unlink()
