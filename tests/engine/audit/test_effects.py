"""The measurements behind an effect, against scikit-learn and against simulated data of known truth."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import matthews_corrcoef
from sklearn.neighbors import NearestNeighbors

from baserate.engine.audit.findings import Effect, at_least, under
from baserate.engine.audit.methods.confounding import effect_of_strata
from baserate.engine.audit.methods.effects import Outcomes, effect_between, fall_and_standard_error
from baserate.engine.audit.methods.neighbours import NEAR, find_neighbours
from baserate.engine.core.parts import Part
from baserate.engine.metrics.rows import ScoredRows
from baserate.engine.pipeline.prepare import prepare_split
from helpers import job, saved


def outcomes(truth, predicted, groups=None):
    groups = np.arange(len(truth)) if groups is None else groups
    rows = ScoredRows(
        truth, predicted * 1.0, predicted, predicted, groups, np.zeros(len(truth), bool), None, None, None
    )
    return Outcomes(rows, truth, predicted, np.ones(len(truth)))


def guess(rng, truth, error, classes=2):
    return (truth + (rng.random(len(truth)) < error) * rng.integers(1, classes, len(truth))) % classes


@pytest.mark.parametrize("classes", [2, 5])
def test_weighted_mcc_and_each_rows_influence_match_scikit_learn(classes):
    rng = np.random.default_rng(0)
    truth, weights = rng.integers(classes, size=300), rng.uniform(0.5, 2, 300)
    predicted = guess(rng, truth, 0.3, classes)
    mcc, influence = outcomes(truth, predicted).weighted(weights).mcc_and_influence()
    assert mcc == pytest.approx(matthews_corrcoef(truth, predicted, sample_weight=weights))
    for row in range(10):
        heavier = weights * (1 + 1e-5 * (np.arange(300) == row))
        change = matthews_corrcoef(truth, predicted, sample_weight=heavier) - mcc
        assert influence[row] == pytest.approx(change / 1e-5, rel=1e-3)


@pytest.mark.parametrize("design", ["same rows", "a subset", "other rows", "repeated rows"])
def test_the_standard_error_is_the_spread_of_the_fall_and_equal_models_rarely_differ(design):
    rng, falls, errors, significant = np.random.default_rng(0), [], [], []
    for _ in range(300):
        truth = (rng.random(600) < 0.3) * 1
        before = outcomes(truth, guess(rng, truth, 0.15))
        after = outcomes(truth, np.where(rng.random(600) < 0.3, guess(rng, truth, 0.15), before.predicted))
        if design == "a subset":
            after = before.take(np.arange(300))
        elif design == "other rows":
            before, after = before.take(np.arange(300)), before.take(np.arange(300, 600))
        elif design == "repeated rows":
            before, after = (each.take(np.repeat(np.arange(600), 5)) for each in (before, after))
        fall, error = fall_and_standard_error(before, after)
        falls.append(fall)
        errors.append(error)
        significant.append(effect_between(before, after).is_significant)
    assert np.mean(errors) == pytest.approx(np.std(falls), rel=0.12)
    assert np.mean(significant) < 0.05


def test_rarer_attacks_lower_mcc_but_are_no_significant_fall():
    rng = np.random.default_rng(0)
    truth = np.arange(20_000) % 2
    before = outcomes(truth, guess(rng, truth, 0.1))
    effect = effect_between(before, before.take((truth == 0) | (rng.random(20_000) < 0.03)))
    assert effect.size > 0.3 and not effect.is_significant


def test_a_model_that_only_knows_the_sensor_has_no_skill_within_one():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=5_000)
    sensor = guess(rng, truth, 0.1)
    shortcut, real = (effect_of_strata(outcomes(truth, each), sensor, 1) for each in (sensor, guess(rng, truth, 0.1)))
    assert (shortcut.before, shortcut.after) == pytest.approx((0.8, 0), abs=0.03) and shortcut.is_significant
    assert real.after == pytest.approx(0.8, abs=0.04) and not real.is_significant
    assert effect_of_strata(outcomes(truth, truth), truth, 1) is None


@pytest.mark.parametrize("columns", [2, 5, 30])
def test_distances_match_scikit_learn_and_independent_rows_are_rarely_near(columns, tmp_path):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3_000, columns)), rng.integers(2, size=3_000)
    split_data = prepare_split(job(saved(pl.DataFrame(X).with_columns(label=y), tmp_path / "a.csv")))
    training, test = split_data.rows(Part.TRAIN), split_data.rows(Part.TEST)
    neighbours = find_neighbours(split_data, test, rng)
    logged = np.sign(X) * np.log1p(np.abs(X))
    points = logged / logged[training].std(axis=0) / np.sqrt(columns)
    for label in (0, 1):
        search = NearestNeighbors(n_neighbors=1).fit(points[training[y[training] == label]])
        distance = search.kneighbors(points[test[y[test] == label]])[0][:, 0]
        np.testing.assert_allclose(neighbours.distance[y[test] == label], distance, atol=1e-6)
    assert neighbours.is_near.mean() < 1.5 * NEAR


def test_a_value_just_short_of_a_threshold_is_borderline():
    assert [at_least(value, 0.9, 0.02) for value in (0.9, 0.899, 0.87)] == ["found", "borderline", "clear"]
    assert [under(value, 0.5) for value in (0.49, 0.5, 0.54, 0.56)] == ["found", "borderline", "borderline", "clear"]


@pytest.mark.parametrize(
    ("before", "after", "is_significant", "status"),
    [
        (0.8, 0.7, True, "found"),
        (0.8, 0.7, False, "borderline"),
        (0.8, 0.782, True, "borderline"),
        (0.8, 0.79, True, "clear"),
        (0.998, 0.99, True, "found"),
        (0.9999, 0.999, True, "clear"),
        (0.7, 0.8, False, "clear"),
    ],
)
def test_a_fall_must_be_large_and_more_than_luck(before, after, is_significant, status):
    assert Effect(before, after, is_significant).judged() == status
