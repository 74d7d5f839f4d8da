"""One worker process, as its parent sees it. Light to import, so workers can start warming at once.

It is a fresh interpreter on a pair of pipes. Forking hangs once polars has run, and multiprocessing's
own spawn fails inside a running Textual app and re-imports the user's script.
"""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from baserate.datasets.home import log_folder, make_folder, open_private

_LOG_BYTES = 1 << 20
_ONE_THREAD = ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")


def log_file() -> Path:
    return log_folder() / "workers.log"


def why_it_died(status: int) -> str:
    if status == -getattr(signal, "SIGKILL", 9):
        return "The worker was killed, most likely for lack of memory. Try a row budget (--rows)."
    return f"The worker crashed with status {status}. See {log_file()}."


def send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)  # between our own processes; never a file
    pipe.flush()


def _open_log() -> IO[bytes]:
    try:
        make_folder(log_folder())
        is_full = log_file().exists() and log_file().stat().st_size > _LOG_BYTES
        return open_private(log_file(), "wb" if is_full else "ab")
    except OSError:
        return Path(os.devnull).open("wb")


class WorkerProcess:
    def __init__(self) -> None:
        self.datasets: set[str] = set()  # fingerprints of those that it holds
        self.is_paused = False
        with _open_log() as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "baserate.engine.runs.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | dict.fromkeys(_ONE_THREAD, "1"),
                process_group=0,  # Ctrl+C is the parent's to handle; and a paused orphan gets a hang-up
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send(self, message: object) -> None:
        assert self._process.stdin
        send(self._process.stdin, message)

    def receive(self) -> Any:
        assert self._process.stdout
        return pickle.load(self._process.stdout)

    def pause(self, paused: bool) -> None:
        import psutil

        if paused == self.is_paused:
            return
        self.is_paused = paused
        with suppress(psutil.Error):
            process = psutil.Process(self._process.pid)
            process.suspend() if paused else process.resume()

    def kill(self) -> None:
        self._process.kill()

    def bury(self) -> int:
        """End the process, free its pipes and give its exit status."""
        self._process.kill()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()
        return self._process.wait()
