import os

import numpy as np
import pytest

from baserate.engine.core.kernels import kernel


@pytest.mark.skipif(os.environ.get("NUMBA_BOUNDSCHECK") != "1", reason="for the pass with bounds checks")
def test_the_bounds_checks_are_really_on():
    @kernel
    def past_the_end(values):
        return values[len(values)]

    with pytest.raises(IndexError):
        past_the_end(np.zeros(3))
