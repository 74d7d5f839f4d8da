"""Importing an estimator that is not ours, and keeping it to the allowed cores."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import invalidate_caches
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from baserate.datasets.errors import InputError
from baserate.engine.core.imports import import_object

_JOBLIB_CORES = "LOKY_MAX_CPU_COUNT"  # what n_jobs=-1 means
_NOT_USERS = {"baserate", *sys.stdlib_module_names}
_user_modules: dict[str, int | None] = {}  # the user's modules that were imported here, and when each was modified


def import_estimator(path: str) -> Any:
    """Import `package.module:Class`. A worker outlives its fits, so modules that were edited are imported again."""
    invalidate_caches()  # a module may have been written since the folder was last listed
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that no file there can shadow a library
    if any(_modified_at(name) != modified for name, modified in _user_modules.items()):
        while _user_modules:
            sys.modules.pop(_user_modules.popitem()[0], None)
    try:
        with noting_imports():
            return import_object(path)
    except (ImportError, AttributeError) as error:
        raise InputError(f"Cannot make {path}: {error}") from error


@contextmanager
def noting_imports() -> Iterator[None]:
    """Note which of the user's modules are imported inside, as a model may import one in any of its functions."""
    known = set(sys.modules)
    try:
        yield
    finally:
        _user_modules.update({name: _modified_at(name) for name in set(sys.modules) - known if _is_users(name)})


def _file_of(module: str) -> str:
    return getattr(sys.modules.get(module), "__file__", None) or ""


def is_users_file(file: str) -> bool:
    """Whether this is source code that was not installed as a library."""
    return file.endswith(".py") and "-packages" not in file


def _is_users(module: str) -> bool:
    """Installed libraries are left alone, since many cannot be imported twice."""
    return is_users_file(_file_of(module)) and module.partition(".")[0] not in _NOT_USERS


def _modified_at(module: str) -> int | None:
    with suppress(OSError):
        return Path(_file_of(module)).stat().st_mtime_ns
    return None


@contextmanager
def limited_cores(count: int) -> Iterator[None]:
    """Limit BLAS, OpenMP and joblib. Only libraries that are already imported are affected."""
    previous = os.environ.get(_JOBLIB_CORES)
    os.environ[_JOBLIB_CORES] = str(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        if previous is None:
            del os.environ[_JOBLIB_CORES]
        else:
            os.environ[_JOBLIB_CORES] = previous
