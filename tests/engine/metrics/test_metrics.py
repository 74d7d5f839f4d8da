import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, binomtest, rankdata
from sklearn import metrics

from baserate.engine.metrics.clusters import ClusteredRows
from baserate.engine.metrics.confusion import ClassCounts, confusion_matrix
from baserate.engine.metrics.intervals import clopper_pearson, metric_intervals
from baserate.engine.metrics.operating import Counts
from baserate.engine.metrics.sweep import sweep
from baserate.engine.metrics.thresholds import allowed_false_alarms, confident_threshold, empirical_threshold

SCORES = st.sampled_from([-np.inf, -1.0, -0.0, 0.0, 0.5, 1.0, np.inf]) | st.floats(allow_nan=False)
ROWS = st.lists(st.tuples(SCORES, st.booleans(), st.floats(0.01, 100)), min_size=1, max_size=60)


def columns(rows):
    return (np.array(column) for column in zip(*rows, strict=True))


def assert_close(ours, theirs):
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
    given = {"y_true": truth, "y_score": rankdata(scores), "sample_weight": weights}  # ranks, as sklearn refuses inf
    fpr, recall, _ = metrics.roc_curve(**given, drop_intermediate=False)
    assert_close(curve.roc(), [fpr[1:], recall[1:]])
    assert_close(curve.precision(), metrics.precision_recall_curve(**given)[0][-2::-1])
    assert_close(curve.roc_auc, metrics.roc_auc_score(**given))
    assert_close(curve.average_precision, metrics.average_precision_score(**given))
    chance = bound**2 / 2  # scikit-learn rescales the area so that chance is 0.5
    area = chance + (2 * metrics.roc_auc_score(**given, max_fpr=bound) - 1) * (bound - chance)
    assert_close(curve.bounded_auc(bound), area / bound)


def test_a_nan_score_is_refused():
    with pytest.raises(ValueError, match="NaN"):
        sweep(np.array([0.0, np.nan]), np.array([True, False]))


@given(ROWS, st.sampled_from([0, 0.01, 0.1, 0.3, 0.5]))
def test_the_papers_threshold_equals_a_search_of_every_score(rows, target):
    scores, truth, _ = columns(rows)
    threshold, benign = empirical_threshold(sweep(scores, truth), target), scores[~truth]
    assert threshold.value == min((s for s in scores if len(benign) and (benign >= s).mean() <= target), default=None)
    assert threshold.resolvable == bool(target and len(benign) >= 1 / target)


@given(ROWS, st.sampled_from([0, 0.01, 0.1, 0.3, 0.5]))
def test_a_confident_threshold_flags_as_many_as_the_binomial_allows(rows, target):
    scores, truth, _ = columns(rows)
    threshold, benign = confident_threshold(sweep(scores, truth), target, 1.0), np.sort(scores[~truth])[::-1]
    allowed = [count for count in range(len(benign)) if binom.cdf(count, len(benign), target) <= 0.05]
    assert threshold.resolvable == bool(allowed)
    if threshold.value is not None:
        assert np.array_equal(scores >= threshold.value, scores > benign[max(allowed, default=0)])
    elif len(benign):
        assert benign[max(allowed, default=0)] == scores.max()


def test_a_target_fpr_needs_about_3_over_fpr_independent_benign_rows():
    assert [allowed_false_alarms(rows, 1e-3) for rows in (2_994, 2_995)] == [None, 0]
    assert [allowed_false_alarms(rows, 1e-3, 30) for rows in (89_000, 90_000)] == [None, 0]


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=40), st.booleans())
def test_confusion_metrics_agree_with_scikit_learn(pairs, binary):
    truth, predicted = (column.clip(0, 1 if binary else 3) for column in columns(pairs))
    ours = ClassCounts.of_matrix(confusion_matrix(truth, predicted, 2 if binary else 4)).metrics(binary)
    assert_close(ours["accuracy"], metrics.accuracy_score(truth, predicted))
    averages = ["macro", "micro"]
    if binary and truth.any():
        averages.append("binary")
    for average in averages:
        theirs = metrics.precision_recall_fscore_support(truth, predicted, average=average, zero_division=np.nan)
        theirs = [np.nan] * 3 if average == "macro" and len(set(truth)) == 1 else theirs
        assert_close(
            [ours[f"{average}_{name}".removeprefix("binary_")] for name in ("precision", "recall", "f1")], theirs[:3]
        )
    varied = len(set(truth)) > 1
    assert_close(ours["balanced_accuracy"], metrics.balanced_accuracy_score(truth, predicted) if varied else np.nan)
    assert_close(
        ours["mcc"], metrics.matthews_corrcoef(truth, predicted) if varied and len(set(predicted)) > 1 else np.nan
    )


@pytest.mark.parametrize(("hits", "trials"), [(0, 10), (10, 10), (3, 11), (24, 11_375)])
def test_clopper_pearson(hits, trials):
    assert_close(clopper_pearson(hits, trials), binomtest(hits, trials).proportion_ci())


def test_precision_at_a_base_rate():
    assert Counts(90, 100, 10, 1_000).precision_at(0.001) == pytest.approx(0.0009 / (0.0009 + 0.999 * 0.01))
    assert Counts(100, 100, 0, 1_000).precision_at(0.001) == pytest.approx(2 / 3, abs=0.001)  # never 100%
    assert Counts(0, 100, 0, 1_000).precision_at(0.001) is None


@given(st.integers(0, 30), st.integers(1, 30), st.integers(0, 5), st.floats(1, 20))
def test_recall_gets_its_clopper_pearson_interval_and_no_interval_has_zero_width(tp, benign, fp, effect):
    matrix = np.array([[benign, fp], [30 - tp, tp]])
    intervals = metric_intervals(matrix, np.array([1, effect]), True)
    values = ClassCounts.of_matrix(matrix).metrics(True)
    assert_close(intervals["recall"], clopper_pearson(tp, 30, effect))
    for name, interval in intervals.items():
        if interval is None:
            assert np.isnan(values[name])
        else:
            assert interval[0] <= values[name] <= interval[1]
            assert interval[0] < interval[1]


@given(st.lists(st.tuples(SCORES, st.integers(0, 5), st.integers(0, 3), st.booleans()), min_size=1, max_size=80))
def test_a_design_effect_lies_between_one_and_the_number_of_rows(rows):
    scores, groups, entities, flagged = columns(rows)
    clustered = ClusteredRows(scores, groups, entities.astype("datetime64[us]"), entities)
    assert 1 <= clustered.design_effect(flagged) <= len(rows)


@pytest.mark.parametrize("copies", [1, 4, 30])
@pytest.mark.parametrize("errors", [0, 3, 50])
def test_duplicates_count_as_one_row_even_if_scores_tie(copies, errors):
    groups = np.repeat(np.arange(500), copies)
    for scores in (-groups.astype(float), (groups < errors).astype(float)):
        assert ClusteredRows(scores, groups, None, None).design_effect(groups < errors) == pytest.approx(copies)
