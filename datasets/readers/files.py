"""Which files a path stands for, and their bytes. Archives are read in memory, never unpacked."""

import gzip
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np

from baserate.datasets.catalogue.entries import CATALOGUE
from baserate.datasets.common import limits
from baserate.datasets.common.progress import report
from baserate.datasets.errors import InputError
from baserate.datasets.readers.detection import as_utf8, is_text

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".parquet", ".pq", ".arrow", ".feather", ".ipc")
# In a folder these count only where it has none of the above, as they are often notes or settings.
_OTHER_SUFFIXES = (
    (".binetflow", ".labeled", ".arff", ".libsvm", ".svm", ".svmlight", ".jsonl", ".ndjson", ".npz"),
    (".txt", ".data"),
    (".log", ".xlsx", ".xls", ".ods"),
    (".json",),
)
CAPTURE_SUFFIXES = (".pcap", ".pcapng", ".cap")
OPENABLE_SUFFIXES = (
    *TABLE_SUFFIXES,
    *chain(*_OTHER_SUFFIXES),
    *CAPTURE_SUFFIXES,
    ".gz",
    ".zip",
    ".tar",
    ".tgz",
    ".xz",
    ".bz2",
)
_SUBSETS = {"kddtest-21.txt": "kddtest+.txt", "kddtrain+_20percent.txt": "kddtrain+.txt"}  # NSL-KDD ships both
_CHUNK_BYTES = 12 << 20
_LINES_KEPT_WHOLE = 20  # the header is among them
_UNPACKING_FAULTS = (zipfile.BadZipFile, gzip.BadGzipFile, EOFError, zlib.error, RuntimeError)
_KITSUNE_FEATURES = re.compile(r"(?i)_dataset\.csv$")


@lru_cache(maxsize=2)
def _opened_zip(path: Path, changed_at: int) -> zipfile.ZipFile:
    """Opened once for all its members, since opening reads the list of them all."""
    return zipfile.ZipFile(path)


