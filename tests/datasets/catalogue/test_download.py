import errno
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from baserate.datasets.catalogue import download
from baserate.datasets.catalogue.entries import Download
from baserate.datasets.catalogue.locate import MissingDatasetError
from baserate.datasets.errors import InputError
from baserate.datasets.load import load
from helpers import cli


def fetch(mirror, progress=lambda received, size: None):
    return download.fetch(mirror.release, progress)


def files_in(home):
    return [path.name for path in home.rglob("*") if path.is_file() and path.suffix != ".lock"]


def test_nothing_is_downloaded_unasked(mirror):
    with pytest.raises(MissingDatasetError, match="baserate fetch cicids2017/wednesday"):
        load("cicids2017/wednesday")
    assert mirror.requests == []


def test_fetch_names_the_mirror_follows_a_redirect_and_makes_the_name_work(mirror):
    mirror.behaviour = "redirect"
    assert "from 127.0.0.1" in cli("fetch", "cicids2017").stderr
    assert len(mirror.requests) == 2
    assert load("cicids2017/wednesday").provenance == "partial"
    cli("fetch", "cicids2017/monday")
    assert len(mirror.requests) == 2


@pytest.mark.parametrize(
    ("behaviour", "message"),
    [
        ("forbid", "403"),
        ("truncate", "closed before"),
        ("corrupt", "checksum"),
        ("flood", "far more bytes"),
        ("web page", "a web page"),
        ("not ready", "202 Accepted without the file"),
    ],
)
def test_a_bad_server_leaves_no_file_and_says_what_to_do(mirror, home, behaviour, message):
    mirror.behaviour = behaviour
    with pytest.raises(InputError, match=f"{message}.*by hand, save .* as {home}"):
        fetch(mirror)
    assert files_in(home) == []


def test_a_file_that_comes_in_small_chunks_is_kept(mirror):
    mirror.behaviour = "small chunks"
    assert fetch(mirror)[0].read_bytes() == mirror.content


def test_offline():
    assert "cannot be reached" in cli("fetch", "nsl-kdd", status=2).stderr


@pytest.mark.parametrize(
    ("trouble", "raised"), [(OSError(errno.ENOSPC, "No space left on device"), InputError), (KeyboardInterrupt(),) * 2]
)
def test_a_full_disk_or_an_interruption_leaves_no_half_file(mirror, home, trouble, raised):
    def progress(received, size):
        if received:
            raise trouble

    with pytest.raises(raised if raised is InputError else KeyboardInterrupt) as caught:
        fetch(mirror, progress)
    assert raised is not InputError or "No space left" in str(caught.value)
    assert files_in(home) == []


def test_two_at_once_download_once(mirror):
    with ThreadPoolExecutor(2) as threads:
        paths = [future.result()[0] for future in [threads.submit(fetch, mirror) for _ in range(2)]]
    assert len(mirror.requests) == 1
    assert paths[0].read_bytes() == paths[1].read_bytes() == mirror.content


def test_a_damaged_earlier_download_is_replaced(mirror):
    fetch(mirror)[0].write_bytes(b"damaged")
    assert fetch(mirror)[0].read_bytes() == mirror.content


def test_data_without_an_address_says_where_to_put_it(home):
    assert str(home / "data") in cli("fetch", "unsw-nb15", status=2).stderr


def test_a_file_without_a_sha256_is_checked_by_its_git_hash_or_as_a_zip(mirror, monkeypatch, home):
    blob = subprocess.run(["git", "hash-object", "--stdin"], input=mirror.content, capture_output=True, check=True)
    for name, known in (("git.zip", {"git_blob": blob.stdout.decode().strip()}), ("any.zip", {})):
        monkeypatch.setitem(
            vars(mirror.release), "downloads", (Download("http://127.0.0.1:1/1", None, saved_as=name, **known),)
        )
        mirror.behaviour = "corrupt"
        assert "discarded" in cli("fetch", "cicids2017", status=2).stderr
        mirror.behaviour = "serve"
        assert "unknown size" in cli("fetch", "cicids2017").stderr
        assert (home / "data" / name).read_bytes() == mirror.content
