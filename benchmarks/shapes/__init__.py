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

    def best(self, limit: float | None, function: Callable[..., Any], *arguments: Any) -> scripts.Measured | None:
        """Return the measurement, or None past the limit. Short times are the best of three."""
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
                columns = ["model", "seconds", "F1", "fastest peer", "its seconds", "its F1", "ratio", "model alone"]
                heading(f"{shape.name}, {len(split.y):,} rows", columns)
                for model in PEERS:
                    if size == 0:  # compile or load the kernels of this shape
                        we.best(None, scripts.ours, shape, model, split)
                    _compare(shape, model, split, we, they)
    we.stop()
    they.stop()


def _compare(shape: Shape, model: str, split: scripts.Split, we: Runner, they: Runner) -> None:
    ours = we.best(None, scripts.ours, shape, model, split)
    limit, measured = max(MIN_SECONDS, PATIENCE * ours.seconds), {}
    for peer in reversed(PEERS[model]):
        if shape.task != "binary" and (model, peer) in TWO_CLASSES_ONLY:
            continue
        if theirs := they.best(limit, scripts.theirs, shape, model, peer, split):
            measured[peer], limit = theirs, min(limit, max(MIN_SECONDS, theirs.seconds))
    if measured:
        peer, theirs = min(measured.items(), key=lambda item: item[1])
        alone = min(each.model_seconds for each in measured.values()) / ours.model_seconds
        ratio = verdict(theirs.seconds / ours.seconds, TARGETS[model])
        cells = peer, f"{theirs.seconds:.2f}", f"{theirs.f1:.3f}", ratio, f"{alone:.1f}x"
    else:
        cells = "all stopped", f"over {limit:.1f}", "", f"over {limit / ours.seconds:.1f}x", ""
    line(model, f"{ours.seconds:.2f}", f"{ours.f1:.3f}", *cells)
