"""Print the estimated and the measured peak memory of reading a file or of a fit, as JSON. For a fresh process."""

import json
import sys
import threading
import time
from pathlib import Path

from baserate.datasets.common import limits, spill
from baserate.datasets.load import load
from baserate.engine.core.parallel import parallel_config
from baserate.engine.pipeline import execute, memory
from helpers import job


class Peak:
    """The most memory of its own that the process has added since the first estimate. Mapped files do not count."""

    def __init__(self):
        self.estimate = self._start = self._highest = 0
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self):
        while True:
            self._highest = max(self._highest, self._now())
            time.sleep(0.003)

    def _now(self):
        return 1024 * int(Path("/proc/self/status").read_text().partition("RssAnon:")[2].split()[0])

    def restart(self):
        self._start = self._highest = self._now()
        self.estimate = 0

    def note(self, estimate):
        self.estimate = max(self.estimate, estimate)
        return estimate

    @property
    def figures(self):
        return self.estimate, self._highest - self._start


def of_reading(path, is_large):
    spill.LARGE_BYTES = 0 if is_large else spill.LARGE_BYTES
    limits.check_memory = lambda needed, *_: peak.note(needed)
    peak.restart()
    load(path)
    return peak.figures


def of_fit(path, model, task):
    estimate_memory = memory.estimate_memory

    def estimate(*arguments):
        peak.restart()
        return peak.note(estimate_memory(*arguments))

    execute.fit_and_score(job(path, model, "standard", task=task, rows=2_000, preview=True))  # loads the kernels
    memory.estimate_memory = estimate
    execute._last_training.clear()
    execute.fit_and_score(job(path, model, "standard", task=task))
    memory.estimate_memory = estimate_memory
    return peak.figures


if __name__ == "__main__":
    peak = Peak()
    with parallel_config(2):
        print(json.dumps([globals()[name](*arguments) for name, *arguments in json.loads(sys.argv[1])]))
