"""The worker process: it imports the heavy libraries once, and then runs one task after another."""

import os
import pickle
import queue
import sys
import threading
import time
from typing import IO, Any, NoReturn

from baserate.engine.core.failures import log_and_describe
from baserate.engine.core.imports import deferring_scipy_stats, without_garbage_collection
from baserate.engine.workers.process import PARENT_PATH, STOP_AFTER_CURRENT, WorkerDied, send
from baserate.engine.workers.protocol import Finished, Progress, WorkerEvent, run_task

_SECONDS_BETWEEN_REPORTS = 0.25


class _Replies:
    """Sends events to the parent, from any thread."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe, self._lock = pipe, threading.RLock()
        self._stage, self._fraction = "", 0.0
        self._started_at = self._reported_at = 0.0

    def send(self, event: WorkerEvent) -> None:
        with self._lock:
            send(self._pipe, event)

    def report(self, stage: str, fraction: float) -> None:
        with self._lock:
            now, is_new = time.monotonic(), stage != self._stage
            if is_new or fraction < self._fraction / 2:  # a stage may run several times
                self._stage, self._started_at = stage, now
            self._fraction = fraction
            if is_new or now - self._reported_at > _SECONDS_BETWEEN_REPORTS:
                self._reported_at = now
                self.send(Progress.after(now - self._started_at, stage, fraction))


def _read_requests(pipe: IO[bytes], inbox: queue.SimpleQueue[bytes], replies: IO[bytes]) -> None:
    """Requests stay pickled here, since unpickling one imports libraries that the main thread is still importing."""
    try:
        while True:
            inbox.put(pickle.load(pipe))
    except EOFError:
        os._exit(0)
    except BaseException as error:
        _die(error, replies)


def _die(error: BaseException, replies: IO[bytes]) -> NoReturn:
    """Report an error outside any task's own code, such as a library that does not load."""
    try:
        send(replies, WorkerDied(log_and_describe(error)))
    finally:
        os._exit(1)  # an orderly exit would wait for threads, and hide the status


def _take_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Move the two pipes off stdin and stdout, which libraries may read or print to."""
    requests, replies, null = os.dup(0), os.dup(1), os.open(os.devnull, os.O_RDWR)
    os.dup2(sys.stderr.fileno(), 1)
    os.dup2(null, 0)
    # A forked child would otherwise hold the pipe open, and the parent would not notice this process's death.
    os.register_at_fork(after_in_child=lambda: os.dup2(null, replies, inheritable=False))
    return os.fdopen(requests, "rb"), os.fdopen(replies, "wb")


def _serve(inbox: queue.SimpleQueue[bytes], pipe: IO[bytes]) -> None:
    from baserate.engine.core.kernels import report_compilation
    from baserate.engine.core.parallel import parallel_config

    datasets: dict[str, Any] = {}
    while True:
        message = pickle.loads(inbox.get())
        if message is STOP_AFTER_CURRENT:  # a stale stop request; ignore it
            continue
        task, replies = message.unpack(datasets), _Replies(pipe)
        replies.report("preparing", 0.0)
        with parallel_config(message.threads, replies.report), report_compilation(replies.report):
            for event in run_task(task):
                replies.send(event)
                if not isinstance(event, Finished) and not inbox.empty():  # only a stop request can arrive now
                    replies.send(Finished("done"))
                    break


def _import_libraries() -> None:
    with without_garbage_collection():
        # scikit-learn would import pandas if it is installed, and later look it up in sys.modules anyway.
        sys.modules["pandas"] = None  # type: ignore[assignment]
        with deferring_scipy_stats():
            import sklearn.preprocessing  # noqa: F401
        del sys.modules["pandas"]
        import baserate.engine.pipeline.execute  # noqa: F401


def main() -> None:
    requests, replies = _take_pipes()
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(requests, inbox, replies), daemon=True).start()
    try:
        _import_libraries()
        sys.path += [entry for entry in os.environ.pop(PARENT_PATH, "").split(os.pathsep) if entry not in sys.path]
        _serve(inbox, replies)
    except BaseException as error:
        _die(error, replies)


if __name__ == "__main__":
    main()
