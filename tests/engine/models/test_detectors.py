import numpy as np
import polars as pl
import pytest
from sklearn import ensemble
from sklearn.metrics import roc_auc_score

import kitsune_twin as reference
from baserate.engine.core.parallel import parallel_config
from baserate.engine.core.parts import Part
from baserate.engine.features import damped
from baserate.engine.features.damped import NAMES, DampedStatistics
from baserate.engine.models.detectors.baselines import Boxplot, IsolationForest
from baserate.engine.models.detectors.kitsune import Kitsune
from baserate.engine.pipeline.execute import fit_and_score
from captures import chatter, mirai, rows_of
from helpers import job, saved, table


def statistics(table, **options):
    return np.concatenate(list(DampedStatistics(**options).of(table)))


def assert_matches_reference(table):
    # The reference subtracts squares, so its standard deviation of a constant stream can be up to 1e-4.
    slow = reference.Statistics()
    np.testing.assert_allclose(statistics(table), [slow(*row) for row in rows_of(table)], rtol=1e-5, atol=1e-4)


def test_statistics_of_real_packets_match_the_reference(data):
    assert len(set(NAMES)) == 115
    assert_matches_reference(mirai(data).table[37_000:40_000])


@pytest.mark.parametrize("seed", range(3))
def test_statistics_match_the_reference_across_blocks(seed, monkeypatch):
    monkeypatch.setattr(damped, "BLOCK_PACKETS", 97)
    assert_matches_reference(chatter(400, seed))


def test_a_scan_evicts_idle_streams_and_keeps_busy_ones():
    is_probe = pl.int_range(pl.len()) % 4 == 0
    probed = pl.when(is_probe).then(pl.format("target {}", pl.int_range(pl.len())))
    table = chatter(4000, hosts=1).with_columns(pl.coalesce(probed, "Destination IP").alias("Destination IP"))
    bounded = DampedStatistics(max_streams=128)
    np.testing.assert_array_equal(np.concatenate(list(bounded.of(table))), statistics(table))
    assert bounded.n_evicted > 1000


def test_kitsune_scores_of_real_packets_match_the_reference(data):
    X = statistics(mirai(data).table[36_863:38_863])
    np.testing.assert_allclose(
        Kitsune(500).fit(X[:1400]).anomaly_score(X[1400:]), reference.scores(X, 500, 1400), rtol=1e-8
    )


def test_kitsune_finds_mirai(data):
    dataset = mirai(data)
    X, truth = statistics(dataset.table), dataset.labels[25_000:]
    model = Kitsune().fit(X[:25_000])
    assert sorted(sum(model.clusters_, [])) == list(range(115))  # noqa: RUF017
    assert max(map(len, model.clusters_)) <= 10
    assert roc_auc_score(truth, model.decision_function(X[25_000:])) >= 0.98
    assert model.predict(X[5000:25_000]).sum() == 20


def test_kitsune_learns_the_same_from_blocks():
    X = statistics(chatter(900))
    whole, in_blocks = Kitsune(300).fit(X), Kitsune(300).fit_blocks(np.array_split(X, 7), len(X))
    np.testing.assert_array_equal(whole.decision_function(X), in_blocks.decision_function(X))


@pytest.mark.parametrize("kind", [Boxplot, IsolationForest, Kitsune])
@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (2500, 14)])
def test_any_matrix_gives_finite_scores_whatever_the_threads(kind, shape):
    X = np.random.default_rng(0).normal(size=shape)
    X[:, 0] = 7
    X_test = np.vstack([X, X[:1] + 50, X[:1] - 1e200])
    one_thread = kind().fit(X).decision_function(X_test)
    with parallel_config(3):
        np.testing.assert_array_equal(kind().fit(X).decision_function(X_test), one_thread)
    assert np.isfinite(one_thread).all()
    if len(X) >= 100:  # enough rows for the two outliers to be flagged
        assert one_thread[-2:].min() > max(0, np.median(one_thread))


def test_the_boxplot_flags_what_lies_past_a_fence():
    rng = np.random.default_rng(0)
    X, X_test = (np.c_[rng.normal(0, scale, (500, 2)), rng.random(500) < 0.1] for scale in (1, 3))
    first, third = np.percentile(X, [25, 75], axis=0)
    low, high = first - 2 * (third - first), third + 2 * (third - first)
    model = Boxplot(2).fit(X)
    np.testing.assert_allclose(model.fences_, [low, high])
    np.testing.assert_array_equal(model.predict(X_test), ((X_test < low) | (X_test > high)).any(axis=1))
    assert (np.diff(model.anomaly_score(np.c_[np.arange(1.0, 9), np.zeros((8, 2))])) > 0).all()


def test_the_boxplots_weights_count_as_repeats():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(50, 3)), rng.integers(0, 4, 50)
    repeated = Boxplot().fit(X.repeat(weights, axis=0))
    np.testing.assert_allclose(Boxplot().fit(X, sample_weight=weights).fences_, repeated.fences_)


def test_the_boxplots_weights_count_as_repeats_where_the_iqr_is_zero():
    X, weights = np.array([[0.0], [1.0], [5.0]]), np.array([100, 3, 1])
    weighted, repeated = Boxplot().fit(X, sample_weight=weights), Boxplot().fit(X.repeat(weights, axis=0))
    np.testing.assert_allclose(weighted.decision_function(X), repeated.decision_function(X))


def test_the_forest_is_scikit_learns():
    X = np.random.default_rng(0).normal(size=(600, 4))
    theirs = ensemble.IsolationForest(random_state=0).fit(X)
    np.testing.assert_allclose(IsolationForest().fit(X).decision_function(X), -theirs.decision_function(X))


@pytest.mark.parametrize("model", ["iforest", "kitsune"])
def test_a_detector_that_ignores_weights_is_trained_on_every_copy_of_a_row(tmp_path, model):
    frame = table(600).drop("src_ip", "proto", "timestamp")
    common = pl.DataFrame({"size": 7, "rate": 0.5, "label": "benign", "copy": range(900)}).drop("copy")
    planned = job(saved(pl.concat([frame, common], how="vertical_relaxed"), tmp_path / "a.csv"), model, split="random")
    fitted, result = fit_and_score(planned)
    assert np.array_equal(fitted.training.rows, result.done.rows(Part.TRAIN))
    if model == "iforest":
        reference = ensemble.IsolationForest(random_state=0).fit(fitted.training.matrix)
        X = fitted.training.encoder.matrix(result.done.rows(Part.TEST))
        np.testing.assert_allclose(result.done.test.scores, -reference.score_samples(X) - 0.5, atol=1e-6)
