"""Captures as flows: the command, the Dataset, and the meeting of a model with a capture."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from baserate.datasets.errors import InputError
from baserate.datasets.kinds import FLOWS, PACKETS
from baserate.datasets.load import load, load_pair
from baserate.datasets.readers.tables.endpoints import endpoint_columns
from baserate.datasets.source import Source
from captures import NIGHT, SCAN, saved_capture
from flow_twin import SECOND
from helpers import cli, cli_json


@pytest.fixture
def capture(tmp_path):
    return saved_capture(tmp_path / "lab.pcap")


@pytest.fixture
def schedule(tmp_path):
    def write(*lines):
        (tmp_path / "schedule.csv").write_text("class,attacker,victim,start,end\n" + "".join(lines))
        return str(tmp_path / "schedule.csv")

    return write


def test_a_capture_is_packets_unless_flows_are_asked_for(capture):
    packets, flows = load(capture), load(Source(capture, flows=True))
    assert (packets.kind, len(packets), flows.kind, len(flows)) == (PACKETS, 400, FLOWS, 200)
    assert not packets.has_labels and not flows.has_labels
    assert flows.times[0] == np.datetime64("2017-07-04 04:00:00.000017")
    assert flows.table[list(endpoint_columns(flows.roles))].row(0) == ("10.0.0.66", "10.0.0.1", 2000, 80)
    with pytest.raises(InputError, match="does not take --flows"):
        load(Source("demo/monday", flows=True))


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_the_file_gives_the_same_dataset_as_the_capture(suffix, capture, schedule, tmp_path):
    out, attacks = tmp_path / f"flows{suffix}", schedule(SCAN)
    summary = cli_json("flows", capture, "--attacks", attacks, "--out", out)
    assert summary["attacks"] == [{"line": 2, "class": "scan", "rows": 25}]
    written, direct = load(out), load(Source(capture, flows=True, attacks=attacks))
    assert_frame_equal(written.table, direct.table)
    assert (written.roles, written.class_counts) == (direct.roles, {"BENIGN": 175, "scan": 25})
    assert direct.has_labels and np.array_equal(written.labels, direct.labels)
    assert load(Source(capture, attacks=attacks)).class_counts == {"benign": 350, "scan": 50}


def test_the_command_loses_nothing(capture, schedule, tmp_path):
    out = tmp_path / "flows.csv"
    assert "200 flows" in cli("flows", capture, "--out", out).stdout
    content, late = out.read_bytes(), schedule(SCAN.replace(" 04:", " 06:"))
    for arguments, message in [
        ([capture, "--out", out], "add --force"),
        ([capture, "--out", out, "--force", "--attacks", late], "may be UTC+02:00"),
        ([capture, "--out", late, "--force", "--attacks", late], "is input data"),
        ([capture, "--out", tmp_path / "flows.txt"], "must end in .csv or .parquet"),
        ([late, "--out", out, "--force"], "is not a capture"),
        ([capture, "--out", out, "--force", "--attacks", late, "--attack-from", 3], "not both"),
    ]:
        assert message in cli("flows", *arguments, status=2).stderr
    assert out.read_bytes() == content
    assert sorted(path.name for path in tmp_path.iterdir()) == ["flows.csv", "lab.pcap", "schedule.csv"]
    message = cli("inspect", out, status=2).stderr
    assert "--attacks" in message and "predict" in message


def test_a_labs_folder_holds_rotated_captures_the_schedule_and_the_output(capture, schedule, tmp_path):
    saved_capture(tmp_path / "lab.pcap1", NIGHT + 86_400 * SECOND)
    for _ in range(2):
        summary = cli_json(
            "flows", tmp_path, "--attacks", schedule(SCAN), "--out", tmp_path / "labelled.csv", "--force"
        )
        assert (summary["files"], summary["flows"]) == (["lab.pcap", "lab.pcap1"], 400)


def test_a_model_of_flows_meets_a_capture_as_flows(capture, schedule, tmp_path):
    attacks, own = schedule(SCAN), tmp_path / "own.csv"
    cli("flows", capture, "--attacks", attacks, "--out", own)
    pl.read_csv(own).rename({"Label": "truth_"}).write_csv(own)
    data = Source(str(own), label="truth_", attacks=attacks)
    dataset, test_dataset = load_pair(data, data.for_test_data(capture))
    assert (dataset.schedule, test_dataset.kind, test_dataset.attack_rows) == ([], FLOWS, 25)
    printed = cli("run", own, "--label", "truth_", "--test-on", capture, "--attacks", attacks, "--model", "majority")
    assert "lab.pcap, rows matched: line 2 (scan) 25." in printed.stderr
    assert (
        "every row counts as benign"
        in cli("run", own, "--label", "truth_", "--test-on", capture, "--model", "majority").stderr
    )


def test_one_schedule_labels_two_days(capture, schedule, tmp_path):
    next_day = saved_capture(tmp_path / "next.pcap", NIGHT + 86_400 * SECOND)
    data = Source(capture, flows=True, attacks=schedule(SCAN, SCAN.replace("-04", "-05").replace("01:39", "00:39")))
    assert [each.attack_rows for each in load_pair(data, data.for_test_data(next_day))] == [25, 10]
    schedule(SCAN, SCAN.replace("-04", "-06"))
    with pytest.raises(InputError, match=r"line 3 \(scan\) matches no row"):
        load_pair(data, data.for_test_data(next_day))


def test_a_model_of_the_original_releases_is_refused_our_flows(capture, data, schedule, tmp_path):
    ours = tmp_path / "flows.csv"
    cli("flows", capture, "--attacks", schedule(SCAN), "--out", ours)
    original, corrected = data / "cse-cic-ids2018/sample.csv", data / "cicids2017-improved/tuesday.csv"
    for train, test in ((original, capture), (data / "cicids2017-uniform.csv", ours), (ours, original)):
        assert "cicids2017-improved" in cli("run", train, "--test-on", test, "--model", "majority", status=2).stderr
    for train, test in ((corrected, capture), (original, corrected)):
        assert cli_json("run", train, "--test-on", test, "--model", "majority")[0]["status"] == "done"
