"""16 million flows: the time and memory of reading them and of each fit, and whether the app answers meanwhile."""

import statistics
import subprocess
import time
from contextlib import suppress

import pexpect
import psutil

from benchmarks.app import BASERATE, terminal
from benchmarks.measuring import Inputs, compile_kernels, empty_home, heading, line, timed

MODELS = ("dtree", "rforest", "bag", "ada", "lightgbm", "ncentroid", "linsvc", "binlr")
READING_GB, FITTING_GB = 3, 8


def own_gb(process: psutil.Process) -> float:
    """The memory of a process and its children, without mapped files, which the system can drop at any time."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        for each in (process, *process.children(recursive=True)):
            memory = each.memory_info()
            total += memory.rss - memory.shared
    return total / 1e9


def _measure(name: str, most_gb: float, *arguments: object) -> None:
    started, peak = time.perf_counter(), 0.0
    process = psutil.Popen([BASERATE, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, own_gb(process))
        time.sleep(0.1)
    assert process.returncode == 0
    line(name, f"{time.perf_counter() - started:.0f}", f"{peak:.1f}" + f" MISSED ({most_gb})" * (peak > most_gb))


def _key_times(app: pexpect.spawn, is_done: str) -> list[float]:
    """Open and close the help, until the screen behind it has this text."""
    seconds = []
    while True:
        seconds.append(timed(lambda: (app.send("?"), app.expect_exact("╭".encode())))[0])
        app.send("\x1b")
        if app.expect_exact([pexpect.TIMEOUT, is_done], timeout=1):
            return seconds


def run(inputs: Inputs) -> None:
    if not inputs.large:
        print("\nlarge: skipped, as it needs --large.")
        return
    compile_kernels()
    heading("Through the command", ["", "seconds", "peak GB"])
    with empty_home():
        _measure("reading and caching", READING_GB, "inspect", inputs.large)
        for model in MODELS:
            _measure(model, FITTING_GB, "run", inputs.large, "--model", model)
    with empty_home(), terminal(BASERATE, inputs.large, "--model", "dtree") as app:
        app.expect_exact("baserate")
        seconds = _key_times(app, "Not audited yet")
    typical, worst = statistics.median(seconds) * 1e3, max(seconds) * 1e3
    print(f"\nWhile the app reads and fits, {len(seconds)} keys take {typical:.0f} ms, at worst {worst:.0f}.")
