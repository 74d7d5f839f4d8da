import json
import os
import queue
import subprocess
import sys
import threading

import numpy as np
import psutil
import pytest

from baserate.datasets import cache
from baserate.engine import job as jobs
from baserate.engine.api import predictions, run, summary
from baserate.engine.effort import usable_cores
from baserate.engine.execute import execute
from baserate.engine.result import Result
from baserate.engine.runs import store
from baserate.engine.runs.batch import run_all
from baserate.engine.runs.comparison import Comparison
from baserate.engine.runs.pool import Pool
from baserate.engine.runs.workplace import Progress, Workplace
from helpers import endless_pids, is_gone, job, own_estimators, wait_until

DAY = "demo/wednesday"


@pytest.fixture
def mine(tmp_path, monkeypatch):
    own_estimators(tmp_path, monkeypatch)
    return tmp_path


def test_a_stored_result_comes_back_whole():
    first = run(DAY, "binlr", task="multiclass", test_on="demo/tuesday", hold_out="Heartbleed", rows=2_000)
    again = store.load(first.id[:6])
    assert again.experiment == first.experiment
    assert summary(again) == summary(first) and predictions(again).equals(predictions(first))
    assert (
        run(DAY, "binlr", task="multiclass", test_on="demo/tuesday", hold_out="Heartbleed", rows=2_000).finished
        == first.finished
    )


def test_a_damaged_result_is_run_again():
    first = run(DAY, "stump")
    path = store.find(first.id)
    whole = path.read_bytes()
    for damaged in (b"", whole[:100], whole[:-200], whole[:50_000] + b"!!" + whole[50_002:]):
        path.write_bytes(damaged)
        with pytest.raises(store.Unreadable, match="damaged"):
            store.load(first.id)
        assert summary(run(DAY, "stump"))["metrics"] == summary(first)["metrics"]


def test_a_pickle_or_a_newer_format_is_not_opened(home):
    (home / "results").mkdir()
    np.savez(home / "results/aa.npz", header=np.array([{"format": 1}], object))
    np.savez(home / "results/bb.npz", header=np.frombuffer(json.dumps({"format": 99}).encode(), np.uint8))
    messages = sorted(store.listing()[1])
    assert "newer baserate" in messages[0] and "damaged" in messages[1]


def test_a_result_that_cannot_be_stored_is_not_lost(home):
    (home / "results").touch()
    result = run(DAY, "stump")
    assert result.status == "done" and "Not stored" in result.storage_problem


def test_workers_give_pythons_result_and_trouble_costs_one_run(mine):
    models = ("mine:Killed", "mine:Broken", "mine:Noisy", "mine:Absent", "binlr", "rforest")
    planned = [job(DAY, model) for model in models]
    cache.clear()  # the data must then reach the workers another way
    events = list(run_all(planned, Workplace(2)))
    results = {event.experiment.model: event for event in events if isinstance(event, Result)}
    assert [results[model].status for model in models] == ["failed", "failed", "done", "failed", "done", "done"]
    assert "killed" in results["mine:Killed"].reason and "no luck" in results["mine:Broken"].reason
    assert any(isinstance(event, Progress) and event.stage == "fitting" for event in events)
    for here in planned[-2:]:
        assert np.array_equal(results[here.experiment.model].done.test.scores, execute(here).done.test.scores)
        assert store.recall(here)

    (mine / "imported").unlink()
    assert store.recall(planned[2]) is None
    assert store.load(planned[2].id).status == "done" and not (mine / "imported").exists()


def test_cancel_ends_the_process_and_jobs_caps_the_workers(mine):
    events = queue.SimpleQueue()
    pool = Pool(1, lambda event: isinstance(event, Result) and events.put(event))
    endless, quick = job(DAY, "mine:Endless"), job(DAY, "majority")
    try:
        pool.submit([endless, quick])
        (pid,) = wait_until(lambda: endless_pids(mine))
        assert events.empty()
        pool.cancel([endless.id])
        assert [events.get(timeout=120).status for _ in range(2)] == ["cancelled", "done"]
        wait_until(lambda: is_gone(pid))
    finally:
        pool.close()


def test_no_worker_outlives_a_killed_parent(mine):
    command = [
        sys.executable,
        "-c",
        "from baserate.cli.main import main; main()",
        "run",
        DAY,
        "--model",
        "mine:Endless",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as parent:
        (pid,) = wait_until(lambda: endless_pids(mine))
        parent.kill()
    wait_until(lambda: is_gone(pid), 20)


def test_a_preview_overtakes_a_long_run_and_the_full_result_replaces_it(mine, monkeypatch):
    monkeypatch.setattr(jobs, "LARGE_ROWS", 1_000)
    seen, lock = [], threading.Lock()

    def changed(finished):
        with lock:
            seen.extend(run.shown.marks for run in comparison.runs if run.shown and run.shown.marks not in seen)

    comparison = Comparison(Workplace(1), changed)
    endless, quick = job("demo/all", "mine:Endless"), job("demo/all", "binlr")
    try:
        comparison._runner.submit([endless])
        (pid,) = wait_until(lambda: endless_pids(mine))
        comparison.want([quick])
        assert psutil.Process(pid).status() in (psutil.STATUS_STOPPED, psutil.STATUS_RUNNING)
        wait_until(lambda: seen)
        wait_until(lambda: psutil.Process(pid).status() == psutil.STATUS_SLEEPING)
        preview = comparison.runs[0].shown
        assert preview.done.trained_by_class.sum() == jobs.PREVIEW_ROWS
        comparison._runner.cancel([endless.id])
        wait_until(lambda: len(seen) == 2)
    finally:
        comparison.close()
    assert seen == [["simulated", "preview"], ["simulated"]]
    assert [listed.result.id for listed in store.listing()[0]] == [quick.id]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_affinity_and_jobs_limit_the_cores():
    allowed = os.sched_getaffinity(0)
    assert usable_cores(1) == 1 and usable_cores(10**6) <= len(allowed)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert usable_cores() == 1
    finally:
        os.sched_setaffinity(0, allowed)
