import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score, roc_auc_score

from baserate.datasets.errors import InputError
from baserate.engine.api import Source, run, summary
from helpers import HOSTILE, cli, cli_json, own_estimators, saved, table

DAY = "demo/wednesday"


def test_inspect(tmp_path):
    found = cli_json("inspect", saved(table(), tmp_path / "a.csv"))
    assert found["labels"] == {"benign": 150, "dos": 75, "scan": 75}
    assert (found["features"], found["identifiers"]) == (["size", "rate", "proto"], ["timestamp", "src_ip"])
    assert found["time"] == {"first": "2024-03-13T09:00:00", "last": "2024-03-13T12:04:23"}
    assert not found["simulated"] and cli_json("inspect", DAY)["simulated"]
    assert "(simulated)" in cli("inspect", DAY).stdout


def test_run_prints_every_combination_as_python_computes_it_and_stores_it():
    arguments = ("run", DAY, "--model", "dtree,binlr", "--scaler", "all", "--param", "dtree.max_depth=4", "--seed", 3)
    printed = cli_json(*arguments, "--base-rate", "1:10,000", workers=True)
    assert [(line["model"], line["scaler"]) for line in printed] == [
        (model, scaler) for model in ("dtree", "binlr") for scaler in ("none", "minmax", "standard")
    ]
    assert printed[0]["params"]["max_depth"] == 4 and printed[0]["base_rate"] == 1e-4
    assert {line["id"] for line in cli_json("runs")} == {line["id"] for line in printed}
    assert cli_json("runs", printed[-1]["id"], "--base-rate", 1e-4) == [printed[-1] | {"varied": {}}]
    assert summary(run(DAY, "binlr", seed=3), base_rate=1e-4)["metrics"] == printed[-1]["metrics"]
    text = cli(*arguments).stdout
    assert "binary (simulated)" in text and "ignores scale" in text and "Heartbleed" in text


def test_predictions_go_through_score_unchanged_and_overwrite_nothing(tmp_path):
    frame, out = table(900, classes=("benign", *HOSTILE)), tmp_path / "p.csv"
    arguments = ("run", saved(frame, tmp_path / "a.csv"), "--model", "binlr", "--predictions", out)
    (ours,), (scored,) = cli_json(*arguments), cli_json("score", out)
    lines = pl.read_csv(out)
    assert lines.columns == ["row", "part", "label", "score", "predicted"] and lines["row"].to_list() == list(
        range(900)
    )
    assert lines["label"].str.strip_prefix("'").equals(frame["label"]) and not lines["label"].str.starts_with("=").any()
    assert (lines["score"].is_null() == (lines["part"] == "train")).all()
    assert scored["metrics"] == ours["metrics"] | {"brier": None, "ece": None}  # `score` may hold anything
    for key in ("confusion", "operating_points", "rows"):
        assert scored[key] == ours[key]
    assert set(scored["classes"]) == set(ours["classes"])
    assert "--force" in cli(*arguments, status=2).stderr
    text = cli(*arguments, "--force").stdout
    assert "[bold]x[/s]" in text and "\x1b" not in text


def test_score_accepts_a_file_with_only_labels_and_scores(tmp_path):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=500)
    scores = rng.normal(truth).round(1)
    scores[0] = np.inf
    path = saved(pl.DataFrame({"y_true": truth, "my detector": scores}), tmp_path / "s.csv")
    (scored,) = cli_json("score", path)
    assert scored["metrics"]["roc_auc"] == pytest.approx(roc_auc_score(truth, scores.clip(-99, 99)))
    assert scored["thresholds_set_on"] == "test"
    assert "optimistic" in cli("score", path).stdout


