import json

import numpy as np
import pytest

from baserate.engine.api import predictions, run, summary
from baserate.engine.storage import results as store

DAY = "demo/wednesday"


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
    messages = sorted(store.list_stored()[1])
    assert "newer baserate" in messages[0] and "damaged" in messages[1]


def test_a_result_that_cannot_be_stored_is_not_lost(home):
    (home / "results").touch()
    result = run(DAY, "stump")
    assert result.status == "done" and "Not stored" in result.storage_problem
