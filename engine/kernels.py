"""How every numba kernel is compiled."""

from collections.abc import Callable
from contextlib import AbstractContextManager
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
