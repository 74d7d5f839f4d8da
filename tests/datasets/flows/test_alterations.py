"""The evasion attacker's rows are rows that CICFlowMeter could have written."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from baserate.datasets.flows.alterations import MAX_PAYLOAD
from baserate.datasets.flows.formulas import FLOW_TIMEOUT, IDLE_GAP, Version
from baserate.datasets.flows.versions import numeric_columns, version_of
from baserate.datasets.load import load
from baserate.datasets.readers.tables.cicflowmeter import column_name
from baserate.datasets.simulator.features import flow_features
from baserate.datasets.simulator.packets import simulate_packets
from baserate.datasets.simulator.profiles import PROFILES
from baserate.engine.audit.methods.padding import padded_and_delayed
from flow_twin import Flow, Packet, columns

RELEASES = {
    "cicids2017-uniform.csv": Version.ORIGINAL,
    "cse-cic-ids2018/sample.csv": Version.ORIGINAL,
    "cicids2017-improved/wednesday.csv": Version.CORRECTED,
}


def original_columns(packets, profile):
    return {
        name: 1.0 * values for name, values in flow_features(packets, profile, 100, np.random.default_rng(0)).items()
    }


def corrected_columns(packets, _):
    ends, flows = [("b", 2), ("a", 1)], [Flow(("a", 1), ("b", 2), 0) for _ in range(100)]
    for flow, time, forward, size in pl.DataFrame(vars(packets)).drop("flags").rows():
        flows[flow].packets.append(Packet(time, ends[forward], ends[not forward], 6, size))
    return numeric_columns(pl.DataFrame(list(map(columns, flows)), infer_schema_length=None).rename(column_name))


@pytest.mark.parametrize("meter", [original_columns, corrected_columns])
@pytest.mark.parametrize("label", ["BENIGN", "DoS GoldenEye", "SSH-Patator", "PortScan", "DDoS"])
def test_altered_columns_are_those_of_altered_packets(label, meter):
    profile = PROFILES[label][0]
    packets = simulate_packets(profile, 100, np.random.default_rng(0))
    changed = replace(packets, size=packets.size + 16 * packets.forward, micros=packets.micros * 2)
    before, after = meter(packets, profile), meter(changed, profile)
    altered = before | padded_and_delayed(before, 16, 2)
    has_room = (before["Fwd Packet Length Max"] <= MAX_PAYLOAD - 16) & (after["Flow Duration"] <= FLOW_TIMEOUT)
    assert has_room.sum() > 50
    # These depend on the order of the packets, which the columns do not hold.
    estimated = [name for name in after if name.startswith(("Active", "Idle")) or "Bulk" in name]
    for name in set(after) - set(estimated) | {"Idle Max"}:
        np.testing.assert_allclose(altered[name][has_room], after[name][has_room], rtol=1e-6, atol=1e-4, err_msg=name)


def identities(flows, version):
    """Whether each row keeps each identity. They are written out here, apart from the formulas."""
    sent, received, duration = flows["Total Fwd Packets"], flows["Total Backward Packets"], flows["Flow Duration"]
    sent_bytes, mean, longest = flows["Total Length of Fwd Packets"], flows["Packet Length Mean"], flows["Flow IAT Max"]
    packets, total = sent + received, sent_bytes + flows["Total Length of Bwd Packets"]
    squares = sum(
        flows[f"{way} Packet Length Std"] ** 2 * (count - 1).clip(0) + count * flows[f"{way} Packet Length Mean"] ** 2
        for way, count in (("Fwd", sent), ("Bwd", received))
    )
    counted = packets + 1 if version is Version.ORIGINAL else packets
    twice = mean * counted - total  # the size of the packet that is counted twice, if one is
    pairs = {
        "average": (flows["Average Packet Size"] * packets, mean * counted),
        "variance": (flows["Packet Length Variance"] * (counted - 1) + counted * mean**2, squares + twice**2),
        "std": (flows["Packet Length Std"] ** 2, flows["Packet Length Variance"]),
        "forward mean": (flows["Avg Fwd Segment Size"] * sent, sent_bytes),
        "subflow": (flows["Subflow Fwd Bytes"], sent_bytes if version is Version.ORIGINAL else sent_bytes // packets),
        "rate": (np.where(duration > 0, flows["Flow Bytes/s"], 0) * duration, total * 1e6 * (duration > 0)),
        "idle": (flows["Idle Max"], np.where(longest > IDLE_GAP, longest, 0)),
    }
    low, high = flows["Fwd Packet Length Min"], flows["Fwd Packet Length Max"]
    return {name: np.isclose(*pair, rtol=1e-4, atol=0.01) for name, pair in pairs.items()} | {
        "first packet": (low - 0.1 <= twice) & (twice <= high + 0.1)
        if version is Version.ORIGINAL
        else abs(twice) < 0.1,
        "data packets": flows["act_data_pkt_fwd"] < sent,
        "timeout": duration <= FLOW_TIMEOUT + 1e-3,
    }


@pytest.mark.parametrize(("name", "version"), RELEASES.items())
def test_attacked_rows_keep_the_identities_of_their_release(name, version, data):
    flows = numeric_columns(load(data / name).table)
    trimmed = {name: values for name, values in flows.items() if "Packet" in name}
    assert version_of(flows) is version_of(trimmed) is version
    before = identities(flows, version)
    assert min(np.mean(holds) for holds in before.values()) > 0.9
    is_consistent = np.logical_and.reduce(list(before.values()))
    for padding, stretch in ((4, 1), (0, 1.3), (1024, 10)):
        altered = flows | padded_and_delayed(flows, padding, stretch)
        assert np.mean(altered["Flow Bytes/s"] != flows["Flow Bytes/s"]) > 0.2
        for identity, holds in identities(altered, version).items():
            assert holds[is_consistent].all(), identity
    for column, values in padded_and_delayed(flows, 0, 1).items():
        np.testing.assert_array_equal(values, flows[column])
