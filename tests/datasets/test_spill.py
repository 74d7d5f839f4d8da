"""Large tables are kept on disk while they are read."""

import errno

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from baserate.datasets import cache
from baserate.datasets.common import spill
from baserate.datasets.errors import InputError
from baserate.datasets.load import load
from baserate.datasets.source import Source


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Two files of several chunks, with columns that widen late, empty rows and rows without a label."""
    monkeypatch.setattr("baserate.datasets.readers.files._CHUNK_BYTES", 4_000)
    for seed in range(2):
        rng, row = np.random.default_rng(seed), np.arange(900)
        table = pl.DataFrame(
            {
                "small": rng.integers(100, size=900) * np.where(row > 500, 1_000, 1),
                "late_fraction": rng.integers(9, size=900) + 0.5 * seed * (row > 800),
                "proto": rng.choice(["TCP", "udp"], 900),
                "label": rng.choice(["benign", "dos", ""], 900),
            }
        )
        (tmp_path / f"day{seed}.csv").write_text(table.write_csv(quote_style="never") + ",,,\n" * 3)
    return tmp_path


def test_a_spilled_table_equals_one_read_in_memory_and_leaves_no_file(folder, home, monkeypatch):
    in_memory = load(folder)
    cache.clear()
    monkeypatch.setattr(spill, "LARGE_BYTES", 0)
    spilled = load(folder)
    assert_frame_equal(spilled.table, in_memory.table)
    assert np.array_equal(spilled.labels, in_memory.labels) and spilled.skipped == in_memory.skipped
    assert spilled.table["small"].max() > 90_000 and spilled.skipped["empty"] == 6
    assert list((home / "cache").iterdir()) == [spilled.cache_file]


def test_a_full_disk_is_named_as_the_cause(folder, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(spill, "LARGE_BYTES", 0)
    monkeypatch.setattr(spill, "append_aligned", refuse)
    with pytest.raises(InputError, match=r"No space left on device.*BASERATE_HOME"):
        load(folder)


def test_without_a_writable_home_it_is_read_in_memory(folder, tmp_path_factory, monkeypatch):
    (file := tmp_path_factory.mktemp("other") / "file").touch()
    monkeypatch.setenv("BASERATE_HOME", str(file / "home"))
    monkeypatch.setattr(spill, "LARGE_BYTES", 0)
    assert load(folder).decisions["cache"].startswith("not written")


def test_a_table_of_only_labels_is_refused(tmp_path):
    pl.DataFrame({"y": ["benign", "dos"] * 20}).write_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match="no feature column"):
        load(Source(str(tmp_path / "a.parquet"), label="y"))
