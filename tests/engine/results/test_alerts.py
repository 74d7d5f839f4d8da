"""Alerts, episodes and budgets, against a slow and obvious twin."""

import statistics

import numpy as np
import polars as pl
import pytest
from traffic import network

from baserate.engine import api
from baserate.engine.core.deployment import AlertBudget, Deployment
from baserate.engine.metrics.alerts import Timeline
from baserate.engine.results.alerts import alerts_of
from baserate.engine.storage import results as store
from cases import SECOND, START
from helpers import cli, cli_json, saved


def bursts(rows, key, gap):
    """Rows are dicts with `time` in seconds."""
    found, open_by_key = [], {}
    for row in sorted(rows, key=lambda row: row["time"]):
        current = open_by_key.get(key(row))
        if current is None or row["time"] - current[-1]["time"] > gap:
            current = open_by_key[key(row)] = []
            found.append(current)
        current.append(row)
    return found


def slow_alerts(rows, gap=300):
    alerts = bursts([row for row in rows if row["flagged"]], lambda row: row["pair"], gap)
    episodes = bursts([row for row in rows if row["attack"]], lambda row: row["attack"], gap)
    delays = [
        next(row["time"] for row in each if row["flagged"]) - each[0]["time"]
        for each in episodes
        if any(row["flagged"] for row in each)
    ]
    return {
        "count": len(alerts),
        "false": sum(not any(row["attack"] for row in each) for each in alerts),
        "episodes": len(episodes),
        "episodes_caught": len(delays),
        "median_delay_seconds": statistics.median(delays) if delays else None,
    }


def as_rows(frame, flagged, pair=("src_ip", "dst_ip"), time="timestamp", benign="benign", label="label"):
    return [
        {
            "time": row[time].timestamp(),
            "pair": tuple(row[name] for name in pair),
            "attack": row[label] if row[label] != benign else None,
            "flagged": is_flagged,
        }
        for row, is_flagged in zip(frame.iter_rows(named=True), flagged, strict=True)
    ]


def picked(summary, expected):
    return {key: summary[key] for key in expected}


@pytest.mark.parametrize(
    ("seed", "gap", "pair"), [(0, 300, ("src_ip", "dst_ip")), (1, 40, ("src_ip", "dst_ip")), (2, 60, ())]
)
def test_a_file_of_scores_gives_the_twins_alerts(tmp_path, seed, gap, pair):
    frame = network(3_000, seed).sample(fraction=1, shuffle=True, seed=seed)
    scores = frame.select("timestamp", *pair, "label", score="size", predicted=(pl.col("size") > 2).cast(int))
    (summary,) = cli_json("score", saved(scores, tmp_path / "s.csv"), "--alert-gap", gap)
    expected = slow_alerts(as_rows(scores, scores["predicted"], pair), gap)
    assert picked(summary["alerts"], expected) == expected
    assert expected["false"]
    span = (frame["timestamp"].max() - frame["timestamp"].min()).total_seconds()
    assert summary["alerts"]["false_per_day"] == pytest.approx(expected["false"] / span * 86_400, rel=0.01)
    assert summary["alerts"]["precision"] == pytest.approx(1 - expected["false"] / expected["count"])


def test_a_run_on_real_flows_gives_the_twins_alerts(data):
    result = api.run(data / "cicids2017-improved" / "friday.csv", "binlr", target_fpr=0.05)
    rows, dataset = api.predictions(result), api.load(data / "cicids2017-improved" / "friday.csv")
    tested = np.isin(result.done.parts, (2, 5))
    frame = dataset.table.with_columns(label=rows["label"]).filter(tested)
    as_dicts = as_rows(frame, rows["predicted"].filter(tested), ("Source IP", "Destination IP"), "Timestamp", "BENIGN")
    expected = slow_alerts(as_dicts) | {"median_delay_seconds": None}
    assert picked(api.summary(result)["alerts"], expected) == expected
    stored = alerts_of(store.load(result.id), Deployment(target_fpr=0.05))
    assert stored.to_json() == api.summary(result)["alerts"]


