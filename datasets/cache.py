"""Parsed datasets on disk, laid out so that every process maps the numbers instead of copying them.

A file holds each number column as a raw array, the other columns as Arrow, a JSON index with every
block's checksum, and last the index's length and checksum.
"""

import io
import json
import mmap
import os
import struct
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl
from xxhash import xxh3_64_intdigest as checksum

from baserate.datasets.common.hashing import reader_version
from baserate.datasets.common.paths import cache_folder, remove_stale_temp_files, write_in_home
from baserate.datasets.dataset import Dataset, File
from baserate.datasets.errors import InputError
from baserate.datasets.kinds import KINDS

_TRAILER = struct.Struct("<QQ")
_ALIGNMENT = 64
_MOST_GB = 10.0
_READINGS_KEPT = 2  # of one source, under different options
_AS_JSON = (
    "roles",
    "benign",
    "time_column",
    "source_column",
    "group_column",
    "part_column",
    "skipped",
    "decisions",
    "name",
    "provenance",
)
_DAMAGE = (OSError, ValueError, struct.error)


@dataclass(frozen=True)
class CacheEntry:
    name: str
    rows: int | None
    size: int
    path: Path


def path_for(key: str) -> Path:
    return cache_folder() / f"{key}.columns"


def write(dataset: Dataset, path: Path, sources: Sequence[Path]) -> None:
    """`sources` are the files or folders that it was read from."""
    numbers = [name for name, dtype in dataset.table.schema.items() if dtype.is_numeric()]
    others = io.BytesIO()
    dataset.table.drop(numbers).write_ipc(others)
    index: dict[str, Any] = {name: getattr(dataset, name) for name in _AS_JSON}
    index |= {"version": reader_version(), "fingerprint": dataset.fingerprint, "classes": dataset.classes}
    index["kind"] = dataset.kind.name
    index["files"] = [asdict(file) for file in dataset.files]
    index["sources"] = [str(source.resolve()) for source in sources]
    with write_in_home(path) as file:
        index["numbers"] = {name: _append(file, dataset.table[name].to_numpy()) for name in numbers}
        index["labels"] = _append(file, dataset.labels)
        index["others"] = _append(file, np.frombuffer(others.getbuffer(), np.uint8))
        text = json.dumps(index).encode()
        file.write(text + _TRAILER.pack(len(text), checksum(text)))


def _append(file: BinaryIO, values: np.ndarray) -> dict[str, Any]:
    file.write(bytes(-file.tell() % _ALIGNMENT))
    block = {"at": file.tell(), "count": len(values), "dtype": values.dtype.str, "sum": checksum(values.data)}
    file.write(values.data)
    return block


def read(path: Path, fingerprint: str, *, verify: bool = True) -> Dataset | None:
    """The dataset, or None if the file is missing, damaged, or made from other data or by other code."""
    try:
        memory, index = _open(path)
        if (index["fingerprint"], index["version"]) != (fingerprint, reader_version()):
            return None

        def array(block: dict[str, Any]) -> np.ndarray:
            return np.frombuffer(memory, block["dtype"], block["count"], block["at"])

        if verify:
            blocks = [*index["numbers"].values(), index["labels"], index["others"]]
            with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
                if not all(threads.map(lambda block: checksum(array(block).data) == block["sum"], blocks)):
                    return None
    except _DAMAGE:
        return None
    columns = {name: pl.Series(name, array(block)) for name, block in index["numbers"].items()}
    columns |= pl.read_ipc(array(index["others"]).tobytes()).to_dict()
    return Dataset(
        table=pl.DataFrame([columns[name] for name in index["roles"]]),
        labels=array(index["labels"]),
        classes=tuple(index["classes"]),
        files=tuple(File(**file) for file in index["files"]),
        kind=KINDS[index["kind"]],
        fingerprint=fingerprint,
        cache_file=path,
        **{name: index[name] for name in _AS_JSON},
    )


def has_fingerprint(path: Path, fingerprint: str) -> bool:
    try:
        return bool(_open(path)[1]["fingerprint"] == fingerprint)
    except _DAMAGE:
        return False


def _open(path: Path) -> tuple[mmap.mmap, dict[str, Any]]:
    with path.open("rb") as file:
        memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    length, expected = _TRAILER.unpack(memory[-_TRAILER.size :])
    text = memory[-_TRAILER.size - min(length, len(memory)) : -_TRAILER.size]
    if checksum(text) != expected:
        raise ValueError("the index is damaged")
    return memory, json.loads(text)


def entries() -> list[CacheEntry]:
    found = []
    for path in sorted(
        [*cache_folder().glob("*.columns"), *cache_folder().glob("*.json"), *cache_folder().glob(".*.draft")]
    ):
        try:
            index = _open(path)[1]
            name, rows = index["name"], index["labels"]["count"]
        except _DAMAGE:
            name, rows = "(a study's figures)" if path.suffix == ".json" else "(damaged or unfinished)", None
        found.append(CacheEntry(name, rows, path.stat().st_size, path))
    return found


def mark_used(path: Path) -> None:
    with suppress(OSError):
        os.utime(path)


def prune(kept: Path) -> None:
    """Drop what is stale, and then the least recently used until the rest fits the limit. `kept` is in use."""
    remove_stale_temp_files()
    room, readings = _limit(), Counter[tuple[str, ...]]()
    files = []
    for path in (*cache_folder().glob("*.columns"), *cache_folder().glob("*.json")):
        with suppress(OSError):  # another process may be pruning too
            files.append((path == kept, path.stat().st_mtime_ns, path.stat().st_size, path))
    for is_kept, _, size, path in sorted(files, reverse=True):
        is_stale = path.suffix == ".columns" and _is_stale(path, readings)
        if is_kept or (size <= room and not is_stale):
            room -= size
        else:
            with suppress(OSError):
                path.unlink()


def _limit() -> float:
    text = os.environ.get("BASERATE_CACHE_GB") or _MOST_GB
    try:
        return float(text) * 1e9
    except ValueError:
        raise InputError(f"BASERATE_CACHE_GB must be a number of gigabytes, not {text!r}.") from None


def _is_stale(path: Path, readings: Counter[tuple[str, ...]]) -> bool:
    """It is damaged or of other code, its source is gone, or newer readings of that source are kept."""
    try:
        index = _open(path)[1]
    except _DAMAGE:
        return True
    if index["version"] != reader_version():
        return True
    source = (index["name"], *index["sources"])
    readings[source] += 1
    return readings[source] > _READINGS_KEPT or not all(map(os.path.exists, index["sources"]))


def clear() -> list[CacheEntry]:
    removed = entries()
    for entry in removed:
        entry.path.unlink(missing_ok=True)
    return removed
