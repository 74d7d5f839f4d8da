"""Experiment files, and exports for a paper."""

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from baserate.engine import api
from baserate.engine.reports.plots import as_figure
from baserate.engine.storage import results as store
from baserate.engine.views.formatting import fraction_axis
from baserate.engine.views.values import Plot, Series
from baserate.engine.views.zoom import zoomed
from helpers import HOSTILE, cli, cli_json, own_estimators, saved, table

FILE = """
data = "a.csv"
repeats = 2
[models]
Tree = { model = "dtree", params = { max_depth = 3 } }
Linear = "binlr"
[tables.main]
[tables.curve]
models = ["Linear"]
train_share = [0.1, 1]
"""


@pytest.fixture
def paper(tmp_path):
    saved(table(600), tmp_path / "a.csv")
    (tmp_path / "paper.toml").write_text(FILE)
    return tmp_path / "paper.toml"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_two_fresh_homes_give_the_same_files(paper, tmp_path, tmp_path_factory):
    api.reproduce(paper, tmp_path / "one")
    moved = shutil.copytree(tmp_path, tmp_path_factory.mktemp("moved") / "copy", ignore=shutil.ignore_patterns("one"))
    environment = os.environ | {"BASERATE_HOME": str(moved / "home"), "PYTHONHASHSEED": "5"}
    command = [sys.executable, "-c", "from baserate.cli.main import main; main()", "reproduce", moved / paper.name]
    subprocess.run([*command, "--out", moved / "two"], env=environment, check=True, capture_output=True)
    files = contents(tmp_path / "one")
    assert files == contents(moved / "two")
    assert {"main.tex", "main.csv", "main-roc.pdf", "curve-sweep.pdf", "index.html"} < set(files)
    manifest = json.loads(files["manifest.json"])
    assert manifest["data"][0]["fingerprint"] == api.load(tmp_path / "a.csv").fingerprint
    assert manifest["versions"]["numpy"] == np.__version__
    assert not any(str(tmp_path).encode() in content for content in files.values())


def test_it_fits_only_what_is_missing_and_keeps_files_that_are_not_its_own(paper, tmp_path):
    out = tmp_path / "out"
    tree, linear = api.reproduce(paper, out)["main"]
    store.delete([tree.id])
    paper.write_text(FILE.partition("[tables.curve]")[0])
    (out / "notes.txt").write_text("mine")
    again = api.reproduce(paper, out)["main"]
    assert (again[0].finished > tree.finished, again[1].finished) == (True, linear.finished)
    assert "notes.txt" in contents(out) and "curve.tex" not in contents(out)
    (out / "main.tex").write_text("edited by hand")
    with pytest.raises(api.InputError, match="--force"):
        api.reproduce(paper, out)
    api.reproduce(paper, out, force=True)
    assert "tabular" in (out / "main.tex").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("repeats", "repeat", "at repeat: .*Did you mean 'repeats'"),
        ("train_share", "trainshare", r"at tables\.curve\.trainshare: .*'train_share'"),
        ("[0.1, 1]", "[0.1, 7]", r"at tables\.curve\.train_share: .*not 7"),
        ("max_depth", "depth", r"at models\.Tree\.params: .*depth"),
        ('model = "dtree"', 'modl = "dtree"', r"at models\.Tree\.modl"),
        ('["Linear"]', '["Liner"]', r"at tables\.curve\.models: .*'Linear'"),
        ("[tables.main]", '[tables."../up"]', r'at tables\."\.\./up": .*letters'),
        ("[tables.main]", '[tables.main]\nmetrics = ["f2"]', r"at tables\.main\.metrics"),
        ("[tables.main]", '[tables.main]\nviews = ["rock"]', r"at tables\.main.*'roc'"),
        ("[tables.main]", '[tables.main]\ndrop = ["colour"]', r"at tables\.main: .*'colour'"),
        ('"a.csv"', '{ path = "a.csv", lable = "x" }', "at data: .*'label'"),
        ('data = "a.csv"', "", "Add `data`"),
        ("repeats = 2", 'scheduler = "tcp://elsewhere"', "at scheduler"),
        ("repeats = 2", "repeats =", "not valid TOML.*line 3"),
    ],
)
def test_a_mistake_names_its_place(paper, tmp_path, old, new, message):
    paper.write_text(FILE.replace(old, new))
    assert re.search(message, cli("reproduce", paper, "--out", tmp_path / "out", status=2).stderr)
    assert not (tmp_path / "out").exists()


