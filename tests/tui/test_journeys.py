from dataclasses import replace

import polars as pl
import pytest

from baserate.datasets.errors import InputError
from baserate.engine.api import predictions, run, summary
from baserate.tui.dialogs.forms import SetUpForm
from baserate.tui.session import OpenFailed
from driving import opened
from helpers import endless_pids, is_gone, own_estimators, saved, table, wait_until

DAY = "demo/wednesday"


async def test_it_opens_on_results_and_choices_start_the_missing_runs(data):
    async with opened(data / "cicids2017-pooled.csv", stored=False) as app:
        await app.settle()
        assert "83,453 flows" in app.text and "true alarms" in app.words
        first = app.runs[0].result
        await app.press("m", "space", "enter")
        await app.press("s", "space", "enter")
        choices = [(run.experiment.model, run.experiment.scaler) for run in app.runs]
        assert choices == [("dtree", "any"), ("ncentroid", "none"), ("ncentroid", "standard")]
        assert app.runs[2].result is first
        f1 = summary(run(data / "cicids2017-pooled.csv", "dtree"))["metrics"]["f1"]
        assert (
            app.text.splitlines()[2].split()[:3] == ["Decision", "tree", "n/a"]
            and f"{f1:.4f}" in app.text.splitlines()[2]
        )
        await app.press("b", *"model", "enter", "b", *"model", "enter")
        assert app.text.splitlines()[2].split()[0] == "Nearest"
        await app.press("p", "4", "w")
        assert "PAPER" in app.text and "val bAUC" not in app.text and "set on the test rows" in app.words


async def test_threshold_and_base_rate_move_without_a_refit():
    async with opened(DAY, ("binlr",)) as app:
        await app.settle()
        result = app.runs[0].result
        await app.press("0", "right", "right", "right", "left_square_bracket")
        expected = summary(result, base_rate=1e-4, target_fpr=1e-2)["decision"]
        assert "threshold for FPR 1e-2" in app.words and "1 in 10,000 flows is an attack" in app.words
        assert f"{expected['false_alarms_per_day']:,.0f} false ones" in app.words
        await app.press("3")
        false = expected["counts"]["false"]
        assert f"BENIGN {10_370 - false:,} passed" in app.words and f" {false} flagged" in app.words
        await app.press("0")
        assert "own decision" in app.words and app.runs[0].result is result


async def test_enter_on_a_cell_shows_exactly_its_flows():
    async with opened(DAY, size=(160, 48)) as app:
        await app.settle()
        await app.press("3", "enter")  # it opens on the missed attacks
        rows = predictions(app.runs[0].result).filter(pl.col("label") != "BENIGN", part="test", predicted=0)
        assert f"{len(rows)} of 5,705 attack flows called BENIGN" in app.text and "simulated" in app.text
        shown = [int(row[0].text) for row in app.app.screen.query_one("Grid").table.rows]
        assert shown == rows.sort("score", maintain_order=True)["row"].to_list()[:50]
        await app.press("n")
        assert "51–100" in app.text
        await app.press("escape", "2", "enter")
        assert "10,370 BENIGN flows" in app.text


async def test_fifteen_classes_fit_80_by_24():
    async with opened("demo/all", task="multiclass") as app:
        await app.settle()
        await app.press("3", "z")
        assert "13 14 15" in app.words and "15 Web Attack - XSS" in app.text


async def test_set_up_and_parameters():
    async with opened(DAY, ("knn",)) as app:
        await app.settle()
        await app.press("a", *"nine", "enter")
        assert "must be a whole number" in app.words
        await app.press("ctrl+u", "3", "enter")
        await app.press("c", "space", "down", "down", "enter", *["tab"] * 5, *"dos hulk", "enter")
        experiment = app.runs[0].result.experiment
        assert (experiment.split, experiment.hold_out, dict(experiment.params)["n_neighbors"]) == (
            "forward",
            ("DoS Hulk",),
            3,
        )
        await app.press("c", *["tab"] * 5, *"nonsense", "enter")
        assert "no class 'nonsense'" in app.words and app.runs[0].result.experiment == experiment


async def test_monday_is_offered_as_a_false_alarm_test():
    async with opened("demo/monday", stored=False) as app:
        await app.settle()
        assert "has no attacks" in app.words
        await app.press("enter")
        assert "demo/tuesday → demo/monday" in app.text and "of 32,000 benign" in app.words


@pytest.mark.parametrize(
    ("content", "message"), [(None, "not a file"), ("", "is empty"), ("a,b\n1.5,2\n", "no label column")]
)
async def test_a_bad_file_gets_one_message_and_the_app_stays_open(tmp_path, monkeypatch, content, message):
    monkeypatch.chdir(tmp_path)
    if content is not None:
        (tmp_path / "bad.csv").write_text(content)
    run(saved(table(), tmp_path / "good.csv"), "ncentroid")
    async with opened("bad.csv", stored=False) as app:
        await app.settle()
        assert app.words.count(message) == 1
        await app.press(*"123456jwb", "left", "a", "x", "space", "1")
        await app.press("o", *"goo", "enter")
        assert "good.csv · 300 rows" in app.text and message not in app.words