def test_a_gap_of_exactly_300_seconds_does_not_end_an_alert():
    times = np.array(
        [START, START + 300 * SECOND, START + 600 * SECOND + np.timedelta64(1, "us"), "NaT"], "datetime64[us]"
    )
    timeline = Timeline(times, np.zeros(4, int), np.zeros(4, int), np.ones(4), 600)
    assert timeline.alerts(np.ones(4, bool), 300).sizes.tolist() == [2, 1]
    assert len(timeline.alerts(np.zeros(4, bool), 300)) == 0


@pytest.mark.parametrize("seed", range(12))
def test_the_count_at_every_threshold_and_the_budget_match_the_twin(seed):
    rng = np.random.default_rng(seed)
    seconds, pairs = rng.integers(0, 4_000, 150), rng.integers(0, 1 + seed % 4, 150)
    scores, labels = rng.normal(size=150).round(seed % 3), (rng.random(150) < 0.1).astype(int)
    timeline = Timeline(START + seconds * SECOND, pairs, labels, scores, 86_400)

    def slow_count(threshold):
        rows = [
            {"time": seconds[row], "pair": pairs[row]} for row in np.flatnonzero((scores >= threshold) & (labels == 0))
        ]
        return len(bursts(rows, lambda row: row["pair"], 100))

    levels, counts = timeline.benign_alerts(100)
    assert counts.tolist() == [slow_count(level) for level in levels]
    for budget in (0, 3, 10, 1_000):
        threshold = timeline.budget_threshold(AlertBudget(budget, 100)) or np.inf
        assert all(slow_count(level) <= budget for level in levels[levels >= threshold])
        assert np.mean(scores[labels == 0] >= threshold) <= 0.5
        if budget < counts[levels > np.median(scores[labels == 0])].max():
            assert slow_count(levels[levels < threshold][0]) > budget


def test_a_budget_is_set_on_validation_rows_and_holds_on_test_rows():
    frame = network(40_000, seconds_apart=20)
    result = api.run(frame, "binlr", split="forward", alerts_per_day=50)
    summary = api.summary(result)
    assert summary["alerts"]["false_per_day"] == pytest.approx(50, rel=0.35)
    assert summary["decision"]["rule"] == "the threshold for 50 false alerts a day"
    assert summary["decision"]["counts"]["false"] == summary["confusion"]["matrix"][0][1]
    late = pl.int_range(40_000) > 30_000
    other = api.run(frame.with_columns(pl.col("size") + 3 * late), "binlr", split="forward", alerts_per_day=50)
    assert api.summary(other)["decision"]["threshold"] == summary["decision"]["threshold"]
    assert api.summary(result, target_fpr=0.01)["decision"]["alerts_per_day"] is None


def test_delay_is_measured_only_for_episodes_that_the_test_rows_hold_whole():
    frame = network(6_000)
    assert api.summary(api.run(frame, "binlr", split="time"))["alerts"]["median_delay_seconds"] is None
    result = api.run(frame, "binlr", split="forward")
    rows = as_rows(frame, api.predictions(result)["predicted"])
    test_start = rows[result.done.rows(2)[0]]["time"]
    episodes = bursts([row for row in rows if row["attack"]], lambda row: row["attack"], 300)
    assert any(each[0]["time"] < test_start <= each[-1]["time"] for each in episodes)
    whole = slow_alerts([row for each in episodes if each[0]["time"] >= test_start for row in each])
    alerts = api.summary(result)["alerts"]
    assert alerts["median_delay_seconds"] == whole["median_delay_seconds"]
    assert alerts["episodes_with_delay"] == whole["episodes_caught"] == alerts["episodes_caught"] - 1


def test_nights_and_training_periods_are_not_observed_time():
    frame = network(6_000)
    night = pl.duration(hours=16) * (pl.int_range(6_000) // 500)
    result = api.run(frame.with_columns(pl.col("timestamp") + night), "binlr", split="time")
    share = np.mean(np.isin(result.done.parts, (2, 5)))
    assert api.summary(result)["alerts"]["observed_seconds"] == pytest.approx(share * 6_000 * 10, rel=0.05)


def test_without_times_there_are_no_alerts_and_no_budget(tmp_path):
    path = saved(network(600).drop("timestamp"), tmp_path / "a.csv")
    assert cli_json("run", path, "--model", "ncentroid")[0]["alerts"] is None
    assert "with times" in cli("run", path, "--alerts-per-day", 5, status=2).output
    assert "Give one" in cli("run", path, "--alerts-per-day", 5, "--target-fpr", 0.1, status=2).output
