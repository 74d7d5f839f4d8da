"""The default split must find the truth, with no option."""

import re

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score

from baserate.datasets.errors import InputError
from baserate.engine.api import Source, load, predictions, run, summary
from baserate.engine.pipeline.near_duplicates import find_duplicates
from cases import fitted, frame_of
from helpers import cli, cli_json, saved, table

DAY = 86_400


@pytest.mark.parametrize(("rows", "months", "attacks"), [(20_000, 12, 0.1), (6_000, 8, 0.3), (15_000, 20, 0.03)])
def test_drift(rows, months, attacks):
    rng = np.random.default_rng(rows)
    seconds, is_attack = rng.integers(30 * months * DAY, size=rows), rng.random(rows) < attacks
    X = rng.normal(size=(rows, months))
    X[np.arange(rows), seconds // (30 * DAY)] += 5 * is_attack
    figures = summary(fitted(frame_of(X, is_attack, seconds)))
    assert figures["split"] == "forward" and figures["metrics"]["f1"] < 0.1


@pytest.mark.parametrize(
    ("rows", "hours", "noise"), [(20_000, (8, 17), 0.05), (12_000, (0, 24), 0.2), (9_000, (7, 12), 0.1)]
)
def test_the_hour(rows, hours, noise):
    def day(seed):
        rng = np.random.default_rng(seed)
        hour = np.r_[rng.uniform(*hours, rows), rng.uniform(9, 10, rows // 4)]
        X = np.c_[rng.normal(hour, noise), rng.normal(size=(len(hour), 3))]
        return frame_of(X, np.arange(len(hour)) >= rows, (hour * 3_600).astype(int) + seed * DAY)

    shown, next_day = summary(fitted(day(0))), summary(fitted(day(0), test_on=day(1)))
    assert (
        0.01 < next_day["decision"]["fpr"] <= min(shown["decision"]["fpr_interval"][1], 1.5 * shown["decision"]["fpr"])
    )


def copied(points, copies, columns, noise, scale=1.0):
    rng = np.random.default_rng(points + columns)
    source = rng.permutation(np.repeat(np.arange(points), copies))
    X = rng.normal(size=(points, columns))[source] + noise * rng.normal(size=(len(source), columns))
    return X * scale + 5 * scale, (rng.random(points) < 0.4)[source], source


@pytest.mark.parametrize(
    ("points", "copies", "columns", "noise", "scale"),
    [(1_000, 20, 10, 1e-6, 1), (3_000, 3, 40, 1e-4, 1e6), (600, 10, 2, 1e-9, 1e-5), (1_000, 8, 1, 1e-7, 1)],
)
def test_near_duplicates(points, copies, columns, noise, scale):
    X, is_attack, _ = copied(points, copies, columns, noise, scale)
    frame = frame_of(X, is_attack)
    assert summary(fitted(frame, "knn"))["metrics"]["roc_auc"] == pytest.approx(0.5, abs=0.08)
    assert summary(fitted(frame, "knn", split="random"))["seen_in_training"] > 0.75


def test_near_groups_are_the_planted_copies_beside_gaps_and_categories():
    X, _, source = copied(2_000, 5, 6, 1e-5)
    X[source % 7 == 0, 0], X[source % 11 == 0, 1], X[source % 5 == 0, 2] = np.nan, np.inf, -999_999
    kind = np.arange(len(X)) % 2
    groups = find_duplicates(pl.DataFrame(X).with_columns(kind=kind)).near
    assert (
        len(set(groups)) == len(set(zip(source, kind, strict=True))) == len(set(zip(groups, source, kind, strict=True)))
    )


@pytest.mark.parametrize("rows", [300, 10_000, 200_000])
@pytest.mark.parametrize(
    "shape", ["normal", "uniform", "heavy tail", "two modes", "two modes and a count", "by category", "three columns"]
)
def test_independent_rows_are_not_taken_for_copies(rows, shape):
    rng = np.random.default_rng(rows)
    columns = {
        "normal": [rng.normal(size=rows)],
        "uniform": [rng.random(rows)],
        "heavy tail": [rng.lognormal(0, 3, rows)],
        "two modes": [rng.normal(1e5 * rng.integers(2, size=rows))],
        "two modes and a count": [rng.normal(1e4 * rng.integers(2, size=rows)), rng.integers(rows, size=rows)],
        "by category": [rng.random(rows), rng.integers(50, size=rows)],
        "three columns": list(rng.lognormal(0, 2, (3, rows))),
    }[shape]
    assert len(np.unique(find_duplicates(pl.DataFrame(columns)).near)) == rows


@pytest.mark.parametrize(("points", "copies", "noise"), [(1_000, 20, 0), (4_000, 3, 0), (800, 7, 1e-6)])
def test_timed_repeats(points, copies, noise):
    X, is_attack, _ = copied(points, copies, 8, noise)
    result = fitted(frame_of(X, is_attack, np.arange(len(X))), "rforest")
    figures = summary(result)
    assert figures["split"] == "forward" and figures["metrics"]["roc_auc"] == pytest.approx(0.5, abs=0.1)
    assert figures["all_rows"]["metrics"]["f1"] > figures["metrics"]["f1"] + 0.2
    rows = predictions(result)
    assert rows["row"].to_list() == list(range(len(X))) and rows.filter(part="repeat")["score"].null_count() == 0
    assert rows.filter(part="train")["row"].max() < rows.filter(part="test")["row"].min()


def users(count, rows_each, seed=0):
    rng = np.random.default_rng(seed)
    user = rng.permutation(np.repeat(np.arange(count), rows_each))
    X = rng.normal(size=(count, 8))[user] + 0.2 * rng.normal(size=(len(user), 8))
    return X, (rng.random(count) < 0.5)[user], user


@pytest.mark.parametrize(
    ("count", "rows_each", "name", "spelling"),
    [
        (300, 30, "user_id", "{}"),
        (600, 8, "Device", "dev-{}"),
        (400, 20, "src_ip", "10.0.0.{}"),
        (300, 9, "sessionId", "s{}"),
    ],
)
def test_users(count, rows_each, name, spelling):
    X, is_attack, user = users(count, rows_each)
    frame = frame_of(X, is_attack, **{name: [spelling.format(each) for each in user]})
    figures = summary(fitted(frame))
    assert (figures["split"], figures["group"]) == ("grouped", name) and name not in figures["features"]
    assert figures["metrics"]["roc_auc"] == pytest.approx(0.5, abs=0.12)
    assert figures["decision"]["design_effects"]["fpr"] > 2
    assert summary(fitted(frame, group="none"))["metrics"]["roc_auc"] > 0.85


def test_what_is_no_entity_to_split_by():
    X, is_attack, user = users(300, 10)
    for columns in ({"src_port": user}, {"host": user % 4}, {"user": X[:, 0].round(1)}, {"host": user * ~is_attack}):
        assert fitted(frame_of(X, is_attack, **columns), "stump").experiment.group is None
    both = frame_of(X, is_attack, host=np.arange(len(X)) % 20, user=user, session=user * 2 + np.arange(len(X)) % 2)
    assert fitted(both, "stump").experiment.group == "user"


def test_copies_under_other_users_are_set_aside():
    X, is_attack, _ = copied(1_000, 10, 8, 0)
    figures = summary(fitted(frame_of(X, is_attack, user=np.arange(len(X)) % 100), "knn"))
    assert figures["group"] == "user" and figures["metrics"]["roc_auc"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("protocol", ["sound", "paper"])
@pytest.mark.parametrize("split", ["forward", "time", "grouped", "random", "given", "prefix", "leave-out"])
def test_a_group_is_on_one_side_of_every_split(split, protocol):
    frame = table(3_000).with_columns(
        team=pl.int_range(3_000) * 7 % 60,
        split=pl.when(pl.int_range(3_000) % 30 < 8).then(pl.lit("test")).otherwise(pl.lit("train")),
    )
    model = "iforest" if split == "prefix" else "stump"
    result = fitted(frame, model, split=split, group="team", protocol=protocol, hold_out=("scan",))
    rows = (
        predictions(result)
        .hstack(frame["team", "timestamp"])
        .filter(pl.col("part").is_in(["train", "validation", "test"]))
    )
    assert rows["part"].n_unique() >= 2 and rows.n_unique("team") == rows.n_unique(["team", "part"])
    if split == "forward":
        assert rows.filter(part="train")["timestamp"].max() < rows.filter(part="test", label="dos")["timestamp"].min()


def test_short_sessions_lose_few_rows_to_a_cut_in_time():
    rows = predictions(fitted(table(3_000).with_columns(session=pl.int_range(3_000) // 7), "stump", group="session"))
    assert len(rows.filter(part="unused")) < 10


def test_dropped_columns(data):
    path = data / "cicids2017-pooled.csv"
    timing = [name for name in load(path).columns("feature") if re.search("IAT|Duration|/s|Active|Idle", name)]
    result = run(path, "dtree", drop=timing)
    rows = load(path).table[list(result.features)].with_columns(part=predictions(result)["part"])
    test = rows.filter(part="test")
    exact = len(test.join(rows.filter(part="train"), on=list(result.features), how="semi")) / len(test)
    assert len(timing) == 27 and exact == pytest.approx(0.69, abs=0.02)
    assert exact <= summary(result)["seen_in_training"] < exact + 0.02  # some more differ only by rounding


def test_port_scan(data, tmp_path):
    friday = pl.read_csv(data / "cicids2017-improved/friday.csv", infer_schema=False)
    path = saved(friday.filter(pl.col("Label").is_in(["BENIGN", "Portscan"])), tmp_path / "scans.csv")
    (figures,) = cli_json("run", path, "--predictions", tmp_path / "p.csv")
    scans, test = figures["classes"]["PortScan"], pl.read_csv(tmp_path / "p.csv").filter(part="test")
    assert scans["repeats"] / (scans["repeats"] + scans["support"]) == pytest.approx(0.98, abs=0.01)
    assert figures["metrics"]["f1"] == pytest.approx(f1_score(test["label"] != "BENIGN", test["predicted"].cast(int)))
    assert figures["metrics"]["f1"] < 0.99 < figures["all_rows"]["metrics"]["f1"]
    assert np.ptp(figures["intervals"]["f1"]) > 0.08
    assert "within each attack" in cli("run", path).stdout.splitlines()[0]


def test_a_given_set_is_scored_whole_with_its_new_rows_beside(data):
    figures = summary(run(Source("nsl-kdd", str(data)), "dtree"))
    assert figures["rows"]["test"] == 22_544 > figures["new_rows"]["rows"] and figures["all_rows"] is None


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("split", ["train", "validation", "test"]),
        ("Fold", ["Training", "val", " TEST"]),
        ("part", ["train", "train", "test"]),
    ],
)
def test_a_column_of_parts_is_obeyed(tmp_path, name, words):
    given = np.random.default_rng(0).integers(3, size=300)
    result = run(saved(table().with_columns(pl.Series(name, words).gather(given)), tmp_path / "a.csv"), "stump")
    assert result.experiment.split == "given" and name not in result.features
    assert np.array_equal(result.done.parts == 2, given == 2) and len(result.done.validation) > 30
    assert words[1] == "train" or np.array_equal(result.done.parts, given)


def test_a_column_of_parts_with_a_stray_word_is_refused(tmp_path):
    path = saved(table().with_columns(split=pl.Series(["train", "test", "spare"] * 100)), tmp_path / "a.csv")
    with pytest.raises(InputError, match="holds 'spare'"):
        run(path)
    assert run(Source(str(path), columns=(("split", "metadata"),)), "stump").experiment.split == "forward"


@pytest.mark.parametrize(
    ("start", "split"), [("2017-07-05", "time"), ("2018-02-21", "time"), ("2019-07-05", "forward")]
)
def test_a_scripted_capture_is_known_by_its_dates(start, split):
    shift = np.datetime64(start) - np.datetime64("2024-03-13")
    assert fitted(table().with_columns(pl.col("timestamp") + shift.item()), "stump").experiment.split == split


def test_near_duplicates_beside_a_constant_and_among_large_whole_numbers():
    X, _, source = copied(1_000, 5, 6, 1e-6)
    rng = np.random.default_rng(0)
    for columns in (np.c_[X, rng.normal(0, 1e-6, len(X))], (X * 1e8).round()):
        groups = find_duplicates(pl.DataFrame(columns)).near
        assert len(set(groups)) == len(set(zip(groups, source, strict=True))) == 1_000


def test_users_are_kept_apart_beside_sessions_under_one_date_and_for_a_detector():
    X, is_attack, user = users(300, 20)
    session = user * 5 + np.arange(len(X)) % 5
    assert (
        fitted(frame_of(X, is_attack ^ (session % 7 == 0), user=user, session=session), "stump").experiment.group
        == "user"
    )
    one_date = fitted(frame_of(X, is_attack, np.zeros(len(X), int), user=user), "stump").experiment
    assert (one_date.split, one_date.group) == ("grouped", "user")
    assert fitted(frame_of(X, is_attack, user=user), "iforest").experiment.group == "user"


def test_rows_that_are_copies_to_the_model_widen_the_intervals():
    X, is_attack, _ = copied(500, 20, 3, 0)
    figures = summary(
        fitted(frame_of(X, is_attack, other=np.arange(len(X)) ** 2 % 9_973 / 7), "binlr", drop=("other",))
    )
    assert figures["decision"]["design_effects"]["fpr"] > 5


def test_alarms_from_repeats_are_counted():
    rng = np.random.default_rng(0)
    is_attack = rng.random(9_000) < 0.2
    X = rng.normal(6 * is_attack[:, None], size=(9_000, 2))
    X[~is_attack & (rng.random(9_000) < 0.1)] = 6
    figures = summary(fitted(frame_of(X, is_attack, np.arange(9_000)), "ncentroid"))
    fp = figures["all_rows"]["decision"]["false_alarms_per_day"]
    assert fp == pytest.approx(100_000, rel=0.2) and f"{fp:,.0f} false alarms a day" in figures["warnings"][0]


def test_a_detector_obeys_a_given_split(data):
    assert summary(run(Source("nsl-kdd", str(data)), "iforest"))["rows"]["test"] == 22_544


def test_tuning_where_one_class_has_no_times():
    frame = table(900).with_columns(pl.when(pl.col("label") == "benign").then("timestamp"))
    assert fitted(frame, "knn", tune=True).tuning.folds == "5 time-ordered folds"


def test_a_group_that_leaves_no_attack_to_test_is_refused(data):
    result = run(data / "cicids2017-improved/wednesday.csv", "stump", group="Source IP")
    assert result.status == "unsuitable" and "too few values of Source IP" in result.reason