async def test_an_ambiguous_label_column_and_benign_class_are_asked_about(tmp_path):
    frame = table(classes=("web", "dos")).rename({"label": "kind"}).drop("proto", "src_ip")
    async with opened(saved(frame, tmp_path / "a.csv"), stored=False) as app:
        await app.settle()
        assert "Which one holds the classes?" in app.words
        await app.press("enter")
        assert "Which class is benign" in app.words
        await app.press("down", "enter")
        await app.press("7")
        assert "Label: kind; benign: web" in app.text


async def test_a_download_needs_confirmation(mirror):
    async with opened("cicids2017/wednesday", stored=False) as app:
        await app.settle()
        assert "from 127.0.0.1" in app.words and not mirror.requests
        mirror.behaviour = "forbid"
        await app.press("enter")
        await app.until(lambda: "403" in app.text)
        mirror.behaviour = "serve"
        await app.press("enter")
        await app.until(lambda: "PARTIAL" in app.text)


async def test_a_file_of_scores_opens(tmp_path):
    predictions(run(DAY, "binlr")).write_csv(tmp_path / "scores.csv")
    async with opened(tmp_path / "scores.csv", stored=False) as app:
        await app.settle()
        assert "of 10,370 benign" in app.words
        await app.press(*"23456p")
        assert "no model to set up" in app.notices
        await app.press("2")
        assert "Heartbleed" in app.text


async def test_keys_respond_during_a_fit_and_cancel_stops_it(tmp_path, monkeypatch):
    own_estimators(tmp_path, monkeypatch)
    async with opened(DAY, ("mine:Endless",), stored=False) as app:
        await app.until(lambda: endless_pids(tmp_path))
        await app.pilot.press("7")
        await app.until(lambda: "Heartbleed" in app.text)
        await app.press("x")
        assert "cancelled" in app.text
        await app.until(lambda: is_gone(endless_pids(tmp_path)[0]))
        await app.pilot.press("r")
        await app.until(lambda: len(endless_pids(tmp_path)) == 2)
    wait_until(lambda: all(map(is_gone, endless_pids(tmp_path))), 10)


async def test_the_data_picker_describes_each_dataset_and_opens_one():
    run("demo/tuesday", "ncentroid")
    async with opened(DAY) as app:
        await app.settle()
        await app.press("d")
        await app.until(lambda: "Built in" in app.text)
        await app.press(*["up"] * 10)
        assert "To download, 7 MB. Tavallaee" in app.words
        await app.press(*["down"] * 9, "enter")
        assert "demo/tuesday" in app.text and "true alarms" in app.words


async def test_reversed_scores_are_asked_about(tmp_path):
    frame = table().select("label", score=-pl.col("rate"))
    async with opened(saved(frame, tmp_path / "s.csv"), stored=False) as app:
        await app.settle()
        assert "look reversed" in app.words
        await app.press("enter")
        assert summary(app.runs[0].result)["metrics"]["roc_auc"] > 0.85


async def test_the_form_sets_a_group_and_the_models_seed(tmp_path):
    async with opened(saved(table(900), tmp_path / "a.csv")) as app:
        await app.settle()
        await app.press("c", "tab", *"src_ip", *["tab"] * 11, "7", "enter")
        assert "forward by src_ip" in app.text and app.runs[0].result.experiment.model_seed == 7


async def test_arrows_move_between_the_fields_of_a_form_that_scrolls():
    async with opened(DAY, size=(60, 18)) as app:
        await app.settle()
        await app.press("c", "down")
        assert app.app.focused.name == "group"
        await app.press("up", "up")
        await app.until(lambda: "rank by" in app.text)  # the last field, scrolled into view


async def test_the_form_opens_with_a_feature_set_that_does_not_suit_the_data():
    """The form must open though the feature set is not among its choices."""
    async with opened(DAY) as app:
        await app.settle()
        choices = app.explorer.choices.with_values({"features": "ngrams"})
        await app.app.push_screen(SetUpForm(choices, app.explorer.opened.dataset, lambda experiment: None))
        await app.until(lambda: "auto: what suits the model" in app.text)


async def test_a_late_failure_does_not_undo_a_newer_choice():
    async with opened(DAY) as app:
        await app.settle()
        explorer = app.explorer
        failed, newer = (replace(explorer.choices, scalers=(name,)) for name in ("nonsense", "log"))
        explorer.choose(newer)
        explorer._on_session_event(OpenFailed(failed, InputError("late")))  # it was queued before the newer choice
        await app.until(lambda: explorer.opened.choices == newer)
        assert explorer.choices == newer and not explorer.is_opening
