"""Small tables and short cuts that many tests use."""

import json
import time
from datetime import datetime, timedelta
from unittest.mock import patch

import numpy as np
import polars as pl
import psutil
from click.testing import CliRunner

from baserate.cli.main import baserate
from baserate.datasets.load import load
from baserate.datasets.source import Source
from baserate.engine.core.experiment import Experiment
from baserate.engine.pipeline.job import plan
from baserate.engine.studies.runner import StudyRunner, StudyState
from baserate.engine.studies.study import StudySettings, find_study
from baserate.engine.workers.config import ExecutorConfig
from baserate.engine.workers.executor import InProcess

HOSTILE = [
    "[bold]x[/s]",
    "\x1b[31mred\x1b]0;title\x07",
    "=cmd|' /C calc'!A0",
    "<script>alert(1)</script>",
    "攻撃 $x_1%&#",
]


def table(rows=300, seed=0, classes=("benign", "dos", "scan")):
    """Overlapping classes, with a category, a time and an address."""
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.r_[np.zeros(rows // 2, int), 1 + np.arange(rows - rows // 2) % (len(classes) - 1)])
    return pl.DataFrame(
        {
            "timestamp": [datetime(2024, 3, 13, 9) + timedelta(seconds=37 * row) for row in range(rows)],
            "src_ip": [f"10.0.0.{host}" for host in rng.integers(1, 9, rows)],
            "size": np.round(np.exp(rng.normal(7 + codes, 1))).astype(int),
            "rate": np.round(rng.normal(codes * 1.5, 1), 4),
            "proto": rng.choice(["tcp", "udp"], rows),
            "label": np.array(classes)[codes],
        }
    )


def saved(frame, path):
    frame.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
    return path


def contents(dataset):
    """All that a result depends on, whatever the columns are called."""
    columns = dataset.table[dataset.columns("feature", "identifier")].fill_nan(None)
    labels = [dataset.classes[code].lower() for code in dataset.labels]
    return labels, columns.rows(), [role for role in dataset.roles.values() if role != "metadata"]


def job(data, model="dtree", scaler="standard", test_on=None, **choices):
    source, other = (name if isinstance(name, Source | None) else Source(str(name)) for name in (data, test_on))
    return plan(Experiment(source, model, scaler, test_on=other, **choices), load(source), other and load(other))


def cli(*arguments, status=0, workers=False):
    """Run a command. A worker takes seconds to start, so fits run in this process unless they need one."""
    usual = ExecutorConfig.executor

    def executor(config):
        return usual(config) if workers or config.time_limit or config.scheduler else InProcess(config.jobs)

    with patch.object(ExecutorConfig, "executor", executor):
        result = CliRunner().invoke(baserate, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def cli_json(*arguments, **options):
    def refuse(constant):
        raise AssertionError(f"{constant} is not strict JSON")

    return json.loads(cli(*arguments, "--json", **options).stdout, parse_constant=refuse)


def wait_until(condition, seconds=75):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


def own_estimators(folder, monkeypatch):
    """A user's module `mine` in the working folder, with estimators that misbehave on purpose."""
    (folder / "mine.py").write_text(
        """
import ctypes, multiprocessing, sys
import joblib, numpy
import os, pathlib, signal, time
from sklearn.naive_bayes import GaussianNB
pathlib.Path("imported").touch()

class Fine(GaussianNB): ...

class Noisy(GaussianNB):
    def fit(self, X, y):
        print("chatter"); os.write(1, b"more chatter")
        return super().fit(X, y)

class Endless(GaussianNB):
    def fit(self, X, y):
        pathlib.Path(f"pid-{os.getpid()}").touch()
        time.sleep(600)

class Killed(GaussianNB):
    def fit(self, X, y):
        os.kill(os.getpid(), signal.SIGKILL)

def sleep_for_long(_):
    pathlib.Path(f"pid-{os.getpid()}").touch()
    time.sleep(600)

class Parallel(GaussianNB):
    def fit(self, X, y):
        pathlib.Path("joblib-folder").write_text(os.environ["JOBLIB_TEMP_FOLDER"])
        joblib.Parallel(2)(joblib.delayed(sleep_for_long)(numpy.zeros(500_000)) for _ in range(2))

class HoldsTheGil(GaussianNB):
    def fit(self, X, y):
        pathlib.Path(f"pid-{os.getpid()}").touch()
        ctypes.PyDLL(None).sleep(600)

class EndlessAfterOneFit(GaussianNB):
    def fit(self, X, y):
        if pathlib.Path("fitted").exists():
            sleep_for_long(None)
        pathlib.Path("fitted").touch()
        return super().fit(X, y)

class Exits(GaussianNB):
    def fit(self, X, y):
        sys.exit(3)

class ExitsAtOnce(GaussianNB):
    def fit(self, X, y):
        multiprocessing.get_context("fork").Process(target=sleep_for_long, args=(None,)).start()
        os._exit(4)

class Crashes(GaussianNB):
    def fit(self, X, y):
        os.kill(os.getpid(), signal.SIGSEGV)

class Greedy(GaussianNB):
    def fit(self, X, y):
        numpy.empty(2**60, "u1")

class Broken(GaussianNB):
    def fit(self, X, y):
        raise ValueError("no luck")
"""
    )
    monkeypatch.chdir(folder)


def endless_pids(folder):
    return [int(path.name.removeprefix("pid-")) for path in folder.glob("pid-*")]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def study_settings(name, source=None, **options):
    return StudySettings(source or Source(""), find_study(name).defaults | options)


def study_pages(name, source=None, **options):
    """A study's finished pages by title, without the cost of a worker."""
    state = StudyState(find_study(name), study_settings(name, source, **options))
    for event in StudyRunner(state.study, InProcess(None)).run(state.settings):
        state.update(event)
    return state.pages
