import time

import pytest

from baserate.engine.core.parallel import in_parallel, parallel_config


def test_after_an_error_no_work_goes_on_and_the_threads_still_serve():
    done = []

    def work(item):
        if item == 0:
            raise ValueError("first")
        time.sleep(0.02)
        done.append(item)

    with parallel_config(2):
        with pytest.raises(ValueError, match="first"):
            in_parallel(work, range(200))
        count = len(done)
        assert in_parallel(abs, [-1, -2, -3]) == [1, 2, 3]
    time.sleep(0.05)
    assert len(done) == count < 199
