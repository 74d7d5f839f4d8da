"""Each feature through the command, Python and the app, on a day of resampled flows and on a tenth of it."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pexpect
import psutil

from baserate.engine import api
from benchmarks.alerts import ROWS, write_day
from benchmarks.app import BASERATE, terminal
from benchmarks.measuring import Inputs, compile_kernels, empty_home, heading, line, timed


@dataclass(frozen=True)
class Feature:
    command: str  # with {day}, {id} of LightGBM's stored result, and {out} for a new file's name
    python: Callable[[Path, str], Any]  # takes the day and {out}
    keys: str = ""  # in the app, after those of the features before it


FEATURES = {
    "alerts within a budget": Feature(
        "run {day} --alerts-per-day 50", lambda day, out: api.summary(api.run(day), alerts_per_day=50), "A\x1b[D"
    ),
    "where errors gather": Feature("errors {id}", lambda day, out: api.run(day).table("slices"), "\x1b3w"),
    "the HTML report": Feature("report {id} --out {out}.html", lambda day, out: api.run(day).export(f"{out}.html")),
    "five repeats": Feature("run {day} --repeats 5", lambda day, out: api.compare(day, repeats=5).table(), "R"),
    "predict": Feature(
        "predict {day} --on {day} --out {out}.csv", lambda day, out: api.predict(day, day).export(f"{out}.csv")
    ),
    "calibration": Feature("run {day} --calibrate isotonic", lambda day, out: api.run(day, calibrate="isotonic")),
    "SMOTE": Feature("run {day} --imbalance smote", lambda day, out: api.run(day, imbalance="smote")),
    "ageing": Feature("study ageing {day}", lambda day, out: api.study("ageing", day)),
    "the whole audit": Feature("audit {day}", lambda day, out: api.audit(day), "\x1bu"),
}


@contextmanager
def copy_of(home: Path) -> Iterator[Path]:
    with empty_home() as copy:
        shutil.copytree(home, copy, dirs_exist_ok=True)
        yield copy


def seconds_until_idle(app: pexpect.spawn, keys: str) -> float:
    """Send the keys, and return the time of the last output before the app and its workers go idle."""

    def cpu_seconds() -> float:
        total, process = 0.0, psutil.Process(app.pid)
        for each in (process, *process.children()):
            with suppress(psutil.NoSuchProcess):
                total += sum(each.cpu_times()[:2])
        return total

    started = last_output = time.perf_counter()
    app.send(keys)
    while True:
        before = cpu_seconds()
        if app.expect([pexpect.TIMEOUT, b"(?s).+"], timeout=0.7):
            last_output = time.perf_counter()
        elif abs(cpu_seconds() - before) < 0.05:
            return last_output - started


def _in_the_app(day: Path, home: Path) -> dict[str, float]:
    seconds = {}
    with copy_of(home), terminal(BASERATE, day, "--model", "lightgbm") as app:
        seconds["the answer, with the fast audit"] = seconds_until_idle(app, "")
        for name, feature in FEATURES.items():
            if feature.keys.startswith("\x1b"):  # sent alone, or the next key would make it an escape sequence
                seconds_until_idle(app, "\x1b")
            if feature.keys:
                seconds[name] = seconds_until_idle(app, feature.keys.removeprefix("\x1b"))
    return seconds


def run(inputs: Inputs) -> None:
    compile_kernels()
    for rows in (ROWS // 10, ROWS):
        heading(f"Features on {rows:,} flows, read and fitted already, in seconds", ["", "command", "Python", "app"])
        with tempfile.TemporaryDirectory() as folder, empty_home() as home:
            day = Path(folder, "day.csv")
            write_day(inputs.samples / "cicids2017-improved" / "wednesday.csv", day, rows)
            result_id = api.run(day).id
            app_seconds = _in_the_app(day, home)
            for name, feature in FEATURES.items():
                with copy_of(home) as copy:
                    words = [word.format(day=day, id=result_id, out=copy / "out") for word in feature.command.split()]
                    command = timed(lambda: subprocess.run([BASERATE, *words], capture_output=True, check=True))[0]  # noqa: B023
                with copy_of(home) as copy:
                    python = timed(lambda: feature.python(day, str(copy / "out")))[0]  # noqa: B023
                in_app = app_seconds.pop(name, None)
                line(name, f"{command:.1f}", f"{python:.1f}", "" if in_app is None else f"{in_app:.1f}")
            for name, seconds in app_seconds.items():
                line(name, "", "", f"{seconds:.1f}")
