"""Each measurement gets a fresh process and an empty home, so that nothing is cached and memory is its own."""

import json
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

WEDNESDAY = "Wednesday-workingHours.pcap_ISCX.csv"


@dataclass(frozen=True)
class Inputs:
    samples: Path
    tenth: Path | None
    week: Path | None
    large: Path | None = None
    comparison: Path | None = None

    @property
    def pooled(self) -> Path:
        return self.samples / "cicids2017-pooled.csv"

    @property
    def wednesday(self) -> Path | None:
        return self.week and self.week / WEDNESDAY


@contextmanager
def empty_home() -> Iterator[Path]:
    before = os.environ.get("BASERATE_HOME", "")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BASERATE_HOME"] = folder
        try:
            yield Path(folder)
        finally:
            os.environ["BASERATE_HOME"] = before


def apart[Out](function: Callable[..., Out], *arguments: Any) -> Out:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_then_tidy, function, *arguments).result()


def _then_tidy[Out](function: Callable[..., Out], *arguments: Any) -> Out:
    result = function(*arguments)
    for child in multiprocessing.active_children():  # joblib's idle workers would delay the exit by minutes
        child.terminate()
    return result


def peak_gb() -> float:
    """Resident memory, which counts the mapped cache too."""
    status = Path("/proc/self/status")
    if status.exists():  # Linux's getrusage would include the parent's peak
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


def timed[Out](function: Callable[[], Out]) -> tuple[float, Out]:
    started = time.perf_counter()
    result = function()
    return time.perf_counter() - started, result


def best_of(times: int, function: Callable[[], object]) -> float:
    return min(timed(function)[0] for _ in range(times))


def command(*arguments: object) -> tuple[float, Any]:
    """The seconds that a baserate command takes from an empty home, and its JSON."""
    line = [str(Path(sys.executable).with_name("baserate")), *map(str, arguments), "--json"]
    with empty_home():
        seconds, finished = timed(lambda: subprocess.run(line, capture_output=True, check=True))
    return seconds, json.loads(finished.stdout)


def peer_python(*packages: str) -> list[str]:
    """The command for a Python with these packages. intelex and nfstream have no builds for 3.15."""
    return [
        "uv",
        "run",
        "--quiet",
        "--no-project",
        "--isolated",
        "--python",
        "3.14",
        "--with",
        ",".join(packages),
        "python",
    ]


def compile_kernels() -> None:
    """The first run after installing compiles them, once; no figure includes that."""
    command("run", "demo/wednesday", "--model", "all")


def verdict(ratio: float, target: float) -> str:
    return f"{ratio:,.{2 * (ratio < 10)}f}x" + ("" if ratio >= target else f" MISSED ({target:g}x)")


def heading(title: str, columns: Sequence[str]) -> None:
    print(f"\n## {title}\n")
    line(*columns)
    line(*["---"] * len(columns))


def line(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
