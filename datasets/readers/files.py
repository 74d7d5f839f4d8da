"""Finding the input files at a path, and reading their bytes. Archives are read in memory, never unpacked to disk."""

import gzip
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from string import digits
from typing import IO, Any

import numpy as np

from baserate.datasets.catalogue.entries import CATALOGUE
from baserate.datasets.common import limits
from baserate.datasets.common.progress import report
from baserate.datasets.errors import InputError
from baserate.datasets.readers.detection import as_utf8, is_text
from baserate.datasets.source import Source

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".parquet", ".pq", ".arrow", ".feather", ".ipc")
# These are often notes or settings, so they are read only from a folder with none of the above. The first group
# with a match is used.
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
_UNSAMPLED_LINES = 20  # the first lines are always read, so that sampling keeps the header
_DECOMPRESSION_ERRORS = (zipfile.BadZipFile, gzip.BadGzipFile, EOFError, zlib.error, RuntimeError)
LABEL_FILE_NAME = re.compile(r"(?i)(^|[\W_])labels?\.\w+$")
FEATURE_NAMES_SUFFIX = "_training_features.json"  # beside APIGraph's .npz files
_KITSUNE_FEATURES = re.compile(r"(?i)_dataset\.csv$")


@lru_cache(maxsize=2)
def _opened_zip(path: Path, changed_at: int) -> zipfile.ZipFile:
    """Open a zip once for all its files, since opening it reads its whole index. `changed_at` is only a cache key."""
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
        """Return the uncompressed size in bytes. For gzip it is an estimate, so `chunks` checks the limit again."""
        return self._size

    @cached_property
    def _size(self) -> int:
        size = self._archive.getinfo(self.inner).file_size if self.inner else self.path.stat().st_size
        if not self._is_gzip or self.inner:
            return size
        # A gzip trailer gives only the last member's size, modulo 4 GiB, so extrapolate from the first chunk.
        with suppress(*_DECOMPRESSION_ERRORS), self.path.open("rb") as packed, gzip.open(packed) as file:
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
        except _DECOMPRESSION_ERRORS as error:
            raise InputError(f"{self.path.name} cannot be unpacked: {error}.") from error

    def head(self) -> bytes:
        """Return the first 8 KiB, or nothing if the file cannot be read."""
        with suppress(OSError, InputError), self.open() as file:
            return file.read(1 << 13)
        return b""

    def text_head(self) -> bytes:
        """Return the start of the file as UTF-8, or nothing if it is not text."""
        head = self.head()
        return as_utf8(head) if is_text(head) else b""

    def text(self, every: int = 1) -> bytes:
        """Return the content as UTF-8 with LF line ends, keeping one line in `every`."""
        return as_utf8(b"".join(self.chunks(every))).replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    def report_progress(self, done: int) -> None:
        report(f"Reading {self.name}: {min(done / max(self.size(), 1), 1):.0%}")

    def chunks(self, every: int = 1, *, retained: bool = True) -> Iterator[bytes]:
        """Yield the content a few megabytes at a time, cut at line ends, keeping one line in `every`.

        `retained` means that the caller keeps and parses all of it, so it has to fit in memory.
        """
        limit, total = limits.MAX_UNPACKED_BYTES, 0
        if retained and self._is_gzip:
            # Memory was checked for the estimated size, which a crafted file can exceed by far.
            checked_size = self.size() * 5 // 4 // every
            limit = min(limit, max(checked_size, limits.free_memory() // (1 + limits.PARSING_BYTES_PER_BYTE)))
        with self.open() as file:
            sampled_lines = chain(islice(file, _UNSAMPLED_LINES), islice(file, 0, None, every))

            def next_chunk() -> bytes:
                if every > 1:
                    return b"".join(islice(sampled_lines, 10_000))
                return file.read(_CHUNK_BYTES) + file.readline(1 << 26)

            while chunk := next_chunk():
                total += len(chunk)
                if self._is_gzip and total > limit:
                    raise InputError(
                        f"{self.name} unpacks to more than {limits.format_size(limit)}, the most that can "
                        "be read here. Read a part of it with --read-every."
                    )
                self.report_progress(total * every)
                yield chunk


def unreadable_error(error: OSError, name: str) -> InputError:
    return InputError(f"Cannot read {error.filename or name}: {error.strerror or error}.")


def sampled_rows(rows: int, lines_above: int, every: int) -> np.ndarray:
    """Return the indices of the data rows that `Member.chunks(every)` keeps."""
    lines = np.arange(lines_above, lines_above + rows)
    return np.flatnonzero((lines < _UNSAMPLED_LINES) | ((lines - _UNSAMPLED_LINES) % every == 0))


def walk(folder: Path, depth: int) -> Iterator[Path]:
    """Yield the files up to `depth` levels below a folder, in sorted order, skipping hidden ones."""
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
    """List the files in a zip, without hidden ones."""
    try:
        inside = [info for info in _opened_zip(path, path.stat().st_ctime_ns).infolist() if not info.is_dir()]
    except (zipfile.BadZipFile, OSError) as error:
        raise InputError(f"{path.name} is not a readable zip file: {error}.") from error
    limits.check_limit(limits.MAX_FILES, len(inside), f"files in {path.name}")
    unpacked = sum(info.file_size for info in inside)
    limits.check_limit(limits.MAX_UNPACKED_BYTES, unpacked, f"unpacked bytes in {path.name}")
    members = [InputFile(path, info.filename) for info in inside]
    return [member for member in members if not member.name.startswith(".")]


def input_files_at(path: Path, source: Source | None = None) -> list[InputFile]:
    """Return the data files at a path: the file itself, or those in a zip or a folder that suit `source`."""
    choose = partial(_data_files, source=source or Source(""))
    if path.is_dir():
        files = _data_files_in_folder(path, choose)
    elif not path.is_file():
        raise InputError(f"{path} is not a regular file. Save the data to a file first.")
    elif path.suffix.lower() == ".zip":
        files = choose(archive_members(path))
    else:
        return [InputFile(path)]
    if not files:
        raise InputError(f"{path} holds no table in a format that baserate reads, and no capture, code or apps.")
    return _in_published_order(files)


def _data_files_in_folder(folder: Path, choose: Callable[[list[InputFile]], list[InputFile]]) -> list[InputFile]:
    """Search the folder, and its subfolders only if it has no data files itself, as in an unpacked archive."""
    for depth in (0, 1, 2):
        paths = list(islice(walk(folder, depth), limits.MAX_FILES + 1))
        limits.check_limit(limits.MAX_FILES, len(paths), f"files in {folder.name}")
        files = choose([InputFile(path) for path in paths])
        if not files:
            zips = [path for path in paths if path.suffix.lower() == ".zip"]
            files = choose([file for path in zips for file in archive_members(path)])
        # N-BaIoT has one benign file, and its attacks in subfolders beside it.
        if len(files) == 1 and files[0].name.lower().startswith("benign"):
            with_subfolders = choose([InputFile(path) for path in islice(walk(folder, 1), limits.MAX_FILES)])
            if len(with_subfolders) > 1:
                return with_subfolders
        if files:
            return files
    return []


def _data_files(files: list[InputFile], source: Source) -> list[InputFile]:
    """Select the files that hold the data, leaving out notes and copies of the same rows."""

    def ending_in(suffixes: tuple[str, ...]) -> list[InputFile]:
        return [file for file in files if file.name.lower().endswith(suffixes)]

    if source.attacks:  # the schedule may lie beside the data
        schedule = Path(source.attacks).expanduser().resolve()
        files = [file for file in files if file.inner or file.path.resolve() != schedule]
    if ending_in((FEATURE_NAMES_SUFFIX,)) and ending_in(("_selected.npz",)):
        return ending_in(("_selected.npz", FEATURE_NAMES_SUFFIX))
    tables, captures = ending_in(TABLE_SUFFIXES), ending_in(CAPTURE_SUFFIXES)
    labels = [table for table in tables if "label" in table.name.lower()]
    # tcpdump -C numbers its files: x.pcap, x.pcap1 and so on.
    numbered = [file for file in files if file.name.lower().rstrip(digits).endswith(CAPTURE_SUFFIXES)]
    if source.flows and numbered:
        return numbered + [table for table in labels if not source.attacks and LABEL_FILE_NAME.search(table.name)]
    # Kitsune's folders also hold features extracted from the capture. Prefer the capture, which has timestamps.
    features = [table for table in tables if labels and _KITSUNE_FEATURES.search(table.name)]
    if captures and set(tables) == {*labels, *features}:
        return captures + tables
    names = {file.name.casefold() for file in files}
    files = [file for file in files if _SUBSETS.get(file.name.casefold()) not in names]
    files = [file for file in files if not file.name.lower().startswith(("readme", "licen"))]
    # NSL-KDD ships each file as text and as ARFF.
    copies = {name.removesuffix(".txt") + ".arff" for name in names if name.endswith(".txt")}
    files = [file for file in files if file.name.casefold() not in copies]
    return tables or next(filter(None, map(ending_in, _OTHER_SUFFIXES)), [])


def _in_published_order(files: list[InputFile]) -> list[InputFile]:
    """Sort files in the catalogue's order, so that opening a dataset by folder or by name gives the same rows.

    That puts Monday before Friday and training before test.
    """
    published = [
        variant.file.casefold() for entry in CATALOGUE.values() for variants in entry.files for variant in variants
    ]
    rank = {file: index for index, file in enumerate(dict.fromkeys(published))}
    return sorted(files, key=lambda file: (rank.get(file.name.casefold(), len(rank)), file.name.casefold(), file.name))
