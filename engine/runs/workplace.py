"""Where fits run, and for how long. None of it changes a result. Light to import."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from baserate.datasets.common.options import option
from baserate.datasets.common.params import FloatParam, IntParam, TextParam
from baserate.engine.runs.process import WorkerProcess

if TYPE_CHECKING:
    from baserate.engine.job import Job
    from baserate.engine.result import Result


@dataclass(frozen=True)
class Progress:
    id: str
    stage: str
    share: float

    def __str__(self) -> str:
        return f"{self.stage} {self.share:.0%}" if self.share else self.stage


Listener = Callable[["Progress | Result"], None]


class Runner(Protocol):
    """Its listener hears of progress and of each job's one result, from any thread."""

    def submit(self, jobs: "Iterable[Job]") -> None: ...
    def cancel(self, ids: Iterable[str]) -> None: ...
    def close(self) -> None: ...


@dataclass(frozen=True)
class Workplace:
    jobs: int | None = option("jobs", IntParam(None), "Use at most this many cores.", metavar="N")
    scheduler: str | None = option("scheduler", TextParam(None), "Run on this Dask cluster.", metavar="ADDRESS")
    time_limit: float | None = option(
        "time_limit",
        FloatParam(None, maximum=1e6),
        "Stop any fit, audit or study that takes longer.",
        metavar="SECONDS",
    )

    def warm_up(self) -> list[WorkerProcess]:
        """Start a worker now, so that it imports its libraries while the data is read."""
        return [] if self.scheduler else [WorkerProcess()]

    def open(self, listener: Listener, warm: Iterable[WorkerProcess] = ()) -> Runner:
        if self.scheduler:
            from baserate.engine.runs.cluster import Cluster

            return Cluster(self.scheduler, listener, self.time_limit)
        from baserate.engine.effort import usable_cores
        from baserate.engine.runs.pool import Pool

        return Pool(usable_cores(self.jobs), listener, warm, self.time_limit)
