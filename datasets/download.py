"""Downloading a release: whole and checked, or not at all."""

import hashlib
import os
import shutil
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from baserate.datasets.catalogue import Download, Release
from baserate.datasets.errors import InputError
from baserate.datasets.home import downloads_folder
from baserate.datasets.limits import size_text

TIMEOUT_SECONDS = 30

_MOST_BYTES = 2 * 10**9  # of a file whose size is not known
Progress = Callable[[int, int | None], None]  # bytes so far, bytes in all; may raise to cancel


def address(download: Download) -> str:
    mirror = os.environ.get("BASERATE_MIRROR")
    return f"{mirror.rstrip('/')}/{download.file}" if mirror else download.url


def announcement(release: Release) -> str:
    """What to tell the user before anything is downloaded."""
    if release.simulated:
        raise InputError("The demo is built in; there is nothing to download.")
    if not release.downloads:
        raise InputError(
            f"{release.title} has no stable address. Get it from {release.homepage} "
            f"and put it in {downloads_folder()}, or name its folder with --data-dir."
        )
    known = sum(download.size or 0 for download in release.downloads)
    size = size_text(known) if known else "an archive of unknown size"
    host = urlsplit(address(release.downloads[0])).netloc.rpartition("@")[2]
    return f"{release.title}: {size} from {host} into {downloads_folder()}. Please cite {release.citation}."


def fetch(release: Release, progress: Progress) -> list[Path]:
    return [_fetch_one(download, address(download), progress) for download in release.downloads]


def _fetch_one(download: Download, url: str, progress: Progress) -> Path:
    import filelock
    import pooch

    def while_waiting() -> bool:
        progress(0, download.size)  # gives the caller its chance to cancel
        return False

    pooch.get_logger().disabled = True
    target = downloads_folder() / download.file
    # Hidden from the search for data, so that even kill -9 leaves nothing that could be read.
    staging = target.with_name(f".{download.file}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(target.with_name(f".{download.file}.lock"), mode=0o666)
        with lock.acquire(cancel_check=while_waiting):
            if target.exists() and _is_whole(target, download):
                return target
            try:
                shutil.rmtree(staging, ignore_errors=True)
                downloader = pooch.HTTPDownloader(
                    progressbar=_Meter(download.size, progress), chunk_size=1 << 16, timeout=TIMEOUT_SECONDS
                )
                pooch.retrieve(url, None, download.file, staging, downloader=downloader)
                if not _is_whole(staging / download.file, download):
                    raise ValueError("not the published file")
                (staging / download.file).chmod(0o644)  # public data, perhaps in a home that a lab shares
                (staging / download.file).replace(target)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not download {download.file}: {_cause(error)}. "
            f"To do it by hand, save {download.url} as {target}, or anywhere under --data-dir."
        ) from error
    return target


def _is_whole(path: Path, download: Download) -> bool:
    with path.open("rb") as file:
        if download.sha256:
            return hashlib.file_digest(file, "sha256").hexdigest() == download.sha256
        if download.git_blob:
            header = b"blob %d\0" % path.stat().st_size
            return hashlib.file_digest(file, lambda: hashlib.sha1(header)).hexdigest() == download.git_blob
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
    return "what arrived does not match the checksum, so it was discarded"


@dataclass
class _Meter:
    """The part of tqdm's interface that pooch drives."""

    size: int | None
    progress: Progress
    total: int = 0
    received: int = 0

    def update(self, count: int) -> None:
        self.received += count
        if self.received > (2 * self.size + (1 << 20) if self.size else _MOST_BYTES):
            raise ValueError("far more bytes than the file has")
        self.progress(min(self.received, self.size or self.received), self.size)

    def reset(self) -> None:
        self.received = 0

    def close(self) -> None:
        pass
