from functools import partial

import numpy as np
import polars as pl
import pytest

from baserate.datasets.source import Source
from baserate.engine.core.parts import Part
from baserate.engine.features import damped, traffic
from baserate.engine.features.damped import DampedStatistics
from baserate.engine.models.detectors.kitsune import Kitsune
from baserate.engine.pipeline.execute import execute, fit_and_score
from baserate.engine.pipeline.prepare import prepare_split
from helpers import job, saved, table


@pytest.fixture
def attack(data):
    return Source(str(data / "mirai/attack10000.pcap"), attack_from=6000)


def statistics(dataset):
    return np.concatenate(list(DampedStatistics().of(dataset.table)))


def test_damped_rows_come_in_any_order_and_each_capture_starts_afresh(attack, data, monkeypatch):
    monkeypatch.setattr(damped, "BLOCK_PACKETS", 3000)
    split_data = prepare_split(job(attack, test_on=Source(str(data / "mirai/first20000.pcap"))))
    expected = np.concatenate(list(map(statistics, split_data.datasets)))
    encoding, rng = traffic.damped(split_data, split_data.rows(Part.TRAIN), "none"), np.random.default_rng(0)
    for rows in (np.arange(9000, 11_000), np.sort(rng.choice(len(expected), 50)), np.arange(3), np.arange(0)):
        np.testing.assert_array_equal(encoding.matrix(rows), expected[rows])


@pytest.mark.parametrize("features", ["damped", "rate", "columns+rate", "host-rate", "byte-rate", "binned-rate"])
def test_the_scaler_is_fitted_on_training_rows(features, attack):
    matrix = fit_and_score(job(attack, "ncentroid", "minmax", features=features))[0].training.matrix
    varies = np.ptp(matrix, axis=0) > 1e-6
    assert varies.any()
    assert (matrix.min(axis=0)[varies] == 0).all()
    assert matrix.max(axis=0)[varies] == pytest.approx(1)


def test_rates_of_packets_equal_those_counted_by_hand(attack):
    split_data = prepare_split(job(attack, window=2))
    packets, row = split_data.datasets[0].table, 5000
    window = packets[: row + 1].filter(pl.col("Time") > packets["Time"][row] - pl.duration(seconds=2))
    own = window.filter(pl.col("Source IP") == packets["Source IP"][row])
    assert 1 < len(own) < len(window)
    expected = {traffic.rate: len(window), traffic.byte_rate: window["Length"].sum(), traffic.host_rate: len(own)}
    for encoder, total in expected.items():
        assert encoder(split_data, np.arange(9), "none").matrix(np.array([row])).tolist() == [[total]]


def test_kitsune_in_the_engine_never_holds_its_training_matrix(attack):
    kitsune = job(attack, "kitsune", train_packets=4000)
    fitted, result = fit_and_score(kitsune)
    X = statistics(kitsune.dataset)
    expected = Kitsune().fit(X[:4000]).decision_function(X[result.done.rows(Part.TEST)])
    np.testing.assert_allclose(result.done.test.scores, expected)
    assert "matrix" not in vars(fitted.training)


def test_evicted_streams_are_reported(attack, monkeypatch):
    monkeypatch.setattr(traffic, "DampedStatistics", partial(DampedStatistics, 32))
    assert any("streams were evicted" in note for note in execute(job(attack, "kitsune")).notes)


def test_the_rate_of_flows_ignores_their_order_and_handles_coarse_timestamps(tmp_path):
    flows = table().with_columns(pl.col("timestamp").dt.truncate("1m"))
    rates = []
    for name, frame in (("forwards.csv", flows), ("backwards.csv", flows.reverse())):
        encoding = traffic.host_rate(prepare_split(job(saved(frame, tmp_path / name))), np.arange(9), "none")
        rates.append(encoding.matrix(np.arange(len(flows)))[:, 0])
        assert "widened to 60 s" in encoding.notes[0]
    assert rates[0].tolist() == rates[1][::-1].tolist()
    assert rates[0].max() > 1


def test_features_that_the_data_cannot_give_say_why(attack, tmp_path):
    without_senders = job(saved(table().drop("src_ip"), tmp_path / "flows.csv"), features="host-rate")
    assert "no column of senders" in execute(without_senders).reason
    lengths = saved(table().rename({"size": "Length"}), tmp_path / "lengths.csv")
    assert "must be a capture" in execute(job(attack, "kitsune", test_on=lengths)).reason


@pytest.mark.parametrize("model", ["boxplot", "iforest", "kitsune"])
def test_detectors_learn_flows_from_benign_rows(model):
    predictions = execute(job("demo/wednesday", model)).done
    assert predictions.trained_by_class[0] == predictions.trained_by_class.sum() > 0
    assert predictions.test.curve.roc_auc > 0.5
