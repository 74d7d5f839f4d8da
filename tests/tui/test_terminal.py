import os
import sys
from pathlib import Path

import pexpect
import psutil
import pyte

from helpers import is_gone, wait_until


def test_a_fit_in_a_real_terminal(home):
    screen = pyte.Screen(80, 24)
    stream = pyte.ByteStream(screen)
    command = str(Path(sys.executable).with_name("baserate"))
    app = pexpect.spawn(command, ["--model", "binlr"], dimensions=(24, 80), env=os.environ | {"TERM": "xterm-256color"})

    def shows(text):
        while app.expect([pexpect.TIMEOUT, b"(?s).+"], timeout=0.05):
            stream.feed(app.after)
        return text in "\n".join(screen.display)

    try:
        wait_until(lambda: shows("true alarms"))
        assert shows("SIMULATED") and list(home.glob("results/*.npz"))
        app.send("2")
        wait_until(lambda: shows("Heartbleed"))
        workers = psutil.Process(app.pid).children()
        app.send("q")
        app.expect(pexpect.EOF, timeout=30)
    finally:
        app.close(force=True)
    assert app.exitstatus == 0 and workers
    wait_until(lambda: all(is_gone(worker.pid) for worker in workers), 10)
