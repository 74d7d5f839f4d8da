import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics import f1_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from baserate.engine.core.parallel import parallel_config
from baserate.engine.core.parts import Part
from baserate.engine.features.encoding import TableEncoder
from baserate.engine.models.linear.estimators import LinearSVM, LogisticRegression
from baserate.engine.models.linear.kernel_svm import KernelSVM
from baserate.engine.models.neighbour_search import FullScan, TreeSearch
from baserate.engine.models.neighbours import NearestCentroid, NearestNeighbours
from baserate.engine.models.trees.binning import bin_columns
from baserate.engine.models.trees.estimators import AdaBoost, Bagging, DecisionTree, RandomForest
from baserate.engine.models.trees.lightgbm_model import LightGBM
from baserate.engine.pipeline.execute import execute
from baserate.engine.pipeline.prepare import prepare_split
from helpers import job

ESTIMATORS = [
    DecisionTree(),
    RandomForest(10),
    Bagging(5),
    AdaBoost(5),
    NearestNeighbours(3),
    NearestCentroid(),
    LinearSVM(tol=1e-12),
    LogisticRegression(tol=1e-12),
    KernelSVM(),
    KernelSVM(exact_up_to=0),
    LightGBM(10, min_child_samples=2),
]


def expected_failures(estimator):
    if isinstance(estimator, RandomForest | Bagging | AdaBoost | KernelSVM | LightGBM | LogisticRegression):
        checks = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
        return dict.fromkeys(checks, "equal up to random draws, ties or a tolerance")
    return {}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learns_conventions(estimator, check):
    check(estimator)


def problem(classes=2, rows=600, seed=0):
    X, y = make_classification(rows, 8, n_informative=5, n_classes=classes, flip_y=0.05, random_state=seed)
    return X, y, np.random.default_rng(seed).integers(1, 5, rows).astype(float)


@given(st.lists(st.floats(-1e300, 1e300) | st.sampled_from([0.0, 1.0, np.nextafter(1, 2)]), min_size=2), st.booleans())
def test_bins_keep_the_order_and_agree_with_their_edges(values, many):
    X = np.r_[values, np.arange(600 if many else 0) ** 2.0][:, None]
    bins = bin_columns(X, np.zeros(len(X), int))
    assert np.array_equal(bins.codes[:, 0], np.searchsorted(bins.edges[0], X[:, 0]))
    if not many:
        assert len(np.unique(bins.codes)) == len(np.unique(X))


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_with_few_distinct_values_trees_equal_scikit_learns(classes, seed):
    X, y, _ = problem(classes, 1_500, seed)
    X, weights = np.round(X * 8), np.random.default_rng(seed).random(len(y)) + 0.5
    theirs = tree.DecisionTreeClassifier(max_depth=3).fit(X, y, weights)
    np.testing.assert_allclose(DecisionTree(3).fit(X, y, weights).predict_proba(X), theirs.predict_proba(X))
    boosted = ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(max_depth=2), n_estimators=12, learning_rate=0.6)
    votes = AdaBoost(12, 0.6, 2).fit(X, y, weights).predict_proba(X)
    margins = votes * classes / (classes - 1) - 1 / (classes - 1)
    expected = boosted.fit(X, y, weights).decision_function(X)
    np.testing.assert_allclose(margins[:, 1] - margins[:, 0] if classes == 2 else margins, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (
            LogisticRegression(0.5, "balanced"),
            linear_model.LogisticRegression(C=0.5, class_weight="balanced", tol=1e-9),
        ),
        (LinearSVM(0.5, "balanced"), svm.LinearSVC(C=0.5, class_weight="balanced", intercept_scaling=100, tol=1e-9)),
        (KernelSVM(class_weight="balanced"), svm.SVC(class_weight="balanced")),
    ],
)
def test_margins_with_weights_equal_scikit_learns_on_repeated_rows(ours, theirs):
    X, y, weights = problem()
    weights[y == 1] *= 2
    theirs.fit(np.repeat(X, weights.astype(int), axis=0), np.repeat(y, weights.astype(int)))
    np.testing.assert_allclose(ours.fit(X, y, weights).decision_function(X), theirs.decision_function(X), atol=5e-3)


@pytest.mark.parametrize("metric", ["manhattan", "euclidean"])
@pytest.mark.parametrize("count", [1, 2, 5])
def test_neighbours_are_exact(metric, count):
    X, y, weights = problem(3)
    queries, repeats = problem(seed=1)[0], weights.astype(int)
    theirs = neighbors.KNeighborsClassifier(count, metric=metric).fit(np.repeat(X, repeats, 0), np.repeat(y, repeats))
    ours = NearestNeighbours(count, metric).fit(X, y, weights)
    np.testing.assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))


def test_duplicate_rows_vote_by_their_weights():
    model = NearestNeighbours().fit([[0.0], [0.0], [5.0]], [0, 1, 0], [1, 99, 1])
    np.testing.assert_allclose(model.predict_proba([[1.0]]), [[0.01, 0.99]])


def test_centroids_equal_scikit_learns():
    X, y, _ = problem(3)
    assert np.array_equal(NearestCentroid().fit(X, y).predict(X), neighbors.NearestCentroid().fit(X, y).predict(X))


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_results_do_not_depend_on_the_threads(estimator):
    X, y, weights = problem(rows=9_000)
    outputs = []
    for threads in (1, 3):
        with parallel_config(threads):
            outputs.append(clone(estimator).fit(X, y, weights).class_scores(X))
    assert np.array_equal(*outputs)


