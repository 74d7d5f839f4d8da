"""Helpers for writing and timing numba kernels, and for limiting BLAS threads."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, event
from numba.extending import intrinsic
from threadpoolctl import ThreadpoolController

from baserate.engine.core.parallel import COMPILING, Progress


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Inside a kernel, start loading `array[index]` into the CPU cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # read, high locality, data cache
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


def blas_threads(count: int = 1) -> AbstractContextManager[object]:
    """Limit BLAS to `count` threads.

    BLAS's order of summation depends on its thread count, so the built-in models use one and parallelise themselves.
    """
    return _controller().limit(limits=count, user_api="blas")


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 - SciPy bundles its own BLAS, which the controller finds only once it is loaded

    return ThreadpoolController()


def report_compilation(progress: Progress) -> AbstractContextManager[object]:
    """Report to `progress` whenever numba compiles a kernel. Loading one from the cache is not reported."""

    class Announcer(event.Listener):
        def on_start(self, _: object) -> None:
            progress(COMPILING, 0.0)

        def on_end(self, _: object) -> None:
            pass

    return event.install_listener("numba:compile", Announcer())


class Stopwatch(event.TimingListener):
    """Times the stages of a run, excluding the one-off cost of compiling or loading kernels."""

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
