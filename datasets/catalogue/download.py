"""Downloading a release. A file is kept only if it arrives complete and passes verification."""

import hashlib
import os
import re
import zipfile
from collections.abc import Callable
from functools import partial
from io import BufferedReader
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO, cast
from urllib.parse import urlsplit

lazy import filelock
lazy import requests
lazy from requests import exceptions

from baserate.datasets.catalogue.entries import Download, Release
from baserate.datasets.common.limits import format_size
from baserate.datasets.common.paths import downloads_folder, make_folder, remove_stale_temp_files, write_in_home
from baserate.datasets.errors import InputError

TIMEOUT_SECONDS = 30

_MAX_BYTES = 2 * 10**9  # the limit for a file of unknown size
_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!|html|head|body|\?xml)", re.IGNORECASE)
Progress = Callable[[int, int | None], None]  # (bytes received, total bytes); may raise to cancel


def address(download: Download) -> str:
    """Return the URL to download from, which is on BASERATE_MIRROR if that is set."""
    mirror = os.environ.get("BASERATE_MIRROR")
    return f"{mirror.rstrip('/')}/{download.file}" if mirror else download.url


def download_notice(release: Release) -> str:
    """Return the notice shown before a download: its size, host, destination and citation."""
    if release.simulated:
        raise InputError("The demo is built in; there is nothing to download.")
    if not release.downloads:
        raise InputError(
            f"{release.title} has no stable download URL. Get it from {release.homepage} "
            f"and put it in {downloads_folder()}, or name its folder with --data-dir."
        )
    known_bytes = sum(download.size or 0 for download in release.downloads)
    size = format_size(known_bytes) if known_bytes else "an archive of unknown size"
    host = urlsplit(address(release.downloads[0])).netloc.rpartition("@")[2]
    return f"{release.title}: {size} from {host} into {downloads_folder()}. Please cite {release.citation}."


def fetch(release: Release, progress: Progress) -> list[Path]:
    """Download the release's files, skipping those that are already here and intact, and return their paths."""
    sizes = [download.size or 0 for download in release.downloads]
    total = sum(sizes) if all(sizes) else None

    def report_all(earlier: int, received: int, _: int | None) -> None:
        progress(earlier + received, total)

    return [
        _fetch_one(download, address(download), partial(report_all, earlier))
        for download, earlier in zip(release.downloads, accumulate(sizes, initial=0), strict=False)
    ]


class _WrongContent(Exception):
    """The server responded with something other than the file. The message says what."""


def _fetch_one(download: Download, url: str, progress: Progress) -> Path:
    def while_waiting() -> bool:
        progress(0, download.size)  # lets the caller cancel while another process holds the lock
        return False

    target = downloads_folder() / download.file
    try:
        make_folder(target.parent)
        with filelock.FileLock(target.with_name(f".{download.file}.lock"), mode=0o600).acquire(
            cancel_check=while_waiting
        ):
            if target.exists():
                with target.open("rb") as existing:
                    if _is_intact(existing, download):
                        return target
            remove_stale_temp_files()
            with write_in_home(target) as file:
                _receive(download, url, file, progress)
                if not _is_intact(file, download):
                    raise _WrongContent("the downloaded file does not match the checksum, so it was discarded")
    except (OSError, _WrongContent) as error:
        raise InputError(
            f"Could not download {download.file}: {_describe_error(error)}. "
            f"To do it by hand, save {download.url} as {target}, or anywhere under --data-dir."
        ) from error
    return target


def _receive(download: Download, url: str, file: BinaryIO, progress: Progress) -> None:
    """Stream the response into `file`, rejecting web pages, empty responses and oversized ones."""
    max_bytes = 2 * download.size + (1 << 20) if download.size else _MAX_BYTES
    with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
        response.raise_for_status()
        for chunk in response.iter_content(1 << 16):
            if not file.tell() and _WEB_PAGE.match(chunk):
                raise _WrongContent("the server sent a web page instead, perhaps to ask for a login")
            file.write(chunk)
            if file.tell() > max_bytes:
                raise _WrongContent("the server sent far more bytes than expected")
            progress(min(file.tell(), download.size or max_bytes), download.size)
        if not file.tell() or response.status_code == requests.codes.accepted:
            raise _WrongContent(f"the server answered {response.status_code} {response.reason} without the file")


def _is_intact(file: BinaryIO, download: Download) -> bool:
    """Verify the file by its SHA-256 or git hash. If neither is known, check only that it is a zip."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    readable = cast("BufferedReader", file)
    if download.sha256:
        return hashlib.file_digest(readable, "sha256").hexdigest() == download.sha256
    if download.git_blob:
        digest = hashlib.file_digest(readable, lambda: hashlib.sha1(b"blob %d\0" % size))
        return digest.hexdigest() == download.git_blob
    return zipfile.is_zipfile(file)


def _describe_error(error: Exception) -> str:
    """Describe a failed download for the user."""
    match error:
        case exceptions.HTTPError(response=response) if response is not None:
            return f"the server answered {response.status_code} {response.reason}"
        case exceptions.ChunkedEncodingError():
            return "the connection closed before the file was complete"
        case exceptions.SSLError():
            return "the server's certificate could not be verified"
        case exceptions.ConnectionError() | exceptions.Timeout():
            return "the server cannot be reached (is this machine offline?)"
        case exceptions.RequestException():
            return str(error)
        case OSError():
            return f"the file cannot be written ({error.strerror})"
    return str(error)
