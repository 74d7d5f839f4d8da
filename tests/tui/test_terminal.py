"""The app in a real terminal, as over SSH, including a dropped connection."""

import base64
import json
import re
import shlex
import signal

import pexpect
import pytest

from helpers import cli_json, endless_pids, is_gone, own_estimators, saved, table, wait_until
from terminal import terminal


def test_the_app_fits_then_idles_silently_and_copies_the_command(home):
    with terminal("--model", "binlr", "--scaler", "log") as app:
        app.wait_for("true alarms")
        assert "SIMULATED" in app.read() and list(home.glob("results/*.npz"))
        wait_until(lambda: "…" not in app.read(1).partition("Beyond noise?")[2])  # the automatic audit has ended
        app.press("o", "Open a file")  # opens a text field, whose cursor must not blink
        app.read(1)
        workers, before = app.process.children(), len(app.received)
        cpu_before = [sum(process.cpu_times()[:2]) for process in (app.process, *workers)]
        app.read(2)
        assert len(app.received) == before
        assert sum(sum(process.cpu_times()[:2]) for process in (app.process, *workers)) - sum(cpu_before) < 0.1
        app.press("\x1b")
        wait_until(lambda: "Open a file" not in app.read())
        app.press("v", "The command that repeats")
        app.press("\r", "clipboard")
        command = base64.b64decode(re.search(rb"\x1b]52;c;(.*?)\a", app.received)[1]).decode()
        assert cli_json(*shlex.split(command)[1:])[0]["id"] == next(home.glob("results/*.npz")).stem
        app.press("q")
        app.child.expect(pexpect.EOF, timeout=30)
    assert app.child.exitstatus == 0 and workers and not list(home.glob("open/*"))
    wait_until(lambda: all(is_gone(worker.pid) for worker in workers), 10)


@pytest.mark.parametrize("signal_number", [signal.SIGHUP, signal.SIGKILL])
def test_an_interrupted_app_leaves_no_worker_and_can_be_resumed(signal_number, home, tmp_path, monkeypatch):
    own_estimators(tmp_path, monkeypatch)
    saved(table(), tmp_path / "mine.csv")
    with terminal("mine.csv", "--model", "ncentroid,mine:Endless", "--scaler", "log", "--seed", 3) as app:
        app.wait_for("true alarms")
        app.press("[", "1 in 10,000")
        wait_until(lambda: app.read() and endless_pids(tmp_path))
        workers = app.process.children()
        if signal_number == signal.SIGHUP:
            app.child.ptyproc.fileobj.close()  # closing the terminal sends SIGHUP, as a dropped connection does
        else:
            app.child.kill(signal_number)
        wait_until(lambda: all(is_gone(process.pid) for process in (app.process, *workers)), 20)
    (stored,) = home.glob("results/*.npz")
    written = stored.stat().st_mtime_ns
    (tmp_path / "imported").unlink()
    monkeypatch.chdir(home)
    with terminal() as app:
        app.wait_for("Resume mine.csv: ncentroid")
        app.press("\r", "mine.csv · 300")
        app.wait_for("1 in 10,000")
        assert "Endless" not in app.read() and not (tmp_path / "imported").exists()
    assert stored.stat().st_mtime_ns == written
    assert json.loads(next(home.glob("open/*")).read_text())["choices"]["base"]["seed"] == 3


def test_without_colour_the_cursor_still_shows():
    with terminal("--model", "ncentroid", NO_COLOR="1") as app:
        app.wait_for("true alarms")
        cells = [cell for line in app.screen.buffer.values() for cell in line.values()]
        assert {(cell.fg, cell.bg) for cell in cells} == {("default", "default")}
        assert [app.screen.buffer[line][1].underscore for line in (2, 3)] == [True, False]


def test_ascii_on_sixteen_colours_and_a_window_that_is_too_small():
    with terminal("--model", "ncentroid", "--ascii", TERM="screen") as app:
        app.wait_for("true alarms")
        texts = (
            "Heartbleed",
            "called",
            "have",
            "recall",
            "verdict",
            "90% from",
            "Identifiers",
            "The headline",
            "forward",
        )
        for key, text in zip("23w45w76w", texts, strict=True):
            app.press(key, text)
        app.press("?", "Keys and terms")
        app.resize(40, 10)
        app.wait_for("too small")
        app.resize(80, 24)
        app.wait_for("The ladder starts")
        assert "too small" not in app.read()
    assert app.received.isascii()
    assert not re.search(rb"[34]8;[25];", app.received)
