"""Alerts and predictions in the app."""

import polars as pl
from traffic import network

from baserate.engine import api
from driving import opened
from helpers import saved


async def test_alerts_with_a_budget_their_rows_and_the_split_that_measures_delay(tmp_path):
    path = saved(network(6_000), tmp_path / "a.csv")
    async with opened(path, ("binlr",), split="time") as app:
        await app.settle()
        await app.press("A")
        expected = api.summary(api.run(path, "binlr", split="time"))["alerts"]
        assert f"{expected['count']} alerts" in app.words
        assert "Delay cannot be measured" in app.words
        await app.press("n", "enter")
        await app.until(lambda: "of this alert" in app.words)
        await app.press("escape", "left")
        budget = app.app.screen.deployment.alerts_per_day
        expected = api.summary(api.run(path, "binlr", split="time", alerts_per_day=budget))["alerts"]
        assert f"{budget:,.0f} false alerts a day: {expected['count']} alerts" in app.words
        await app.press("w")
        assert "Episodes caught by false alerts a day" in app.words
        await app.press("f")
        await app.until(lambda: app.runs[0].experiment.split == "forward")
        await app.settle()
        assert f"{budget:,.0f}/d" in app.text
        await app.press("A")
        assert "The median delay" in app.words


async def test_predicting_shows_alerts_and_saves_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path, new = saved(network(3_000), tmp_path / "a.csv"), saved(network(900, 1).drop("label"), tmp_path / "new.csv")
    async with opened(path, ("binlr",)) as app:
        await app.settle()
        await app.press("P", *"new.csv", "enter")
        await app.until(lambda: "are flagged" in app.words)
        assert "false" not in app.words
        await app.press("enter")
        await app.until(lambda: "of this alert" in app.words)
        await app.press("escape", "s", "enter")
        await app.until((tmp_path / "scores.csv").exists)
        await app.press("b")
        assert "raise a false alarm" in app.words
        await app.press("w")
        assert "KS distance" in app.words
    assert pl.read_csv("scores.csv")["score"].equals(api.predict(path, new, "binlr").rows["score"])
