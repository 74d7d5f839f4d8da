"""Imbalance, selection, column patterns, the training share and calibration."""

import numpy as np
import polars as pl
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import RandomUnderSampler
from scipy.special import expit
from sklearn.calibration import calibration_curve
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, mutual_info_score

from baserate.datasets.errors import InputError
from baserate.engine import api
from baserate.engine.core.parts import Part
from baserate.engine.features.selection import binned_information
from baserate.engine.models.registry import ALL_MODELS
from baserate.engine.results.evaluation import evaluate
from cases import fitted, frame_of
from helpers import job, table

RNG = np.random.default_rng(0)
IS_ATTACK = RNG.random(4_000) < 0.1
X = RNG.normal(size=(4_000, 6)) + IS_ATTACK[:, None] * np.array([0, 2, 0, 1, 0, 0])
FRAME = frame_of(X, IS_ATTACK)
TRUE_PROBABILITY = expit(X[:, 1] * 2 + X[:, 3] - 2.5 + np.log(1 / 9))


@pytest.mark.parametrize("method", ["none", "weights", "undersample", "smote"])
def test_imbalance_matches_scikit_learn_and_imbalanced_learn_on_the_training_rows(method):
    predictions = fitted(FRAME, "binlr", scaler="none", imbalance=method).done
    train, test = predictions.rows(Part.TRAIN), predictions.rows(Part.TEST)
    rows, y = X[train], IS_ATTACK[train].astype(int)
    if method in ("undersample", "smote"):
        rows, y = (SMOTE if method == "smote" else RandomUnderSampler)(random_state=0).fit_resample(rows, y)
    oracle = LogisticRegression(class_weight="balanced" if method == "weights" else None, tol=1e-8).fit(rows, y)
    np.testing.assert_allclose(predictions.test.scores, oracle.decision_function(X[test]), atol=0.02)
    assert np.array_equal(predictions.parts, fitted(FRAME, "stump").done.parts)


@pytest.mark.parametrize("model", [*ALL_MODELS, "sklearn.naive_bayes:GaussianNB"])
def test_every_model_takes_every_staple(model):
    for options in ({"imbalance": "smote", "select": 2}, {"imbalance": "weights", "calibrate": "sigmoid"}):
        assert evaluate(fitted(FRAME[:700], model, **options)).metrics["roc_auc"] > 0.6


def test_an_estimator_without_weights_gets_copies():
    plain, weighted = (api.run(FRAME, LinearDiscriminantAnalysis(), imbalance=each) for each in ("none", "weights"))
    assert evaluate(weighted).metrics["recall"] > evaluate(plain).metrics["recall"] + 0.15
    assert any("Copied rows" in note for note in weighted.notes)


def test_smote_copes_with_tiny_classes():
    labels = np.where(IS_ATTACK, "attack", "benign").astype(object)
    labels[:2], labels[2:8] = "one", "few"
    result = fitted(FRAME.with_columns(label=pl.Series(labels.tolist())), "dtree", task="multiclass", imbalance="smote")
    assert any("from 2 neighbours" in note for note in result.notes)


@pytest.mark.parametrize("options", [{"select": 2}, {"calibrate": "isotonic"}, {"imbalance": "smote"}], ids=str)
def test_no_staple_sees_a_validation_or_test_row(options):
    parts = np.array(["train", "train", "validation", "test"])[np.arange(len(X)) % 4]
    frame = FRAME.with_columns(split=parts)
    is_held_out = pl.col("split") != "train"
    other = frame.with_columns(
        label=pl.when(is_held_out)
        .then(pl.when(pl.col("x0") > 0).then(pl.lit("attack")).otherwise(pl.lit("benign")))
        .otherwise("label")
    )
    first, second = (fitted(each, "binlr", **options) for each in (frame, other))
    assert first.features == second.features
    assert np.array_equal(first.done.test.scores, second.done.test.scores)


