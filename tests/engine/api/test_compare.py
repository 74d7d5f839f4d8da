"""DataFrames, `compare`, and what results offer in Python."""

import inspect
import re
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

from baserate.engine import api
from baserate.engine.api.options import ALL_OPTIONS, RunOptions, StyleOptions
from baserate.engine.storage import results as store
from helpers import HOSTILE, cli, cli_json, saved, table

FRAME = table(900)
PANDAS = pd.DataFrame({column.name: column.to_list() for column in FRAME})


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.lazy(),
        FRAME.with_columns(pl.col("proto", "label").cast(pl.Categorical)),
        PANDAS,
        PANDAS.astype({"proto": "category", "size": "Int64", "rate": "Float64", "label": object}),
        PANDAS.set_index("timestamp"),
        PANDAS.set_index("timestamp").rename_axis(None).tz_localize("UTC"),
        PANDAS.set_axis(range(5_000, 5_900)),
    ],
)
def test_a_frame_gives_the_result_of_its_file(frame, tmp_path):
    expected, result = api.run(saved(FRAME, tmp_path / "a.csv"), "binlr"), api.run(frame, "binlr")
    assert result.experiment.split == "forward"
    np.testing.assert_allclose(result.done.test.scores, expected.done.test.scores)


def test_a_frames_missing_values_and_reading_options():
    frame = pd.DataFrame({0: [1, None, 3, 4], 1: ["a", None, "b", "a"], "y": ["ok", "bad", "ok", "bad"]})
    frame["when"] = [datetime(2024, 1, 1), None, datetime(2024, 1, 2), datetime(2024, 1, 3)]
    for dataset in (api.load(frame, label="y", benign="ok"), api.load(api.Source(frame, label="y", benign="ok"))):
        assert dataset.classes == ("ok", "bad")
        assert dataset.table.fill_nan(None).null_count().row(0) == (1, 1, 1)
    for bad, message in (
        (FRAME.clear(), "no rows"),
        (FRAME.drop("label"), "label"),
        (FRAME.with_columns(a=[1]), "holds"),
    ):
        with pytest.raises(api.InputError, match=message):
            api.run(bad)


def test_an_edited_frame_is_other_data_and_a_stored_result_finds_its_frame():
    first = api.run(FRAME, "stump")
    assert api.run(FRAME.clone(), "stump").finished == first.finished
    for edited in (FRAME.reverse(), FRAME.with_columns(rate=-pl.col("rate")), FRAME.rename({"rate": "speed"})):
        assert api.run(edited, "stump").id != first.id
    assert len(api.load(store.load(first.id).experiment.data)) == len(FRAME)


def test_signatures_list_every_option():
    assert {*RunOptions.__annotations__, *StyleOptions.__annotations__} == set(ALL_OPTIONS)
    for function in (api.run, api.compare, api.audit):
        parameters = inspect.signature(function).parameters
        assert parameters["seed"].default == 0
        assert all(each.annotation is not each.empty and each.kind != each.VAR_KEYWORD for each in parameters.values())
        assert "imbalance: How to balance" in function.__doc__


def test_a_comparison_gives_tables_plots_exports_and_html(tmp_path):
    comparison = api.compare(FRAME, {"linear": "binlr", HOSTILE[3]: "majority"}, repeats=3)
    table = comparison.table()
    assert table["name", "differs_from_best", "verdict"].rows() == [
        ("linear", False, "best"),
        (HOSTILE[3], True, "worse"),
    ]
    by_repeat = comparison.table("repeats").filter(name="linear")["f1"]
    assert (
        table["f1_low"][0] < table["f1"][0] == pytest.approx(by_repeat.mean()) and table["f1"][0] < table["f1_high"][0]
    )
    assert api.summary(comparison["linear"])["repeated"]["means"]["f1"] == table["f1"][0]
    assert comparison["linear"].table("classes")["test"].sum() == len(comparison[0].done.test)
    assert "<script>" not in comparison._repr_html_()
    assert "<b>" in comparison._repr_html_() and "±" in repr(comparison[0])
    assert len(comparison.plot().legends[0].texts) == 2
    figure = Figure()
    assert comparison[0].plot("reliability", ax=figure.subplots()) is figure
    exported = pl.read_csv(comparison.export(tmp_path / "a.csv", metrics=["mcc", "F1"], rename={"linear": "Ours"}))
    assert exported.columns == ["model", "MCC", "MCC low", "MCC high", "F1", "F1 low", "F1 high", "vs best"]
    assert exported["model", "F1 low"].row(0) == ("Ours", table["f1_low"][0])
    for call in (lambda: comparison.plot("rock"), lambda: comparison.export(tmp_path / "a.csv", rename={"x": "y"})):
        with pytest.raises(api.InputError):
            call()


