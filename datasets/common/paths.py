"""The folders where baserate stores its files (its home), and atomic writes to them.

The home is private to the user, unless it was prepared for sharing with a class of students.
"""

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
_SHARED_MARKER_FILE = "shared-with-a-class"
_PREPARING_VARIABLE = "BASERATE_PREPARING"  # an environment variable, so that worker processes see it too
_GROUP_AND_OTHER_BITS = 0o077


def _folder(name: str, platform_default: Path) -> Path:
    configured = os.environ.get("BASERATE_HOME")
    home = Path(configured).expanduser().absolute() if configured else platform_default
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
    """Return the named folder of the read-only shared home (BASERATE_SHARED), or an empty list if none is set."""
    shared = os.environ.get("BASERATE_SHARED")
    return [Path(shared).expanduser().absolute() / name] if shared else []


def make_all_private() -> None:
    """Make every folder of the home private, including those that this command will not use."""
    for folder in (cache_folder, log_folder, results_folder):
        folder()


@cache
def _make_private(home: Path) -> None:
    """Remove other users' access to the home, unless it was prepared for sharing."""
    with suppress(OSError):
        names = {path.name for path in home.iterdir()}
        if _SHARED_MARKER_FILE in names:
            return
        for folder in (home / name for name in _FOLDERS if name in names):
            if folder.stat().st_mode & _GROUP_AND_OTHER_BITS:
                for path in folder.iterdir():
                    if not path.is_symlink():
                        _restrict_to_owner(path)
                _restrict_to_owner(folder)
        if names <= set(_FOLDERS):  # otherwise the folder holds other things too, so its permissions stay
            _restrict_to_owner(home)


def _restrict_to_owner(path: Path) -> None:
    with suppress(OSError):
        path.chmod(stat.S_IMODE(path.stat().st_mode) & ~_GROUP_AND_OTHER_BITS)


def make_folder(folder: Path) -> None:
    """Create one of the home's folders, accessible only to the user."""
    folder.parent.mkdir(0o700, parents=True, exist_ok=True)
    folder.mkdir(0o700, exist_ok=True)


@contextmanager
def preparing_shared_home(home: Path) -> Iterator[None]:
    """Use `home` as the home, and make the files written in this context readable by everyone.

    Files that it already held stay private.
    """
    os.environ["BASERATE_HOME"] = str(home)
    _make_private(home.absolute())
    for name in _SHARED_FOLDERS:
        make_folder(home / name)
    for folder in (home, *(home / name for name in _SHARED_FOLDERS)):
        make_world_readable(folder)
    (home / _SHARED_MARKER_FILE).touch()
    os.environ[_PREPARING_VARIABLE] = "1"
    try:
        yield
    finally:
        del os.environ[_PREPARING_VARIABLE]


def make_world_readable(path: Path) -> None:
    """Make a file or folder readable by everyone."""
    path.chmod(stat.S_IMODE(path.stat().st_mode) | (0o555 if path.is_dir() else 0o444))


def open_private(path: Path, mode: str) -> BinaryIO:
    """Open a file. If that creates it, only the user can access it."""
    return open(path, mode, opener=partial(os.open, mode=0o600))  # type: ignore[return-value]


@contextmanager
def write_in_home(path: Path) -> Iterator[BinaryIO]:
    """Write a file in the home atomically."""
    make_folder(path.parent)
    with _atomic_write(path, 0o600) as file:
        yield file
        if _PREPARING_VARIABLE in os.environ and path.parent.name in _SHARED_FOLDERS:
            os.fchmod(file.fileno(), 0o644)


@contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """Write a file outside the home atomically. If it replaces a file, it keeps that file's mode and group."""
    old = path.stat() if path.exists() else None
    with _atomic_write(path, 0o600 if old else 0o666) as file:
        yield file
        if old:
            with suppress(PermissionError):
                os.fchown(file.fileno(), -1, old.st_gid)
            os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))


@contextmanager
def _atomic_write(path: Path, mode: int) -> Iterator[BinaryIO]:
    """Write to a locked temporary file (a draft) and rename it on success, so that readers never see a partial file."""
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
    """Delete the temporary files left by killed processes. A live writer holds a lock on its file, so that is kept."""
    for folder in (cache_folder(), results_folder(), downloads_folder(), state_folder()):
        for draft in folder.glob(".*.draft"):
            with suppress(OSError), draft.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                status = draft.stat()
                if status.st_size or time.time() - status.st_mtime > 1:  # a new, empty file may not be locked yet
                    draft.unlink()