@pytest.mark.parametrize(
    ("ours", "theirs", "tolerance"),
    [
        (DecisionTree(), tree.DecisionTreeClassifier(), 0.003),
        (RandomForest(30), ensemble.RandomForestClassifier(30), 0.003),
        (Bagging(), ensemble.BaggingClassifier(), 0.003),
        (AdaBoost(20), ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(max_depth=3), n_estimators=20), 0.003),
        (KernelSVM(exact_up_to=0), svm.SVC(), 0.01),
        (LightGBM(), LGBMClassifier(reg_lambda=1, verbose=-1, n_jobs=1), 0.003),
    ],
    ids=lambda value: type(value).__name__,
)
def test_quality_on_real_flows_is_scikit_learns(data, ours, theirs, tolerance):
    split_data = prepare_split(job(data / "cicids2017-pooled.csv", split="random"))
    training, test = split_data.rows(Part.TRAIN)[::4], split_data.rows(Part.TEST)[::2]
    encoder, y = TableEncoder(split_data.table, training, "standard"), split_data.labels > 0
    X, X_test = encoder.matrix(training), encoder.matrix(test)
    f1 = [
        f1_score(y[test], model.set_params(random_state=0).fit(X, y[training]).predict(X_test))
        for model in (ours, theirs)
    ]
    assert f1[0] >= f1[1] - tolerance


@pytest.mark.parametrize("classes", [2, 4])
def test_histogram_subtraction_builds_the_same_tree(classes):
    """Halving the weights changes no split, but non-integer weights turn histogram subtraction off."""
    X, y = make_classification(12_000, n_informative=5, n_classes=classes, flip_y=0.05, random_state=0)
    weights = np.random.default_rng(0).integers(1, 4, 8_000)
    fast, plain = (DecisionTree().fit(X[:8_000], y[:8_000], each) for each in (weights, weights / 2))
    assert np.array_equal(fast.predict_proba(X[8_000:]), plain.predict_proba(X[8_000:]))


@pytest.mark.parametrize("metric", ["manhattan", "euclidean"])
@pytest.mark.parametrize(("columns", "search"), [(3, TreeSearch), (21, FullScan)])
def test_each_search_for_neighbours_is_exact_and_is_chosen_by_the_data(metric, columns, search):
    rng = np.random.default_rng(columns)
    X, y, queries = rng.normal(size=(1_301, columns)), rng.integers(3, size=1_301), rng.normal(size=(300, columns))
    ours, theirs = NearestNeighbours(5, metric).fit(X, y), neighbors.KNeighborsClassifier(5, metric=metric).fit(X, y)
    assert isinstance(ours.search_, search)
    np.testing.assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))
    np.testing.assert_array_equal(ours.vote(ours.find_neighbours(X)[:, :1], 1).argmax(axis=1), y)


def test_a_forest_of_many_classes_keeps_no_zeros_and_predicts_as_scikit_learns_does():
    rng = np.random.default_rng(0)
    y = rng.integers(300, size=6_000)
    X = 4 * rng.normal(size=(300, 6))[y] + rng.normal(size=(6_000, 6))
    ours, theirs = (
        forest(20, random_state=0).fit(X[:4_000], y[:4_000])
        for forest in (RandomForest, ensemble.RandomForestClassifier)
    )
    assert ours.score(X[4_000:], y[4_000:]) == pytest.approx(theirs.score(X[4_000:], y[4_000:]), abs=0.03)
    assert len(pickle.dumps(ours)) < ours.n_parameters_ * 300 * 8 / 10


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("scales", [1, 10.0 ** np.arange(-2, 6)])
def test_with_several_classes_logistic_regression_is_scikit_learns_multinomial(form, scales):
    X, y, weights = problem(5)
    theirs = linear_model.LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-12).fit(X * scales, y, weights)
    ours = LogisticRegression(0.5, tol=1e-12).fit(form(X * scales), y, weights)
    np.testing.assert_allclose(
        softmax(ours.decision_function(X * scales), 1), theirs.predict_proba(X * scales), atol=1e-4
    )


def test_with_several_classes_the_linear_svm_weights_them_as_scikit_learn_does():
    X, y, _ = problem(4)
    y[:300] = 0
    theirs = svm.LinearSVC(class_weight="balanced", intercept_scaling=100, tol=1e-9).fit(X, y)
    ours = LinearSVM(class_weight="balanced", tol=1e-10).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=5e-3)


def test_the_multinomial_model_reaches_scikit_learns_macro_f1_on_real_flows(data):
    test = execute(job(data / "cicids2017-pooled.csv", "binlr", "standard", task="multiclass")).done.test
    assert f1_score(test.labels, test.predicted, average="macro") == pytest.approx(0.71, abs=0.01)


@pytest.mark.parametrize("search", [TreeSearch, FullScan])
@given(st.integers(0, 1_000), st.integers(1, 4), st.sampled_from([1, 2]), st.sampled_from([1, 1e9, 1e60]))
def test_each_search_finds_the_distances_of_a_full_sort(search, seed, k, power, outlier):
    rng = np.random.default_rng(seed)
    points, queries = (np.round(rng.standard_cauchy((rows, 5)), seed % 3) for rows in (200, 20))
    (points if seed % 2 else queries)[0] *= outlier
    distances = (np.abs(queries[:, None] - points) ** power).sum(axis=2)
    found = np.take_along_axis(distances, search(points, power).nearest(queries, k), axis=1)
    np.testing.assert_allclose(found, np.sort(distances, axis=1)[:, :k])
