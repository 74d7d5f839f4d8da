"""Large tables are kept on disk while they are read."""

import errno

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from baserate.datasets import cache
from baserate.datasets.common import limits, spill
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


@pytest.mark.parametrize("quoting", ["non_numeric", "always"])
@pytest.mark.parametrize("note", ["plain", 'a "b", c', "two\nlines"])
def test_a_quoted_file_is_read_in_pieces_unless_one_ends_inside_quotes(tmp_path, monkeypatch, quoting, note):
    monkeypatch.setattr("baserate.datasets.readers.files._CHUNK_BYTES", 500)
    estimates = []
    monkeypatch.setattr(limits, "check_memory", lambda needed, *_: estimates.append(needed))
    rng, path = np.random.default_rng(0), tmp_path / "a.csv"
    table = pl.DataFrame(rng.normal(size=(400, 6))).with_columns(
        note=rng.choice([note, "other"], 400), label=rng.choice(["benign", "dos"], 400)
    )
    table.write_csv(path, quote_style=quoting)
    assert_frame_equal(load(path).table, table.drop("label"))
    was_read_as_text = limits.PARSING_BYTES_PER_BYTE * path.stat().st_size in estimates
    assert was_read_as_text == ("\n" in note)


def test_one_quoted_decimal_comma_decides_how_points_are_read(tmp_path):
    lines = (f'1.{row:03},"{row},5",{"dos" if row % 2 else "benign"}\n' for row in range(100, 140))
    (path := tmp_path / "a.csv").write_text("bytes,rate,label\n" + "".join(lines))
    assert load(path).table.row(0) == (1_100, 100.5)
