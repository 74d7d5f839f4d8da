"""Snapshots of every view. To update: pytest tests/tui/test_snapshots.py -n0 --snapshot-update"""

import pytest

from baserate.engine.views import formatting
from baserate.tui.panes.tabs import TABS
from driving import opened


@pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=str)
async def test_tabs(snapshot, monkeypatch, size):
    monkeypatch.setattr(formatting, "seconds", lambda value: "0.00 s")
    monkeypatch.setattr("baserate.tui.panes.audit._QUICK_SECONDS", 600)  # run the ladder even on a slow machine
    async with opened("demo/wednesday", ("ada", "ncentroid"), ("none", "standard", "log"), size) as app:
        await app.settle()
        await app.until(lambda: size[0] < 120 or "↓" in app.text)
        for number, tab in enumerate(TABS, 1):
            for index, pane in enumerate(tab.panes):
                await app.press("w" if index else str(number))
                await app.finish()
                assert app.text == snapshot(name=pane.TITLE)
