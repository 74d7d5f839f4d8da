"""Filters, sorting and counts, against plain Python."""

import math
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baserate.datasets.errors import InputError
from baserate.engine import api
from baserate.engine.analysis.conditions import Condition, split_condition
from baserate.engine.core.deployment import Deployment
from baserate.engine.reports.error_analysis import error_rows
from helpers import cli, cli_json, saved, table

NUMBERS = pl.Series("n", [1.0, 2.5, None, math.nan, 1000.0])
TEXTS = pl.Series("t", ["TCP", "udp", None, "missing", "a = b"])


@pytest.mark.parametrize(
    ("column", "test", "expected"),
    [
        (NUMBERS, "2.5", [1]),
        (NUMBERS, ">1", [1, 4]),
        (NUMBERS, "== 1,000", [4]),
        (NUMBERS, "!= 1", [1, 2, 3, 4]),
        (NUMBERS, "= Missing", [2, 3]),
        (TEXTS, "contains tc", [0]),
        (TEXTS, "missing", [2]),
        (TEXTS, '= "missing"', [3]),
        (TEXTS, "!= udp", [0, 2, 3, 4]),
        (TEXTS, "= a = b", [4]),
    ],
)
def test_conditions(column, test, expected):
    assert np.flatnonzero(Condition.on_column(column, test).mask(column)).tolist() == expected


@given(st.one_of(st.text(max_size=8), st.floats(allow_nan=False), st.integers(-(10**17), 10**17)))
def test_the_filter_offered_for_a_cell_keeps_that_cell(value):
    column = pl.Series("c", [value])
    assert Condition.on_column(column, Condition("c", "=", value).test).mask(column)[0]


def test_a_columns_name_may_hold_an_operator():
    assert split_condition("a<b >= 3", ["a<b", "c"]) == ("a<b", ">= 3")
    with pytest.raises(InputError, match="takes a number"):
        Condition.on_column(NUMBERS, "> many")


def test_rows_are_filtered_sorted_and_counted_as_by_hand(tmp_path):
    frame = table(1_500)
    result = api.run(saved(frame, tmp_path / "a.csv"), "ncentroid")
    tested = api.predictions(result).filter(part="test")
    is_wrong = dict(zip(tested["row"], (tested["label"] != "benign") != (tested["predicted"] == 1), strict=True))
    kept = [row for row in is_wrong if frame["proto"][row] == "tcp" and frame["size"][row] > 500]

    listed = error_rows(result, None, Deployment(), ["PROTO = TCP", "size > 500"], "-rate")
    assert sorted(listed.frame()["row"]) == kept
    assert listed.frame()["rate"].to_list() == pytest.approx(sorted(frame["rate"].gather(kept), reverse=True))
    hosts, wrong = (Counter(frame["src_ip"].gather(rows)) for rows in (kept, [row for row in kept if is_wrong[row]]))
    groups, _ = listed.rows.groups("src_ip", 10)
    assert {group.conditions[0].value: (group.rows, group.wrong) for group in groups} == {
        host: (count, wrong[host]) for host, count in hosts.items()
    }
    ranges, _ = listed.all_rows.groups("rate", 10)
    assert len(ranges) == 10 and sum(group.rows for group in ranges) == len(tested)
    assert all(len(listed.all_rows.where(group.conditions)) == group.rows for group in ranges)


def test_the_command_and_python_list_the_rows_on_which_two_runs_differ(tmp_path):
    path = saved(table(900), tmp_path / "a.csv")
    runs = [api.run(path, model) for model in ("ncentroid", "dtree")]
    one, other = (api.predictions(run).filter(part="test") for run in runs)
    expected = one.filter(one["predicted"] != other["predicted"])["row"].to_list()
    assert expected and api.error_rows(*runs)["row"].to_list() == expected
    ids = runs[0].id, "--against", runs[1].id
    assert cli_json("errors", *ids)[0]["they differ"] == len(expected)
    cli("errors", *ids, "--columns", "proto,other called", "--out", tmp_path / "rows.csv")
    written = pl.read_csv(tmp_path / "rows.csv")
    assert (written.columns, written["row"].to_list()) == (["row", "proto", "other called"], expected)
    assert "no column 'prot'" in cli("errors", "--count-by", "prot", status=2).stderr
    assert "They have: no, yes." in cli("errors", "--where", "wrong = true", status=2).stderr
    cli("errors", "--rows", "--out", path, "--force", status=2)  # the data itself
    saved(table(800), path)
    assert "has changed" in cli("errors", status=2).stderr
