"""Seeing one job through a worker process, on this machine or on one of a cluster."""

import pickle
import threading

from baserate.engine.job import Job, unfinished
from baserate.engine.result import Result
from baserate.engine.runs.parcel import Parcel
from baserate.engine.runs.process import WorkerProcess, why_it_died
from baserate.engine.runs.workplace import Listener, Progress

_TICK = 0.05


def attend(
    worker: WorkerProcess, job: Job, threads: int, listener: Listener, time_limit: float | None, *, stores: bool = True
) -> Result:
    """The result, or a failure if the process dies or is stopped for taking too long."""
    overdue, ended = threading.Event(), threading.Event()

    def keep_time(left: float) -> None:
        while not ended.wait(_TICK):
            left -= _TICK * (not worker.is_paused)
            if left <= 0:
                overdue.set()
                worker.kill()
                return

    clock = threading.Thread(target=keep_time, args=(time_limit,), daemon=True)
    try:
        worker.send(pickle.dumps(Parcel.pack(job, threads, stores, worker.datasets)))
        while not isinstance(reply := worker.receive(), Result):
            if time_limit and not clock.ident:  # from the first sign of life, so that imports do not count
                clock.start()
            listener(Progress(job.id, *reply))
        return reply
    except (EOFError, OSError, pickle.UnpicklingError):
        status = worker.bury()
    except Exception as error:  # whoever waits for this job must still hear of it
        worker.bury()
        return unfinished(job, "failed", f"{type(error).__name__}: {error}")
    finally:
        ended.set()
    if overdue.is_set():
        return unfinished(job, "failed", f"Stopped at the time limit of {time_limit:g} s.")
    return unfinished(job, "failed", why_it_died(status))
