import os

import numpy as np
import psutil
import pytest

from baserate.datasets import cache
from baserate.datasets import load as loading
from baserate.datasets.load import load
from helpers import contents, saved, table


@pytest.fixture
def path(tmp_path):
    return saved(table(), tmp_path / "a.csv")


def test_a_second_load_parses_nothing_and_maps_the_numbers(path, monkeypatch):
    first = load(path)
    monkeypatch.delattr(loading, "read_files")
    second = load(path)
    assert contents(second) == contents(first)
    with second.cache_file.open("r+b") as file:  # a copy would not see this
        file.seek(second.cache_file.read_bytes().index(second.table["rate"].to_numpy().tobytes()))
        file.write(np.float64(123).tobytes())
    assert second.table["rate"][0] == 123
    assert str(second.cache_file) in [region.path for region in psutil.Process().memory_maps()]


def test_a_change_that_keeps_size_and_date_is_seen(path):
    before, stat = load(path), path.stat()
    path.write_text(path.read_text().replace("dos", "xss"))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    after = load(path)
    assert "xss" in after.classes and after.fingerprint != before.fingerprint
    assert len(cache.entries()) == 1


def test_no_damaged_byte_is_ever_served(path):
    dataset = load(path)
    expected, file = contents(dataset), dataset.cache_file
    whole = file.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in range(5, len(whole), len(whole) // 40)]
    for damaged in (b"", whole[:-1], whole[: len(whole) // 2], whole[:-9] + b"\xff" * 9, *flipped):
        file.unlink()
        file.write_bytes(damaged)
        assert contents(load(path)) == expected


def test_data_loads_when_the_cache_cannot_be_written(path, monkeypatch):
    monkeypatch.setenv("BASERATE_HOME", str(path))
    dataset = load(path)
    assert len(dataset) == 300 and "not written" in dataset.decisions["cache"]
