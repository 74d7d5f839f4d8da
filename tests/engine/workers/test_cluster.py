import asyncio
import json
import os
import queue
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest

from baserate.datasets.source import Source
from baserate.engine import api
from baserate.engine.core.choices import Choices
from baserate.engine.core.experiment import Experiment
from baserate.engine.pipeline.execute import execute
from baserate.engine.storage import results as store
from baserate.engine.workers import cluster
from baserate.engine.workers.config import ExecutorConfig
from baserate.engine.workers.fits import fit_task, save_result
from baserate.engine.workers.protocol import Finished
from baserate.tui.app import Baserate
from driving import Driver
from helpers import cli, cli_json, endless_pids, is_gone, job, own_estimators, saved, table, wait_until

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
    executor = ExecutorConfig(scheduler=address).executor()
    endless, planned = job(DAY, "mine:Endless"), [job(DAY, model) for model in ("binlr", "lightgbm", "rforest", "knn")]
    job_of = {fit_task(each): each for each in (endless, *planned)}

    def listener(task, event):
        if isinstance(event, Finished):
            results.put(save_result(job_of[task], event))

    with closing(executor):
        executor.submit(list(job_of), listener)
        (pid,) = wait_until(lambda: endless_pids(tmp_path))
        psutil.Process(pid).parent().kill()
        wait_until(lambda: len(endless_pids(tmp_path)) == 2 and is_gone(pid))  # started again on the other worker
        executor.cancel(list(job_of)[:1])
        finished = {result.id: result for result in (results.get(timeout=120) for _ in range(5))}
        wait_until(lambda: all(map(is_gone, endless_pids(tmp_path))), 20)
    assert finished[endless.id].status == "cancelled"
    for here in planned:
        assert np.array_equal(finished[here.id].done.test.scores, execute(here).done.test.scores)
        assert store.load_cached(here)
    assert {path.name for path in (tmp_path / "far").iterdir()} == {"logs"}


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:1", "what://127.0.0.1:1"])
def test_an_unreachable_scheduler_is_a_clear_error(monkeypatch, address):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    assert "No Dask scheduler answers" in cli("run", DAY, "--scheduler", address, status=2).stderr


def test_the_app_runs_on_the_cluster(address, tmp_path, home):
    async def journey():
        app = Baserate(Choices(Experiment(Source(DAY)), ("binlr",), ("log",)), config=ExecutorConfig(scheduler=address))
        async with app.run_test() as pilot:
            driver = Driver(pilot)
            await driver.settle()
            return driver.words

    assert "true alarms" in asyncio.run(journey())
    assert (tmp_path / "far/logs").exists() and not (home / "logs").exists()


def test_audits_and_studies_run_on_the_cluster_and_equal_local_ones(address, tmp_path, home, monkeypatch):
    path = saved(table(), tmp_path / "a.csv")
    commands = [("audit", path, "--model", "dtree", "--fast"), ("study", "label-noise", path, "--runs", 2)]
    cli("run", path, "--model", "stump", "--scheduler", address)  # which the audit must count, though far away
    audit, study = (cli_json(*command, "--scheduler", address) for command in commands)
    assert not (home / "logs").exists()  # no worker ran here
    monkeypatch.setenv("BASERATE_HOME", str(tmp_path / "local"))
    api.run(path, "stump")
    assert audit["checks"] == cli_json(*commands[0])["checks"]
    assert study == cli_json(*commands[1])
    stopped = cli("study", "android", "--runs", 100, "--scheduler", address, "--time-limit", 0.3, status=1)
    assert "time limit" in stopped.stderr
