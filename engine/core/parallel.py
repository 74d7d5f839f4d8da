"""The threads that the current run may use, and where it reports progress.

Work is cut into blocks of a fixed size and joined in order, so results never depend on the number of threads.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

lazy from joblib import cpu_count

Progress = Callable[[str, float], None]  # takes a stage's name, and the fraction of it that is done
COMPILING = "compiling (first run only)"  # the stage during which numba compiles

_pools = threading.local()
_threads = ContextVar("threads", default=1)
_progress: ContextVar[Progress] = ContextVar("progress", default=lambda stage, fraction: None)


def usable_cores(jobs: int | None = None) -> int:
    return min(cpu_count(), jobs) if jobs else cpu_count()


@contextmanager
def parallel_config(threads: int, progress: Progress | None = None) -> Iterator[None]:
    """Set the number of threads and the progress callback for the code inside."""
    tokens = _threads.set(threads), _progress.set(progress or _progress.get())
    try:
        yield
    finally:
        _threads.reset(tokens[0])
        _progress.reset(tokens[1])


@contextmanager
def stage(name: str, fraction: float) -> Iterator[None]:
    """Report one step of a longer job, and silence the reports from inside it."""
    report(name, fraction)
    with quietly():
        yield


@contextmanager
def portion(name: str, start: float, stop: float) -> Iterator[None]:
    """Report the progress of the code inside as this part of a stage."""
    outer = _progress.get()
    outer(name, start)
    with parallel_config(threads(), lambda _, fraction: outer(name, start + fraction * (stop - start))):
        yield


def quietly() -> AbstractContextManager[None]:
    return parallel_config(threads(), lambda stage, fraction: None)


def threads() -> int:
    return _threads.get()


def report(stage: str, fraction: float = 0.0) -> None:
    _progress.get()(stage, fraction)


def blocks(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def in_parallel[Item, Out](work: Callable[[Item], Out], items: Sequence[Item], stage: str | None = None) -> list[Out]:
    """Map `work` over the items on the allowed threads, in order. Progress is reported if `stage` is given."""
    is_parallel = threads() > 1 and len(items) > 1
    futures = [_pool().submit(work, item) for item in items] if is_parallel else []
    results = []
    try:
        for result in (future.result() for future in futures) if is_parallel else map(work, items):
            results.append(result)
            if stage:
                report(stage, len(results) / len(items))
    finally:  # after an error, no work may go on
        wait([future for future in futures if not future.cancel()])
    return results


def _pool() -> ThreadPoolExecutor:
    """Return the calling thread's own pool. Starting threads takes longer than a step of a solver."""
    key = os.getpid(), threads()  # a forked process has none of its parent's threads
    if getattr(_pools, "key", None) != key:
        _pools.key, _pools.pool = key, ThreadPoolExecutor(threads())
    return _pools.pool
