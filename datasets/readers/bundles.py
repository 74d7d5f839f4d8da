"""Reading a bundle: many small files in a folder, a zip or a tar. Archives are streamed, never unpacked to disk.

Links are not followed and hidden files are skipped. A tar's files come in archive order; the others are sorted.
"""

import io
import lzma
import os
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, cast

from baserate.datasets.common import limits
from baserate.datasets.errors import InputError
from baserate.datasets.readers.detection import as_utf8

MAX_BUNDLED_FILES = 1_000_000
MAX_FILE_BYTES = 100 * 10**6
_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
_READ_ERRORS = (zipfile.BadZipFile, tarfile.TarError, lzma.LZMAError, zlib.error, EOFError, RuntimeError, OSError)
_ZIP_NAME_IS_UTF8 = 0x800


class _Entry(NamedTuple):
    name: bytes
    size: int
    open: Callable[[], IO[bytes] | None] | None  # None for a folder, a link or a device


def is_bundle(path: Path) -> bool:
    return path.is_dir() or (path.is_file() and path.name.lower().endswith((".zip", *_TAR_SUFFIXES)))


def names_in(path: Path) -> Iterator[PurePosixPath]:
    """Yield the file names lazily, so that a format can be detected from the first few. A non-bundle has none."""
    if is_bundle(path):
        yield from (name for name, _ in _visible_files(path))


def files_in(
    path: Path, wanted: Callable[[PurePosixPath], bool] = lambda name: True
) -> Iterator[tuple[PurePosixPath, bytes]]:
    """Yield the relative name and the content of each wanted file."""
    if not is_bundle(path):
        raise InputError(f"{path} is not a folder, a zip or a tar archive.")
    total = 0
    for name, entry in _visible_files(path):
        if entry.open and wanted(name):
            total += entry.size
            limits.check_limit(MAX_FILE_BYTES, entry.size, f"bytes in {name}")
            limits.check_limit(limits.MAX_UNPACKED_BYTES, total, f"bytes in {path.name}")
            with _as_input_errors(path), cast(IO[bytes], entry.open()) as file:
                content = file.read(entry.size)
            yield name, content


@contextmanager
def _as_input_errors(path: Path) -> Iterator[None]:
    """Turn read and decompression errors into an InputError that names the file."""
    try:
        yield
    except _READ_ERRORS as error:
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
        raise InputError(f"{path.name} cannot be unpacked: {str(error).splitlines()[0].rstrip(':')}.") from error


def _visible_files(path: Path) -> Iterator[tuple[PurePosixPath, _Entry]]:
    """Yield the regular files that are not hidden, with normalised names."""
    with _as_input_errors(path):
        for count, entry in enumerate(_entries(path), 1):
            limits.check_limit(MAX_BUNDLED_FILES, count, f"files in {path.name}")
            name = PurePosixPath(as_utf8(entry.name).decode().replace("\\", "/").lstrip("/"))
            if entry.open and name.parts and not any(map(_is_hidden, name.parts)):
                yield name, entry


def _entries(path: Path) -> Iterator[_Entry]:
    if path.is_dir():
        return _folder_entries(path)
    return _zip_entries(path) if path.suffix.lower() == ".zip" else _tar_entries(path)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX"))


def _folder_entries(path: Path) -> Iterator[_Entry]:
    pending = [(os.fspath(path), b"")]
    while pending:
        folder, prefix = pending.pop()
        with os.scandir(folder) as listed:
            items = sorted((item for item in listed if not _is_hidden(item.name)), key=lambda item: item.name)
        folders = []
        for item in items:
            name = prefix + os.fsencode(item.name)
            if item.is_file(follow_symlinks=False):
                yield _Entry(name, item.stat().st_size, partial(io.FileIO, item.path))
            elif item.is_dir(follow_symlinks=False):
                folders.append((item.path, name + b"/"))
        pending += reversed(folders)


def _zip_entries(path: Path) -> Iterator[_Entry]:
    with zipfile.ZipFile(path) as archive:
        for info in sorted(archive.infolist(), key=lambda info: info.filename):
            # Many zip tools write UTF-8 names without setting the flag, so zipfile decodes them as code page 437.
            name = info.filename.encode("utf-8" if info.flag_bits & _ZIP_NAME_IS_UTF8 else "cp437", "replace")
            is_file = not (name.endswith((b"/", b"\\")) or stat.S_ISLNK(info.external_attr >> 16))
            yield _Entry(name, info.file_size, partial(archive.open, info) if is_file else None)


def _tar_entries(path: Path) -> Iterator[_Entry]:
    with tarfile.open(path) as archive:
        while info := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # or every header would stay in memory
            # Skipped files count too, because a tar must be decompressed to get past them.
            limits.check_limit(limits.MAX_UNPACKED_BYTES, info.offset + info.size, f"unpacked bytes in {path.name}")
            opener = partial(archive.extractfile, info) if info.isfile() else None
            yield _Entry(os.fsencode(info.name), info.size, opener)
        cast(IO[bytes], archive.fileobj).read(1 << 20)  # read past the padding, so that the checksum is verified
