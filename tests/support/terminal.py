"""Runs the installed command in a real pseudo-terminal."""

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
_ANY_OUTPUT = b"(?s).+"


class Terminal:
    def __init__(self, arguments, env):
        self.screen, self.received = pyte.Screen(80, 24), b""
        self._stream = pyte.ByteStream(self.screen)
        self.child = pexpect.spawn(BASERATE, list(map(str, arguments)), dimensions=(24, 80), env=env)
        self.process = psutil.Process(self.child.pid)

    def read(self, seconds=0.05):
        """Read output until there is none for `seconds`, and return the screen's text."""
        patterns = [pexpect.TIMEOUT, pexpect.EOF, _ANY_OUTPUT]
        while self.child.expect(patterns, timeout=seconds) == patterns.index(_ANY_OUTPUT):
            self.received += self.child.after
            self._stream.feed(self.child.after)
        return "\n".join(self.screen.display)

    def wait_for(self, text):
        try:
            wait_until(lambda: text in " ".join(self.read().split()))
        except AssertionError:
            raise AssertionError(f"{text!r} never appeared in\n{self.read()}") from None

    def press(self, keys, expect=None):
        self.child.send(keys)
        if expect:
            self.wait_for(expect)
        else:
            time.sleep(0.2)

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        self.child.setwinsize(lines, columns)


@contextmanager
def terminal(*arguments, **env):
    inherited = {name: value for name, value in os.environ.items() if name not in ("COLORTERM", "COLUMNS", "LINES")}
    opened = Terminal(arguments, inherited | {"TERM": "xterm-256color"} | env)
    try:
        yield opened
    finally:
        opened.child.close(force=True)
