"""Fingerprints of values, files and our own code. They detect change, not forgery."""

import hashlib
import json
import os
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import xxhash

_READING_LIBRARIES = ("polars", "numpy", "scikit-learn", "beautifulsoup4", "dpkt", "liac-arff", "python-calamine")


def digest(*values: object) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(values, sort_keys=True).encode())


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def path_digest(path: Path) -> str:
    """Hash a file's content. A folder may hold very many files, so only their names, sizes and times are hashed."""
    if not path.is_dir():
        return file_digest(path)
    total = xxhash.xxh3_128()
    for folder, inner, names in os.walk(path):
        inner.sort()
        for name in sorted(names):
            file = f"{folder}/{name}"
            status = os.lstat(file)
            total.update(os.fsencode(f"{file[len(str(path)) :]} {status.st_size} {status.st_ctime_ns}\0"))
    return total.hexdigest()


@cache
def code_digest(*modules: str, without: tuple[str, ...] = ()) -> str:
    """Hash the source of these modules and packages, less any module or subpackage called as one in `without`.

    A name that does not exist is an error, so that moving code cannot silently drop it from the hash.
    """
    files: list[Path] = []
    for module in modules:
        spec = find_spec(module)
        if spec is None or spec.origin is None:
            raise ModuleNotFoundError(f"Cannot hash {module}: there is no such module.")
        path = Path(spec.origin)
        if spec.submodule_search_locations is None:
            files.append(path)
            continue
        for file in sorted(path.parent.rglob("*.py")):
            if not set(file.relative_to(path.parent).with_suffix("").parts) & set(without):
                files.append(file)
    return digest([xxhash.xxh3_64_hexdigest(file.read_bytes()) for file in files])


@cache
def library_version(name: str) -> str | None:
    """Return the installed version without importing the library, or None if it is not installed."""
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def library_versions(names: Iterable[str]) -> dict[str, str | None]:
    return {name: library_version(name) for name in names}


def reader_version() -> str:
    """Hash the code and the libraries that turn files into a Dataset."""
    return digest(code_digest("baserate.datasets"), library_versions(_READING_LIBRARIES))
