"""Scoring new rows that need no labels."""

import numpy as np
import polars as pl
import pytest
from traffic import network

from baserate.engine import api
from baserate.engine.storage import results as store
from captures import saved_capture
from helpers import HOSTILE, cli, cli_json, saved

FRAME = network(3_000).with_columns(proto=pl.Series(["tcp", "udp", "icmp"] * 1_000))


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("lightgbm", {}),
        ("binlr", {"task": "multiclass", "calibrate": "sigmoid"}),
        ("dtree", {"select": 1, "split": "grouped"}),
        ("sklearn.ensemble:IsolationForest", {}),
    ],
)
def test_the_runs_own_test_rows_get_the_runs_scores_and_decisions(model, options):
    rows = api.predictions(api.run(FRAME, model, **options), target_fpr=0.05)
    is_test = rows["part"] == "test"
    new = FRAME.filter(is_test).drop("label").reverse().select(FRAME.columns[::-1][:1] + FRAME.columns[:-2])
    predicted = api.predict(FRAME, new, model, target_fpr=0.05, **options).rows.reverse()
    assert predicted["score"].to_numpy() == pytest.approx(rows.filter(is_test)["score"].to_numpy())
    assert predicted["predicted"].to_list() == rows.filter(is_test)["predicted"].to_list()


def test_the_command_writes_every_row_and_calls_nothing_false(tmp_path):
    data, out = saved(FRAME, tmp_path / "a.csv"), tmp_path / "out.csv"
    labels, hosts = pl.Series(["dos", None, "?"] * 200), pl.Series([HOSTILE[2]] + ["10.0.0.1"] * 599)
    new = saved(network(600, 1).with_columns(proto=pl.lit("sctp"), label=labels, src_ip=hosts), tmp_path / "new.csv")
    arguments = ("predict", data, "--on", new, "--model", "binlr")
    assert "false" not in cli(*arguments, "--out", out).output.replace(str(tmp_path), "").lower()
    summary, rows = cli_json(*arguments), pl.read_csv(out)
    assert rows.columns == ["row", "timestamp", "src_ip", "dst_ip", "label", "score", "predicted", "alert"]
    assert (len(rows), rows["src_ip"][0]) == (600, f"'{HOSTILE[2]}")
    assert summary["threshold"] == api.summary(api.run(data, "binlr"))["leading_point"]["threshold"]
    assert (rows["predicted"] == (rows["score"] >= summary["threshold"])).all()
    assert (summary["alerts"]["count"], summary["alerts"]["false"]) == (rows["alert"].max(), None)
    assert (rows["alert"].is_not_null() == (rows["predicted"] == 1)).all()
    assert len(store.list_stored()[0]) == 1  # the run above, and no prediction
    assert cli_json(*arguments, "--all-benign")["alerts"]["false"] == summary["alerts"]["count"]
    assert "exists" in cli(*arguments, "--out", out, status=2).output
    cli(*arguments, "--out", new, "--force", status=2)


def test_the_shift_is_the_usual_on_like_traffic_and_names_a_moved_column():
    like = network(3_000, 1).filter(pl.col("label") == "benign").with_columns(proto=pl.lit("tcp"))
    assert api.predict(FRAME, like, "binlr").summary()["shift"]["share_far"] == pytest.approx(0.05, abs=0.03)
    shift = api.predict(FRAME.drop("proto"), like.with_columns(pl.col("rate") + 50), "binlr").summary()["shift"]
    assert (shift["share_far"], shift["columns"][0]["name"], shift["columns"][0]["distance"]) == (1, "rate", 1)


def test_new_rows_need_every_column_but_no_times_and_no_values():
    new = FRAME.head(50).drop("label")
    with pytest.raises(api.InputError, match="lacks columns that the model needs: rate"):
        api.predict(FRAME, new.drop("rate"), "binlr")
    with pytest.raises(api.InputError, match="text in the other: rate"):
        api.predict(FRAME, new.with_columns(rate=pl.col("proto")), "binlr")
    prediction = api.predict(FRAME, new.drop("timestamp").with_columns(proto=None, rate=None), "binlr")
    assert prediction.alerts is None
    assert np.isfinite(prediction.rows["score"].to_numpy()).all()
    assert len(api.predict(FRAME, new.head(1), "binlr").rows) == 1


def test_a_capture_is_read_as_the_model_needs_it(data, tmp_path):
    capture, flows = data / "captures" / "webex.pcap", data / "cicids2017-improved" / "friday.csv"
    prediction = api.predict(flows, capture, "binlr")
    assert prediction.rows["score"].equals(api.predict(flows, api.flows(capture), "binlr").rows["score"])
    assert prediction.alerts["rows"].sum() == prediction.summary()["flagged"]
    with pytest.raises(api.InputError, match="cicids2017-improved"):
        api.predict(data / "cicids2017-uniform.csv", capture, "binlr")
    packets = api.predict(capture, saved_capture(tmp_path / "lab.pcap"), "boxplot")
    assert (len(packets.rows), packets.summary()["alerts"]["by_address"]) == (400, True)