def test_the_file_imports_only_when_allowed_and_then_resumes_own_models_too(paper, tmp_path, monkeypatch):
    own_estimators(tmp_path, monkeypatch)
    paper.write_text('data = "a.csv"\nmodels = ["mine:Fine"]')
    assert "--allow-import" in cli("reproduce", paper, "--out", "out", status=2).stderr
    assert not (tmp_path / "imported").exists()
    (first,) = cli_json("reproduce", paper, "--out", "out", "--allow-import")["results"]
    (second,) = cli_json("reproduce", paper, "--out", "out", "--allow-import")["results"]
    assert (first["status"], first["seconds"]) == ("done", second["seconds"])


def test_run_writes_a_file_that_gives_the_same_runs(paper, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "elsewhere").mkdir()
    options = "--model dtree,binlr --drop none|r* --rows default,100 --param dtree.max_depth=2,none --repeats 2"
    options += " --column proto=identifier --target-fpr 0.1 --scaler log"
    ran = cli_json("run", "a.csv", *options.split(), "--out", "elsewhere/again.toml")
    again = api.reproduce("elsewhere/again.toml", "out")["results"].summary()
    assert {each["id"]: each["repeated"]["means"] for each in again} == {
        each["id"]: each["repeated"]["means"] for each in ran
    }


def test_a_latex_table_is_fit_for_a_paper(tmp_path):
    comparison = api.compare(table(900), {"Ours": "binlr", "50% & $_": "stump"}, repeats=2)
    text = comparison.export(tmp_path / "main.tex", metrics=["f1", "fpr"], rename={"f1": "F-score"}).read_text()
    header, ours, other = (line for line in text.splitlines() if " & " in line)
    assert header.startswith("model & F-score & FPR & vs best")
    assert ours.startswith(r"Ours & \textbf{0.") and r"$\pm$" in ours
    assert other.startswith(r"50\% \& \$\_ & 0.")
    assert r"\label{tab:main}" in text
    assert comparison[0].id not in text and "time" not in header
    sentences = re.search(r"\\caption\{(.*)\}", text)[1].split(". ")
    assert len(sentences) == len(set(sentences)) and text.count("DataFrame") == text.count("forward") == 1


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(paper, tmp_path):
    names = "\n".join(f"{json.dumps(name)} = 'stump'" for name in (*HOSTILE[:4], "$x_1%&#~^\\"))
    paper.write_text(
        FILE.replace("[tables.main]", f"{names}\n[tables.main]\nviews = ['roc', 'classes', 'operating-points']")
    )
    api.reproduce(paper, tmp_path / "out")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "index.tex"]
    finished = subprocess.run(command, cwd=tmp_path / "out", capture_output=True, text=True, errors="replace")
    assert finished.returncode == 0, finished.stdout
    assert "Overfull" not in finished.stdout


def test_a_figure_has_every_curve_and_is_readable_in_grey(tmp_path):
    models = ["dtree", "rforest", "bag", "ada", "knn", "ncentroid", "binlr"]
    figure = api.compare(table(600), models).plot("roc")
    (axes,) = figure.axes
    assert (
        len({(line.get_linestyle(), line.get_marker()) for line in axes.lines}) == len(axes.collections) == len(models)
    )
    assert (figure.get_figwidth(), axes.get_title()) == (3.4, "")
    cli("report", "--out", tmp_path / "roc.svg", "--view", "roc")
    assert all(model in (tmp_path / "roc.svg").read_text() for model in models)


def test_the_axis_separates_good_models_and_marks_stay_on_the_figure():
    series = [Series(str(level), [0, 1], [level, level]) for level in (0.5, 0.98, 0.999)]
    plot = Plot("", fraction_axis("x"), fraction_axis("y", can_zoom=True), series, marks=["simulated"])
    stretched = zoomed(plot)
    poor, good, best = (each.y[0] for each in stretched.series)
    assert best - good > 0.25 * np.ptp(stretched.y.limits) and poor < good
    assert {label: at for at, label in stretched.y.ticks.items()}["0.999"] == pytest.approx(best)
    assert [text.get_text() for text in as_figure(plot).axes[0].texts] == ["simulated"]
