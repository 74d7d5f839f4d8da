import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baserate.datasets.errors import InputError
from baserate.datasets.source import Source
from baserate.engine.core.duplicates import table_row_ids
from baserate.engine.core.parts import Part
from baserate.engine.core.stratify import assign_groups, sample_rows
from baserate.engine.pipeline.prepare import prepare_split
from helpers import job, saved, table

SHARES = np.array([8, 2, 5]) / 15

PARTS = (Part.TRAIN, Part.VALIDATION, Part.TEST)


@given(
    st.lists(
        st.tuples(*[st.sampled_from([0.0, -0.0, 1.0, np.nan, np.inf, 119_999_997.0, 119_999_996.0])] * 2), min_size=1
    )
)
def test_groups_are_exactly_the_equal_rows(rows):
    numbers = {}
    expected = [numbers.setdefault(str([value + 0.0 for value in row]), len(numbers)) for row in rows]
    assert table_row_ids(pl.DataFrame(rows, orient="row")).tolist() == expected


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(1, 500)), min_size=1, max_size=80), st.integers(0, 9))
def test_groups_stay_whole_and_every_class_reaches_every_part_it_can(classes_and_sizes, seed):
    classes, sizes = np.array(classes_and_sizes).T
    labels, groups = np.repeat(classes, sizes), np.repeat(np.arange(len(sizes)), sizes)
    parts = assign_groups(labels, groups, SHARES, np.random.default_rng(seed))
    assert len(set(zip(groups, parts, strict=True))) == len(sizes)
    for label in set(classes):
        assert set(parts[labels == label]) == set([Part.TRAIN, Part.TEST, Part.VALIDATION][: (classes == label).sum()])


def test_grouped_on_real_flows(data):
    split_data = prepare_split(job(data / "cicids2017-pooled.csv"))
    assert split_data.table.with_columns(part=split_data.parts).n_unique() == split_data.table.n_unique()
    np.testing.assert_allclose(np.bincount(split_data.parts) / len(split_data.parts), SHARES, atol=0.005)
    assert len(set(zip(split_data.labels, split_data.parts, strict=True))) == 15 * 3
    what_if = prepare_split(job(data / "cicids2017-pooled.csv", keep=("dst port",), drop=("flow duration",)))
    assert np.array_equal(what_if.parts, split_data.parts)
    assert set(what_if.table.columns) ^ set(split_data.table.columns) == {"Destination Port", "Flow Duration"}


@pytest.mark.parametrize("name", ["demo/all", "cicids2017-improved/all"])
def test_time_cuts_each_attack_once_and_its_benign_rows_with_it(data, name):
    planned = job(Source(name, str(data)))
    split_data, times = prepare_split(planned), planned.dataset.times
    parts = np.select(
        [split_data.parts == Part.REPEAT, split_data.parts == Part.VALIDATION_REPEAT], PARTS[:0:-1], split_data.parts
    )
    attacks = [
        label for label in np.unique(split_data.labels)[1:] if len(np.unique(times[split_data.labels == label])) > 2
    ]
    assert planned.experiment.split == "time" and len(attacks) >= 13
    is_during = {
        k: (times >= times[split_data.labels == k].min()) & (times <= times[split_data.labels == k].max())
        for k in attacks
    }
    overlaps = sum(is_during.values())
    for label in attacks:
        rows = (split_data.labels == label) | ((split_data.labels == 0) & is_during[label] & (overlaps == 1))
        train, validation, test = (times[rows & (parts == part)] for part in PARTS)
        assert train.max() < validation.min() and validation.max() < test.min()
    np.testing.assert_allclose(
        np.bincount(parts[(split_data.labels == 0) & (overlaps == 0)])
        / np.sum((split_data.labels == 0) & (overlaps == 0)),
        SHARES,
        atol=0.02,
    )


def test_benign_rows_from_another_time_are_cut_by_themselves(tmp_path):
    is_benign = pl.col("label") == "benign"
    frame = table(600).with_columns(
        timestamp=pl.when(is_benign)
        .then(pl.datetime(2024, 3, 13, 10, 0, pl.int_range(600) % 50))
        .otherwise("timestamp")
    )
    split_data = prepare_split(job(saved(frame, tmp_path / "a.csv")))
    assert split_data.experiment.split == "time" and set(split_data.parts[split_data.labels == 0]) == set(PARTS)


def test_forward_is_one_cut():
    planned = job("demo/all", split="forward")
    train, validation, test = (planned.dataset.times[prepare_split(planned).rows(part)] for part in PARTS)
    assert train.max() < validation.min() and validation.max() < test.min()


def test_row_order_is_not_time(tmp_path):
    path = saved(table().drop("timestamp"), tmp_path / "a.csv")
    assert job(path).experiment.split == "grouped"
    with pytest.raises(InputError, match="needs times"):
        job(path, split="time")


def test_paper_keeps_identifiers_and_has_no_validation():
    split_data = prepare_split(job("demo/wednesday", protocol="paper"))
    assert split_data.table.width == 83 and not len(split_data.rows(Part.VALIDATION))
    for label, count in enumerate(np.bincount(split_data.labels)):
        assert (split_data.labels[split_data.rows(Part.TEST)] == label).sum() == pytest.approx(count / 3, abs=1)


def test_given_tests_on_the_publishers_file(data):
    split_data = prepare_split(job(Source("nsl-kdd", str(data))))
    assert split_data.rows(Part.TEST).tolist() == list(range(25_192, 47_736))
    assert len(split_data.rows(Part.VALIDATION)) == pytest.approx(25_192 / 5, abs=15)


def test_hold_out():
    planned = job("demo/wednesday", hold_out=("dos hulk",))
    split_data = prepare_split(planned)
    assert set(split_data.parts[split_data.labels == split_data.classes.index("DoS Hulk")]) == {Part.TEST, Part.REPEAT}


def test_a_budget_touches_training_rows_only():
    full, sampled = (prepare_split(job("demo/wednesday", rows=rows)) for rows in (None, 500))
    assert len(sampled.rows(Part.TRAIN)) == 500
    assert np.array_equal(np.where(sampled.parts == Part.SPARE, Part.TRAIN, sampled.parts), full.parts)
    assert set(sampled.weights[sampled.labels[sampled.rows(Part.TRAIN)] == full.classes.index("Heartbleed")]) == {1}


@given(st.lists(st.integers(1, 300), min_size=2, max_size=6), st.floats(0, 1))
def test_a_sample_meets_its_budget_and_weighs_as_the_whole(counts, share):
    labels = np.repeat(np.arange(len(counts)), counts)
    budget = len(counts) + int(share * (len(labels) - len(counts) - 1))
    if budget < len(labels):
        rows, weights = sample_rows(labels, budget, np.random.default_rng(0))
        assert len(set(rows)) == budget
        np.testing.assert_allclose(np.bincount(labels[rows], weights), counts)
