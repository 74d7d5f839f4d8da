"""Random keys and window sizes while jobs run, on data with hostile names. Nothing may crash."""

import asyncio
import os
import random

import pytest

from baserate.tui.screens.keys import EXPLORER_KEYS, RESULT_KEYS
from driving import opened
from helpers import HOSTILE, saved, table

EXCLUDED_KEYS = ("q", "o", "d")  # quit, and the pickers that could open any file on the machine
KEYS = [binding.key for binding in (*RESULT_KEYS, *EXPLORER_KEYS) if binding.key not in EXCLUDED_KEYS]
KEYS += ["up", "down", "down", "enter", "enter", "enter", "tab", "pagedown", "right", "backspace", *["escape"] * 8]
KEYS += ["f", "n", "M", "l", "w", "w", "3", "slash"]  # of single views, and of a list of rows
SIZES = [(80, 24), (80, 24), (200, 60), (61, 18), (120, 36), (30, 8), (2, 2)]
SEEDS = range(int(os.environ.get("BASERATE_TEST_MONKEYS", "2")))


@pytest.mark.parametrize("seed", SEEDS)
async def test_random_keys_and_resizes(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # exports land here
    frame = table(400, seed, ("benign", *HOSTILE)).rename({"rate": HOSTILE[0], "proto": HOSTILE[4]})
    rng = random.Random(seed)
    async with opened(saved(frame, tmp_path / "[b]x.csv"), ["ncentroid", "dtree"]) as app:
        await app.settle()
        for _ in range(150):
            if rng.random() < 0.08:
                await app.pilot.resize_terminal(*rng.choice(SIZES))
            await app.pilot.press(rng.choice(KEYS))
            await asyncio.sleep(rng.choice([0, 0, 0.05]))
            assert "\x1b" not in app.text
        assert app.app.is_running


async def test_the_palette_reaches_every_action(tmp_path):
    async with opened(saved(table(), tmp_path / "a.csv")) as app:
        await app.settle()
        commands = list(app.app.get_system_commands(app.app.screen))
        offered = {command.callback.args[0] for command in commands if command.help}
        assert {binding.action for binding in (*RESULT_KEYS, *EXPLORER_KEYS)} - offered <= {
            "arrow(1)",
            "app.command_palette",
        }
        await app.pilot.press("colon", *"rarer")
        await app.until(lambda: "make attacks rarer" in app.text and "choose models" not in app.text.lower())
        await app.press("enter")
        await app.until(lambda: "1 in 10,000" in app.words)
