"""Snapshots of every tab. To update: pytest tests/tui/test_snapshots.py -n0 --snapshot-update"""

import pytest

from baserate.engine.views import formatting
from driving import opened


@pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=str)
async def test_tabs(snapshot, monkeypatch, size):
    monkeypatch.setattr(formatting, "seconds", lambda value: "0.00 s")
    monkeypatch.setattr("baserate.tui.panes.audit._QUICK_SECONDS", 600)  # run the ladder even on a slow machine
    async with opened("demo/wednesday", ("ada", "ncentroid"), ("none", "standard", "log"), size) as app:
        await app.settle()
        await app.until(lambda: size[0] < 120 or "↓" in app.text)
        for tab in "12345678":
            await app.press(tab)
            await app.until(lambda: not app.explorer.results.auditor.is_busy)
            assert app.text == snapshot(name=tab)
