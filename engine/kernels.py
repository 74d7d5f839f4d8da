"""How every numba kernel is compiled."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

from numba import njit
from numba.core import event

from baserate.engine.effort import Progress

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Serial and free of the GIL: numba's own threads abort when two callers meet."""
    try:
        return njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:  # neither the installation nor the home folder can hold a cache
        return njit(nogil=True, error_model="numpy")(function)


def announcing_compilation(progress: Progress) -> AbstractContextManager[object]:
    """Kernels that come from the cache stay silent."""

    class Announcer(event.Listener):
        def on_start(self, _: object) -> None:
            progress("compiling (first run only)", 0.0)

        def on_end(self, _: object) -> None:
            pass

    return event.install_listener("numba:compile", Announcer())


class Stopwatch(event.TimingListener):
    """Times a run's stages, less the one-off cost of compiling or loading kernels."""

    def __init__(self) -> None:
        super().__init__()
        self.laps: dict[str, float] = {}

    @contextmanager
    def lap(self, name: str) -> Iterator[None]:
        started = self._now()
        with event.install_listener("numba:compiler_lock", self):
            yield
        self.laps[name] = max(0.0, self._now() - started)

    def _now(self) -> float:
        return time.perf_counter() - (self.duration if self.done else 0.0)
