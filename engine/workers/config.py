"""Where tasks run, and for how long. None of it changes a result. Light to import."""

from dataclasses import dataclass

from baserate.datasets.common.options import option
from baserate.datasets.common.params import FloatParam, IntParam, TextParam
from baserate.datasets.errors import InputError
from baserate.engine.workers.cluster import Cluster
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.pool import Pool

# Enough for the app to answer keys while its workers use every core. More would starve them on a busy server.
_APP_NICENESS = 5


@dataclass(frozen=True)
class ExecutorConfig:
    jobs: int | None = option("jobs", IntParam(None), "Use at most this many cores.", metavar="N")
    scheduler: str | None = option("scheduler", TextParam(None), "Run on this Dask cluster.", metavar="ADDRESS")
    time_limit: float | None = option(
        "time_limit",
        FloatParam(None, maximum=1e6),
        "Stop any fit, audit or study that takes longer.",
        metavar="SECONDS",
    )

    def executor(self, *, is_for_app: bool = False) -> Executor:
        """Return an executor that has started no process and made no connection yet."""
        if self.scheduler == "":  # as from an unset shell variable
            raise InputError("The scheduler's address is empty.")
        if self.scheduler:
            return Cluster(self.scheduler, self.time_limit)
        return Pool(self.jobs, self.time_limit, _APP_NICENESS if is_for_app else 0)
