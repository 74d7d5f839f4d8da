"""Repeats, their intervals, and the test against the best. `pytest -m slow -n0 -s` prints the simulated rates."""

import os

import numpy as np
import pytest
from sklearn import metrics as oracle

from baserate.engine.core.deployment import Deployment
from baserate.engine.core.parts import Part
from baserate.engine.results.comparison import Comparison
from baserate.engine.results.difference import Difference, Pair, holm_corrected
from baserate.engine.results.jackknife import BLOCKS, blocks_of
from baserate.engine.results.repeats import RepeatedRun
from cases import fitted, repeated
from twins import SHAPES, equal_columns, only_set

RUNS = int(os.environ.get("BASERATE_TEST_RUNS", "60"))


def test_under_a_split_in_time_repeats_vary_the_training_rows_and_keep_the_test_rows():
    frame = equal_columns(np.random.default_rng(0), 1_500, "bursts")
    (run,) = repeated(frame, [{}], 3, model="lightgbm")
    parts = [result.done.parts for result in run.results]
    assert np.array_equal(parts[0], fitted(frame).done.parts)
    assert all(np.array_equal(each == Part.TEST, parts[0] == Part.TEST) for each in parts)
    assert not np.array_equal(parts[1], parts[2])
    assert (parts[1] == Part.TRAIN).sum() == pytest.approx(0.8 * (parts[0] == Part.TRAIN).sum(), rel=0.03)
    assert len(set(run.values("roc_auc"))) == 3


@pytest.mark.parametrize("shape", ["independent", "hosts"])
def test_a_random_split_is_drawn_again_and_keeps_its_rules(shape):
    frame = equal_columns(np.random.default_rng(0), 1_500, shape)
    (run,) = repeated(frame, [{}], 3, model="binlr")
    assert len({result.done.rows(Part.TEST).tobytes() for result in run.results}) == 3
    if shape == "hosts":
        assert all(frame.with_columns(part=each.done.parts)["host", "part"].n_unique() == 150 for each in run.results)


def test_the_jackknife_matches_scikit_learn_without_each_block():
    (run,) = repeated(equal_columns(np.random.default_rng(1), 9_000, "bursts"), [{}], 1, model="binlr")
    test = run.evaluations[0].test
    blocks, jackknife = blocks_of(test)["time"], run.jackknives[0]["time"]
    probabilities = 1 / (1 + np.exp(-test.scores))
    for key, function, values, tolerance in (
        ("f1", oracle.f1_score, test.predicted, 1e-9),
        ("mcc", oracle.matthews_corrcoef, test.predicted, 1e-9),
        ("roc_auc", oracle.roc_auc_score, test.scores, 0.02),
        ("average_precision", oracle.average_precision_score, test.scores, 0.02),
        ("brier", oracle.brier_score_loss, probabilities, 0.02),
    ):
        exact = [function(test.labels[blocks != block], values[blocks != block]) for block in range(BLOCKS)]
        assert jackknife.values(key)[1:].std() == pytest.approx(np.std(exact), rel=tolerance), key


def test_one_run_keeps_its_intervals_and_gets_no_verdict():
    runs = repeated(
        equal_columns(np.random.default_rng(0), 900, "independent"), [{}, {"model": "stump"}], 1, model="binlr"
    )
    assert runs[0].estimate("f1").interval == runs[0].evaluations[0].intervals["f1"]
    assert Comparison(runs).standings[runs[1]].differs_from_best is None


def test_a_perfect_score_has_an_interval_and_an_identical_run_does_not_differ():
    frame = equal_columns(np.random.default_rng(0), 900, "independent in time", shift=30)
    first, second = repeated(frame.with_columns(x0=frame["x0"] % 1), [{}, {}], 3, model="ncentroid")
    for key in ("f1", "roc_auc", "bounded_auc"):
        assert first.estimate(key).interval[0] < first.estimate(key).mean == pytest.approx(1)
    assert Pair(first, second).difference("f1").p_value == 1


