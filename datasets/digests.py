"""Fingerprints of values, files and our own code. They detect change, not forgery."""

import hashlib
import json
import os
from functools import cache
from pathlib import Path

import xxhash


def digest(*values: object) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(values, sort_keys=True).encode())


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def path_digest(path: Path) -> str:
    """A folder may hold a great many files, so it goes by their names, sizes and times."""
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
def code_digest(folder: Path, *, without: tuple[str, ...] = ()) -> str:
    """Changes with any edit to the code below `folder`, so nothing stale outlives a fix."""
    files = sorted(path for path in folder.rglob("*.py") if path.parent.name not in without)
    return digest([xxhash.xxh3_64_hexdigest(path.read_bytes()) for path in files])


def reader_version() -> str:
    return code_digest(Path(__file__).parent)
