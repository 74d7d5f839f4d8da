import errno
import os

import numpy as np
import pytest

from baserate.datasets.common.kernels import kernel


@pytest.mark.skipif(os.environ.get("NUMBA_BOUNDSCHECK") != "1", reason="for the pass with bounds checks")
def test_the_bounds_checks_are_really_on():
    @kernel
    def past_the_end(values):
        return values[len(values)]

    with pytest.raises(IndexError):
        past_the_end(np.zeros(3))


def test_a_kernel_runs_though_a_full_disk_cannot_take_its_cache(monkeypatch):
    attempts = []

    def refuse(*arguments):
        attempts.append(arguments)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile.save", refuse)

    @kernel
    def double(value):
        return 2 * value

    assert double(2) == 4 and len(attempts) == 1