def test_holm():
    p_values = [0.01, None, 0.04, 0.03, 0.005]
    corrected = holm_corrected([Difference("f1", 0, 0, None, each) for each in p_values])
    assert [each.p_value for each in corrected] == pytest.approx([0.03, None, 0.06, 0.06, 0.02])


def test_the_best_is_chosen_on_validation_rows():
    frame = equal_columns(np.random.default_rng(3), 4_000, "independent in time", shift=1)
    is_test = np.arange(4_000) >= 2_667
    # The first set of columns is the better one until the test rows begin, and useless from then on.
    noise = np.random.default_rng(4).normal(size=4_000)
    frame = frame.with_columns(**{f"x{each}": np.where(is_test, noise, frame[f"x{each}"]) for each in range(4)})
    early, steady = repeated(frame.drop("x6", "x7"), [{"drop": ("x4", "x5")}, only_set(1)], 3, model="binlr")
    standings = Comparison([steady, early]).standings
    assert (standings[early].verdict, standings[steady].verdict) == ("best", "better")


def simulate(shape, variants, rows=1_500, runs=RUNS, **layout):
    for seed in range(runs):
        frame = equal_columns(np.random.default_rng(seed), rows, shape, **layout)
        yield repeated(frame, variants, seed=seed)


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["independent", "independent in time"])
def test_a_model_rarely_differs_from_itself_and_a_clearly_worse_one_is_found(shape):
    forest = {"model": "rforest", "params": (("n_estimators", 10),)}
    variants = [forest, forest | {"model_seed": 10**6}, forest | {"drop": tuple(f"x{each}" for each in range(6))}]
    itself, worse = [], []
    for first, second, third in simulate(shape, variants, rows=1_200):
        standings = Comparison([first, second, third]).standings
        itself.append(standings[first].differs_from_best or standings[second].differs_from_best)
        worse.append(standings[third].verdict == "worse")
    print(f"\n{shape}: differs from itself in {np.mean(itself):.0%}; the worse one is found in {np.mean(worse):.0%}")
    assert np.mean(itself) <= 0.1
    assert np.mean(worse) >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_equally_good_models_rarely_differ_and_intervals_cover(shape):
    differs, estimates = [], []
    for runs in simulate(shape, [only_set(index) | {"model": "binlr"} for index in range(2)]):
        differs.append(any(each.differs_from_best for each in Comparison(runs).standings.values()))
        estimates += [[run.estimate(key) for key in ("f1", "roc_auc")] for run in runs]
    coverage = []
    for by_run in zip(*estimates, strict=True):
        truth = np.mean([each.mean for each in by_run])
        coverage.append(np.mean([each.interval[0] <= truth <= each.interval[1] for each in by_run]))
    print(
        f"\n{shape}: differ in {np.mean(differs):.0%}; F1 and ROC-AUC covered in {coverage[0]:.0%}, {coverage[1]:.0%}"
    )
    assert np.mean(differs) <= 0.1
    assert min(coverage) >= (0.85 if shape == "bursts" else 0.9)  # with few bursts it is only 90%; see docs/method.md


@pytest.mark.slow
def test_the_luck_of_a_shared_threshold_is_counted():
    differs = []
    for runs in simulate("independent in time", [only_set(index) | {"model": "binlr"} for index in range(2)], 2_000):
        runs = [RepeatedRun(run.results, Deployment(target_fpr=0.05)) for run in runs]
        differs.append(any(each.differs_from_best for each in Comparison(runs, "recall").standings.values()))
    print(f"\nrecall at a target FPR: differ in {np.mean(differs):.0%}")
    assert np.mean(differs) <= 0.1


def test_every_repeat_of_a_learning_curve_grows_with_the_share():
    frame = equal_columns(np.random.default_rng(0), 1_500, "independent in time")
    runs = repeated(frame, [{"train_share": share} for share in (0.8, 0.9, 1)], 2, model="binlr")
    sizes = [run.results[1].done.trained_by_class.sum() for run in runs]
    assert sizes == pytest.approx(np.array([0.8, 0.9, 1]) * sizes[-1], abs=2)
