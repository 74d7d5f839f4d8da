"""A small process that kills a worker's process group when the worker's parent ends, however that ends.

The worker cannot do this itself, since an estimator may hold the GIL for hours. Run as a script, without site
packages, as `watchdog.py GROUP FOLDER`.
"""

import os
import shutil
import signal
import sys
from contextlib import suppress

if __name__ == "__main__":
    group, temporary_folder = int(sys.argv[1]), sys.argv[2]
    sys.stdin.read()  # returns when the parent closes this pipe or dies
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)
    shutil.rmtree(temporary_folder, ignore_errors=True)
