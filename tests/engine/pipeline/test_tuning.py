import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from baserate.engine.api import run, summary
from baserate.engine.core.parts import Part
from baserate.engine.models import grids
from baserate.engine.pipeline.prepare import prepare_split
from baserate.engine.pipeline.tuning import search
from baserate.engine.pipeline.tuning.folds import make_folds
from baserate.engine.results.tuning import VOTING_METRICS, Tuning
from baserate.engine.storage import results as store
from helpers import job, saved, table


@pytest.fixture
def path(tmp_path):
    frame = table(500)
    return saved(pl.concat([frame, frame[::5]]), tmp_path / "a.csv")


def test_the_grids_are_the_papers():
    sizes = {model: [len(values) for values in grid(78).values()] for model, grid in grids.GRIDS.items()}
    assert sizes == {
        "dtree": [77, 35],
        "rforest": [16, 7],
        "bag": [10, 10],
        "ada": [10, 10],
        "knn": [2, 5],
        "linsvc": [3, 4],
        "binlr": [3, 4],
        "lightgbm": [3, 4],
    }


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize(
    ("model", "fixed"),
    [
        ("dtree", {}),
        ("rforest", {"n_estimators": 5}),
        ("ada", {"learning_rate": 0.7}),
        ("knn", {}),
        ("linsvc", {}),
        ("binlr", {}),
        ("lightgbm", {"num_leaves": 15}),
    ],
)
def test_shared_work_gives_the_fold_scores_of_fitting_each_point_alone(path, monkeypatch, model, fixed, task):
    monkeypatch.setitem(grids.GRIDS, "binlr", lambda columns: {"tol": [1e-3, 1e-8], "max_iter": [1, 2, 1000]})
    planned = job(path, model, tune=True, task=task, params=tuple(fixed.items()))
    shared = search.tune(planned, prepare_split(planned), 4)
    monkeypatch.setattr(search, "PARAM_PATHS", {})
    alone = search.tune(planned, prepare_split(planned), 4)
    assert shared.points == alone.points and shared.scores.shape[1:] == (5, 5)
    np.testing.assert_allclose(shared.scores, alone.scores, rtol=0, atol=1e-12)


def test_fold_scores_equal_scikit_learns(path):
    planned = job(path, "binlr", tune=True, split="grouped", drop=("proto",), params=(("tol", 1e-12),))
    split_data = prepare_split(planned)
    rows, folds = (
        split_data.rows(Part.TRAIN),
        [tuple(map(np.flatnonzero, fold)) for fold in make_folds(planned, split_data)[1]],
    )
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", tol=1e-10))
    theirs = cross_validate(
        pipeline, split_data.table[rows].to_numpy(), split_data.labels[rows] > 0, cv=folds, scoring=VOTING_METRICS
    )
    np.testing.assert_allclose(
        search.tune(planned, split_data, 2).scores[0].T, [theirs[f"test_{name}"] for name in VOTING_METRICS]
    )


def test_folds_follow_the_protocol():
    for choices, kind in (
        ({}, "time-ordered"),
        ({"split": "grouped"}, "grouped"),
        ({"protocol": "paper"}, "stratified"),
    ):
        planned = job("demo/wednesday", **choices)
        split_data = prepare_split(planned)
        rows = split_data.rows(Part.TRAIN)
        labels, groups, times = split_data.labels[rows], split_data.groups[rows], planned.dataset.times[rows]
        assert make_folds(planned, split_data)[0] == kind
        for fitted, scored in make_folds(planned, split_data)[1]:
            assert not (fitted & scored).any() and set(labels[fitted]) == set(labels)
            if kind == "time-ordered":
                assert all(
                    times[fitted & (labels == k)].max() < times[scored & (labels == k)].min()
                    for k in set(labels[scored]) - {0}
                )
                assert set(groups[fitted]).isdisjoint(groups[scored])
            else:
                assert scored.mean() == pytest.approx(0.2, abs=0.01)
                assert set(groups[fitted]).isdisjoint(groups[scored]) == (kind == "grouped")


@pytest.mark.parametrize(
    ("means", "chosen"),
    [
        ([[9, 9, 9, 1, 1], [1, 1, 1, 9, 9], [0] * 5], 0),  # most votes
        ([[9, 9, 1, 1, 1], [1, 1, 9, 9, 1], [1, 1, 1, 1, 9]], 1),  # then F1
        ([[1] * 5, [5] * 5, [5] * 5], 1),  # then the earlier point
    ],
)
def test_the_vote(means, chosen):
    assert Tuning({"k": [1, 2, 3]}, "", np.array(means, float)[:, None]).chosen == chosen


def test_a_tuned_run_is_the_plain_run_with_the_winner_and_sees_no_test_row(path, tmp_path):
    tuned = run(path, "knn", tune=True, params={"metric": "euclidean"})
    assert list(tuned.tuning.axes) == ["n_neighbors"] and tuned.params["metric"] == "euclidean"
    assert summary(tuned)["metrics"] == summary(run(path, "knn", params=tuned.params))["metrics"]
    assert summary(store.load(tuned.id)) == summary(tuned)
    is_training = pl.Series(tuned.done.parts == Part.TRAIN)
    changed = pl.read_csv(path).with_columns(rate=pl.when(is_training).then("rate").otherwise(-pl.col("rate")))
    again = run(saved(changed, tmp_path / "b.csv"), "knn", tune=True, params={"metric": "euclidean"})
    assert np.array_equal(again.tuning.scores, tuned.tuning.scores)
    assert job(path, "ncentroid", tune=True).id == job(path, "ncentroid").id


@pytest.mark.parametrize("split", ["forward", "time", "grouped", "random"])
def test_folds_keep_the_order_and_the_entities_of_their_split(tmp_path, split):
    frame = table(6_000).with_columns(user=pl.int_range(6_000) * 7 % 200)
    planned = job(saved(frame, tmp_path / "a.csv"), split=split, group="user")
    split_data = prepare_split(planned)
    training = frame[split_data.rows(Part.TRAIN)]
    for fold in make_folds(planned, split_data)[1]:
        fitted, scored = (training.filter(rows) for rows in fold)
        assert len(scored) > 20 and set(fitted["user"]).isdisjoint(scored["user"])
        assert split != "forward" or fitted["timestamp"].max() < scored["timestamp"].min()
