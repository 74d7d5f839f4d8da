"""Downloading a release: whole and checked, or not at all."""

import hashlib
import os
import re
import zipfile
from collections.abc import Callable
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO, cast
from urllib.parse import urlsplit

from baserate.datasets.catalogue.entries import Download, Release
from baserate.datasets.common.limits import format_size
from baserate.datasets.common.paths import downloads_folder, make_folder, remove_stale_temp_files, write_in_home
from baserate.datasets.errors import InputError

TIMEOUT_SECONDS = 30

_MOST_BYTES = 2 * 10**9  # of a file whose size is not known
_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!|html|head|body|\?xml)", re.IGNORECASE)
Progress = Callable[[int, int | None], None]  # bytes so far, bytes in all; may raise to cancel


def address(download: Download) -> str:
    mirror = os.environ.get("BASERATE_MIRROR")
    return f"{mirror.rstrip('/')}/{download.file}" if mirror else download.url


def download_notice(release: Release) -> str:
    """What to tell the user before anything is downloaded."""
    if release.simulated:
        raise InputError("The demo is built in; there is nothing to download.")
    if not release.downloads:
        raise InputError(
            f"{release.title} has no stable address. Get it from {release.homepage} "
            f"and put it in {downloads_folder()}, or name its folder with --data-dir."
        )
    known = sum(download.size or 0 for download in release.downloads)
    size = format_size(known) if known else "an archive of unknown size"
    host = urlsplit(address(release.downloads[0])).netloc.rpartition("@")[2]
    return f"{release.title}: {size} from {host} into {downloads_folder()}. Please cite {release.citation}."


def fetch(release: Release, progress: Progress) -> list[Path]:
    return [_fetch_one(download, address(download), progress) for download in release.downloads]


class _WrongContent(Exception):
    """The server answered, but not with the file. The message says with what."""


def _fetch_one(download: Download, url: str, progress: Progress) -> Path:
    import filelock

    def while_waiting() -> bool:
        progress(0, download.size)  # gives the caller its chance to cancel
        return False

    target = downloads_folder() / download.file
    try:
        make_folder(target.parent)
        with filelock.FileLock(target.with_name(f".{download.file}.lock"), mode=0o600).acquire(
            cancel_check=while_waiting
        ):
            if target.exists():
                with target.open("rb") as earlier:
                    if _is_whole(earlier, download):
                        return target
            remove_stale_temp_files()
            with write_in_home(target) as file:
                _receive(download, url, file, progress)
                if not _is_whole(file, download):
                    raise _WrongContent("what arrived does not match the checksum, so it was discarded")
    except (OSError, _WrongContent) as error:
        raise InputError(
            f"Could not download {download.file}: {_cause(error)}. "
            f"To do it by hand, save {download.url} as {target}, or anywhere under --data-dir."
        ) from error
    return target


def _receive(download: Download, url: str, file: BinaryIO, progress: Progress) -> None:
    import requests

    most = 2 * download.size + (1 << 20) if download.size else _MOST_BYTES
    with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
        response.raise_for_status()
        for chunk in response.iter_content(1 << 16):
            if not file.tell() and _WEB_PAGE.match(chunk):
                raise _WrongContent("the server sent a web page instead, perhaps to ask for a login")
            file.write(chunk)
            if file.tell() > most:
                raise _WrongContent("the server sent far more bytes than the file has")
            progress(min(file.tell(), download.size or most), download.size)
        if not file.tell() or response.status_code == requests.codes.accepted:
            raise _WrongContent(f"the server answered {response.status_code} {response.reason} without the file")


def _is_whole(file: BinaryIO, download: Download) -> bool:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    readable = cast("BufferedReader", file)
    if download.sha256:
        return hashlib.file_digest(readable, "sha256").hexdigest() == download.sha256
    if download.git_blob:
        digest = hashlib.file_digest(readable, lambda: hashlib.sha1(b"blob %d\0" % size))
        return digest.hexdigest() == download.git_blob
    return zipfile.is_zipfile(file)


def _cause(error: Exception) -> str:
    from requests import exceptions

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
            return f"it cannot be written ({error.strerror})"
    return str(error)
