from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import f1_score
from sklearn.svm import LinearSVC

from baserate.datasets.errors import InputError
from baserate.datasets.load import Loader, load
from baserate.engine import api
from baserate.engine.metrics.over_time import area_under_time, first_below
from baserate.engine.pipeline.over_time import Retraining
from baserate.engine.studies.ageing.experiment import set_up
from baserate.engine.studies.ageing.periods import make_timeline
from baserate.engine.studies.ageing.run import pages
from helpers import cli, cli_json, saved, study_settings, table

START = np.datetime64("2021-01-04T00:00", "us")  # a Monday
HOUR = np.timedelta64(1, "h")


def as_dataset(frame):
    loader = Loader()
    return loader.read(loader.source_of(frame))


def months(seed=0, count=12, rows=300, new_from=6):
    """A fifth of the rows are attacks, which shift `a`. From month `new_from`, half of them shift `b` instead."""
    rng, month = np.random.default_rng(seed), np.repeat(np.arange(count), rows)
    is_attack = rng.random(len(month)) < 0.2
    is_new = is_attack & (month >= new_from) & (rng.random(len(month)) < 0.5)
    return pl.DataFrame(
        {
            "timestamp": (np.datetime64("2021-01") + month).astype("datetime64[us]"),
            "a": rng.normal(size=len(month)) + 8 * (is_attack & ~is_new),
            "b": rng.normal(size=len(month)) + 8 * is_new,
            "c": rng.normal(size=len(month)),
            "label": np.select([is_new, is_attack], ["worm", "trojan"], "benign"),
        }
    )


def study(dataset, **options):
    found = {page.title: page for page in pages(study_settings("ageing", **options), dataset)}
    return found, {figure.name: figure for page in found.values() for figure in page.figures}


def follow(dataset, retraining, **options):
    return set_up(study_settings("ageing", **options), dataset).follow(retraining)


def test_the_area_under_time_is_the_trapezoid_mean():
    assert area_under_time([1, 0.5, None, 0]) == pytest.approx((0.75 + 0.25) / 2)
    assert (area_under_time([None, 0.3]), area_under_time([None])) == (0.3, None)
    assert (first_below([0.9, None, 0.7, 0.9], 0.8), first_below([0.8], 0.8)) == (2, None)


def test_a_new_family_is_found_as_the_cause_and_retraining_learns_it():
    found, figures = study(as_dataset(months()), budget=100)
    assert figures["never.aut"].details["periods"][0] == "2021-02"
    assert figures["never.periods_above_floor"].ours == 5
    assert figures["known_families.recall"].ours > 0.99 and figures["new_families.recall"].ours < 0.1
    assert figures["all.aut"].ours > 0.93 > 0.85 > figures["never.aut"].ours
    assert (figures["random.labels"].ours, figures["all.labels"].ours) == (10 * 100, 10 * 300)
    _, missed, moved = found["Why"].views
    assert [cell.text for cell in missed.rows[0][:2]] == ["worm", "2021-07"]
    assert {row[1].text for row in moved.rows[:2]} == {"a", "b"}


@pytest.mark.parametrize("delay", [0, 1, 3])
def test_labels_act_only_once_they_have_arrived(delay):
    recall = follow(as_dataset(months()), Retraining("all", delay=delay)).values("recall")
    assert [index + 1 for index, value in enumerate(recall) if value < 0.8] == list(range(6, 7 + delay))


def test_a_period_without_rows_counts_towards_the_delay():
    dataset = as_dataset(months().filter(pl.col("timestamp").dt.month() != 8))
    assert sum(value < 0.8 for value in follow(dataset, Retraining("all", delay=1)).values("recall")) == 1


@pytest.mark.parametrize("strategy", ["never", "random", "uncertain", "all"])
@pytest.mark.parametrize("model", ["linsvc", "dtree"])
def test_nothing_from_a_later_period_changes_an_earlier_one(strategy, model):
    frame, is_late = months(new_from=2, count=8), pl.col("timestamp").dt.month() > 5
    other = frame.with_columns(
        a=pl.when(is_late).then(100 - 50 * pl.col("a")).otherwise("a"),
        label=pl.when(pl.col("timestamp").dt.month() > 4).then(pl.col("label").reverse()).otherwise("label"),
    )
    first, second = (follow(as_dataset(each), Retraining(strategy, 20), model=model) for each in (frame, other))
    assert first.periods[:3] == second.periods[:3]
    # May has other labels, but the same rows are flagged.
    assert len({run.periods[3].counts.tp + run.periods[3].counts.fp for run in (first, second)}) == 1


def test_equally_uncertain_rows_are_not_chosen_by_their_order_in_the_file():
    """A full tree is equally sure of every row, and here the attacks come first."""
    frame = months(new_from=1).sort("timestamp", "label", descending=[False, True])
    run = follow(as_dataset(frame), Retraining("uncertain", 1), model="dtree")
    assert run.classes[1][-1][1]  # the worm is still new in March


