"""The decorator that compiles a function with numba. Importing this module imports numba, which takes 0.4 s."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit

from baserate.datasets.common.hashing import code_digest


def kernel[Function: Callable[..., object]](function: Function, **options: object) -> Function:
    """Compile a function with numba: cached, single-threaded, and releasing the GIL.

    Callers parallelise with Python threads, because numba's own thread pool aborts if two threads use it at once.
    """
    try:
        compiled = njit(cache=True, nogil=True, error_model="numpy", **options)(function)
    except RuntimeError:  # numba found no writable cache directory, in the installation or the home folder
        return njit(nogil=True, error_model="numpy", **options)(function)
    if compiled is function:  # NUMBA_DISABLE_JIT is set
        return function
    if function.__module__.startswith("baserate."):
        # numba watches only the kernel's own file, but compiles in the kernels that it calls from the files beside it.
        compiled._cache._cache_file._source_stamp = code_digest(function.__module__.rpartition(".")[0])
    save = compiled._cache.save_overload

    def save_if_possible(*arguments: Any) -> None:
        with suppress(OSError):  # numba would fail the call because a full disk cannot take its cache
            save(*arguments)

    compiled._cache.save_overload = save_if_possible
    return compiled


def summing_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """A kernel whose sums may be reordered, so that they use vector instructions. It still respects NaN."""
    return kernel(function, fastmath={"reassoc"})
