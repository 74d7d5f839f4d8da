import json
import multiprocessing
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest

from baserate.datasets import cache
from baserate.engine import api
from baserate.engine.core.parallel import usable_cores
from baserate.engine.pipeline import job as jobs
from baserate.engine.pipeline.execute import execute
from baserate.engine.results.result import Result
from baserate.engine.storage import results as store
from baserate.engine.workers.fits import fit_task, run_fits
from baserate.engine.workers.live_runs import LiveRuns
from baserate.engine.workers.pool import Pool
from baserate.engine.workers.protocol import Finished, Priority, Progress, StopRequest, Task, WorkerFailed
from helpers import cli, cli_json, endless_pids, is_gone, job, own_estimators, wait_until

DAY = "demo/wednesday"


@pytest.fixture
def mine(tmp_path, monkeypatch):
    own_estimators(tmp_path, monkeypatch)
    return tmp_path


def test_workers_give_pythons_result_and_trouble_costs_one_run(mine):
    models = ("mine:Killed", "mine:Broken", "mine:Noisy", "mine:Absent", "binlr", "rforest")
    planned = [job(DAY, model) for model in models]
    cache.clear()  # the data must then reach the workers another way
    with closing(Pool(2)) as pool:
        events = [event for _, event in run_fits(planned, pool)]
    results = {event.experiment.model: event for event in events if isinstance(event, Result)}
    assert [results[model].status for model in models] == ["failed", "failed", "done", "failed", "done", "done"]
    assert "killed" in results["mine:Killed"].reason and "no luck" in results["mine:Broken"].reason
    assert any(isinstance(event, Progress) and event.stage == "fitting" for event in events)
    for here in planned[-2:]:
        assert np.array_equal(results[here.experiment.model].done.test.scores, execute(here).done.test.scores)
        assert store.load_cached(here)

    (mine / "imported").unlink()
    assert store.load_cached(planned[2]) is None
    assert store.load(planned[2].id).status == "done" and not (mine / "imported").exists()


def test_cancel_ends_the_process_and_jobs_caps_the_workers(mine):
    events = queue.SimpleQueue()
    pool = Pool(1)
    endless, quick = fit_task(job(DAY, "mine:Endless")), fit_task(job(DAY, "majority"))
    try:
        pool.submit([endless, quick], lambda task, event: isinstance(event, Finished) and events.put(event))
        (pid,) = wait_until(lambda: endless_pids(mine))
        assert events.empty()
        pool.cancel([endless])
        assert [events.get(timeout=120).status for _ in range(2)] == ["cancelled", "done"]
        wait_until(lambda: is_gone(pid))
    finally:
        pool.close()


