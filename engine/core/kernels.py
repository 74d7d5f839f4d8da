"""How every numba kernel is compiled."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any, TypeVar

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils, event
from numba.extending import intrinsic
from threadpoolctl import ThreadpoolController

from baserate.engine.core.parallel import COMPILING, Progress

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Serial and free of the GIL: numba's own threads abort when two callers meet."""
    try:
        return njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:  # neither the installation nor the home folder can hold a cache
        return njit(nogil=True, error_model="numpy")(function)


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Within a kernel, start fetching `array[index]` into the processor's cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # to read; keep close; data
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


def blas_threads(count: int = 1) -> AbstractContextManager[object]:
    """BLAS sums in another order with more threads, so our own models bring their own."""
    return _controller().limit(limits=count, user_api="blas")


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 - it has a BLAS of its own, which must be loaded to be found

    return ThreadpoolController()


def report_compilation(progress: Progress) -> AbstractContextManager[object]:
    """Kernels that come from the cache stay silent."""

    class Announcer(event.Listener):
        def on_start(self, _: object) -> None:
            progress(COMPILING, 0.0)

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