def test_any_option_may_take_several_values_and_gets_a_column():
    comparison = api.compare(
        FRAME,
        {"linear": {"model": "binlr", "params": {"C": [1e-4, 1]}}, "tree": "stump"},
        drop={"nothing": [], "size": ["s*e"]},
        target_fpr=[0.05, 0.2],
    )
    table = comparison.table()
    assert len(table) == table["name", "drop", "target_fpr", "C"].n_unique() == 12
    assert table["C"].unique().sort().to_list() == [None, 1e-4, 1]
    wanted = table.filter(name="linear", drop="size", target_fpr=0.2, C=1)
    alone = api.summary(api.run(FRAME, "binlr", drop="size"), target_fpr=0.2)
    assert wanted["recall"].item() == alone["metrics"]["recall"]
    assert table["is_best"].sum() == 2  # one for each deployment
    with pytest.raises(api.InputError, match="Too many fits"):
        api.compare(FRAME, "stump", seed=range(100), rows=range(10, 100))


def test_the_matrix_tests_a_dataset_on_its_own_test_rows():
    days = {"first": FRAME, "second": table(600, seed=1)}
    comparison = api.compare(days, "dtree", test_on=days)
    matrix = comparison.table("matrix")
    assert matrix["first"][0] == api.summary(api.run(FRAME, "dtree"))["metrics"]["f1"] < 0.95
    assert matrix["second"][0] == api.summary(api.run(FRAME, "dtree", test_on=days["second"]))["metrics"]["f1"]
    assert "†" not in comparison._repr_html_()


def test_two_releases_of_the_same_traffic_are_named(data):
    def is_same(train, test):
        return api.summary(api.run(data / train, "stump", test_on=data / test))["same_traffic"]

    assert is_same("cicids2017-uniform.csv", "cicids2017-improved/tuesday.csv")
    assert not is_same("cicids2017-improved/wednesday.csv", "cicids2017-improved/tuesday.csv")
    assert not is_same("cicids2017-uniform.csv", "cse-cic-ids2018/sample.csv")


def scored_elsewhere(repeat=0, **options):
    return api.split(FRAME, repeat=repeat, **options).with_columns(score=FRAME["rate"] + FRAME["size"].log())


def test_scores_from_elsewhere_join_the_table_and_the_test():
    scores = [scored_elsewhere(repeat, split="grouped") for repeat in range(3)]
    table = api.compare(FRAME, {"torch": scores, "stump": "stump"}, repeats=3, split="grouped").table()
    assert table["verdict"].to_list() == ["best", "worse"]
    whole = scored_elsewhere()
    forms = {"whole": whole, "shuffled": whole.sample(fraction=1, shuffle=True, seed=0)}
    forms["test only"] = whole.filter(part="test")["label", "score"]
    assert api.compare(FRAME, forms).table()["roc_auc"].n_unique() == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda scores: scored_elsewhere(split="grouped"), "trained on .* test rows"),
        (lambda scores: scores.head(850), "no score for 50"),
        (lambda scores: scores.with_columns(row=pl.col("row").reverse()), "labels"),
        (lambda scores: scores.drop("row").tail(500), "Add a `row` column"),
    ],
)
def test_scores_from_another_split_are_refused(change, message):
    assert re.search(message, api.compare(FRAME, {"torch": change(scored_elsewhere())})[0].reason)


def test_scores_join_in_the_commands_too(tmp_path):
    path, scores = saved(FRAME, tmp_path / "a.csv"), saved(scored_elsewhere(), tmp_path / "torch.csv")
    ours, theirs = cli_json("run", path, "--model", "binlr", "--scores", scores)
    assert (theirs["name"], theirs["rows"]) == ("torch", ours["rows"])
    store.delete([theirs["id"]])
    cli("score", scores, "--name", "PyTorch")
    cli("report", "--out", tmp_path / "a.md")
    assert all(f"| {name} |" in (tmp_path / "a.md").read_text() for name in ("binlr", "PyTorch"))
