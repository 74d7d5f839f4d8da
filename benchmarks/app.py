"""Measures the app's latency in a real pseudo-terminal, from start-up or a key press until the text appears."""

import os
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pexpect

from benchmarks.measuring import Inputs, compile_kernels, empty_home, heading, line, timed

BASERATE = str(Path(sys.executable).with_name("baserate"))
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
    app = pexpect.spawn(program, rest, dimensions=size, env=os.environ | {"TERM": "xterm-256color"}, timeout=300)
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


def response_time(app: pexpect.spawn, keys: str, text: str) -> float:
    """Wait until the app is quiet, send the keys, and return the seconds until the text appears."""
    while app.expect([pexpect.TIMEOUT, b"(?s).+"], timeout=0.15):
        pass
    return timed(lambda: (app.send(keys), app.expect_exact(text)))[0]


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
        with terminal(BASERATE, inputs.wednesday, "--model", "binlr,linsvc", "--scaler", "standard") as app:
            start_seconds = timed(lambda: app.expect_exact("(preview"))[0]
            line("a full day: start to the first preview", f"{start_seconds * 1e3:.0f}", "")
            time.sleep(15)
            response_time(app, "j", "(j k)")
            response_time(app, "t", "preview,")
            time.sleep(1)
            reload_seconds = response_time(app, "t", "binary") + timed(lambda: app.expect_exact("true alarms"))[0]
            time.sleep(5)
            response_time(app, "m", "Nearest neighbours")
            response_time(app, "\x1b[B" * 4 + " ", "[x] Nearest n")
            preview_seconds = response_time(app, "\r", "preview,")
            line("a new model's preview", f"{preview_seconds * 1e3:.0f}", "about 1000")
            response_time(app, "0", "FPR")
            moves = {  # k-NN keeps every core busy meanwhile
                "a moved threshold": [("\x1b[C", "FPR 2e-4"), ("\x1b[D", "FPR 1e-4")] * 4,
                "a moved base rate": [("[", "1 in 10,000"), ("]", "1 in 1,000")] * 4,
            }
            times = {name: [response_time(app, *move) for move in steps] for name, steps in moves.items()}
        for name, seconds in {**times, "stored results recalled": [reload_seconds]}.items():
            typical = statistics.median(seconds)
            line(
                name,
                f"{typical * 1e3:.0f} (worst {max(seconds) * 1e3:.0f})",
                "100" + (" MISSED" if typical > 0.1 else ""),
            )
