"""Fingerprints of values, files and our own code. They detect change, not forgery."""

import hashlib
import json
from functools import cache
from pathlib import Path

import xxhash


def digest(*values: object) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(values, sort_keys=True).encode())


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


@cache
def code_digest(folder: Path, *, without: tuple[str, ...] = ()) -> str:
    """Changes with any edit to the code below `folder`, so nothing stale outlives a fix."""
    files = sorted(path for path in folder.rglob("*.py") if path.parent.name not in without)
    return digest([xxhash.xxh3_64_hexdigest(path.read_bytes()) for path in files])


def reader_version() -> str:
    return code_digest(Path(__file__).parent)
