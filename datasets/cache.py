"""The on-disk cache of parsed datasets. Numeric columns are memory-mapped, so processes share them without copying.

A cache file holds, in order: each numeric column and the labels as raw arrays, the other columns as Arrow,
a JSON index with every block's checksum, and a trailer with the index's length and checksum.
"""

import io
import json
import mmap
import os
import struct
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl
import polars.selectors as cs
from xxhash import xxh3_64_intdigest as checksum

from baserate.datasets.common.hashing import reader_version
from baserate.datasets.common.paths import cache_folder, remove_stale_temp_files, write_in_home
from baserate.datasets.common.spill import append_aligned
from baserate.datasets.common.threads import map_columns, on_threads
from baserate.datasets.dataset import Dataset, File
from baserate.datasets.errors import InputError
from baserate.datasets.kinds import KINDS

_TRAILER = struct.Struct("<QQ")
_DEFAULT_LIMIT_GB = 10.0
_MIN_CODED_ROWS = 50_000
_MAX_FILES_PER_SOURCE = 2  # one source gets a cache file for each set of options that it is read with
_JSON_FIELDS = (
    "roles",
    "benign",
    "time_column",
    "source_column",
    "group_column",
    "part_column",
    "skipped",
    "decisions",
    "has_labels",
    "schedule",
    "name",
    "provenance",
)
_READ_ERRORS = (OSError, ValueError, struct.error)


@dataclass(frozen=True)
class CacheEntry:
    name: str
    rows: int | None
    size: int
    path: Path


def path_for(key: str) -> Path:
    """Return the path of the cache file for a key."""
    return cache_folder() / f"{key}.columns"


def write(dataset: Dataset, path: Path, sources: Sequence[Path]) -> None:
    """Write the dataset to a cache file. `sources` are the files or folders that it was read from."""
    numbers = [name for name, dtype in dataset.table.schema.items() if dtype.is_numeric()]
    others = io.BytesIO()
    coded = map_columns(_as_codes, (column for column in dataset.table if not column.dtype.is_numeric()))
    pl.DataFrame(coded).write_ipc(others)
    index: dict[str, Any] = {name: getattr(dataset, name) for name in _JSON_FIELDS}
    index |= {"version": reader_version(), "fingerprint": dataset.fingerprint, "classes": dataset.classes}
    index["kind"] = dataset.kind.name
    index["files"] = [asdict(file) for file in dataset.files]
    index["sources"] = [str(source.resolve()) for source in sources]
    with write_in_home(path) as file:
        index["numbers"] = {name: _append_block(file, dataset.table[name].to_numpy()) for name in numbers}
        index["labels"] = _append_block(file, dataset.labels)
        index["others"] = _append_block(file, np.frombuffer(others.getbuffer(), np.uint8))
        text = json.dumps(index).encode()
        file.write(text + _TRAILER.pack(len(text), checksum(text)))


def _as_codes(column: pl.Series) -> pl.Series:
    """Turn a long column of few distinct texts, such as addresses, into an Enum: far less to write and to read."""
    if column.dtype != pl.String or len(column) < _MIN_CODED_ROWS or column.head(10_000).n_unique() > 5_000:
        return column
    distinct = column.unique().drop_nulls()
    return column.cast(pl.Enum(distinct)) if 0 < len(distinct) <= len(column) // 20 else column


def _append_block(file: BinaryIO, values: np.ndarray) -> dict[str, Any]:
    """Append an array at an aligned offset, and return its entry for the index."""
    offset = append_aligned(file, values)
    return {"at": offset, "count": len(values), "dtype": values.dtype.str, "sum": checksum(values.data)}


