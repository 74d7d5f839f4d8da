"""The audit through the command, Python, the report and the app, on every kind of data."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from baserate.engine import api
from baserate.engine.audit import storage
from baserate.engine.audit.checks import CHECKS, PITFALLS
from baserate.engine.audit.views import audit_views
from baserate.engine.core.deployment import Deployment
from baserate.engine.reports.audit_summary import audit_summary
from driving import opened
from helpers import HOSTILE, cli, cli_json, own_estimators, saved, table
from planting import NO_USERS_OR_RARE_CLASS, assert_all_ran_except, clean

# Parts of the reasons that checks give for not applying.
NO_GRID, NO_SCALER, NO_THRESHOLD = "no parameter grid", "uses no scaler", "No threshold reaches"
NO_ALARM, NO_TIMES, SIMPLEST = "raises no alarm", "have no times", "itself the simplest"
NOTHING_TO_PAD, DETECTOR = "No column is recognised", "benign rows only"
NO_DISTANCE = "no distance between rows"
# `table()` is small, and is one file with one day. It has times, an address, sizes and two attacks for the others.
SMALL_TABLE = {
    "P1.source": "one file and one day",
    "P1.shift": "200 distinct rows",
    "P9.days": "only one day",
} | NO_USERS_OR_RARE_CLASS


def outcomes(audit):
    return {check["code"]: check["outcome"] for check in audit["checks"]}


def test_the_command_runs_every_check_and_the_report_holds_them(tmp_path, home):
    path = saved(table(600, classes=("benign", *HOSTILE[:4])), tmp_path / "a.csv")
    audit = cli_json("audit", path, "--model", "binlr")
    assert list(outcomes(audit)) == list(CHECKS)
    assert {check["pitfall"] for check in audit["checks"]} == set(PITFALLS)
    assert_all_ran_except(audit["checks"], SMALL_TABLE)
    assert len(audit["ladder"]) == 7
    assert json.loads(json.dumps(api.audit(path, "binlr"))) == audit

    cli("report", "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Ladder" in page and "P10.poisoning" in page and "<script" not in page and "\x1b" not in page
    cli("report", "--out", tmp_path / "ladder.tex", "--view", "ladder")
    assert "forward in time" in (tmp_path / "ladder.tex").read_text()

    fast = cli_json("audit", path, "--model", "binlr", "--fast", "--fail-on", "weakness", status=1)
    skipped = {code for code, outcome in outcomes(fast).items() if outcome == "skipped"}
    assert skipped == {code for code, check in CHECKS.items() if check.speed == "slow"}
    assert "Why row 5" in cli("audit", path, "--model", "binlr", "--explain", 5).stdout
    cli("runs", "--delete", audit["id"])
    assert not list((home / "results").iterdir())


def test_a_stored_audit_loads_unchanged_and_a_damaged_one_loads_empty(tmp_path, home):
    path = saved(table(), tmp_path / "a.csv")
    first = api.audit(path, "ncentroid", fast=True)
    result = api.run(path, "ncentroid")
    assert audit_summary(storage.load_audit(result), Deployment()) | {"repeated": None} == first
    views = audit_views(storage.load_audit(result), Deployment(), in_full=True)
    assert {"rows-over-time", "each-column-alone"} <= {view.name for view in views}  # these come from the stored file
    next((home / "results").glob("*.json")).write_text('{"format": 1, "of"')
    assert not storage.load_audit(result).measured


def test_a_file_of_scores_gets_the_checks_that_need_no_model(tmp_path):
    rng = np.random.default_rng(0)
    truth = rng.random(2_000) < 0.3
    pl.DataFrame({"label": truth * 1, "score": rng.normal(4.0 * truth - 2)}).write_csv(tmp_path / "s.csv")
    audit = api.audit(tmp_path / "s.csv")
    found = outcomes(audit)
    assert found["P5.threshold"] == found["P8.precision"] == "found"
    need_no_model = {
        "P1.small",
        "P5.threshold",
        "P5.reuse",
        "P6.chance",
        "P7.measures",
        "P8.precision",
        "P8.resolution",
    }
    reasons = {code: "A file of scores" for code in CHECKS if code not in need_no_model}
    assert_all_ran_except(audit["checks"], reasons | {"P7.hidden": "fewer than two attack classes"})
    pl.DataFrame({"label": truth * 1, "score": rng.normal(40.0 * truth)}).write_csv(tmp_path / "perfect.csv")
    assert outcomes(api.audit(tmp_path / "perfect.csv"))["P4.column"] == "found"


@pytest.mark.parametrize(
    ("model", "choices", "not_applicable"),
    [
        (
            "majority",
            {},
            {
                "P3.preparation": NO_SCALER,
                "P5.threshold": NO_THRESHOLD,
                "P5.parameters": NO_GRID,
                "P6.baselines": SIMPLEST,
                "P8.precision": NO_ALARM,
                "P8.resolution": NO_ALARM,
                "P10.evasion": "little to evade",
                "P10.poisoning": "catches no attack",
            },
        ),
        ("knn", {"task": "multiclass", "tune": True}, {"P5.threshold": NO_THRESHOLD}),
        (
            "dtree",
            {"protocol": "paper", "rows": 100},
            {"P5.threshold": NO_THRESHOLD, "P5.parameters": "no validation rows"},
        ),
        ("linsvc", {"hold_out": "scan", "keep": "src_ip", "split": "forward"}, {}),
        (
            "stump",
            {"features": "columns+rate", "test_on": "other.csv"},
            {
                "P3.preparation": NO_SCALER,
                "P3.near": NO_DISTANCE,
                "P5.threshold": NO_THRESHOLD,
                "P5.parameters": NO_GRID,
                "P9.days": "other data",
                "P10.evasion": NOTHING_TO_PAD,
            },
        ),
        (
            "boxplot",
            {},
            {
                **dict.fromkeys(("P2.noise", "P2.injection", "P6.search", "P9.unseen", "P10.poisoning"), DETECTOR),
                "P3.near": NO_DISTANCE,
                "P4.missing": "needs a table",
                "P3.preparation": NO_SCALER,
                "P5.parameters": NO_GRID,
                "P6.baselines": SIMPLEST,
                "P8.precision": NO_ALARM,
                "P8.resolution": NO_ALARM,
                "P10.evasion": NOTHING_TO_PAD,
            },
        ),
        ("mine:Fine", {}, {"P5.parameters": NO_GRID}),
    ],
)
def test_every_check_that_applies_to_an_experiment_runs(model, choices, not_applicable, tmp_path, monkeypatch):
    own_estimators(tmp_path, monkeypatch)
    saved(table(seed=1), tmp_path / "other.csv")
    audit = api.audit(saved(table(), tmp_path / "a.csv"), model, **choices)
    assert_all_ran_except(audit["checks"], SMALL_TABLE | not_applicable)
    assert (len(audit["ladder"]), audit["ladder_note"]) == (7, None)


def test_sparse_features_are_attacked_by_adding_tokens():
    checks = {check["code"]: check for check in api.audit("demo/apps", "linsvc")["checks"]}
    reasons = dict.fromkeys(("P1.time", "P2.drift", "P3.future", "P9.decay"), NO_TIMES)
    reasons |= {"P7.hidden": "fewer than two attack", "P9.unseen": "at least two", "P9.days": "only one file"}
    reasons |= {"P3.entities": "No column names", "P4.rare": "several attacks", "P4.missing": "needs a table"}
    assert_all_ran_except(checks.values(), reasons)
    evasion = checks["P10.evasion"]["evidence"]
    assert evasion["adaptive"][-1] < evasion["random"][-1] - 0.3
    assert checks["P1.source"]["summary"].startswith("All 150 rows of the market Chinese are attacks.")


def test_every_code_has_its_docs_entry():
    page = (Path(__file__).parents[3] / "docs/audit.md").read_text()
    assert re.findall(r"^\| `(P\d+\.\w+)`", page, re.MULTILINE) == list(CHECKS)


async def test_the_tab_runs_fast_checks_automatically_and_the_rest_on_request(tmp_path):
    frame = clean(0, 600)
    path = saved(
        pl.concat([frame, frame.head(100).with_columns(pl.col("timestamp").dt.offset_by("20m"))]), tmp_path / "a.csv"
    )
    async with opened(path, ["binlr"], split="random") as app:
        await app.settle()
        auditor = app.explorer.results.auditor
        await app.press("6")
        await app.until(lambda: not auditor.is_busy)
        await app.press("w")
        await app.finish()
        assert "forward in time" in app.text
        await app.press("w")
        assert "not run" in app.text
        app.explorer.results.pane.run_checks()
        app.explorer.action_cancel()  # in the same tick, since this audit may finish between two key presses
        await app.until(lambda: not auditor.is_busy)
        assert "not run" in app.text
        await app.press("u")
        await app.until(lambda: not auditor.is_busy)
        assert "not run" not in app.text

        await app.press(*["down"] * list(app.app.focused.table.keys).index("P3.seen"), "enter")
        assert "unseen rows alone" in app.text and "What if: use --split=grouped" in app.text
        await app.press("enter")
        await app.until(lambda: "Before and after" in app.text)
        assert app.runs[0].experiment.split == "grouped"

        await app.press("escape", "2", "enter", "w")
        await app.until(lambda: "Why row" in app.text)
