import csv
import re
import shlex
from xml.etree import ElementTree

import polars as pl
import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

from baserate.engine import api
from baserate.engine.api import Source, audit, load, predictions, run, summary
from baserate.engine.audit import storage
from baserate.engine.core.deployment import Deployment
from baserate.engine.reports.overview import report_views
from baserate.engine.results.comparison import Comparison
from baserate.engine.results.difference import Pair
from baserate.engine.views.scaling import ScalingWhatIf
from baserate.engine.views.values import Plot, Table
from helpers import HOSTILE, cli, cli_json, saved, table

DAY = "demo/wednesday"
SHOWN = {name.replace("\x1b", "\ufffd").replace("\x07", "\ufffd") for name in HOSTILE}


@pytest.fixture
def hostile(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(table(600, classes=(HOSTILE[3], *HOSTILE[:3], HOSTILE[4])), tmp_path / "it's $(a) file.csv")
    source = Source("it's $(a) file.csv", benign=HOSTILE[3], columns=(("proto", "metadata"),))
    choices = {"task": "multiclass", "seed": 4, "drop": "size"}
    return [
        run(source, "stump", **choices),
        run(source, "knn", "log", tune=True, params={"metric": "euclidean"}, **choices),
    ]


def test_an_export_contains_the_command_that_reproduces_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(table(), tmp_path / "my flows.csv")
    options = ["--model", "binlr,dtree,boxplot", "--scaler", "none,log", "--param", "binlr.C=3", "--window", 600]
    cli("run", "my flows.csv", *options, "--base-rate", "1:10000", "--out", "a.tex", "--view", "scaling")
    cli("report", "--base-rate", "1:10000", "--out", "a.svg")
    for name, pattern in (("a.tex", r"% Repeat with: (.*)"), ("a.svg", r"<dc:description>(.*)</dc")):
        first = (tmp_path / name).read_text()
        assert "my flows.csv" in first and "split" in first
        (tmp_path / name).unlink()
        monkeypatch.setenv("BASERATE_HOME", str(tmp_path / f"home of {name}"))
        cli(*shlex.split(re.search(pattern, first)[1])[1:])
        assert (tmp_path / name).read_text() == first


@pytest.mark.parametrize(
    "arguments",
    [
        ("study", "mirai", "--factor", 3, "--window", 20, "--view", "table-5"),
        ("study", "dhooge", "demo", "--day", "friday-bot", "--model", "ncentroid", "--protocol", "paper"),
        ("audit", DAY, "--model", "ncentroid", "--fast", "--view", "each-column-alone"),
    ],
)
def test_study_and_audit_exports_contain_the_command_that_reproduces_them(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli(*arguments, "--out", "a.tex")
    first = (tmp_path / "a.tex").read_text()
    cli(*shlex.split(re.search(r"% Repeat with: (.*)", first)[1])[1:], "--force")
    assert (tmp_path / "a.tex").read_text() == first


def test_the_command_of_an_audits_table_names_the_audited_run(tmp_path):
    run(DAY, "ada")
    audit(DAY, "ncentroid", fast=True)
    cli("report", "-o", tmp_path / "a.tex", "--view", "checks")
    assert "% Repeat with: baserate audit demo/wednesday --model=ncentroid " in (tmp_path / "a.tex").read_text()


def test_the_scaling_plot_holds_the_runs_f1_and_exports_for_a_paper(tmp_path):
    results = [run(DAY, "ncentroid", scaler) for scaler in ("log", "none")]
    (line,) = ScalingWhatIf(Comparison.of([*results, run(DAY, "stump")], Deployment()).runs).plot().series
    assert list(line.y) == [summary(result)["metrics"]["f1"] for result in reversed(results)]
    for name, magic in (("a.pdf", b"%PDF"), ("a.png", b"\x89PNG")):
        cli("report", "-o", tmp_path / name, "--view", "scaling")
        content = (tmp_path / name).read_bytes()
        assert content.startswith(magic) and b"baserate run demo/wednesday" in content and b"Type3" not in content


def test_the_html_report_is_self_contained_and_its_commands_repeat_the_runs(hostile, tmp_path):
    cli("report")
    page = BeautifulSoup((tmp_path / "report.html").read_text(), "html.parser")
    assert not page.select("script, link, img, iframe, [src], [href]:not([href^='#'])")
    assert {cell.text for cell in page.select("td")} >= SHOWN and len(page.select("svg")) == 8
    assert hostile[0].origin.fingerprint in page.text and "sklearn 1." in page.text and "Arp et al." in page.text
    commands = [code.text for code in page.select("code") if "--out" not in code.text]
    repeated = [cli_json(*shlex.split(command)[1:])[0]["id"] for command in commands]
    assert sorted(repeated) == sorted(result.id for result in hostile)


def test_csv_has_exact_figures_and_no_formula(hostile, tmp_path):
    cli("report", hostile[1].id, "-o", "t.csv", "--view", "classes")
    with (tmp_path / "t.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert not any(cell.startswith(("=", "+", "@")) for row in rows for cell in row.values())
    assert [float(row["recall"]) for row in rows] == [
        each["recall"] for each in summary(hostile[1])["classes"].values()
    ]


def test_markdown_latex_and_svg_keep_text_as_text(hostile, tmp_path):
    for name, view in (("t.md", "confusion"), ("t.tex", "classes"), ("t.svg", "scores")):
        cli("report", "-o", name, "--view", view)
    cli("report", "-o", "classes.md", "--view", "classes")
    page = BeautifulSoup(MarkdownIt().enable("table").render((tmp_path / "classes.md").read_text()), "html.parser")
    assert {cell.text for cell in page.select("td")} >= SHOWN and not page.select("script")
    latex = (tmp_path / "t.tex").read_text()
    assert r"\$x\_1\%\&\#" in latex and "█" not in latex
    assert HOSTILE[3] in ElementTree.parse(tmp_path / "t.svg").getroot().itertext()


def test_simulated_stays_marked_and_nothing_is_overwritten_unasked(tmp_path):
    run(DAY, "binlr")
    for ending in ("csv", "md", "tex", "svg", "html"):
        path = tmp_path / f"a.{ending}"
        path.write_text("mine")
        assert "--force" in cli("report", "-o", path, status=2).stderr and path.read_text() == "mine"
        cli("report", "-o", path, "--force")
        assert "simulated" in path.read_text()
    assert "low-fpr" in cli("report", "-o", tmp_path / "b.svg", "--view", "nope", status=2).stderr


def test_compare_and_delete():
    good, bad, other_rows = run(DAY, "ada"), run(DAY, "ncentroid"), run(DAY, "ncentroid", split="grouped")
    f1 = cli_json("runs", "--compare", good.id, bad.id, "--repeats", 1)[0]
    assert f1["difference"] == pytest.approx(summary(good)["metrics"]["f1"] - summary(bad)["metrics"]["f1"])
    assert "only A gets 0 right, and only B 0" in cli("runs", "--compare", good.id, good.id, "--repeats", 1).stdout
    assert "different test rows" in cli("runs", "--compare", good.id, other_rows.id, status=2).stderr
    assert "split" in cli("runs", bad.id, other_rows.id).stdout.splitlines()[1]
    cli("runs", "--delete", good.id, "absent", status=2)
    cli("runs", "--delete", bad.id)
    assert {line["id"] for line in cli_json("runs")} == {good.id, other_rows.id}


def test_runs_on_other_columns_are_paired_on_the_rows_that_both_test():
    timing = [name for name in load(DAY).columns("feature") if "IAT" in name or "/s" in name or "Duration" in name]
    whole, fewer = run(DAY, "dtree"), run(DAY, "dtree", drop=timing)
    shared = predictions(whole).filter(part="test").join(predictions(fewer).filter(part="test"), on="row")
    is_correct = [shared[name] == (shared["label"] != "BENIGN") for name in ("predicted", "predicted_right")]
    pair = Pair(whole.run, fewer.run)
    assert len(shared) < len(whole.done.test)
    assert [each.tolist() for each in pair.is_correct] == [each.to_list() for each in is_correct]


def test_another_tools_scores_pair_with_a_run_on_the_same_rows(tmp_path):
    ours = run(DAY, "ncentroid")
    predictions(run(DAY, "ada")).write_csv(tmp_path / "theirs.csv")
    assert (
        Pair(run(tmp_path / "theirs.csv").run, ours.run).differences()
        == Pair(run(DAY, "ada").run, ours.run).differences()
    )


def test_marks_come_from_the_data_and_not_from_its_name(tmp_path):
    path = saved(table(), tmp_path / "cicids-sampled.csv")
    cli("run", path, "--model", "stump", "--out", tmp_path / "whole.csv")
    cli("run", path, "--model", "stump", "--rows", 50, "--out", tmp_path / "part.csv")
    assert "marks" not in pl.read_csv(tmp_path / "whole.csv").columns
    assert pl.read_csv(tmp_path / "part.csv")["marks"].to_list() == ["sampled"]


def test_every_view_of_simulated_data_has_a_name_and_is_marked():
    options = {"rows": 300, "tune": True}
    results = [api.run("demo/tuesday", "knn", scaler, **options) for scaler in ("log", "minmax")]
    api.audit("demo/tuesday", "knn", "log", fast=True, **options)
    views = report_views(Comparison.of(results, Deployment()), audits=[storage.load_audit(results[0])])
    figures = [view for view in views if isinstance(view, Table | Plot)]
    assert len(figures) > 20 and all(view.name for view in views)
    assert [view.name for view in figures if list(view.marks) != ["simulated", "sampled"]] == []
