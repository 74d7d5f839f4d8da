"""A comparison's table says what was really compared."""

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import IsolationForest

from baserate.engine import api
from cases import frame_of
from helpers import cli, saved, table


def test_an_ablation_that_changes_the_test_rows_compares_on_the_shared_ones():
    rng = np.random.default_rng(0)
    source = np.where(rng.random(3_000) < 0.6, rng.integers(0, 40, 3_000), 40 + np.arange(3_000))
    X, is_attack = rng.normal(size=(3_040, 3))[source], (rng.random(3_040) < 0.4)[source]
    frame = frame_of(X, is_attack, np.arange(3_000), noise=rng.normal(size=3_000))
    text = repr(api.compare(frame, "dtree", drop=[[], ["noise"]], repeats=2))
    assert all(words in text for words in ("test rows", "gap in ROC-AUC", "rows that they share"))
    assert "Bold" not in text


def test_files_and_lists_that_read_alike_stay_apart(tmp_path):
    paths = []
    for seed, folder in enumerate("xy"):
        (tmp_path / folder).mkdir()
        paths.append(saved(table(300, seed), tmp_path / folder / "flows.csv"))
    matrix = api.compare(paths, "ncentroid", test_on=paths).table("matrix")
    assert matrix["trained on"].to_list() == ["x/flows.csv", "y/flows.csv"]
    assert {"x/flows.csv", "y/flows.csv"} <= set(matrix.columns)
    wide = frame_of(np.random.default_rng(0).normal(size=(200, 6)), np.arange(200) % 2)
    names = api.compare(wide, "ncentroid", drop=[["x0", "x1", "x2", "x3"], ["x0", "x1", "x2", "x4"]]).names
    assert len(set(names)) == 2


def test_scores_from_elsewhere_are_named_and_do_not_take_the_verdicts_away():
    frame = table(900)
    rows = api.split(frame)
    noise = np.random.default_rng(0).random(900)
    reversed_scores = rows.with_columns(score=noise - 5 * (rows["label"] != "benign").to_numpy())
    models = {
        "theirs": {"scores": reversed_scores, "lower_is_attack": True},
        "forest": IsolationForest(n_estimators=10),
    }
    comparison = api.compare(frame, models | {"lr": "binlr", "guess": "majority"}, repeats=3, calibrate="sigmoid")
    assert comparison.table().filter(pl.col("name") == "guess")["differs_from_best"].item() is True
    text = " ".join(repr(comparison).split())
    assert all(each in text for each in ("calibrated: forest", "training: theirs", "for theirs, by a cut"))


def test_two_score_files_of_one_name_both_reach_the_experiment_file(tmp_path):
    path, arguments = saved(table(600), tmp_path / "a.csv"), []
    for folder in "xy":
        (tmp_path / folder).mkdir()
        rows = api.split(path).with_columns(score=np.random.default_rng(ord(folder)).random(600))
        rows.write_csv(tmp_path / folder / "s.csv")
        arguments += ["--scores", tmp_path / folder / "s.csv"]
    cli("run", path, *arguments, "--out", tmp_path / "two.toml")
    assert len(api.reproduce(tmp_path / "two.toml", tmp_path / "out")["results"]) == 2


def test_a_failed_run_leaves_the_earlier_output(tmp_path):
    saved(table(300), tmp_path / "a.csv")
    text = 'data = "a.csv"\n[models.lr]\nmodel = "sklearn.linear_model:LogisticRegression"\nparams = {{{}}}\n'
    file, out = tmp_path / "paper.toml", tmp_path / "out"
    file.write_text(text.format("class_weight = {0 = 1, 1 = 5}"))
    assert api.reproduce(file, out, allow_import=True)["results"][0].status == "done"
    before = {each.name: each.read_bytes() for each in out.iterdir()}
    file.write_text(text.format("C = -1"))
    with pytest.raises(api.InputError, match="left as it was"):
        api.reproduce(file, out, allow_import=True)
    assert {each.name: each.read_bytes() for each in out.iterdir()} == before
