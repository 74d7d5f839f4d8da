"""baserate's files are private to the user, and it never destroys the user's own files."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from baserate.datasets import cache
from baserate.datasets.common.paths import write_in_home
from baserate.datasets.load import load
from baserate.datasets.source import Source
from helpers import cli, saved, table


@pytest.fixture
def path(tmp_path):
    return saved(table(), tmp_path / "mine.csv")


def run_with_open_umask(*words):
    subprocess.run(
        [Path(sys.executable).with_name("baserate"), *map(str, words)], check=True, capture_output=True, umask=0
    )


def accessible_to_others(home):
    return [path for path in (home, *home.rglob("*")) if path.stat().st_mode & 0o077]


def test_a_new_home_is_private_and_an_old_one_becomes_so(path, home):
    home.rmdir()
    run_with_open_umask("run", path, "--model", "binlr")
    assert any(home.glob("results/*")) and accessible_to_others(home) == []
    for each in (home, *home.rglob("*")):
        each.chmod(0o755)
    run_with_open_umask("runs")
    assert accessible_to_others(home) == []


def test_a_replaced_file_keeps_its_mode(path, tmp_path):
    target = tmp_path / "scores.csv"
    target.touch(0o640)
    cli("run", path, "--model", "binlr", "--predictions", target, "--force")
    assert target.stat().st_size and stat.S_IMODE(target.stat().st_mode) == 0o640


@pytest.mark.parametrize("option", ["--predictions", "--out"])
def test_no_output_replaces_an_input(path, tmp_path, option):
    before = path.read_bytes()
    (tmp_path / "link.csv").symlink_to(path)
    for target in (path, tmp_path / "link.csv"):
        cli("run", path, "--model", "binlr", option, target, "--force", status=2)
    assert path.read_bytes() == before


def test_no_output_replaces_another(path, tmp_path):
    cli("run", path, "--predictions", tmp_path / "x.csv", "--out", tmp_path / "x.csv", "--force", status=2)
    assert not (tmp_path / "x.csv").exists()


def test_the_cache_drops_old_entries_and_those_of_a_moved_file(path):
    for every in range(1, 6):
        load(Source(str(path), read_every=every))
    assert len(cache.entries()) == 2
    load(path.rename(path.with_name("moved.csv")))
    assert [entry.name for entry in cache.entries()] == ["moved.csv"]


def test_a_full_cache_drops_the_oldest_and_never_a_result(path, tmp_path, home, monkeypatch):
    cli("run", path, "--model", "binlr")
    results = set(home.glob("results/*"))
    monkeypatch.setenv("BASERATE_CACHE_GB", "0.000001")
    load(saved(table(seed=1), tmp_path / "other.csv"))
    assert [entry.name for entry in cache.entries()] == ["other.csv"]
    assert results and set(home.glob("results/*")) == results


def test_an_abandoned_draft_is_deleted_and_one_being_written_is_kept(path, home):
    with write_in_home(home / "results" / "live") as file:
        file.write(b"half")
        file.flush()
        abandoned = home / "results" / ".1.draft"
        abandoned.write_bytes(b"half")
        os.utime(abandoned, (0, 0))
        load(path)
    assert not abandoned.exists() and (home / "results" / "live").read_bytes() == b"half"
