"""The threads that the current run may use, and where it reports progress.

Work is cut into pieces of a fixed size and joined in order, so results never depend on the threads.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

Progress = Callable[[str, float], None]  # a stage, and the share of it that is done
COMPILING = "compiling (first run only)"  # the stage during which numba compiles
Item = TypeVar("Item")
Out = TypeVar("Out")

_threads = ContextVar("threads", default=1)
_progress: ContextVar[Progress] = ContextVar("progress", default=lambda stage, share: None)


def usable_cores(jobs: int | None = None) -> int:
    from joblib import cpu_count  # respects affinity and cgroup quotas

    return min(cpu_count(), jobs) if jobs else cpu_count()


@contextmanager
def parallel_config(threads: int, progress: Progress | None = None) -> Iterator[None]:
    tokens = _threads.set(threads), _progress.set(progress or _progress.get())
    try:
        yield
    finally:
        _threads.reset(tokens[0])
        _progress.reset(tokens[1])


@contextmanager
def stage(name: str, share: float) -> Iterator[None]:
    """One step of a longer job. What happens inside it reports nothing."""
    report(name, share)
    with quietly():
        yield


def quietly() -> AbstractContextManager[None]:
    return parallel_config(threads(), lambda stage, share: None)


def threads() -> int:
    return _threads.get()


def report(stage: str, share: float = 0.0) -> None:
    _progress.get()(stage, share)


def blocks(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def in_parallel(work: Callable[[Item], Out], items: Sequence[Item], stage: str | None = None) -> list[Out]:
    results = []
    pool = ThreadPoolExecutor(threads())
    try:
        for result in pool.map(work, items) if min(threads(), len(items)) > 1 else map(work, items):
            results.append(result)
            if stage:
                report(stage, len(results) / len(items))
    finally:
        pool.shutdown(cancel_futures=True)
    return results
