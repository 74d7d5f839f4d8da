"""Where errors gather, on simulated errors whose cause is known."""

import numpy as np
import polars as pl
import pytest

from baserate.datasets.load import Loader
from baserate.engine import api
from baserate.engine.analysis.rows import Rows
from baserate.engine.analysis.slices import find_slices
from helpers import cli_json, saved, table

ROWS = 4_000


@pytest.fixture
def rows():
    rng, loader = np.random.default_rng(0), Loader()
    columns = {f"x{number}": rng.lognormal(size=ROWS) for number in range(20)}
    frame = table(ROWS).with_columns(**columns, dst_port=rng.choice([22, 80, 443, 444], ROWS))
    return Rows(loader.read(loader.source_of(frame)), np.arange(ROWS), {})


@pytest.mark.parametrize("copies", [1, 20])
def test_random_errors_give_no_slice(rows, copies):
    """The copies of a row are wrong together, so counting each of them would confirm chance patterns."""
    rng, groups = np.random.default_rng(1), np.arange(ROWS) // copies
    copied = rows.take(groups)
    found = [find_slices(copied, (rng.random(ROWS) < 0.1)[groups], groups) for _ in range(60)]
    assert sum(map(bool, found)) <= 3


@pytest.mark.parametrize("seed", range(5))
def test_errors_at_one_port_of_one_host_are_found_and_counted(rows, seed):
    inside = ((rows.column("dst_port") == 444) & (rows.column("src_ip") == "10.0.0.3")).to_numpy()
    is_error = np.random.default_rng(seed).random(ROWS) < np.where(inside, 0.8, 0.01)
    first = find_slices(rows, is_error, np.arange(ROWS))[0]
    assert set(map(str, first.conditions)) == {"dst_port = 444", "src_ip = 10.0.0.3"}
    assert (first.rows, first.errors) == (inside.sum(), (inside & is_error).sum())


def test_the_command_and_python_say_what_the_misses_share(tmp_path):
    frame = table(3_000).with_columns(pl.col("rate") - 1.5 * (pl.col("label") == "dos")).drop("size")
    result = api.run(saved(frame, tmp_path / "a.csv"), "binlr")
    lines = cli_json("errors")
    assert lines == result.table("slices").to_dicts()
    assert lines[0]["errors"] == api.summary(result)["confusion"]["matrix"][1][0]
    assert "of misses have rate <=" in lines[1]["slice"]
