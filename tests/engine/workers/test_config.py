import os
from contextlib import closing

import pytest

from baserate.engine.workers.config import ExecutorConfig
from baserate.engine.workers.protocol import Finished, Task


@pytest.mark.parametrize(("is_for_app", "added"), [(False, 0), (True, 5)])
def test_only_the_apps_workers_have_a_lower_priority(is_for_app, added):
    task = Task("os:getpriority", {"which": os.PRIO_PROCESS, "who": 0})
    with closing(ExecutorConfig().executor(is_for_app=is_for_app)) as executor:
        (finished,) = (event for _, event in executor.events([task]) if isinstance(event, Finished))
    assert finished.value == min(os.nice(0) + added, 19)
