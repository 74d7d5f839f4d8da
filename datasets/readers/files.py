"""Which files a path stands for, and their bytes. Archives are read in memory, never unpacked."""

import gzip
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

from baserate.datasets import limits
from baserate.datasets.catalogue import CATALOGUE
from baserate.datasets.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".parquet", ".pq", ".arrow", ".feather", ".ipc")
CAPTURE_SUFFIXES = (".pcap", ".pcapng", ".cap")
OPENABLE_SUFFIXES = (*TABLE_SUFFIXES, *CAPTURE_SUFFIXES, ".txt", ".gz", ".zip", ".tar", ".tgz", ".xz", ".bz2")
_SUBSETS = {"kddtest-21.txt": "kddtest+.txt", "kddtrain+_20percent.txt": "kddtrain+.txt"}  # NSL-KDD ships both
_PIECE_BYTES = 12 << 20
_LINES_KEPT_WHOLE = 20  # the header is among them
_UNPACKING_FAULTS = (zipfile.BadZipFile, gzip.BadGzipFile, EOFError, zlib.error, RuntimeError)


@dataclass(frozen=True)
class Member:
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

    def size(self) -> int:
        """Unpacked bytes. A gzip file records them modulo 4 GiB only, so `pieces` checks again."""
        if self.inner:
            with zipfile.ZipFile(self.path) as archive:
                return archive.getinfo(self.inner).file_size
        size = self.path.stat().st_size
        if self._is_gzip and size > 4:
            with self.path.open("rb") as file:
                file.seek(-4, os.SEEK_END)
                recorded = int.from_bytes(file.read(), "little")
            return recorded if size < recorded <= 1032 * size else size  # deflate's best ratio
        return size

    def changed_at(self) -> int:
        return self.path.stat().st_ctime_ns

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with ExitStack() as stack:
                file: Any
                if self.inner:
                    file = stack.enter_context(stack.enter_context(zipfile.ZipFile(self.path)).open(self.inner))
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

    def pieces(self, every: int = 1, *, keeps: bool = True) -> Iterator[bytes]:
        """The content a few megabytes at a time, cut at line ends; of the lines, one in `every`."""
        limit, total = limits.MAX_UNPACKED_BYTES, 0
        if keeps:  # the caller holds on to what it reads
            limit = min(limit, limits.free_memory() // 2)
        with self.open() as file:
            lines = chain(islice(file, _LINES_KEPT_WHOLE), islice(file, 0, None, every))
            while piece := (
                b"".join(islice(lines, 10_000)) if every > 1 else file.read(_PIECE_BYTES) + file.readline(1 << 26)
            ):
                total += len(piece)
                if self._is_gzip and total > limit:
                    raise InputError(
                        f"{self.name} unpacks to more than {limits.size_text(limit)}, the most that can "
                        "be read here. Read a part of it with --read-every."
                    )
                yield piece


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


def archive_members(path: Path) -> list[Member]:
    try:
        with zipfile.ZipFile(path) as archive:
            inside = [info for info in archive.infolist() if not info.is_dir()]
    except (zipfile.BadZipFile, OSError) as error:
        raise InputError(f"{path.name} is not a readable zip file: {error}.") from error
    limits.refuse_past(limits.MAX_FILES, len(inside), f"Files in {path.name}")
    unpacked = sum(info.file_size for info in inside)
    limits.refuse_past(limits.MAX_UNPACKED_BYTES, unpacked, f"Bytes that {path.name} unpacks to")
    members = [Member(path, info.filename) for info in inside]
    return [member for member in members if not member.name.startswith(".")]


def members_at(path: Path) -> list[Member]:
    """The tables in a file, a zip or a folder."""
    if path.is_dir():
        # Subfolders count only when the folder itself has no table, as in an unpacked archive.
        for depth in (0, 1, 2):
            paths = list(islice(walk(path, depth), limits.MAX_FILES + 1))
            limits.refuse_past(limits.MAX_FILES, len(paths), f"Files in {path.name}")
            zips = [file for file in paths if file.suffix.lower() == ".zip"]
            loose = _tables([Member(file) for file in paths])
            if members := loose or _tables([member for file in zips for member in archive_members(file)]):
                return _in_published_order(members)
    elif not path.is_file():
        raise InputError(f"{path} is not a regular file. Save the data to a file first.")
    elif path.suffix.lower() != ".zip":
        return [Member(path)]
    elif members := _tables(archive_members(path)):
        return _in_published_order(members)
    raise InputError(f"{path} holds no CSV, TSV, Parquet or Arrow file, and no capture, code or apps.")


def _tables(members: list[Member]) -> list[Member]:
    tables = [member for member in members if member.name.lower().endswith(TABLE_SUFFIXES)]
    captures = [member for member in members if member.name.lower().endswith(CAPTURE_SUFFIXES)]
    if captures and all("label" in table.name.lower() for table in tables):
        return captures + tables
    texts = [member for member in members if member.name.lower().endswith(".txt")]
    names = {text.name.casefold() for text in texts}
    texts = [text for text in texts if _SUBSETS.get(text.name.casefold()) not in names]
    return tables or [text for text in texts if not text.name.lower().startswith(("readme", "licen"))]


def _in_published_order(members: list[Member]) -> list[Member]:
    """Monday before Friday, training before test, so that a folder and its name give the same rows."""
    files = [form.file.casefold() for entry in CATALOGUE.values() for forms in entry.files for form in forms]
    place = {file: index for index, file in enumerate(dict.fromkeys(files))}
    return sorted(members, key=lambda member: (place.get(member.name.casefold(), len(place)), member.name))