def read(path: Path, fingerprint: str, *, verify: bool = True) -> Dataset | None:
    """Return the cached dataset, or None if the file is missing, damaged, or made from other data or by other code."""
    try:
        memory, index = _map_file(path)
        if (index["fingerprint"], index["version"]) != (fingerprint, reader_version()):
            return None

        def array(block: dict[str, Any]) -> np.ndarray:
            return np.frombuffer(memory, block["dtype"], block["count"], block["at"])

        if verify:
            blocks = [*index["numbers"].values(), index["labels"], index["others"]]
            if not all(on_threads(lambda block: checksum(array(block).data) == block["sum"], blocks)):
                return None
    except _READ_ERRORS:
        return None
    columns = {name: pl.Series(name, array(block)) for name, block in index["numbers"].items()}
    columns |= pl.read_ipc(array(index["others"]).tobytes()).cast({cs.enum(): pl.String}).to_dict()
    return Dataset(
        table=pl.DataFrame([columns[name] for name in index["roles"]]),
        labels=array(index["labels"]),
        classes=tuple(index["classes"]),
        files=tuple(File(**file) for file in index["files"]),
        kind=KINDS[index["kind"]],
        fingerprint=fingerprint,
        cache_file=path,
        **{name: index[name] for name in _JSON_FIELDS},
    )


def has_fingerprint(path: Path, fingerprint: str) -> bool:
    """Return whether the cache file has an intact index with this fingerprint."""
    try:
        return bool(_map_file(path)[1]["fingerprint"] == fingerprint)
    except _READ_ERRORS:
        return False


def _map_file(path: Path) -> tuple[mmap.mmap, dict[str, Any]]:
    """Memory-map a cache file, and return the mapping with its verified index."""
    with path.open("rb") as file:
        memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ, trackfd=False)
    length, expected = _TRAILER.unpack(memory[-_TRAILER.size :])
    text = memory[-_TRAILER.size - min(length, len(memory)) : -_TRAILER.size]
    if checksum(text) != expected:
        raise ValueError("the index is damaged")
    return memory, json.loads(text)


def entries() -> list[CacheEntry]:
    """List the files in the cache folder, including damaged and unfinished ones."""
    found = []
    for path in sorted(
        [*cache_folder().glob("*.columns"), *cache_folder().glob("*.json"), *cache_folder().glob(".*.draft")]
    ):
        try:
            index = _map_file(path)[1]
            name, rows = index["name"], index["labels"]["count"]
        except _READ_ERRORS:
            name = "(a study's figures)" if path.suffix == ".json" else "(damaged or unfinished)"
            rows = None
        found.append(CacheEntry(name, rows, path.stat().st_size, path))
    return found


def mark_used(path: Path) -> None:
    """Update the file's modification time, which `prune` takes as the time of last use."""
    with suppress(OSError):
        os.utime(path)


def prune(kept: Path) -> None:
    """Delete stale files, then the least recently used ones until the cache fits its size limit.

    `kept` is in use and is never deleted.
    """
    remove_stale_temp_files()
    free_bytes, files_per_source = _limit_bytes(), Counter[tuple[str, ...]]()
    files = []
    for path in (*cache_folder().glob("*.columns"), *cache_folder().glob("*.json")):
        with suppress(OSError):  # another process may be pruning too
            files.append((path == kept, path.stat().st_mtime_ns, path.stat().st_size, path))
    for is_kept, _, size, path in sorted(files, reverse=True):
        is_stale = path.suffix == ".columns" and _is_stale(path, files_per_source)
        if is_kept or (size <= free_bytes and not is_stale):
            free_bytes -= size
        else:
            with suppress(OSError):
                path.unlink()


def _limit_bytes() -> float:
    text = os.environ.get("BASERATE_CACHE_GB") or _DEFAULT_LIMIT_GB
    try:
        return float(text) * 1e9
    except ValueError:
        raise InputError(f"BASERATE_CACHE_GB must be a number of gigabytes, not {text!r}.") from None


def _is_stale(path: Path, files_per_source: Counter[tuple[str, ...]]) -> bool:
    """Return whether a cache file is damaged, from another reader version, superseded, or has lost its source.

    Call it on the newest files first: it counts each source's files in `files_per_source`.
    """
    try:
        index = _map_file(path)[1]
    except _READ_ERRORS:
        return True
    if index["version"] != reader_version():
        return True
    source = (index["name"], *index["sources"])
    files_per_source[source] += 1
    return files_per_source[source] > _MAX_FILES_PER_SOURCE or not all(map(os.path.exists, index["sources"]))


def clear() -> list[CacheEntry]:
    """Delete every cache file, and return what was deleted."""
    removed = entries()
    for entry in removed:
        entry.path.unlink(missing_ok=True)
    return removed
