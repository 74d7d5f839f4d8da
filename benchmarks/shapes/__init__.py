"""Every built-in model on five shapes of data, from a file to scores, beside its fastest peer."""

import multiprocessing
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import psutil

from benchmarks.measuring import Inputs, compile_kernels, heading, line, verdict
from benchmarks.peers import PEERS, TARGETS, TWO_CLASSES_ONLY
from benchmarks.shapes import scripts
from benchmarks.shapes.tables import Shape, write_shapes

# A peer is stopped once it has taken this many times our seconds, so that no time is extrapolated.
PATIENCE, MIN_SECONDS = 3, 3
_REPEAT_BELOW_SECONDS = 0.7


class Runner:
    """A process that keeps its imports between measurements, and is replaced when one has to be stopped."""

    def __init__(self) -> None:
        self._process: ProcessPoolExecutor | None = None

    def best(self, limit: float | None, function: Callable[..., Any], *arguments: Any) -> tuple[float, float] | None:
        """Return the seconds and the F1, or None past the limit. Short times are the best of three."""
        if not self._process:
            self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            self._pid = self._process.submit(scripts.import_peers).result()
        try:
            results = [self._process.submit(function, *arguments).result(limit)]
        except TimeoutError:
            self.stop()
            return None
        if results[0][0] < _REPEAT_BELOW_SECONDS:
            results += [self._process.submit(function, *arguments).result() for _ in range(2)]
        return min(results)

    def stop(self) -> None:
        if self._process:
            worker = psutil.Process(self._pid)
            for process in (*worker.children(recursive=True), worker):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self._process.shutdown()
            self._process = None


def run(inputs: Inputs) -> None:
    compile_kernels()
    we, they = Runner(), Runner()
    with tempfile.TemporaryDirectory() as folder:
        for _, sizes in groupby(write_shapes(inputs, Path(folder)), lambda shape: shape.name):
            for size, shape in enumerate(sizes):
                split = scripts.split_of(shape)
                columns = ["model", "seconds", "F1", "fastest peer", "its seconds", "its F1", "ratio"]
                heading(f"{shape.name}, {len(split.y):,} rows", columns)
                for model in PEERS:
                    if size == 0:  # compile or load the kernels of this shape
                        we.best(None, scripts.ours, shape, model, split)
                    _compare(shape, model, split, we, they)
    we.stop()
    they.stop()


def _compare(shape: Shape, model: str, split: scripts.Split, we: Runner, they: Runner) -> None:
    seconds, f1 = we.best(None, scripts.ours, shape, model, split)
    limit, fastest = max(MIN_SECONDS, PATIENCE * seconds), None
    for peer in reversed(PEERS[model]):
        if shape.task != "binary" and (model, peer) in TWO_CLASSES_ONLY:
            continue
        measured = they.best(limit, scripts.theirs, shape, model, peer, split)
        if measured and (not fastest or measured[0] < fastest[1]):
            fastest = (peer, *measured)
            limit = min(limit, max(MIN_SECONDS, measured[0]))
    if fastest:
        peer, their_seconds, their_f1 = fastest
        cells = peer, f"{their_seconds:.2f}", f"{their_f1:.3f}", verdict(their_seconds / seconds, TARGETS[model])
    else:
        cells = "all stopped", f"over {limit:.1f}", "", f"over {verdict(limit / seconds, TARGETS[model])}"
    line(model, f"{seconds:.2f}", f"{f1:.3f}", *cells)
