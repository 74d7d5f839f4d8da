"""The installed command in a real pseudo-terminal."""

import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pexpect
import psutil
import pyte

from helpers import wait_until

BASERATE = str(Path(sys.executable).with_name("baserate"))


class Terminal:
    def __init__(self, arguments, env):
        self.screen, self.received = pyte.Screen(80, 24), b""
        self._stream = pyte.ByteStream(self.screen)
        self.app = pexpect.spawn(BASERATE, list(map(str, arguments)), dimensions=(24, 80), env=env)
        self.process = psutil.Process(self.app.pid)

    def read(self, seconds=0.05):
        """Until nothing has come for that long."""
        while self.app.expect([pexpect.TIMEOUT, pexpect.EOF, b"(?s).+"], timeout=seconds) == 2:
            self.received += self.app.after
            self._stream.feed(self.app.after)
        return "\n".join(self.screen.display)

    def wait_for(self, text):
        try:
            wait_until(lambda: text in self.read())
        except AssertionError:
            raise AssertionError(f"{text!r} never showed in\n{self.read()}") from None

    def press(self, keys, then=None):
        self.app.send(keys)
        self.wait_for(then) if then else time.sleep(0.2)

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        self.app.setwinsize(lines, columns)


@contextmanager
def terminal(*arguments, **env):
    inherited = {name: value for name, value in os.environ.items() if name not in ("COLORTERM", "COLUMNS", "LINES")}
    opened = Terminal(arguments, inherited | {"TERM": "xterm-256color"} | env)
    try:
        yield opened
    finally:
        opened.app.close(force=True)
