import json
import zipfile
from datetime import datetime
from hashlib import sha256

import numpy as np
import polars as pl
import pytest

from baserate.datasets.catalogue.entries import APIGRAPH
from baserate.datasets.errors import InputError
from baserate.datasets.load import load
from baserate.datasets.source import Source
from baserate.engine.analysis.rows import Rows
from baserate.engine.features.apps import _terms
from baserate.engine.views.rows import RowList, row_details

NAMES = "2019-01to2019-12_selected_training_features.json"
ARRAYS = {"X_train": [[1, 0, 1], [0, 0, 0], [0, 1, 0]], "y_train": [7.0, 0, 0], "y_mal_family": ["unknown"]}


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "apps"
    folder.mkdir()
    (folder / NAMES).write_text(json.dumps({"sms": 2, "camera": 0, "gps": 1}))
    np.savez(folder / "2019-01to2019-12_selected.npz", **ARRAYS)
    np.savez(folder / "2020-01_selected.npz", **ARRAYS | {"y_mal_family": ["joker"]})
    return folder


def test_apps_get_their_features_family_and_month_from_a_folder_or_a_zip(folder, tmp_path):
    with zipfile.ZipFile(tmp_path / "apps.zip", "w") as archive:
        for path in folder.iterdir():
            archive.write(path, f"data/{path.name}")
    for dataset in load(folder), load(tmp_path / "apps.zip"):
        assert dataset.table["features"].to_list() == 2 * [["camera", "sms"], [], ["gps"]]
        assert dataset.table["month"].to_list() == 3 * [datetime(2019, 12, 1)] + 3 * [datetime(2020, 1, 1)]
        assert (dataset.classes, dataset.labels.tolist()) == (("benign", "joker", "unknown"), [2, 0, 0, 1, 0, 0])
    listed = RowList("", "", "", [], Rows(dataset, np.arange(2), {}))
    page = listed.page(0)
    assert [row[-1].text for row in page.rows] == ["camera sms", "–"]
    assert row_details(listed, 0)[1].pieces[0].text == "camera\nsms"


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X_train": [[1, 0]] * 3}, "X_train with 3 columns"),
        ({"X_train": [[2, 0, 0]] * 3}, "only 0 and 1"),
        ({"y_mal_family": ["a", "b"]}, "a name for each malicious app"),
        ({"y_mal_family": np.array([{}], object)}, "could run code"),
    ],
)
def test_a_wrong_file_is_named(folder, arrays, message):
    np.savez(folder / "2020-02_selected.npz", **ARRAYS | arrays)
    with pytest.raises(InputError, match=f"2020-02_selected.npz.*{message}"):
        load(folder)


@pytest.mark.parametrize("text", ["", "[1]", '{"a": 0, "b": 0, "c": 1}', '{"a": "x", "b": 1}'])
def test_wrong_names_are_refused(folder, text):
    (folder / NAMES).write_text(text)
    with pytest.raises(InputError, match="must map each feature's name to its column"):
        load(folder)


def test_the_published_files_have_their_checksums_and_equal_the_table(data, apigraph):
    for download in APIGRAPH.downloads:
        content = (data / "android/apigraph" / download.file).read_bytes()
        assert (len(content), sha256(content).hexdigest()) == (download.size, download.sha256)
    assert (len(apigraph), apigraph.attack_rows, len(apigraph.classes)) == (320_315, 30_804, 485)
    assert apigraph.provenance == "real" and apigraph.cache_file.stat().st_size < 30e6

    table, terms = pl.read_parquet(data / "android/apigraph-drebin.parquet"), _terms((apigraph,), None)
    assert terms.counts.shape == (161_153, 1_159)
    assert (table["month"].to_numpy() == apigraph.times).all()
    rows = np.arange(0, len(table), 97)
    assert (table[[terms.name(term) for term in range(1_159)]][rows].to_numpy() == terms.of(rows).toarray()).all()


def test_some_of_the_published_files_are_partial(data, tmp_path):
    for pattern in ("*.json", "2017-05*"):
        for path in (data / "android/apigraph").glob(pattern):
            (tmp_path / path.name).symlink_to(path)
    assert load(tmp_path).decisions["partial"] == "2 of the 74 published files were read"
    with pytest.raises(InputError, match="baserate fetch apigraph"):
        load(Source("apigraph", str(tmp_path)))