def test_select_keeps_the_informative_columns_and_counts_repeats_on_them():
    assert fitted(FRAME, "dtree", select=2).features == ("x1", "x3")
    flags = FRAME.with_columns(x1=(pl.col("x1") > 1).cast(pl.Int8) * 3)
    assert evaluate(fitted(flags, "dtree", select=1)).seen_fraction == 1


def test_information_is_scikit_learns_less_its_bias():
    values, y = RNG.integers(0, 5, 5_000), RNG.integers(0, 2, 5_000)
    y[values == 4] = 1
    for column in (pl.Series(values), pl.Series(values).cast(pl.String)):
        assert binned_information(column, y, np.ones(5_000)) == pytest.approx(mutual_info_score(values, y) - 4 / 10_000)


def test_patterns_choose_columns():
    def columns(**options):
        return job("demo/wednesday", **options).experiment

    timing = columns(drop=("*iat*",))
    assert len(timing.drop) == 14
    assert job("demo/wednesday", drop=timing.drop).id == job("demo/wednesday", drop=("*IAT*",)).id
    assert columns(keep=("*Port",)).keep == ("Destination Port", "Source Port")
    assert "Flow IAT Max" not in columns(drop=("*IAT*",), keep=("Flow IAT Max",)).drop
    only = api.run("demo/wednesday", "stump", drop="*", keep="Flow*")
    assert len(only.features) == 7
    assert "Flow ID" not in only.features
    for options, message in (({"drop": ("*nothing*",)}, "matches no column"), ({"keep": ("*IAT*",)}, "add --drop")):
        with pytest.raises(InputError, match=message):
            columns(**options)


def test_a_smaller_training_share_is_a_subset_in_the_same_proportions():
    whole, half, tenth = (fitted(FRAME, "binlr", train_share=share) for share in (1, 0.5, 0.1))
    assert set(tenth.done.rows(Part.TRAIN)) < set(half.done.rows(Part.TRAIN)) < set(whole.done.rows(Part.TRAIN))
    assert np.array_equal(tenth.done.trained_by_class, np.ceil(whole.done.trained_by_class / 10))
    assert np.array_equal(tenth.done.rows(Part.TEST), whole.done.rows(Part.TEST))
    assert (whole.marks, tenth.marks) == ([], ["sampled"])


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.parametrize("model", ["binlr", "linsvc", "ncentroid", "ada"])
def test_calibration_finds_the_true_probabilities_and_keeps_the_order(model, method):
    plain, calibrated = fitted(FRAME, model), fitted(FRAME, model, calibrate=method)
    truth = TRUE_PROBABILITY[calibrated.done.rows(Part.TEST)]
    assert np.abs(calibrated.done.test.scores - truth).mean() < 0.05  # uncalibrated, binlr is 0.15 off
    assert evaluate(calibrated).metrics["roc_auc"] == pytest.approx(evaluate(plain).metrics["roc_auc"], abs=1e-9)
    assert np.array_equal(calibrated.done.test.predicted, calibrated.done.test.scores >= 0.5)


@pytest.mark.parametrize("model", ["binlr", "rforest"])
def test_brier_and_ece_match_scikit_learn(model):
    result = fitted(FRAME, model)
    test, metrics = result.done.test, evaluate(result).metrics
    probabilities = expit(test.scores) if model == "binlr" else test.scores
    assert metrics["brier"] == pytest.approx(brier_score_loss(test.labels, probabilities))
    nudged = (probabilities + 1e-9).clip(0, 1)  # scikit-learn puts a value on an edge in the lower bin
    observed, predicted = calibration_curve(test.labels, nudged, n_bins=10)
    sizes = np.bincount((nudged * 10).astype(int).clip(0, 9))
    assert metrics["ece"] == pytest.approx(np.abs(observed - predicted) @ sizes[sizes > 0] / len(test), abs=1e-3)


def test_margins_have_no_brier_score_and_a_detector_says_what_it_skips():
    assert evaluate(fitted(FRAME, "linsvc")).metrics["brier"] is None
    assert any("neither balanced" in note for note in fitted(table(), "iforest", imbalance="smote").notes)
