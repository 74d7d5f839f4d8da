"""Repeats and sweeps on the command line."""

import shlex

import pytest

from baserate.datasets.common.options import options_of
from baserate.datasets.common.several import Several, format_param_values, parse_param_values, parse_several
from baserate.datasets.errors import InputError
from baserate.engine import api
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import Experiment
from baserate.engine.storage import results as store
from helpers import cli, cli_json, saved, table

PARAMS = {option.name: option.param for owner in (Experiment, Deployment) for option in options_of(owner)}


@pytest.fixture
def path(tmp_path):
    return saved(table(900), tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("name", "texts", "expected"),
    [
        ("rows", ["20,000"], 20_000),
        ("rows", ["1,000,000"], 1_000_000),
        ("rows", ["100,200,400"], Several((100, 200, 400))),
        ("rows", ["1000, 10,000, default"], Several((1_000, 10_000, None))),
        ("rows", ["1,500"], 1_500),
        ("select", ["50,100"], Several((50, 100))),
        ("seed", ["0,1", "2"], Several((0, 1, 2))),
        ("base_rate", ["1:1,000"], 0.001),
        ("train_share", ["0.001,10%,1"], Several((0.001, 0.1, 1))),
        ("imbalance", ["None,smote"], Several(("none", "smote"))),
        ("drop", ["a,b", "c"], ("a,b", "c")),
        ("drop", ["none|a,b", "c"], Several((("c",), ("c", "a,b")))),
    ],
)
def test_several_values_are_told_from_one(name, texts, expected):
    assert parse_several(name, PARAMS[name], texts) == expected


def test_an_ambiguous_number_is_refused():
    with pytest.raises(InputError, match="one number or several"):
        parse_several("--rows", PARAMS["rows"], ["2,500"])


@pytest.mark.parametrize(
    "value",
    [(64, 32), Several(((64, 32), (8,))), Several((None, 0.5, "sqrt")), "a,b", "1", {0: 1, 1: 5}, [1, 2], "it's"],
)
def test_a_parameter_round_trips_through_text(value):
    assert parse_param_values(format_param_values(value)) == value


def test_a_sweep_has_a_column_for_what_varies_and_a_command_that_repeats_it(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    options = ["--model", "dtree", "--drop", "none|r*", "--param", "dtree.max_depth=1,3", "--name", "tree"]
    printed = cli("run", path, *options, "--out", "a.md").stdout
    assert printed.splitlines()[1].split()[:4] == ["model", "scaler", "drop", "max_depth"]
    results = cli_json(*shlex.split((path.parent / "a.md").read_text().splitlines()[-1])[1:], "--force")
    assert [each["varied"] for each in results] == [{"drop": d, "max_depth": n} for d in ("none", "r*") for n in "13"]
    assert [len(each["features"]) for each in results] == [3, 3, 2, 2]
    assert "drop r*, max_depth 3" in cli("runs").stdout


def test_repeats_are_stored_with_their_run(path, tmp_path):
    good, poor = cli_json("run", path, "--model", "binlr,majority", "--repeats", 3)
    assert (
        good["metrics"]["f1"]
        == good["repeated"]["values"]["f1"][0]
        == api.summary(api.run(path, "binlr"))["metrics"]["f1"]
    )
    assert (good["repeated"]["verdict"], poor["repeated"]["differs_from_best"]) == ("best", True)
    assert len(cli_json("runs")) == 2
    assert cli_json("runs", good["id"], poor["id"])[0]["repeated"] == good["repeated"]
    cli("report", "--out", tmp_path / "a.tex")
    assert "Means of 3 repeats" in (tmp_path / "a.tex").read_text()
    cli("runs", "--delete", good["id"])
    assert sorted(file.stem for file in store.find(poor["id"]).parent.iterdir()) == [
        poor["id"] + suffix for suffix in ("", "-1", "-2")
    ]


def test_comparing_two_stored_runs_repeats_them(path):
    good, poor, again = (
        api.run(path, model, model_seed=seed).id for model, seed in (("rforest", 0), ("majority", 0), ("rforest", 1))
    )
    assert {each["exceeds_noise"] for each in cli_json("runs", "--compare", good, poor, "--repeats", 1)} == {None}
    assert {each["metric"]: each["exceeds_noise"] for each in cli_json("runs", "--compare", good, poor)}["mcc"]
    assert not any(each["exceeds_noise"] for each in cli_json("runs", "--compare", good, again))
    own = api.run(path, "sklearn.naive_bayes:GaussianNB").id
    assert "not built in" in cli("runs", "--compare", good, own).stdout
