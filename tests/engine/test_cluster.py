import asyncio
import json
import os
import queue
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from baserate.datasets.source import Source
from baserate.engine.execute import execute
from baserate.engine.experiment import Experiment
from baserate.engine.result import Result
from baserate.engine.runs import cluster, store
from baserate.engine.runs.workplace import Workplace
from baserate.tui.app import Baserate
from baserate.tui.choices import Choices
from driving import Driver
from helpers import cli, endless_pids, is_gone, job, own_estimators, wait_until

distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
DAY = "demo/wednesday"


@pytest.fixture
def address(tmp_path, monkeypatch):
    """A real scheduler and two workers on loopback. The workers have a home of their own."""
    own_estimators(tmp_path, monkeypatch)
    dask, contact = str(Path(sys.executable).with_name("dask")), tmp_path / "scheduler.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", contact]
    worker = [dask, "worker", *local, "--nthreads", "1", "--no-nanny"]
    environment = os.environ | {"BASERATE_HOME": str(tmp_path / "far")}
    processes = [
        subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)
        for command in ([dask, "scheduler", *local, "--port", "0"], worker, worker)
    ]
    try:
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_results_equal_local_ones_and_a_killed_worker_loses_nothing(address, tmp_path):
    results = queue.SimpleQueue()
    runner = Workplace(scheduler=address).open(lambda event: isinstance(event, Result) and results.put(event))
    endless, planned = job(DAY, "mine:Endless"), [job(DAY, model) for model in ("binlr", "lightgbm", "rforest", "knn")]
    try:
        runner.submit([endless, *planned])
        (pid,) = wait_until(lambda: endless_pids(tmp_path))
        psutil.Process(pid).parent().kill()
        wait_until(lambda: len(endless_pids(tmp_path)) == 2 and is_gone(pid))  # started again on the other worker
        runner.cancel([endless.id])
        finished = {result.id: result for result in (results.get(timeout=120) for _ in range(5))}
        wait_until(lambda: all(map(is_gone, endless_pids(tmp_path))), 20)
    finally:
        runner.close()
    assert finished[endless.id].status == "cancelled"
    for here in planned:
        assert np.array_equal(finished[here.id].done.test.scores, execute(here).done.test.scores)
        assert store.recall(here)
    assert {path.name for path in (tmp_path / "far").iterdir()} == {"logs"}


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:1", "what://127.0.0.1:1"])
def test_an_unreachable_scheduler_is_a_clear_error(monkeypatch, address):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    assert "No Dask scheduler answers" in cli("run", DAY, "--scheduler", address, status=2).stderr


def test_the_app_runs_on_the_cluster(address, tmp_path, home):
    async def journey():
        app = Baserate(Choices(Experiment(Source(DAY)), ("binlr",), ("log",)), workplace=Workplace(scheduler=address))
        async with app.run_test() as pilot:
            driver = Driver(pilot)
            await driver.settle()
            return driver.words

    assert "true alarms" in asyncio.run(journey())
    assert (tmp_path / "far/logs").exists() and not (home / "logs").exists()