@dataclass(frozen=True)
class InputFile:
    """A file on disk, or one inside a zip."""

    path: Path
    inner: str | None = None

    @property
    def _stored_name(self) -> str:
        return PurePosixPath(self.inner.replace("\\", "/")).name if self.inner else self.path.name

    @property
    def _is_gzip(self) -> bool:
        return self._stored_name.lower().endswith(".gz")

    @property
    def name(self) -> str:
        return self._stored_name[:-3] if self._is_gzip else self._stored_name

    @property
    def folder(self) -> str:
        return PurePosixPath(self.inner.replace("\\", "/")).parent.name if self.inner else self.path.parent.name

    @property
    def _archive(self) -> zipfile.ZipFile:
        return _opened_zip(self.path, self.changed_at())

    def size(self) -> int:
        """Unpacked bytes. For gzip it is an estimate, so `pieces` checks again."""
        return self._size

    @cached_property
    def _size(self) -> int:
        size = self._archive.getinfo(self.inner).file_size if self.inner else self.path.stat().st_size
        if not self._is_gzip or self.inner:
            return size
        # Its trailer counts only its last member, and modulo 4 GiB. So go by how far its start unpacks.
        with suppress(*_UNPACKING_FAULTS), self.path.open("rb") as packed, gzip.open(packed) as file:
            unpacked = len(file.read(_CHUNK_BYTES))
            return unpacked if unpacked < _CHUNK_BYTES else unpacked * size // packed.tell()
        return size

    def changed_at(self) -> int:
        return self.path.stat().st_ctime_ns

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with ExitStack() as stack:
                file: Any
                if self.inner:
                    file = stack.enter_context(self._archive.open(self.inner))
                else:
                    file = stack.enter_context(self.path.open("rb"))
                if self._is_gzip:
                    file = stack.enter_context(gzip.open(file))
                yield file
        except _UNPACKING_FAULTS as error:
            raise InputError(f"{self.path.name} cannot be unpacked: {error}.") from error

    def head(self) -> bytes:
        with suppress(OSError, InputError), self.open() as file:
            return file.read(1 << 13)
        return b""

    def text_head(self) -> bytes:
        """The start as UTF-8, or nothing if the file is not text."""
        head = self.head()
        return as_utf8(head) if is_text(head) else b""

    def text(self, every: int = 1) -> bytes:
        """All of it as UTF-8 with plain line ends; of the lines, one in `every`."""
        return as_utf8(b"".join(self.pieces(every))).replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    def report_progress(self, done: int) -> None:
        report(f"Reading {self.name}: {min(done / max(self.size(), 1), 1):.0%}")

    def pieces(self, every: int = 1, *, keeps: bool = True) -> Iterator[bytes]:
        """The content a few megabytes at a time, cut at line ends; of the lines, one in `every`."""
        limit, total = limits.MAX_UNPACKED_BYTES, 0
        if keeps and self._is_gzip:  # the caller holds on to what it reads, and parses it
            limit = min(limit, limits.free_memory() // (1 + limits.PARSING_BYTES_PER_BYTE))
        with self.open() as file:
            lines = chain(islice(file, _LINES_KEPT_WHOLE), islice(file, 0, None, every))
            while piece := (
                b"".join(islice(lines, 10_000)) if every > 1 else file.read(_CHUNK_BYTES) + file.readline(1 << 26)
            ):
                total += len(piece)
                if self._is_gzip and total > limit:
                    raise InputError(
                        f"{self.name} unpacks to more than {limits.format_size(limit)}, the most that can "
                        "be read here. Read a part of it with --read-every."
                    )
                self.report_progress(total * every)
                yield piece


def kept_lines(rows: int, lines_above: int, every: int) -> np.ndarray:
    """Which of a file's rows `pieces` gives."""
    lines = np.arange(lines_above, lines_above + rows)
    return np.flatnonzero((lines < _LINES_KEPT_WHOLE) | ((lines - _LINES_KEPT_WHOLE) % every == 0))


def walk(folder: Path, depth: int) -> Iterator[Path]:
    """Files below a folder, in a fixed order, without hidden ones."""
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    except OSError:
        return
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a forbidden link
            yield path
        elif depth > 0:
            yield from walk(path, depth - 1)


def archive_members(path: Path) -> list[InputFile]:
    try:
        inside = [info for info in _opened_zip(path, path.stat().st_ctime_ns).infolist() if not info.is_dir()]
    except (zipfile.BadZipFile, OSError) as error:
        raise InputError(f"{path.name} is not a readable zip file: {error}.") from error
    limits.refuse_past(limits.MAX_FILES, len(inside), f"Files in {path.name}")
    unpacked = sum(info.file_size for info in inside)
    limits.refuse_past(limits.MAX_UNPACKED_BYTES, unpacked, f"Bytes that {path.name} unpacks to")
    members = [InputFile(path, info.filename) for info in inside]
    return [member for member in members if not member.name.startswith(".")]


def input_files_at(path: Path) -> list[InputFile]:
    """The tables in a file, a zip or a folder."""
    if path.is_dir():
        # Subfolders count only when the folder itself has no table, as in an unpacked archive.
        for depth in (0, 1, 2):
            paths = list(islice(walk(path, depth), limits.MAX_FILES + 1))
            limits.refuse_past(limits.MAX_FILES, len(paths), f"Files in {path.name}")
            zips = [file for file in paths if file.suffix.lower() == ".zip"]
            loose = _tables([InputFile(file) for file in paths])
            if members := loose or _tables([member for file in zips for member in archive_members(file)]):
                # N-BaIoT has its benign file beside the folders of attacks.
                is_lone_benign = len(members) == 1 and members[0].name.lower().startswith("benign")
                deeper = (
                    _tables([InputFile(file) for file in islice(walk(path, 1), limits.MAX_FILES)])
                    if is_lone_benign
                    else []
                )
                return _in_published_order(deeper if len(deeper) > 1 else members)
    elif not path.is_file():
        raise InputError(f"{path} is not a regular file. Save the data to a file first.")
    elif path.suffix.lower() != ".zip":
        return [InputFile(path)]
    elif members := _tables(archive_members(path)):
        return _in_published_order(members)
    raise InputError(f"{path} holds no table in a format that baserate reads, and no capture, code or apps.")


def _tables(members: list[InputFile]) -> list[InputFile]:
    def ending_in(suffixes: tuple[str, ...]) -> list[InputFile]:
        return [member for member in members if member.name.lower().endswith(suffixes)]

    tables, captures = ending_in(TABLE_SUFFIXES), ending_in(CAPTURE_SUFFIXES)
    # Kitsune's folders also hold the features of the capture, which lack its times.
    labels = [table for table in tables if "label" in table.name.lower()]
    features = [table for table in tables if labels and _KITSUNE_FEATURES.search(table.name)]
    if captures and set(tables) == {*labels, *features}:
        return captures + tables
    names = {member.name.casefold() for member in members}
    members = [member for member in members if _SUBSETS.get(member.name.casefold()) not in names]
    members = [member for member in members if not member.name.lower().startswith(("readme", "licen"))]
    # NSL-KDD ships each file as text and as ARFF.
    copies = {name.removesuffix(".txt") + ".arff" for name in names if name.endswith(".txt")}
    members = [member for member in members if member.name.casefold() not in copies]
    return tables or next(filter(None, map(ending_in, _OTHER_SUFFIXES)), [])


def _in_published_order(members: list[InputFile]) -> list[InputFile]:
    """Monday before Friday, training before test, so that a folder and its name give the same rows."""
    files = [form.file.casefold() for entry in CATALOGUE.values() for forms in entry.files for form in forms]
    place = {file: index for index, file in enumerate(dict.fromkeys(files))}
    return sorted(
        members, key=lambda member: (place.get(member.name.casefold(), len(place)), member.name.casefold(), member.name)
    )
