"""Every tab as text. After a wanted change: pytest tests/tui/test_snapshots.py -n0 --snapshot-update"""

import pytest

from baserate.engine.views import wording
from driving import opened


@pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=str)
async def test_tabs(snapshot, monkeypatch, size):
    monkeypatch.setattr(wording, "seconds", lambda value: "0.00 s")
    async with opened("demo/wednesday", ("ada", "ncentroid"), ("none", "standard", "log"), size) as app:
        await app.settle()
        await app.until(lambda: size[0] < 120 or "↓" in app.text)
        for tab in "1234567":
            await app.press(tab)
            assert app.text == snapshot(name=tab)
