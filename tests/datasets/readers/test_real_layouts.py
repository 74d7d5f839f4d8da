import zipfile
from datetime import datetime

import numpy as np
import polars as pl
import pytest

from baserate.datasets.catalogue.cicids2017 import BRUTE_FORCE, CLASSES, DAYS, SQL_INJECTION, XSS
from baserate.datasets.load import load
from baserate.datasets.readers.tables.cicflowmeter import COLUMNS, column_name
from baserate.datasets.source import Source
from helpers import contents


def span(dataset):
    return dataset.times.min().item(), dataset.times.max().item()


def test_85_columns_with_the_clock_fixed(data):
    dataset = load(data / "specimens/labelled-flows-friday-afternoon.csv")
    assert dataset.class_counts == {"BENIGN": 299, "DDoS": 300}
    assert span(dataset) == (datetime(2017, 7, 7, 15, 30), datetime(2017, 7, 7, 15, 56))
    assert len(dataset.columns("identifier")) == 6
    assert sum("Fwd Header Length" in name for name in dataset.roles) == 1


def test_our_column_names_are_the_real_header(data):
    header = (data / "specimens/labelled-flows-friday-afternoon.csv").read_text().splitlines()[0]
    assert [name.strip() for name in header.split(",")] == [name.removesuffix(".1") for name in COLUMNS]


def test_cp1252_and_empty_rows(data):
    dataset = load(data / "specimens/cp1252-and-empty-rows.csv")
    assert dataset.class_counts == {"BENIGN": 100, XSS: 100, SQL_INJECTION: 21}
    assert dataset.skipped == {"empty": 50, "header": 0, "unlabelled": 0}
    assert span(dataset)[0] == datetime(2017, 7, 6, 10, 15)


def test_bom_and_garbled_labels(data):
    dataset = load(data / "specimens/bom-and-garbled-labels.csv")
    assert dataset.class_counts == {"BENIGN": 460, BRUTE_FORCE: 91, XSS: 47, SQL_INJECTION: 2}
    assert dataset.columns("identifier") == ["Destination Port"]


def test_repeated_header_of_2018(data):
    dataset = load(data / "specimens/repeated-header-2018.csv")
    assert (len(dataset), dataset.skipped["header"]) == (155, 1)
    assert "Label" not in dataset.classes
    assert dataset.table["Timestamp"].dt.hour().is_between(8, 19).all()


def test_attempted_attacks_are_benign_and_their_category_is_no_feature(data):
    dataset = load(data / "specimens/attempted-labels.csv")
    assert dataset.class_counts == {"BENIGN": 181, "Bot": 74}
    assert dataset.columns("label") == ["Attempted Category"]
    assert dataset.decisions["attempted"].startswith("20 ")


def test_values_equal_numpys_reading_of_the_file(data, pooled):
    expected = np.loadtxt(data / "cicids2017-pooled.csv", delimiter=",", skiprows=1, usecols=range(78))
    np.testing.assert_array_equal(pooled.table.cast(pl.Float64).to_numpy(), np.delete(expected, 55, axis=1))
    assert set(pooled.classes) == set(CLASSES)


def test_a_folder_its_name_and_its_zip_are_the_same_rows(data, tmp_path):
    (tmp_path / "deep/er").mkdir(parents=True)
    with zipfile.ZipFile(tmp_path / "deep/er/MachineLearningCSV.zip", "w") as archive:
        for day in DAYS.values():
            archive.write(data / "cicids2017" / day.file, f"TrafficLabelling /{day.file}")
    folder = load(data / "cicids2017")
    assert (len(folder), folder.provenance) == (73_816, "partial")
    for data_dir in (data, tmp_path):
        named = load(Source("cicids2017/all", str(data_dir)))
        assert named.table.equals(folder.table) and np.array_equal(named.labels, folder.labels)
    assert len(load(Source("CICIDS2017/Wednesday", str(tmp_path)))) == 21_806
    assert [path.name for path in tmp_path.rglob("*.*")] == ["MachineLearningCSV.zip"]


@pytest.mark.parametrize("other", ["cicids2017-improved/monday.csv", "cse-cic-ids2018/sample.csv"])
def test_every_release_has_all_the_original_features_under_one_name(data, pooled, other):
    dataset = load(data / other)
    assert set(pooled.columns("feature")) < set(dataset.columns("feature"))
    assert all(column_name(name) for name in dataset.columns("feature"))


def test_nsl_kdd_keeps_its_test_file(data):
    dataset = load(Source("nsl-kdd", str(data)))
    assert [(file.rows, file.is_test) for file in dataset.files] == [(25_192, False), (22_544, True)]
    assert (len(dataset.columns("feature")), dataset.columns("label"), dataset.benign) == (41, ["difficulty"], "normal")
    assert contents(load(data / "nsl-kdd"))[0] == contents(dataset)[0]


def test_unsw_nb15_takes_the_finer_label(data):
    dataset = load(Source("unsw-nb15", str(data)))
    assert (len(dataset), len(dataset.classes), dataset.benign) == (82_332, 10, "Normal")
    assert (dataset.columns("label"), dataset.columns("identifier")) == (["label"], ["id"])


def test_an_archive_with_a_second_table_that_only_describes(data):
    dataset = load(data / "android/drebin215.zip")
    assert dataset.class_counts == {"B": 9_476, "S": 5_560}
    assert len(dataset.columns("feature")) == 215
    assert all(dtype.is_numeric() for dtype in dataset.table.dtypes)
