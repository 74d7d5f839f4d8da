"""A worker's life: import the heavy libraries once, then run one job after another."""

import gc
import os
import pickle
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import IO, Any

from baserate.datasets.errors import InputError
from baserate.engine.imports import named
from baserate.engine.runs.errands import Ended, Errand
from baserate.engine.runs.process import send

_SECONDS_BETWEEN_REPORTS = 0.25


def _listen(pipe: IO[bytes], inbox: queue.SimpleQueue[bytes]) -> None:
    """The pipe closes however the parent ends, even by kill -9, and then so do we."""
    try:
        while True:
            inbox.put(pickle.load(pipe))
    finally:
        os._exit(0)


class _Reporter:
    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe, self._lock = pipe, threading.Lock()
        self._stage, self._at = "", 0.0

    def __call__(self, stage: str, share: float) -> None:
        with self._lock:
            if stage != self._stage or time.monotonic() - self._at > _SECONDS_BETWEEN_REPORTS:
                self._stage, self._at = stage, time.monotonic()
                send(self._pipe, (stage, share))

    def tell(self, message: object) -> None:
        with self._lock:
            send(self._pipe, message)


def _run_errand(errand: Errand, held: dict[str, Any], reporter: _Reporter, is_hurried: Callable[[], bool]) -> Ended:
    from baserate.engine.fitting import Unsuitable

    try:
        job = {"job": errand.parcel.unpack(held)} if errand.parcel else {}
        for message in named(errand.function)(**job, **errand.arguments):
            reporter.tell(message)
            if is_hurried():
                break
    except (InputError, Unsuitable) as error:
        return Ended(str(error), is_input=True)
    except Exception as error:
        traceback.print_exc()
        return Ended(f"{type(error).__name__}: {error}")
    return Ended()


def main() -> None:
    # Libraries print whatever they are told, so only private copies of the pipes carry messages.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(sys.stderr.fileno(), 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()

    gc.disable()  # imports make no garbage, and looking for it takes a tenth of their time
    from baserate.engine.effort import effort
    from baserate.engine.execute import execute
    from baserate.engine.kernels import announcing_compilation
    from baserate.engine.runs import store
    from baserate.engine.runs.parcel import Parcel

    gc.freeze()
    gc.enable()
    held: dict[str, Any] = {}
    while True:
        request: Parcel | Errand | None = pickle.loads(inbox.get())  # only now, as unpacking imports numpy and polars
        if request is None:  # a call to hurry, which has done its work
            continue
        reporter = _Reporter(replies)
        with effort(request.threads, reporter), announcing_compilation(reporter):
            if isinstance(request, Errand):
                reporter.tell(_run_errand(request, held, reporter, lambda: not inbox.empty()))
            else:
                result = execute(request.unpack(held))
                reporter.tell(store.save(result) if request.stores else result)


if __name__ == "__main__":
    main()
