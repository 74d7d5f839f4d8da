"""Seeing one job through a worker process, on this machine or on one of a cluster."""

import pickle
import signal
import threading

from baserate.engine.job import Job
from baserate.engine.result import Result
from baserate.engine.runs.parcel import Parcel
from baserate.engine.runs.process import WorkerProcess, log_file
from baserate.engine.runs.store import unfinished
from baserate.engine.runs.workplace import Listener, Progress


def attend(
    worker: WorkerProcess, job: Job, threads: int, listener: Listener, time_limit: float | None, *, stores: bool = True
) -> Result:
    """The result, or a failure if the process dies or is stopped for taking too long."""
    overdue = threading.Event()
    timer: threading.Timer | None = None

    def stop() -> None:
        overdue.set()
        worker.kill()

    try:
        worker.send(pickle.dumps(Parcel.pack(job, threads, stores, worker.datasets)))
        while not isinstance(reply := worker.receive(), Result):
            if time_limit and not timer:  # from the first sign of life, so that imports do not count
                timer = threading.Timer(time_limit, stop)
                timer.daemon = True
                timer.start()
            listener(Progress(job.id, *reply))
        return reply
    except (EOFError, OSError, pickle.UnpicklingError):
        status = worker.bury()
    finally:
        if timer:
            timer.cancel()
    if overdue.is_set():
        return unfinished(job, "failed", f"Stopped at the time limit of {time_limit:g} s.")
    if status == -getattr(signal, "SIGKILL", 9):
        return unfinished(
            job, "failed", "The worker was killed, most likely for lack of memory. Try a row budget (--rows)."
        )
    return unfinished(job, "failed", f"The worker crashed with status {status}. See {log_file()}.")
