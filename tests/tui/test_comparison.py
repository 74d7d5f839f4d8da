"""Repeats and sweeps in the app."""

from baserate.engine import api
from baserate.tui.screens.comparison import ComparisonScreen
from driving import opened
from helpers import saved, table


async def fill(app, name, text):
    await app.press("c")
    next(field for field in app.app.screen.query("Input") if field.name == name).focus()
    await app.press("ctrl+u", *text, "enter")


async def test_a_key_repeats_the_runs_and_exports_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = saved(table(900), tmp_path / "a.csv")
    async with opened(path, ("binlr", "majority")) as app:
        await app.settle()
        await app.press("R")
        await app.until(lambda: app.app.screen.shown)
        expected = api.compare(path, ["binlr", "majority"], repeats=5).table()
        assert f"{expected['recall'][0]:.3f} ±" in app.text
        assert all(word in app.text for word in ("5 repeats", "best", "worse"))
        await app.press("left")
        await app.until(lambda: "Means of 3 repeats" in app.text)
        await app.press("e", "end", "enter", "enter")
        await app.until((tmp_path / "paper.toml").exists)
    assert api.reproduce("paper.toml", "out")["results"].table()["name", "repeats"].rows() == [
        ("binlr", 3),
        ("majority", 3),
    ]


async def test_the_form_sweeps_an_option_and_sets_repeats(tmp_path):
    async with opened(saved(table(900), tmp_path / "a.csv"), ("binlr",), size=(120, 36)) as app:
        await app.settle()
        await fill(app, "train share", "0.1|1")
        assert [run.experiment.train_share for run in app.runs] == [0.1, 1]
        assert "train share" in app.text
        await fill(app, "repeats", "2")
        await app.until(lambda: isinstance(app.app.screen, ComparisonScreen) and app.app.screen.shown)
        assert "ROC-AUC by train share" in app.text