def test_a_failed_run_stays_in_the_table_and_the_status_is_1(tmp_path, monkeypatch):
    own_estimators(tmp_path, monkeypatch)
    printed = cli_json("run", DAY, "--model", "mine:Broken,mine:Fine", "--param", "Fine.var_smoothing=0.1", status=1)
    assert [(line["status"], line["reason"]) for line in printed] == [("failed", "ValueError: no luck"), ("done", None)]
    assert printed[1]["params"] == {"var_smoothing": 0.1}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["inspect", "absent.csv"], "not a file"),
        (["inspect", "demo/wensday"], "Did you mean 'demo/wednesday'"),
        (["inspect", "cicids2017/monday"], "baserate fetch"),
        (["inspect", "nsl-kdd", "--data-dir", "absent"], "does not exist"),
        (["inspect", DAY, "--label", "nope"], "no column 'nope'"),
        (["run", "demo/monday"], "no attacks"),
        (["run", DAY, "--model", "rforst"], "Did you mean 'rforest'"),
        (["run", DAY, "--scaler", "any", "--model", "knn"], "no scaler"),
        (["run", DAY, "--param", "knn.n_neighbors=3"], "chosen model"),
        (["run", DAY, "--param", "lightgbm.learning_rate=nan"], "above 0"),
        (["run", DAY, "--hold-out", "BENIGN"], "Only an attack"),
        (["run", DAY, "--split", "given"], "no test file"),
        (["run", DAY, "--base-rate", "2"], "above 0 and below 1"),
        (["run", DAY, "--model", "all", "--predictions", "p.csv"], "one model"),
        (["runs", "abc"], "No stored result"),
        ([DAY], "needs a terminal"),
    ],
)
def test_bad_usage_is_one_message_and_status_2(arguments, message):
    result = cli(*arguments, status=2)
    assert message in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


def test_datasets_shows_which_are_available(data):
    assert {entry["state"] for entry in cli_json("datasets")} == {"built in", "fetch", "by hand"}
    listed = cli_json("datasets", "--data-dir", data)
    assert all(entry["citation"] for entry in listed)
    assert [entry["name"] for entry in listed if not entry["here"]] == ["mirai"]  # the test data has only parts of it
    assert "Sharafaldin" in cli("datasets").stdout


def test_cache_shows_and_clears():
    cli("inspect", DAY)
    assert [(entry["name"], entry["rows"]) for entry in cli_json("cache")] == [(DAY, 50_385)]
    cli("cache", "clear")
    assert cli_json("cache") == []


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import baserate.cli.commands.app, baserate.tui.app", "numpy polars plotext scipy"),
        (f"from baserate.cli.main import baserate; baserate(['inspect', '{DAY}'], standalone_mode=False)", "textual"),
    ],
)
def test_start_up_imports_stay_light(code, unwanted):
    check = f"{code}; import sys; assert not set('{unwanted} sklearn numba lightgbm'.split()) & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True, capture_output=True)


def test_a_target_fpr_applies_to_json_text_and_predictions(tmp_path):
    run(DAY, "binlr")
    arguments = ("run", DAY, "--model", "binlr", "--target-fpr", "1e-3")
    (printed,) = cli_json(*arguments, "--predictions", tmp_path / "p.csv")
    test = pl.read_csv(tmp_path / "p.csv").filter(part="test")
    assert f1_score(test["label"] != "BENIGN", test["predicted"].cast(int)) == pytest.approx(printed["metrics"]["f1"])
    assert f"{printed['metrics']['f1']:.4f}" in cli(*arguments).stdout.splitlines()[2]


@pytest.mark.parametrize(
    ("labels", "predicted", "benign", "f1"),
    [
        ("ok bad", "0 1", "ok", 1),
        ("ok bad", "Normal Attack", "ok", 1),
        ("1 -1", "1 -1", "1", 1),
        ("1 0", "0 1", "1", 1),
        ("1 0", "1 0", "1", 1),
        ("ok bad", "1 -1", "ok", None),
        ("ok bad", "0.1 0.9", "ok", None),
    ],
)
def test_another_tools_decisions_are_understood_or_refused(tmp_path, labels, predicted, benign, f1):
    frame = pl.DataFrame({"label": labels.split() * 3, "score": [0.1, 0.9] * 3, "predicted": predicted.split() * 3})
    source = Source(str(saved(frame, tmp_path / "s.csv")), benign=benign, score="")
    if f1:
        assert summary(run(source))["metrics"]["f1"] == f1
    else:
        with pytest.raises(InputError, match="not 0 and 1"):
            run(source)


def test_a_mistyped_command_is_not_taken_for_a_file():
    assert "Did you mean audit?" in cli("audti", "demo/wednesday", status=2).stderr


@pytest.mark.parametrize("arguments", [["datasets"], ["datasets", "--json"], ["--help"]])
def test_output_to_a_full_disk_gets_a_message(arguments):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-c", "from baserate.cli.main import main; main()", *arguments]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, done.stderr) == (1, "Error: Cannot write the output: No space left on device.\n")
