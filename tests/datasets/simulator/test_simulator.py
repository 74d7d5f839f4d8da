from datetime import time

import numpy as np
import polars as pl

from baserate.datasets.catalogue.cicids2017 import ATTACK_HOURS, CLASSES
from baserate.datasets.load import load
from baserate.datasets.simulator.week import ATTACKER, simulate_day
from baserate.engine.api import run, summary


def test_it_is_seeded_and_has_85_columns():
    day = simulate_day("tuesday")
    assert day.width == 85
    assert day.equals(simulate_day("tuesday")) and not day.equals(simulate_day("tuesday", seed=1))


def test_the_week_has_the_real_ones_character():
    week = load("demo/all")
    assert (week.provenance, len(week.files), set(week.classes)) == ("simulated", 8, set(CLASSES))
    flows = week.table.with_columns(label=pl.Series(week.classes).gather(week.labels))
    for label, hours in ATTACK_HOURS.items():
        attack = flows.filter(label=label)
        assert attack["Timestamp"].dt.time().is_between(*map(time.fromisoformat, hours)).all(), label
        assert ((attack["Source IP"] == ATTACKER) | (attack["Destination IP"] == ATTACKER)).all()
    assert week.class_counts["Heartbleed"] == 11
    assert flows["Flow Packets/s"].is_infinite().any() and flows["Flow Bytes/s"].is_nan().any()
    assert flows["Flow Duration"].mean() > 20 * flows["Flow Duration"].median()
    repeats = flows.group_by(week.columns("feature")).agg(pl.len(), pl.col("label").n_unique())
    assert len(repeats) < 0.95 * len(flows) and (repeats["label"] > 1).any()


def test_a_flows_features_agree():
    flows = {name: column.to_numpy() for name, column in simulate_day("wednesday").to_dict().items()}
    packets = flows["Total Fwd Packets"] + flows["Total Backward Packets"]
    size = flows["Total Length of Fwd Packets"] + flows["Total Length of Bwd Packets"]
    duration = flows["Flow Duration"]
    counted = flows["Average Packet Size"] * packets  # as in the real files, with the first packet twice
    np.testing.assert_allclose(flows["Packet Length Mean"] * (packets + 1), counted, atol=0.01)
    assert (size - 0.01 <= counted).all() and (counted <= size + flows["Fwd Packet Length Max"] + 0.01).all()
    assert (flows["act_data_pkt_fwd"] < flows["Total Fwd Packets"]).all()
    np.testing.assert_allclose(flows["Flow IAT Mean"] * (packets - 1), duration, atol=0.01)
    np.testing.assert_allclose(
        flows["Flow Packets/s"][duration > 0], (1e6 * packets)[duration > 0] / duration[duration > 0], atol=1e-5
    )
    assert (flows["Fwd IAT Total"] <= duration).all() and (flows["Idle Max"] <= flows["Flow IAT Max"]).all()


def test_the_opening_day_resolves_1e_3_and_is_not_perfect():
    result = summary(run("demo/wednesday"))
    point = next(point for point in result["operating_points"] if point["target_fpr"] == 1e-3)
    assert result["simulated"] and point["resolvable"]
    assert 0 < point["recall"] < 0.99
