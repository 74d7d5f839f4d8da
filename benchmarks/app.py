"""Measures the app's latency in a real pseudo-terminal, from start-up or a key press until the text appears."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pexpect

from benchmarks.measuring import Inputs, compile_kernels, empty_home, heading, line, timed

BASERATE = str(Path(sys.executable).with_name("baserate"))
BINARY, MULTICLASS = "  F1", "macro F1"  # each is in the table of runs of that task alone
MOVES = {  # keys, and what they bring on screen
    "a moved threshold": [("\x1b[C", "▼ FPR"), ("\x1b[D", "▼ FPR")] * 4,
    "a moved base rate": [("[", "1 in 10,000"), ("]", "1 in 1,000")] * 4,
}
EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self): yield Static("baserate")
Empty().run()
"""


@contextmanager
def terminal(*arguments: object, size: tuple[int, int] = (48, 160)) -> Iterator[pexpect.spawn]:
    program, *rest = map(str, arguments)
    app = pexpect.spawn(program, rest, dimensions=size, env=os.environ | {"TERM": "xterm-256color"}, timeout=40)
    app.delaybeforesend, app.maxread, app.searchwindowsize = None, 1 << 20, None
    try:
        yield app
    finally:
        app.close(force=True)


def first_frame(*arguments: object) -> float:
    started = time.perf_counter()
    with terminal(*arguments) as app:
        app.expect_exact("baserate")
        return time.perf_counter() - started


def wait_until_quiet(app: pexpect.spawn, seconds: float) -> None:
    while app.expect([pexpect.TIMEOUT, b"(?s).+"], timeout=seconds):
        pass


def response_time(app: pexpect.spawn, keys: str, text: str) -> float:
    """Wait until the app is quiet, send the keys, and return the seconds until the text appears."""
    wait_until_quiet(app, 0.15)
    return timed(lambda: (app.send(keys), app.expect_exact(text.encode())))[0]


def run(inputs: Inputs) -> None:
    compile_kernels()
    heading("The app", ["", "ms", "target"])
    with empty_home():
        empty, ours = (
            statistics.median(first_frame(*command) for _ in range(7))
            for command in ([sys.executable, "-c", EMPTY_APP], [BASERATE])
        )
        line(
            "first frame",
            f"{ours * 1e3:.0f}",
            f"{2e3 * empty:.0f} (twice an empty app)" + (" MISSED" if ours > 2 * empty else ""),
        )
        if not inputs.wednesday:
            return
        options = inputs.wednesday, "--model", "binlr,linsvc", "--scaler", "standard"
        with terminal(BASERATE, *options) as app:
            start_seconds = timed(lambda: app.expect_exact("(preview"))[0]
            line("a full day: start to the first preview", f"{start_seconds * 1e3:.0f}", "")
        subprocess.run([BASERATE, "run", *options, "--task", "binary,multiclass"], check=True, capture_output=True)
        with terminal(BASERATE, *options) as app:
            app.expect_exact("true alarms")
            wait_until_quiet(app, 8)
            listed = response_time(app, "t", MULTICLASS)
            answered = listed + timed(lambda: app.expect_exact("are wrong"))[0]
            times = {"stored results, from disk": [listed], "and their answer, with its intervals": [answered]}
            times["stored results, shown before"] = []
            for text in (BINARY, MULTICLASS) * 2 + (BINARY,):
                wait_until_quiet(app, 2)
                times["stored results, shown before"].append(response_time(app, "t", text))
            wait_until_quiet(app, 2)
            response_time(app, "0", "FPR")
            times |= {name: [response_time(app, *move) for move in steps] for name, steps in MOVES.items()}
            response_time(app, "m", "[ ] knn")
            response_time(app, "\x1b[B" * 4 + " ", "[x] knn")
            line("a new model's preview", f"{response_time(app, '\r', 'preview,') * 1e3:.0f}", "about 1000")
            times |= {
                f"{name}, while k-NN uses every core": [response_time(app, *move) for move in steps]
                for name, steps in MOVES.items()
            }
        for name, seconds in times.items():
            cell = f"{statistics.median(seconds) * 1e3:.0f} (worst {max(seconds) * 1e3:.0f})"
            line(name, cell, "100" + " MISSED" * (max(seconds) > 0.1))
