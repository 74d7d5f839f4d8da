"""One worker process, as its parent sees it. Light to import, so that a worker can start importing at once.

It is a fresh interpreter on a pair of pipes. Forking hangs once polars has run, and multiprocessing's
own spawn fails inside a running Textual app and re-imports the user's script.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO
from uuid import uuid4
from weakref import WeakSet

from baserate.datasets.common.paths import log_folder, make_folder, open_private
from baserate.engine.core.failures import USE_FEWER_ROWS, type_and_message
from baserate.engine.workers.protocol import Finished, Output, Progress
lazy from baserate.engine.workers.message import TaskMessage

STOP_AFTER_CURRENT = None  # the message that asks for it
PARENT_PATH = "BASERATE_PARENT_PATH"  # so that a worker finds any estimator that its parent can import
_MAX_LOG_BYTES = 1 << 20
_THREAD_VARIABLES = ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")
_CLOCK_TICK_SECONDS = 0.05
_SECONDS_TO_EXIT = 5  # from closing its pipe


class WorkerDied(Exception):
    """A worker's last message, if it cannot go on."""


def log_file() -> Path:
    return log_folder() / "workers.log"


def send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)  # between our own processes; never a file
    pipe.flush()


def describe_exit(status: int) -> str:
    """Explain an exit status, which is negative if a signal ended the process."""
    if status >= 0:
        return f"The worker exited with status {status} before it had finished. See {log_file()}."
    if -status == signal.SIGKILL:
        return f"The worker was killed from outside, as happens when memory runs out. {USE_FEWER_ROWS}"
    if -status == signal.SIGBUS:
        return "The worker could not reach a mapped file (bus error). Its disk may be full, or the file cut short."
    return f"The worker was ended by signal {-status} ({signal.strsignal(-status)}). See {log_file()}."


def _open_log() -> IO[bytes]:
    try:
        make_folder(log_folder())
        is_full = log_file().exists() and log_file().stat().st_size > _MAX_LOG_BYTES
        return open_private(log_file(), "wb" if is_full else "ab")
    except OSError:
        return Path(os.devnull).open("wb")


def _name_joblib_folder() -> str:
    """joblib copies the training rows to a folder for its own processes, and cannot remove it once it is killed."""
    shared_memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    parent = os.environ.get("JOBLIB_TEMP_FOLDER") or shared_memory or tempfile.gettempdir()
    return str(Path(parent, f"baserate-{uuid4().hex}"))


class WorkerProcess:
    """The worker leads a process group, so that pausing or killing it reaches an estimator's own processes too."""

    def __init__(self, niceness: int = 0) -> None:
        """`niceness` is added to this process's own."""
        self.is_paused = False
        self.affinity = ""  # of its last task
        self._datasets: set[str] = set()  # fingerprints of those that it holds
        joblib_folder = _name_joblib_folder()
        environment = dict.fromkeys(_THREAD_VARIABLES, "1")
        environment |= {"JOBLIB_TEMP_FOLDER": joblib_folder, PARENT_PATH: os.pathsep.join(sys.path)}
        with _open_log() as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "baserate.engine.workers.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | environment,
                process_group=0,  # which also leaves Ctrl+C to the parent
            )
            if niceness:
                with suppress(OSError):  # it has died already, which its first task reports
                    os.setpriority(os.PRIO_PROCESS, self._process.pid, os.nice(0) + niceness)
            script = Path(__file__).with_name("watchdog.py")
            self._watchdog = subprocess.Popen(
                [sys.executable, "-I", "-S", script, str(self._process.pid), joblib_folder],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                process_group=0,
            )
        _workers.add(self)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(
        self, message: TaskMessage, on_event: Callable[[Progress | Output], None], time_limit: float | None
    ) -> Finished:
        """Send a task and wait for its end. If the worker dies or takes too long, it is reaped and the task fails."""
        assert self._process.stdout
        clock = _Clock(self, time_limit)
        try:
            with suppress(BrokenPipeError):  # it has died, and its last message may say why
                self._send(message.lightened(self._datasets))
            self._datasets = set(message.datasets)
            while True:
                event = pickle.load(self._process.stdout)
                if isinstance(event, Finished):
                    clock.stop()
                    if clock.has_expired:  # it was killed just as it finished, and must not get another task
                        self.reap()
                    return event
                if isinstance(event, WorkerDied):
                    self.reap()
                    return Finished("failed", f"The worker failed: {event}")
                clock.start()  # at the first event, so that the worker's imports do not count
                on_event(event)
        except EOFError, OSError, pickle.UnpicklingError:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_SECONDS_TO_EXIT)  # killing it first would hide its own exit status
            status = self.reap()
        except Exception as error:  # whoever waits for the task must still be told
            self.reap()
            return Finished("failed", type_and_message(error))
        finally:
            clock.stop()
        if clock.has_expired:
            return Finished("failed", f"Stopped at the time limit of {time_limit:g} s.")
        return Finished("failed", describe_exit(status))

    def stop_after_current(self) -> None:
        with suppress(OSError, ValueError):  # it has died meanwhile
            self._send(STOP_AFTER_CURRENT)

    def pause(self, paused: bool) -> None:
        if paused != self.is_paused:
            self.is_paused = paused
            self._signal(signal.SIGSTOP if paused else signal.SIGCONT)

    def kill(self) -> None:
        self._signal(signal.SIGKILL)

    def reap(self) -> int:
        """Kill the process group, free the pipes, and return the worker's exit status."""
        self.kill()
        for pipe in (self._watchdog.stdin, self._process.stdin, self._process.stdout):
            assert pipe
            with suppress(OSError):
                pipe.close()
        self._watchdog.wait()
        return self._process.wait()

    def release_in_forked_child(self) -> None:
        """A forked copy of the parent must not hold the pipes, or the watchdog would not see the parent end."""
        with Path(os.devnull).open("wb") as null:
            for pipe in (self._watchdog.stdin, self._process.stdin):
                if pipe and not pipe.closed:
                    os.dup2(null.fileno(), pipe.fileno(), inheritable=False)

    def _send(self, message: object) -> None:
        assert self._process.stdin
        send(self._process.stdin, pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def _signal(self, number: int) -> None:
        if self._watchdog.returncode is None:  # after reaping, the group's number may belong to someone else
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, number)


def _after_fork_in_child() -> None:
    for worker in _workers:
        worker.release_in_forked_child()


_workers: WeakSet[WorkerProcess] = WeakSet()
os.register_at_fork(after_in_child=_after_fork_in_child)


class _Clock:
    """Kills a worker at the time limit. Time while it is paused does not count."""

    def __init__(self, worker: WorkerProcess, seconds: float | None) -> None:
        self._worker, self._seconds_left = worker, seconds or 0.0
        self._is_pending, self._stopped = bool(seconds), threading.Event()
        self._thread = threading.Thread(target=self._count_down, daemon=True)
        self.has_expired = False

    def start(self) -> None:
        if self._is_pending:
            self._is_pending = False
            self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join()

    def _count_down(self) -> None:
        while not self._stopped.wait(_CLOCK_TICK_SECONDS):
            if not self._worker.is_paused:
                self._seconds_left -= _CLOCK_TICK_SECONDS
            if self._seconds_left <= 0:
                self.has_expired = True
                self._worker.kill()
                return