@pytest.mark.parametrize(
    ("model", "processes", "number"),
    [
        ("Endless", 1, signal.SIGKILL),
        ("HoldsTheGil", 1, signal.SIGKILL),
        ("Parallel", 2, signal.SIGKILL),
        ("Parallel", 2, signal.SIGINT),
    ],
)
def test_no_process_outlives_the_command(mine, model, processes, number):
    command = [Path(sys.executable).with_name("baserate"), "run", DAY, "--model", f"mine:{model}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as parent:
        wait_until(lambda: len(endless_pids(mine)) == processes)
        descendants = [child.pid for child in psutil.Process(parent.pid).children(recursive=True)]
        parent.send_signal(number)
    assert set(endless_pids(mine)) < set(descendants)
    wait_until(lambda: all(map(is_gone, descendants)), 20)


def test_cancelling_stops_an_estimators_processes_and_removes_their_copy_of_the_data(mine):
    task = fit_task(job(DAY, "mine:Parallel"))
    with closing(Pool(1)) as pool:
        pool.submit([task], lambda task, event: None)
        wait_until(lambda: len(endless_pids(mine)) == 2)
        folder = Path((mine / "joblib-folder").read_text())
        assert list(folder.rglob("*.pkl"))
        pool.cancel([task])
        wait_until(lambda: all(map(is_gone, endless_pids(mine))) and not folder.exists(), 20)


def test_a_death_is_reported_by_its_cause(mine):
    expected = {
        "Exits": "called sys.exit(3)",
        "Greedy": "not enough memory",
        "ExitsAtOnce": "exited with status 4",
        "Crashes": "Segmentation fault",
    }
    printed = cli_json("run", DAY, "--model", ",".join(f"mine:{name}" for name in expected), status=1, workers=True)
    for run, cause in zip(printed, expected.values(), strict=True):
        assert cause in run["reason"] and ("memory" in run["reason"]) == ("memory" in cause)
    wait_until(lambda: all(map(is_gone, endless_pids(mine))), 20)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_log_on_a_full_disk_does_not_hide_the_cause(mine, monkeypatch):
    monkeypatch.setattr("baserate.engine.workers.process._open_log", partial(Path("/dev/full").open, "wb"))
    broken, noisy, fine = cli_json(
        "run", DAY, "--model", "mine:Broken,mine:Noisy,stump", "--jobs", 1, status=1, workers=True
    )
    assert broken["reason"] == "ValueError: no luck" and fine["status"] == "done"
    assert "No space left" in noisy["reason"]


def test_the_time_limit_stops_an_audit_and_keeps_the_finished_checks(mine):
    printed = cli("audit", DAY, "--model", "mine:EndlessAfterOneFit", "--time-limit", 8, "--json", status=1)
    assert "Stopped at the time limit of 8 s." in printed.stderr
    outcomes = [check["outcome"] for check in json.loads(printed.stdout)["checks"]]
    assert "skipped" in outcomes and "clear" in outcomes
    wait_until(lambda: all(map(is_gone, endless_pids(mine))), 20)


def test_python_takes_a_time_limit_too(mine):
    assert api.run(DAY, "mine:Endless", time_limit=1).reason == "Stopped at the time limit of 1 s."


def test_a_background_task_is_paused_for_a_fit_and_both_keep_to_the_cores(mine):
    background = replace(fit_task(job(DAY, "mine:Endless")), priority=Priority.BACKGROUND)
    with closing(Pool(1)) as pool:
        pool.submit([background], lambda task, event: None)
        (pid,) = wait_until(lambda: endless_pids(mine))
        states = {
            psutil.Process(pid).status()
            for _, event in run_fits([job(DAY, "stump")], pool)
            if getattr(event, "stage", "") == "preparing"
        }
        assert states == {psutil.STATUS_STOPPED}
        wait_until(lambda: psutil.Process(pid).status() == psutil.STATUS_SLEEPING)


def test_a_generator_stops_at_its_next_value_and_its_worker_lives_on():
    process_id, endless = Task("os:getpid", {}), Task("itertools:count", {}, is_generator=True)
    with closing(Pool(1)) as pool:

        def worker_pid():
            return list(pool.events([process_id]))[-1][1].value

        before, stop, values = worker_pid(), StopRequest(), []
        for value in pool.stream(endless, stop):
            stop.after_current.set()
            values += [value] if isinstance(value, int) else []
        assert values == list(range(len(values))) != [] and worker_pid() == before
        with pytest.raises(WorkerFailed, match="TypeError"):
            list(pool.stream(Task("itertools:count", {"wrong": 1}, is_generator=True)))


def test_a_preview_overtakes_a_long_run_and_the_full_result_replaces_it(mine, monkeypatch):
    monkeypatch.setattr(jobs, "LARGE_ROWS", 1_000)
    seen, lock = [], threading.Lock()

    def changed(finished):
        with lock:
            seen.extend(run.shown.marks for run in comparison.runs if run.shown and run.shown.marks not in seen)

    pool = Pool(1)
    comparison = LiveRuns(pool, changed)
    endless, quick = fit_task(job("demo/all", "mine:Endless")), job("demo/all", "binlr")
    try:
        pool.submit([endless], lambda task, event: None)
        (pid,) = wait_until(lambda: endless_pids(mine))
        comparison.set_jobs([quick])
        assert psutil.Process(pid).status() in (psutil.STATUS_STOPPED, psutil.STATUS_RUNNING)
        wait_until(lambda: seen)
        wait_until(lambda: psutil.Process(pid).status() == psutil.STATUS_SLEEPING)
        preview = comparison.runs[0].shown
        assert preview.done.trained_by_class.sum() == jobs.PREVIEW_ROWS
        pool.cancel([endless])
        wait_until(lambda: len(seen) == 2)
    finally:
        pool.close()
    assert seen == [["simulated", "preview"], ["simulated"]]
    assert [listed.result.id for listed in store.list_stored()[0]] == [quick.id]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_affinity_and_jobs_limit_the_cores():
    allowed = os.sched_getaffinity(0)
    assert usable_cores(1) == 1 and usable_cores(10**6) <= len(allowed)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert usable_cores() == 1
    finally:
        os.sched_setaffinity(0, allowed)


EDITED_MODEL = """
from sklearn.dummy import DummyClassifier

class Model(DummyClassifier):
    def fit(self, X, y):
        raise ValueError({!r})
"""


def test_a_warm_worker_runs_an_edited_model_as_it_is_now(mine):
    with closing(Pool(1)) as pool:
        for version in ("first", "the second"):
            (mine / "rewritten.py").write_text(EDITED_MODEL.format(version))
            *_, (_, result) = run_fits([job(DAY, "rewritten:Model")], pool)
            assert result.reason == f"ValueError: {version}"


@pytest.mark.parametrize("time_limit", [None, 60])
def test_jobs_binds_an_external_estimator_wherever_the_caller_found_it(tmp_path, monkeypatch, time_limit):
    cores = "(joblib.cpu_count(), max(pool['num_threads'] for pool in threadpoolctl.threadpool_info()))"
    module = f"counts_cores_{time_limit}"
    (tmp_path / f"{module}.py").write_text("import joblib, threadpoolctl" + EDITED_MODEL.replace("{!r}", cores))
    monkeypatch.syspath_prepend(tmp_path)
    assert api.run(DAY, f"{module}:Model", jobs=1, time_limit=time_limit).reason == "ValueError: (1, 1)"


def test_a_worker_that_is_killed_as_it_finishes_gets_no_further_task(monkeypatch):
    load = pickle.load

    def slowly(pipe):
        event = load(pipe)
        if getattr(event, "value", None) == "slow":
            time.sleep(1.5)
        return event

    monkeypatch.setattr(pickle, "load", slowly)
    tasks = [Task("builtins:str", {"object": text}) for text in ("slow", "quick")]
    with closing(Pool(1, time_limit=1)) as pool:
        assert [event.value for _, event in pool.events(tasks) if isinstance(event, Finished)] == ["slow", "quick"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_of_the_caller_does_not_keep_a_worker_waiting():
    pool, child = Pool(1), multiprocessing.get_context("fork").Process(target=time.sleep, args=(60,))
    pool.start()
    child.start()
    try:
        pool.close()
        assert child.is_alive()
    finally:
        child.kill()
