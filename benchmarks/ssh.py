"""Measures the bytes that the app sends in a typical session, and its output and CPU time while idle."""

import re
import zlib

import pexpect
import psutil

from benchmarks.app import BASERATE, terminal
from benchmarks.measuring import Inputs, compile_kernels, empty_home, heading, line

# Each step's keys, and a pattern that appears when it is done.
STEPS = {
    "start, five fits and the answer": ("", "beats|cannot tell"),
    "base rate and threshold, three steps": ("[←←", ""),
    "classes, confusion, its rows and back": ("23\r\x1b", ""),
    "curves and scaling": ("45", ""),
    "the fast audit and the ladder": ("6w", "forward in time"),
}
_IDLE_SECONDS = 10


def _read_until_quiet(app: pexpect.spawn, seconds: float, text: str = "") -> bytes:
    """Return the app's output, once it contains `text` and nothing more has come for `seconds`."""
    received = b""
    while app.expect([pexpect.TIMEOUT, b"(?s).+"], timeout=seconds) or not re.search(text.encode(), received):
        received += app.after if isinstance(app.after, bytes) else b""
    return received


def _measure_session(size: tuple[int, int]) -> dict[str, str]:
    sent, compressor, total = {}, zlib.compressobj(), 0
    with empty_home(), terminal(BASERATE, size=size) as app:
        for name, (keys, text) in STEPS.items():
            received = b""
            for key in keys:
                app.send(key.replace("←", "\x1b[D"))
                received += _read_until_quiet(app, 0.5)
            if b"run the ladder" in received:  # on a slow machine it does not start by itself
                app.send("\r")
            received += _read_until_quiet(app, 2, "" if re.search(text.encode(), received) else text)
            compressed = compressor.compress(received) + compressor.flush(zlib.Z_SYNC_FLUSH)
            sent[name] = f"{len(received) / 1e3:.0f} kB ({len(compressed) / 1e3:.1f})"
            total += len(received)
        sent["in all"] = f"{total / 1e3:.0f} kB"
        processes = [psutil.Process(app.pid), *psutil.Process(app.pid).children()]
        before = sum(sum(process.cpu_times()[:2]) for process in processes)
        idle = len(_read_until_quiet(app, _IDLE_SECONDS))
        cpu_seconds = sum(sum(process.cpu_times()[:2]) for process in processes) - before
        sent[f"{_IDLE_SECONDS} idle seconds"] = f"{idle} bytes, {cpu_seconds:.2f} s of CPU"
    return sent


def run(inputs: Inputs) -> None:
    compile_kernels()
    small, large = _measure_session((24, 80)), _measure_session((60, 200))
    heading("Bytes to the terminal (and as ssh -C would compress them)", ["", "80x24", "200x60"])
    for name in small:
        line(name, small[name], large[name])
