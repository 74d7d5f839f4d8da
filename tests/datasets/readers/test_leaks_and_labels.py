"""Columns that no model may see, and labels as the field's datasets write them."""

import numpy as np
import polars as pl
import pytest

from baserate.datasets.errors import AmbiguousInputError, InputError
from baserate.datasets.load import load
from baserate.datasets.readers.files import input_files_at
from baserate.datasets.simulator.week import simulate_day
from baserate.datasets.source import Source
from helpers import cli, cli_json, saved, table

FRAME = table().select("size", "rate", "proto", "label")
FEATURES = ["size", "rate", "proto"]
ROW, IS_ATTACK = pl.int_range(pl.len()), pl.col("label") != "benign"
COIN = pl.Series(np.random.default_rng(1).integers(0, 2, len(FRAME)))


@pytest.fixture
def read(tmp_path):
    return lambda frame, **options: load(Source(str(saved(frame, tmp_path / "x.csv")), **options))


NO_FEATURES = {
    "a name for each sample": {
        "Category": pl.when(IS_ATTACK).then(pl.format("Trojan-{}", ROW)).otherwise(pl.lit("Benign"))
    },
    "one-hot classes": {f"cat_{name}": (pl.col("label") == name).cast(int) for name in ("benign", "dos", "scan")},
    "a family that only attacks fill": {"avclass": pl.when(IS_ATTACK & (ROW % 5 > 0)).then(pl.format("f{}", ROW % 97))},
    "times with 0 for absent": {"reply_seen": (1_700_000_000_000 + 997 * ROW) * COIN},
    "a padded clock": {"clock": pl.format("  10:{}:{} ", ROW // 10 + 10, ROW % 10 + 10)},
    "elapsed seconds": {"Time": ROW * 7 // 3},
    "a sequence number": {"pkSeqID": 1_650_000 + ROW},
    "a port": {"Src Pt": ROW * 7_919 % 60_000},
    "addresses with 0 for absent": {
        "arp.dst": pl.when(COIN == 1).then(pl.format("10.0.0.{}", ROW % 9)).otherwise(pl.lit("0"))
    },
}


@pytest.mark.parametrize("kind", NO_FEATURES)
def test_columns_that_reveal_the_label_or_the_order_are_not_features(read, kind):
    dataset = read(FRAME.with_columns(**NO_FEATURES[kind]))
    assert (dataset.columns("feature"), len(dataset.classes)) == (FEATURES, 3)


def test_flags_are_not_identifiers_and_padding_is_ignored(read):
    dataset = read(FRAME.with_columns(pl.col("proto").str.pad_end(3 + ROW % 3), ip=COIN, port=1 - 2 * COIN.reverse()))
    assert dataset.columns("feature") == [*FEATURES, "ip", "port"]
    assert dataset.table["proto"].equals(FRAME["proto"])


@pytest.mark.parametrize("name", ["^x$", "*"])
@pytest.mark.parametrize("column", ["size", "proto"])
def test_a_name_that_looks_like_a_pattern_is_a_name(tmp_path, name, column):
    (tmp_path / "odd.csv").write_text(FRAME.write_csv().replace(column, name))
    assert name in cli_json("inspect", tmp_path / "odd.csv")["features"]
    odd, plain = (
        cli_json("run", path, "--model", "binlr") for path in (tmp_path / "odd.csv", saved(FRAME, tmp_path / "x.csv"))
    )
    assert odd[0]["metrics"] == plain[0]["metrics"]


def test_suffixes_and_hexadecimals_are_numbers(read):
    sizes = pl.Series(["2.1 M", "0x1F", "112"] * 100)
    assert read(FRAME.with_columns(size=sizes)).table["size"].head(3).to_list() == [2_100_000, 31, 112]


def test_all_columns_with_an_invalid_cell_are_named_at_once(read):
    with pytest.raises(InputError, match=r"(?s)size.*rate"):
        read(FRAME.with_columns(pl.when(ROW != 7).then(pl.col("size", "rate").cast(pl.String)).fill_null("oops")))


def test_placeholders_are_no_attacks(read):
    dataset = read(FRAME.with_columns(pl.col("label").replace({"scan": "NeedManualLabel"})))
    assert (dataset.class_counts, dataset.skipped["unlabelled"]) == ({"benign": 150, "dos": 75}, 75)


def test_minus_one_beside_0_and_1_is_asked_about(read):
    frame = FRAME.with_columns(pl.col("label").replace({"benign": "0", "dos": "1", "scan": "-1"}))
    with pytest.raises(AmbiguousInputError, match="--unlabelled"):
        read(frame)
    assert read(frame, unlabelled="-1").class_counts == {"0": 150, "1": 75}


def test_several_classes_are_benign_by_pattern_or_by_repeating_the_option(tmp_path):
    path = saved(FRAME.with_columns(pl.col("label").replace({"benign": "web-a", "dos": "web-b"})), tmp_path / "x.csv")
    for options in (["--benign", "web-*"], ["--benign", "web-a", "--benign", "web-b"]):
        assert list(cli_json("inspect", path, *options)["labels"].values()) == [225, 75]


def test_an_option_that_takes_one_value_is_refused_twice():
    assert "--repeats" in cli("run", "demo/wednesday", "--repeats", 1, "--repeats", 2, status=2).stderr


def test_labels_that_sort_the_attacks_in_two_ways(read):
    frame = FRAME.with_columns(attackType=pl.when(IS_ATTACK).then(pl.format("kind{}", COIN)).otherwise(pl.lit("---")))
    assert (read(frame).classes, read(frame).columns("feature")) == (("benign", "dos", "scan"), FEATURES)


@pytest.mark.parametrize("large", ["training", "testing"])
def test_unsw_partitions_are_identified_by_their_row_counts(tmp_path, data, large):
    sample = pl.read_csv(input_files_at(data / "unsw-nb15")[0].text())
    for part in ("training", "testing"):
        rows = sample.sample(1_753 if part == large else 823, with_replacement=True, seed=0)
        rows.write_csv(tmp_path / f"UNSW_NB15_{part}-set.csv")
    assert {file.rows: file.is_test for file in load(tmp_path).files} == {1_753: False, 823: True}


@pytest.fixture(scope="module")
def flows():
    day = simulate_day("wednesday")[::50]
    return day.rename(str.strip)


def test_the_python_flow_meters_seconds_become_microseconds(read, flows):
    times = pl.selectors.matches("Duration|IAT|^Active|^Idle")
    ours, theirs = read(flows).table, read(flows.with_columns(times / 1e6)).table
    np.testing.assert_allclose(theirs.select(times).to_numpy(), ours.select(times).to_numpy(), atol=1e-2)


def test_rows_dated_1970_have_no_time(read):
    frame = table().with_columns(pl.when(ROW >= 5).then("timestamp").otherwise(pl.datetime(1970, 1, 10, 3)))
    assert np.isnat(read(frame).times).sum() == 5


def test_negative_gaps_and_a_second_header_length_are_reported(read, flows):
    gaps = pl.when(ROW < 20).then(-1).otherwise(pl.col("Flow IAT Min").abs()).alias("Flow IAT Min")
    second = (pl.col("Fwd Header Length") + (ROW < 7)).alias("Fwd Header Length.1")
    decisions = read(flows.with_columns(gaps, second)).decisions
    assert decisions["negative"].startswith("20 rows") and decisions["repeated column"].endswith("7 rows")


def test_a_timeline_over_several_years_shows_the_year(tmp_path):
    frame = table().with_columns(timestamp=pl.datetime(2019, 3, 1) + pl.duration(days=3 * ROW))
    shown = cli("inspect", saved(frame, tmp_path / "x.csv")).stdout
    assert "01 Mar 2019" in shown and "14 Aug 2021" in shown


def test_a_question_about_a_label_file_names_it_exactly(read, tmp_path):
    labels = tmp_path / "from_lab.txt"
    labels.write_text("\n".join(FRAME["label"].replace({"benign": "web"})))
    with pytest.raises(AmbiguousInputError, match=r"from from_lab\.txt\. Which class is benign"):
        read(FRAME.drop("label"), labels=str(labels))
