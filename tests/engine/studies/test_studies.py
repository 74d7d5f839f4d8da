import csv
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from baserate.datasets.catalogue.cicids2017 import DAYS
from baserate.datasets.catalogue.entries import CATALOGUE
from baserate.datasets.errors import InputError
from baserate.engine import api
from baserate.engine.api import Source, run, summary
from baserate.engine.studies.dhooge import paper
from baserate.engine.studies.dhooge.grid import CellKey, Grid, GridConfig
from baserate.engine.studies.dhooge.views import published_table
from baserate.engine.studies.study import STUDIES, find_study
from baserate.engine.workers.protocol import WorkerFailed
from helpers import (
    cli,
    cli_json,
    endless_pids,
    is_gone,
    own_estimators,
    saved,
    study_pages,
    study_settings,
    table,
    wait_until,
)


def test_the_published_figures_are_the_papers(data):
    with (data / "../published/dhooge2019.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(paper.published()) == len(rows) == 210
    for row in rows:
        figures = paper.published()[row["day"], row["model"], row["scaler"]]
        assert figures == {metric: float(row[metric]) for metric in paper.METRICS}


def test_there_are_216_cells_a_protocol_and_trees_are_fitted_once():
    study = Grid(GridConfig.of(study_settings("dhooge")))
    assert (len(study.cells), len(study.jobs), study.data) == (2 * 216, 2 * 8 * (4 + 5 * 3), "simulated")


def test_partial_files_are_not_compared_and_seeds_give_a_spread(data):
    arguments = ("study", "dhooge", data, "--day", "thursday-infiltration", "--model", "dtree,binlr", "--seeds", 3)
    printed = cli_json(*arguments)
    figure = next(each for each in printed["figures"] if each["name"] == "paper.thursday-infiltration.binlr.minmax.f1")
    source = Source("cicids2017/thursday-infiltration", str(data))
    options = {"protocol": "paper", "params": {"solver": "lbfgs", "max_iter": 1000, "tol": 1e-3}}
    f1 = [summary(run(source, "binlr", "minmax", seed=seed, **options))["metrics"]["f1"] for seed in range(3)]
    assert (figure["ours"], figure["deviation"]) == pytest.approx((np.mean(f1), np.std(f1, ddof=1)))
    assert (figure["data"], figure["difference"], printed["comparable"]) == ("partial", None, False)
    text = cli(*arguments).stdout
    assert "NOT comparable" in text and "±" in text and "not reproduced" in text and "difference" not in text


def test_the_papers_solver_gains_from_scaling_and_ours_does_not(data):
    def gain(solver):
        found = api.study("dhooge", data, day="wednesday", model="binlr", protocol="paper", solver=solver)["figures"]
        f1 = {each["name"].split(".")[3]: each["ours"] for each in found if each["name"].endswith(".f1")}
        return f1["standard"] - f1["none"]

    assert gain("auto") > 0.05 and abs(gain("newton")) < 0.01


@pytest.mark.parametrize(
    ("options", "unscaled", "scaled"),
    [
        ({}, "newton", "liblinear"),
        ({"rows": 1_000}, "liblinear", "liblinear"),
        ({"solver": "paper"}, "liblinear", "liblinear"),
        ({"solver": "newton"}, "newton", "newton"),
        ({"tune": True}, "newton", "newton"),
    ],
)
def test_cells_without_the_papers_solver_are_marked(options, unscaled, scaled):
    grid = Grid(GridConfig.of(study_settings("dhooge", day=("tuesday",), model=("linsvc",), **options)))
    solvers = [grid.solver(CellKey("paper", "tuesday", "linsvc", scaler)) for scaler in ("none", "minmax", "standard")]
    assert solvers == [unscaled, scaled, scaled]
    assert ["‡" in row[1].text for row in published_table(grid).rows] == [each == "newton" for each in solvers]
    assert grid.solver(CellKey("sound", "tuesday", "linsvc", "minmax")) == "newton"


def test_a_complete_file_is_compared(data, tmp_path, monkeypatch):
    (tmp_path / DAYS["friday-bot"].file).symlink_to(data / "cicids2017" / DAYS["friday-bot"].file)
    published = CATALOGUE["cicids2017/friday-bot"].files[0][0]
    monkeypatch.setitem(vars(published), "rows", 2_965)  # as if the sample were the whole file
    monkeypatch.setitem(vars(published), "counts", {"BENIGN": 999, "Bot": 1_966})
    ours = summary(run(Source("cicids2017/friday-bot", str(tmp_path)), "dtree", protocol="paper"))["metrics"]["f1"]
    settings = study_settings("dhooge", Source(str(tmp_path)), model=("dtree",), scaler=("none",), protocol="paper")
    study = Grid(GridConfig.of(settings))
    assert study.comparable and list(study.datasets) == ["friday-bot"]
    assert published_table(study).rows[0][-1].value == ours - paper.published()["friday-bot", "dtree", "none"]["f1"]


def test_the_time_limit_stops_a_fit_and_the_study_goes_on(tmp_path, monkeypatch):
    own_estimators(tmp_path, monkeypatch)
    choices = (
        "--day",
        "tuesday",
        "--model",
        "mine:Endless,mine:Broken,majority",
        "--scaler",
        "none",
        "--protocol",
        "paper",
    )
    run("demo/tuesday", "majority", protocol="paper")
    printed = cli_json("study", "dhooge", "demo", *choices, "--time-limit", 4, status=1)
    assert sorted(printed["failures"].values()) == ["Stopped at the time limit of 4 s.", "ValueError: no luck"]
    pids = endless_pids(tmp_path)
    assert pids and all(map(is_gone, pids))
    assert any(figure["ours"] for figure in printed["figures"] if "majority" in figure["name"])


def test_it_resumes_after_kill_9_without_redoing_anything(home):
    arguments = [
        "study",
        "dhooge",
        "demo",
        "--model",
        "knn",
        "--protocol",
        "sound",
        "--day",
        "tuesday,wednesday,friday-ddos",
    ]
    command = [Path(sys.executable).with_name("baserate"), *arguments, "--jobs", "1"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as study:
        wait_until(lambda: len(list(home.glob("results/*.npz"))) >= 2)
        study.kill()
    before = {path: path.stat().st_mtime_ns for path in home.glob("results/*.npz")}
    assert len(before) < 9
    assert "left" in cli(*arguments).stderr
    assert len(list(home.glob("results/*.npz"))) == 9
    assert before == {path: path.stat().st_mtime_ns for path in before}


def test_tuned_winners_are_shown_beside_table_4(tmp_path):
    out = tmp_path / "winners.md"
    choices = ("--day", "friday-bot", "--model", "knn", "--scaler", "standard", "--protocol", "paper", "--rows", 600)
    cli("study", "dhooge", "demo", *choices, "--tune", "--out", out, "--view", "winners")
    winner = run("demo/friday-bot", "knn", protocol="paper", rows=600, tune=True).params["n_neighbors"]
    assert f"| {winner} (1/1) | 1 (20/21) |" in out.read_text() and "simulated, sampled" in out.read_text()


def test_python_gives_what_the_command_prints_and_checks_its_options(tmp_path):
    path = saved(table(), tmp_path / "a.csv")
    printed = cli_json("study", "label-noise", path, "--runs", 1, "--model", "dtree", "--share", 0.2)
    assert api.study("label-noise", path, runs=1, model="dtree", share=0.2, jobs=1) == printed
    for name, options in (("label-nose", {}), ("label-noise", {"run": 1}), ("label-noise", {"runs": 1.5})):
        with pytest.raises(InputError):
            api.study(name, path, **options)


@pytest.mark.parametrize("name", STUDIES)
def test_every_study_has_the_same_modules_and_common_flags(name):
    package = find_study(name).package
    assert all(find_spec(f"{package}.{module}") for module in ("study", "paper", "run", "views"))
    pages = (Path(__file__).parents[3] / "docs/studies").glob("*.md")
    opening = re.compile(rf"^#+ .*\n\n\*\*{re.escape(find_study(name).outcome)}\*\*$", re.MULTILINE)
    assert any(opening.search(page.read_text()) for page in pages)
    text = cli("study", name, "--help").stdout
    assert all(flag in text for flag in ("--jobs", "--scheduler", "--time-limit", "--app", "--json", "--out"))


def test_a_study_takes_its_earlier_work_from_the_cache(tmp_path, monkeypatch):
    source = Source(str(saved(table(), tmp_path / "a.csv")))
    first = study_pages("label-noise", source, runs=2, model="dtree")
    monkeypatch.setattr("baserate.engine.studies.label_noise.experiment._fit", None)
    assert study_pages("label-noise", source, runs=2, model="dtree") == first
    with pytest.raises(WorkerFailed):
        study_pages("label-noise", source, runs=3, model="dtree")


def test_the_time_limit_stops_a_study_that_runs_in_one_worker():
    stopped = cli("study", "android", "--runs", 100, "--time-limit", 0.3, status=1)
    assert "Stopped at the time limit of 0.3 s." in stopped.stderr


@pytest.mark.parametrize("name", ["mirai", "android"])
def test_options_for_reading_are_refused_where_no_file_is_read(name):
    assert "does not take --read-every" in cli("study", name, "--read-every", 7, status=2).stderr