def test_it_matches_a_plain_script_and_a_table_of_the_same_flags():
    dataset = load("demo/app-years")
    dataset = replace(dataset, table=dataset.table[:6_000], labels=dataset.labels[:6_000], fingerprint="first year")
    X = CountVectorizer(analyzer=str.splitlines).fit_transform(dataset.table["features"])
    y, month = dataset.labels > 0, np.arange(6_000) // 500
    expected = []
    for index in range(1, 12):
        svm = LinearSVC(C=0.1, intercept_scaling=30).fit(X[month < index], y[month < index])
        expected.append(f1_score(y[month == index], svm.predict(X[month == index])))
    flags = pl.DataFrame(X.toarray()).with_columns(timestamp=dataset.table["month"], label=y)
    for each in dataset, as_dataset(flags):
        assert follow(each, Retraining("all")).values("f1") == pytest.approx(expected, abs=0.012)


def test_new_rows_leave_out_copies_of_training_rows():
    first = months(count=1)
    later = [first.with_columns(pl.col("timestamp").dt.offset_by(f"{step}mo")) for step in (1, 2)]
    fresh = months(seed=1, count=3, new_from=0)[300:]
    period = follow(as_dataset(pl.concat([first, *later, fresh])), Retraining(), period="month").periods[0]
    assert (period.counts.attacks + period.counts.benign, period.new_rows.attacks + period.new_rows.benign) == (
        600,
        300,
    )
    assert period.new_rows.f1 < period.counts.f1


@pytest.mark.parametrize(
    ("hours", "unit", "first_name"),
    [
        (1, "minute", "00:00"),
        (100, "hour", "04 Jan 00:00"),
        (24 * 60, "day", "2021-01-04"),
        (24 * 700, "week", "2021-01-04"),
    ],
)
def test_the_period_follows_the_data_whatever_a_stray_date_says(hours, unit, first_name):
    rng = np.random.default_rng(0)
    times = START + (rng.random(10_000) * hours * 3_600).astype("timedelta64[s]")
    frame = pl.DataFrame({"timestamp": times, "a": rng.random(10_000), "label": rng.random(10_000) < 0.3})
    timeline = make_timeline(as_dataset(frame), None, None)
    assert (timeline.unit, timeline.training[0].name) == (unit, first_name)
    assert len(timeline.training_rows) == pytest.approx(1_000, rel=0.15)
    times[:3] = np.datetime64("2001-01-10"), "NaT", "NaT"
    strayed = make_timeline(as_dataset(frame.with_columns(timestamp=times)), None, None)
    assert (strayed.unit, strayed.untimed) == (unit, 2)


def test_training_reaches_past_a_clean_start():
    frame = months().filter((pl.col("timestamp").dt.month() > 3) | (pl.col("label") == "benign"))
    assert make_timeline(as_dataset(frame), None, None).training[-1].name == "2021-04"
    with pytest.raises(InputError, match="no attacks to train on up to 2021-02"):
        make_timeline(as_dataset(frame), None, 2)
    assert [period.name for period in make_timeline(as_dataset(frame), "quarter", 2).tested] == ["2021 Q3", "2021 Q4"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train": 11}, "too few to train on 11"),
        ({"period": "year"}, "rows in 1 year"),
        ({"model": "dtree", "c": 1}, "no parameter C"),
        ({"select": 2}, "for apps and code"),
        ({"retrain": ("often",)}, "way to retrain"),
    ],
)
def test_options_that_do_not_suit_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        study(as_dataset(months()), **options)


def test_without_the_download_it_runs_on_simulated_apps_and_says_so(tmp_path):
    printed = cli_json("study", "ageing", "--retrain", "uncertain")
    assert {figure["data"] for figure in printed["figures"]} == {"simulated"}
    assert printed == api.study("ageing", retrain="uncertain")
    text = cli(
        "study", "ageing", "--retrain", "uncertain", "--out", tmp_path / "a.csv", "--view", "periods-never"
    ).stdout
    assert "Ways to retrain: areas under time (simulated)" in text and "baserate fetch apigraph" in text
    assert len((tmp_path / "a.csv").read_text().splitlines()) > 40
    assert (
        "has no times" in cli("study", "ageing", saved(table().drop("timestamp"), tmp_path / "t.csv"), status=2).stderr
    )


def test_the_real_apps_give_what_scikit_learn_gives(apigraph):
    _, figures = study(apigraph, retrain=("random", "uncertain"))
    never = figures["never.aut"]
    assert (never.data, never.details["periods"][0], len(never.details["f1"])) == ("real", "2013-01", 72)
    assert never.ours == pytest.approx(0.689, abs=0.002)
    assert [never.details["f1"][month] for month in (0, 11)] == pytest.approx([0.95, 0.66], abs=0.01)
    assert figures["uncertain.aut"].ours == pytest.approx(0.891, abs=0.005)
    # These two depend on the rows that are drawn.
    assert [figures[name].ours for name in ("random.aut", "random_split.f1")] == pytest.approx([0.837, 0.913], abs=0.01)


def test_only_periods_with_an_f1_count_as_above_the_floor():
    frame = months().filter(~pl.col("timestamp").dt.month().is_in([3, 4]) | (pl.col("label") == "benign"))
    figure = study(as_dataset(frame), retrain=("all",), train=1)[1]["never.periods_above_floor"]
    assert (figure.ours, figure.details["first_below"]) == (3, "2021-07")  # February, May and June


def test_later_rows_do_not_choose_the_scaler():
    is_late = pl.col("timestamp").dt.month() > 10
    frame = months().with_columns((pl.col("a", "b", "c") > 1).cast(float) * pl.when(is_late).then(5).otherwise(1))
    assert set_up(study_settings("ageing"), as_dataset(frame)).job.experiment.scaler == "none"
