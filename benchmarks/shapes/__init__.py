"""Every built-in model on five shapes of data, from a file to scores, beside its fastest peer."""

import os
import pickle
import select
import signal
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from baserate.engine.core.parallel import parallel_config, usable_cores
from baserate.engine.core.parts import SCORED_PARTS, Part
from baserate.engine.models.registry import MODELS
from baserate.engine.pipeline.execute import execute
from baserate.engine.pipeline.prepare import prepare_split
from benchmarks.contest import job_for
from benchmarks.measuring import Inputs, compile_kernels, empty_home, heading, line, peer_python, timed, verdict
from benchmarks.peer_script import Measured, Request, f1_of
from benchmarks.peers import PEER_LIBRARIES, TARGETS, TWO_CLASSES_ONLY
from benchmarks.shapes.tables import Shape, write_shapes

# A peer is stopped once it has taken this many times our seconds, so that no time is extrapolated.
_PATIENCE, _MIN_SECONDS = 2.5, 2
_REPEAT_BELOW_SECONDS = 0.5


class Peers:
    """A process that keeps its imports between measurements, and is replaced when one has to be stopped."""

    def __init__(self) -> None:
        self._start()
        assert "intelex" in self.names["rforest"], "The fastest peer of several models is missing."

    def _start(self) -> None:
        command = [*peer_python(*PEER_LIBRARIES), "-c", "from benchmarks.peer_script import serve; serve()"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0)
        self.names: dict[str, list[str]] = pickle.load(self._process.stdout)

    def measure(self, request: Request, limit: float) -> Measured | None:
        """Return None if the peer takes longer than `limit` seconds."""
        pickle.dump(request, self._process.stdin)
        self._process.stdin.flush()
        if select.select([self._process.stdout], [], [], limit)[0]:
            return pickle.load(self._process.stdout)
        self.stop()
        self._start()
        return None

    def stop(self) -> None:
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()


def request_for(shape: Shape) -> Request:
    with empty_home():
        split_data = prepare_split(job_for(shape.path, "majority", "none", task=shape.task))
    y = np.minimum(split_data.labels, 1) if shape.task == "binary" else np.array(split_data.labels)
    masks = (np.isin(split_data.parts, parts) for parts in (Part.TRAIN, SCORED_PARTS, Part.TEST))
    return Request(str(shape.path), split_data.table.columns, y, *masks, shape.is_sparse)


def ours(shape: Shape, request: Request) -> Measured:
    with parallel_config(usable_cores()), empty_home():
        seconds, result = timed(lambda: execute(job_for(shape.path, request.model, "standard", task=shape.task)))
    model_seconds = result.seconds["fit"] + result.seconds["predict"]
    return Measured(seconds, model_seconds, f1_of(request, result.done.test.predicted))


def _steady(measure: Callable[[], Measured | None]) -> Measured | None:
    """Short times are noisy, so they are the best of three."""
    first = measure()
    if first is None or first.seconds >= _REPEAT_BELOW_SECONDS:
        return first
    return min(filter(None, (first, measure(), measure())))


def run(inputs: Inputs) -> None:
    compile_kernels()
    peers = Peers()
    with tempfile.TemporaryDirectory() as folder:
        for _, sizes in groupby(write_shapes(inputs, Path(folder)), lambda shape: shape.name):
            for size, shape in enumerate(sizes):
                shared = request_for(shape)
                columns = ["model", "seconds", "F1", "fastest peer", "its seconds", "its F1", "ratio", "model alone"]
                heading(f"{shape.name}, {len(shared.y):,} rows", columns)
                for model in TARGETS:
                    request = shared._replace(model=model, is_scaled=not MODELS[model].ignores_scale)
                    if size == 0:  # compile or load the kernels of this shape
                        ours(shape, request)
                    _compare(shape, request, peers)
    peers.stop()


def _compare(shape: Shape, request: Request, peers: Peers) -> None:
    model, our = request.model, _steady(lambda: ours(shape, request))
    limit, measured = max(_MIN_SECONDS, _PATIENCE * our.seconds), {}
    for peer in reversed(peers.names[model]):
        if shape.task != "binary" and (model, peer) in TWO_CLASSES_ONLY:
            continue
        if their := _steady(partial(peers.measure, request._replace(peer=peer), limit)):
            measured[peer], limit = their, min(limit, max(_MIN_SECONDS, their.seconds))
    if measured:
        peer, their = min(measured.items(), key=lambda item: item[1])
        alone = min(each.model_seconds for each in measured.values()) / our.model_seconds
        ratio = verdict(their.seconds / our.seconds, TARGETS[model])
        cells = peer, f"{their.seconds:.2f}", f"{their.f1:.3f}", ratio, f"{alone:.1f}x"
    else:
        cells = "all stopped", f"over {limit:.1f}", "", f"over {limit / our.seconds:.1f}x", ""
    line(model, f"{our.seconds:.2f}", f"{our.f1:.3f}", *cells)
