"""From the first screen to its evidence: errors, rows, plots and the scaling what-if."""

import threading

import polars as pl
import pytest
from textual.events import Key

from baserate.engine import api
from baserate.engine.results.evaluation import Evaluation
from baserate.engine.views.formatting import fraction
from driving import opened
from helpers import saved, table

DAY = "demo/wednesday"


@pytest.fixture
def automatic_repeats(monkeypatch):
    monkeypatch.setattr("baserate.engine.workers.extra_fits.AUTOMATIC_SECONDS", 600)


async def test_each_answer_leads_to_its_evidence(tmp_path, automatic_repeats):
    async with opened(saved(table(900), tmp_path / "a.csv"), ("binlr", "majority")) as app:
        await app.until(lambda: "Yes. It beats" in app.words)
        await app.finish()
        assert "Best model Logistic regression" in app.words and "…" not in app.text
        for evidence in (
            "Real alarms by test FPR",
            "5 repeats",
            "false/day",
            "marks recall under",
            "The headline (MCC",
        ):
            await app.press("enter")
            await app.until(lambda evidence=evidence: evidence in app.words)
            await app.press("escape" if evidence == "5 repeats" else "1")
            await app.press("down")


async def test_a_slice_leads_to_its_rows_which_can_be_counted_filtered_and_exported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with opened(DAY, size=(120, 36)) as app:
        await app.settle()
        await app.press("3", "w")
        await app.until(lambda: "of misses have" in app.words)
        found = app.explorer.results.pane.query_one("Grid").table.rows[1]
        await app.press("down", "enter")
        assert len(app.app.screen.rows.rows) == found[1].value
        await app.press("slash", *"wrong", "enter", "g")
        assert f"yes {found[0].text}" in app.words
        await app.press("escape", "f", "ctrl+u", *"yes", "enter", "slash", *"score", "enter", "s", "e", "enter")
        await app.until((tmp_path / "rows.csv").exists)
        written = pl.read_csv(tmp_path / "rows.csv")
        assert len(written) == found[0].value and written["score"].is_sorted(descending=True)
        await app.press("backspace")
        assert len(app.app.screen.rows.rows) == found[1].value


async def test_the_rows_on_which_two_runs_disagree():
    async with opened(DAY, ("binlr", "ncentroid")) as app:
        await app.settle()
        await app.press("3", "w", "w", "enter")
        expected = api.error_rows(api.run(DAY, "binlr"), api.run(DAY, "ncentroid"))["row"]
        assert app.app.screen.rows.frame()["row"].equals(expected) and f"{len(expected):,} flows" in app.words


async def test_a_click_on_the_plot_moves_the_threshold():
    async with opened(DAY, ("binlr",), size=(120, 36)) as app:
        await app.settle()
        await app.press("4")
        assert any("\u2800" < character <= "\u28ff" for character in app.text)  # braille
        rates = []
        for column in (20, 35):
            await app.pilot.click("LowFprPane .plot", offset=(column, 5))
            await app.settle()
            rates.append(app.explorer.results.deployment.target_fpr)
        assert rates[0] < rates[1]
        before = app.text
        await app.press("equals_sign")
        assert app.text != before


async def test_scaling_shows_both_solvers_and_any_metric(tmp_path, automatic_repeats):
    path, scalers = saved(table(900), tmp_path / "a.csv"), ["none", "standard"]
    async with opened(path, ("binlr",), tuple(scalers), size=(140, 40)) as app:
        await app.settle()
        await app.press("5")
        await app.finish()
        await app.press("M", *"ROC", "enter")
        await app.finish()
        expected = api.compare(path, [{"model": "binlr", "params": {"solver": "lbfgs"}}], scalers, repeats=5)
        line = next(line for line in app.text.splitlines() if "regression, scikit-learn's" in line)
        assert all(f"{fraction(run.estimate('roc_auc').mean, 3)} ±" in line for run in expected._comparison.runs)
        assert "Logistic regression, converged" in app.text and "stops early" in app.words
        await app.press("w")
        await app.until(lambda: "none 1 of 3 size" in app.words)


async def test_a_tab_chosen_during_start_up_takes_keys():
    async with opened(DAY, stored=False) as app:
        await app.pilot.press("2")
        assert not any(run.result for run in app.runs)
        await app.settle()
        await app.press("down", "enter")
        assert "DoS GoldenEye flows" in app.words


async def test_keys_typed_ahead_of_a_dialog_reach_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.csv", "qs.csv"):  # q and s are keys of the screen behind the dialog
        api.run(saved(table(seed=len(name)), tmp_path / name), "ncentroid")
    async with opened("a.csv") as app:
        await app.settle()
        for key in ("o", "q", "s", "enter"):
            app.app.post_message(Key(key, key if len(key) == 1 else "\r"))
        await app.until(lambda: "qs.csv · 300 rows" in app.text)


async def test_keys_work_while_a_large_result_is_evaluated(tmp_path, monkeypatch):
    may_compute, compute = threading.Event(), Evaluation.compute_intervals
    monkeypatch.setattr(Evaluation, "compute_intervals", lambda self: may_compute.wait(60) and compute(self))
    for limit in ("_SLOW_AT_FIRST", "_SLOW_FOR_EACH_RULE"):
        monkeypatch.setattr(f"baserate.tui.evaluator.{limit}", 0)
    async with opened(saved(table(900), tmp_path / "a.csv")) as app:
        await app.press("left_square_bracket")
        assert "Nearest centroid" in app.text and "Computing the intervals" in app.text and "Best model" not in app.text
        may_compute.set()
        await app.until(lambda: "if 1 in 10,000" in app.words)

        may_compute.clear()
        await app.press("0")
        assert "Computing the intervals" in app.text and "by the model's own decision" in app.words
        may_compute.set()
        await app.finish()
        assert "Computing" not in app.text and "by the model's own decision" not in app.words
