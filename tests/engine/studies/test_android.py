"""The readers of apps, and the Android and label-noise studies."""

import csv
import gzip
import hashlib
import shutil
from collections import Counter

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.svm import LinearSVC

from baserate.datasets.errors import InputError
from baserate.datasets.load import load
from baserate.datasets.readers.android.androzoo import CHINESE, PLAY, apps_by_origin
from baserate.datasets.simulator.market import simulate_market
from baserate.datasets.source import Source
from baserate.engine import api
from baserate.engine.core.parts import Part
from baserate.engine.pipeline.prepare import prepare_split
from baserate.engine.pipeline.training_set import encoder_for
from helpers import cli, cli_json, job, study_pages

HEADER = "sha256,pkg_name,vt_detection,markets"


def sha(number):
    return hashlib.sha256(str(number).encode()).hexdigest()


@pytest.fixture
def market(tmp_path):
    """Simulated apps as a user would have them: two folders and a list."""
    dataset = simulate_market()
    rows = [*range(200), *range(1_500, 1_620)]
    lines = [HEADER]
    for kind in ("features", "opcodes"):
        (tmp_path / kind).mkdir()
    for row in rows:
        app = dataset.table.row(row, named=True)
        (tmp_path / "features" / sha(row)).write_text(app["features"] + "\n")
        (tmp_path / "opcodes" / f"{sha(row).upper()}.opseq").write_text(app["opcodes"])
        markets = "anzhi|appchina" if app["market"] == CHINESE else "PlayDrone|play.google.com"
        lines.append(f'{sha(row).upper()},"a.b",{12 * dataset.labels[row]}.0,{markets}')
    (tmp_path / "latest.csv.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    return tmp_path


def figures(**options):
    found = study_pages("android", **{"runs": 2} | options).values()
    return {figure.name: figure for page in found for figure in page.figures}


def test_the_gap_comes_from_the_leak_alone():
    no_leak, full_leak = figures(leak=0), figures(leak=1)
    for method in ("drebin", "opseqs"):
        assert no_leak[f"{method}.gap.mcc"].ours == pytest.approx(0, abs=1e-9)
        assert full_leak[f"{method}.gap.mcc"].ours > 0.05
    assert full_leak["drebin.d1.recall"].data == "simulated"
    assert (full_leak["origin.chinese.10"].ours, full_leak["origin.chinese.10"].data) == (None, "published")


def test_the_study_on_a_user_s_own_apps(market):
    printed = cli(
        "study", "android", market / "latest.csv.gz", market / "opcodes", market / "features", "--runs", 1
    ).stdout
    assert "200 benign apps from Google Play, with 60 malicious" in printed
    assert "simulated" not in printed
    flagged = {line.split()[0] for line in printed.splitlines() if line.endswith("MARKET")}
    assert flagged and all(
        "example.cn" in name or "cn.example" in name or "google" in name or "vending" in name for name in flagged
    )


def test_folders_and_archives_give_the_same_apps(market):
    loose = load(Source(str(market / "features"), labels=str(market / "latest.csv.gz")))
    for file in (market / "features").iterdir():  # as Windows would save them, and in another order
        file.write_bytes(b"\xef\xbb\xbf" + " \r\n".join(reversed(file.read_text().splitlines())).encode())
    for form in ("zip", "gztar"):
        archive = shutil.make_archive(str(market / "apps"), form, market, "features")
        packed = load(Source(archive, more=(str(market / "latest.csv.gz"),)))
        assert packed.table.equals(loose.table)
        assert packed.class_counts == {"benign": 200, "malware": 120}


def test_drebin_s_own_layout(tmp_path):
    (tmp_path / "apps").mkdir()
    for number, text in enumerate(["", "url::a b\n", "permission::x\n"]):
        (tmp_path / "apps" / sha(number)).write_text(text)
    with pytest.raises(InputError, match="no labels"):
        load(tmp_path / "apps")
    (tmp_path / "families.csv").write_text(f"Malware\n\nSHA256;Family\n{sha(1)};Plankton\n{sha(9)};Opfake\n")
    dataset = load(Source(str(tmp_path / "apps"), labels=str(tmp_path / "families.csv")))
    assert dataset.class_counts == {"benign": 2, "Plankton": 1}
    assert sorted(dataset.table["features"]) == ["", "permission::x", "url::a b"]
    (tmp_path / "apps" / sha(3)).write_text("<html>")
    with pytest.raises(InputError, match=sha(3)):
        load(Source(str(tmp_path / "apps"), labels=str(tmp_path / "families.csv")))


def test_apps_between_benign_and_malware_are_counted_not_labelled(market):
    lines = [
        HEADER,
        f"{sha(0)},a,0,anzhi",
        f"{sha(1)},a,3,anzhi",
        f"{sha(2)},a,,anzhi",
        f"{sha(3)},a,10,anzhi",
        f"{sha(4)},a,b,0,anzhi",
    ]
    (market / "few.csv").write_text("\n".join(lines))
    dataset = load(Source(str(market / "features"), labels=str(market / "few.csv")))
    assert (dataset.class_counts, dataset.skipped["unlabelled"]) == ({"benign": 1, "malware": 1}, 318)


def test_origins_against_a_count_by_hand(data, monkeypatch):
    monkeypatch.setattr("baserate.datasets.readers.files._CHUNK_BYTES", 100_000)
    path = data / "android/androzoo-sample.csv"
    with path.open() as file:
        apps = [app for app in csv.DictReader(file) if app["vt_detection"]]
    on_play = (app for app in apps if {"play.google.com", "PlayDrone"} & set(app["markets"].split("|")))
    counted = {detections: count for origin, detections, count in apps_by_origin(path) if origin == PLAY}
    assert counted == Counter(int(float(app["vt_detection"])) for app in on_play)


@pytest.mark.parametrize("features", ["drebin", "opseqs3"])
def test_the_features_and_the_svm_against_scikit_learn(features):
    def grams(text):
        return [line[at : at + 6] for line in text.split() for at in range(0, len(line) - 5, 2)]

    split_data = prepare_split(job("demo/apps", "linsvc", features=features))
    texts = split_data.table[:, 0].to_numpy()
    train, test = split_data.rows(Part.TRAIN), split_data.rows(Part.TEST)
    counter = CountVectorizer(analyzer=str.splitlines if features == "drebin" else grams, binary=True).fit(texts[train])
    assert encoder_for(split_data, train, "none").width == len(counter.vocabulary_)
    reference = LinearSVC(class_weight="balanced", intercept_scaling=30, dual=False, tol=1e-8, max_iter=10_000)
    reference.fit(counter.transform(texts[train]), split_data.labels[train])
    result = api.run("demo/apps", "linsvc", features=features, params={"tol": 1e-9})
    np.testing.assert_allclose(
        result.done.test.scores, reference.decision_function(counter.transform(texts[test])), atol=0.05
    )


def test_a_model_that_needs_dense_features_says_so():
    assert "--select" in api.run("demo/apps", "knn").reason
    assert api.run("demo/apps", "knn", select=50).status == "done"


def test_label_noise_on_drebin(data):
    study = cli_json("study", "label-noise", "--data-dir", data, "--runs", 2)
    ours = {figure["name"]: figure["ours"] for figure in study["figures"]}
    assert ours["noisy.f1"] < ours["clean.f1"] - 0.01
    assert ours["flips_found"] == pytest.approx(0.84, abs=0.1)
    assert ours["others_wrongly_flagged"] < 0.02
    assert "fetch drebin215" in cli("study", "label-noise", status=2).stderr


def test_label_noise_refuses_a_file_of_scores(tmp_path):
    (tmp_path / "a.csv").write_text("label,score\n0,0.1\n1,0.9\n")
    assert "holds scores" in cli("study", "label-noise", tmp_path / "a.csv", status=2).stderr
