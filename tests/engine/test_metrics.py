import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, rankdata
from sklearn import metrics

from baserate.engine.metrics.confusion import Tally, confusion_matrix
from baserate.engine.metrics.intervals import GroupBootstrap, clopper_pearson
from baserate.engine.metrics.operating import Counts, operating_point
from baserate.engine.metrics.sweep import sweep

SCORES = st.sampled_from([-np.inf, -1.0, -0.0, 0.0, 0.5, 1.0, np.inf]) | st.floats(allow_nan=False)
ROWS = st.lists(st.tuples(SCORES, st.booleans(), st.floats(0.01, 100)), min_size=1, max_size=60)


def columns(rows):
    return (np.array(column) for column in zip(*rows, strict=True))


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9)


@given(ROWS, st.booleans(), st.floats(0.001, 0.99))
def test_the_sweep_agrees_with_scikit_learn(rows, weighted, bound):
    scores, truth, weights = columns(rows)
    weights = weights if weighted else None
    curve = sweep(scores, truth, weights)
    assert curve.thresholds.tolist() == sorted(set(scores), reverse=True)
    if len(set(truth)) == 1:
        assert curve.roc_auc is curve.average_precision is curve.bounded_auc(bound) is None
        return
    given = {"y_true": truth, "y_score": rankdata(scores), "sample_weight": weights}  # it refuses infinities
    fpr, recall, _ = metrics.roc_curve(**given, drop_intermediate=False)
    close(curve.roc(), [fpr[1:], recall[1:]])
    close(curve.precision(), metrics.precision_recall_curve(**given)[0][-2::-1])
    close(curve.roc_auc, metrics.roc_auc_score(**given))
    close(curve.average_precision, metrics.average_precision_score(**given))
    chance = bound**2 / 2  # scikit-learn rescales the area so that chance is 0.5
    area = chance + (2 * metrics.roc_auc_score(**given, max_fpr=bound) - 1) * (bound - chance)
    close(curve.bounded_auc(bound), area / bound)


def test_a_nan_score_is_refused():
    with pytest.raises(ValueError, match="NaN"):
        sweep(np.array([0.0, np.nan]), np.array([True, False]))


@given(ROWS, ROWS, st.sampled_from([0, 0.01, 0.1, 0.3, 0.5]))
def test_operating_points_equal_a_search_of_every_threshold(validation, test, target):
    (scores, truth, _), (test_scores, test_truth, _) = columns(validation), columns(test)
    point = operating_point(sweep(scores, truth), sweep(test_scores, test_truth), target)
    benign = scores[~truth]
    allowed = [score for score in scores if len(benign) and (benign >= score).mean() <= target]
    assert point.threshold == min(allowed, default=None)
    assert point.resolvable == bool(target and min(len(benign), (~test_truth).sum()) >= 1 / target)
    if allowed:
        flagged = test_scores >= point.threshold
        assert (point.counts.caught, point.counts.false) == (flagged[test_truth].sum(), flagged[~test_truth].sum())


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=40), st.booleans())
def test_confusion_metrics_agree_with_scikit_learn(pairs, binary):
    truth, predicted = (column.clip(0, 1 if binary else 3) for column in columns(pairs))
    ours = Tally.of_matrix(confusion_matrix(truth, predicted, 2 if binary else 4)).metrics(binary)
    close(ours["accuracy"], metrics.accuracy_score(truth, predicted))
    for average in ("macro", "micro", "binary")[: 2 + (binary and truth.any())]:
        theirs = metrics.precision_recall_fscore_support(truth, predicted, average=average, zero_division=np.nan)
        theirs = [np.nan] * 3 if average == "macro" and len(set(truth)) == 1 else theirs
        close([ours[f"{average}_{name}".removeprefix("binary_")] for name in ("precision", "recall", "f1")], theirs[:3])
    varied = len(set(truth)) > 1
    close(ours["balanced_accuracy"], metrics.balanced_accuracy_score(truth, predicted) if varied else np.nan)
    close(ours["mcc"], metrics.matthews_corrcoef(truth, predicted) if varied and len(set(predicted)) > 1 else np.nan)


@pytest.mark.parametrize(("hits", "trials"), [(0, 10), (10, 10), (3, 11), (24, 11_375)])
def test_clopper_pearson(hits, trials):
    close(clopper_pearson(hits, trials), binomtest(hits, trials).proportion_ci())


def test_precision_at_a_base_rate():
    assert Counts(90, 100, 10, 1_000).precision_at(0.001) == pytest.approx(0.0009 / (0.0009 + 0.999 * 0.01))
    assert 0.2 < Counts(100, 100, 0, 1_000).precision_at(0.001) < 0.22  # no false alarm is not 100%
    assert Counts(0, 100, 0, 1_000).precision_at(0.001) is None


def test_the_bootstrap_spreads_as_drawing_whole_groups_does():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(300), rng.geometric(0.1, 300))
    right = (rng.random(300) < 0.8)[groups] ^ (rng.random(len(groups)) < 0.02)
    counts = GroupBootstrap(right.astype(int), groups).counts
    hits, sizes = np.bincount(groups, right), np.bincount(groups)
    slow = [hits[drawn].sum() / sizes[drawn].sum() for drawn in rng.integers(300, size=(2_000, 300))]
    ours = counts[:, 1] / counts.sum(axis=1)
    assert ours.mean() == pytest.approx(np.mean(slow), abs=0.005)
    assert ours.std() == pytest.approx(np.std(slow), rel=0.15)
