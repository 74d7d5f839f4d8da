"""A mostly-zero table is fitted as a sparse matrix, and gives the answers of the dense one."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn import neighbors

from baserate.engine.core.experiment import SCALERS
from baserate.engine.core.parts import Part
from baserate.engine.features import sparse_table
from baserate.engine.features.encoding import TableEncoder
from baserate.engine.models.neighbours import NearestNeighbours
from baserate.engine.models.registry import ALL_MODELS
from baserate.engine.models.trees.binning import bin_columns
from baserate.engine.models.trees.estimators import Bagging, DecisionTree, RandomForest
from baserate.engine.pipeline import execute
from helpers import job


def wide_table(rows=700, seed=0):
    """Flags, counts with gaps, signed values, a time-like column and categories."""
    rng = np.random.default_rng(seed)
    flags = (rng.random((rows, 220)) < rng.uniform(0, 0.08, 220)).astype(np.int8)
    table = pl.DataFrame(flags).with_columns(
        counts=np.where(rng.random(rows) < 0.02, np.nan, rng.poisson(0.3, rows)),
        signed=rng.normal(size=rows) * (rng.random(rows) < 0.2),
        far=1e3 + rng.normal(size=rows),
        kind="k" + pl.Series(rng.integers(70, size=rows)).cast(pl.String),
    )
    score = flags[:, :60].sum(axis=1) + table["signed"].to_numpy() + rng.normal(0, 0.3, rows)
    return table.with_columns(label=np.array(["benign", "dos", "scan"])[np.digitize(score, [2.5, 4])])


@pytest.mark.parametrize("scaler", SCALERS)
def test_the_sparse_matrix_plus_its_origin_is_the_dense_one(scaler):
    training, rows = np.arange(400), np.arange(300, 700)
    encoder = TableEncoder(wide_table().drop("label"), training, scaler)
    sparse = sparse_table.SparseTable(encoder, training)
    matrix = sparse.matrix(rows)
    assert sparse_table.density(encoder, training) < sparse_table.MAX_DENSITY
    assert matrix.nnz < 0.06 * 400 * encoder.width
    np.testing.assert_allclose(matrix.toarray() + sparse.origin, encoder.matrix(rows), atol=1e-12)
    assert np.array_equal(sparse.from_dense(encoder.matrix(rows)).toarray(), matrix.toarray())


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize("model", ALL_MODELS)
def test_each_model_scores_as_it_does_on_the_dense_matrix(tmp_path, monkeypatch, model, task):
    wide_table().write_parquet(path := tmp_path / "wide.parquet")
    params = (("tol", 1e-12),) if model in ("binlr", "linsvc") else ()
    chosen = job(path, model, "standard", task=task, params=params)
    fitted, result = execute.fit_and_score(chosen)
    execute._last_training.clear()
    monkeypatch.setattr("baserate.engine.pipeline.training_set.MAX_DENSITY", 0)
    dense_fitted, dense_result = execute.fit_and_score(chosen)
    assert fitted.sparse_table and not dense_fitted.sparse_table
    is_equal = np.isclose(result.done.test.scores, dense_result.done.test.scores, rtol=0, atol=2e-3)
    assert is_equal.mean() >= (0.99 if model == "ada" else 1)  # with its weights, rounding decides between equal splits
    # The audit scores dense rows that it has altered.
    matrix = fitted.training.encoder.matrix(result.done.rows(Part.TEST))
    np.testing.assert_allclose(fitted.predict_scores(matrix).scores, result.done.test.scores)


@given(st.integers(0, 1_000), st.sampled_from([2, 5]))
def test_the_sparse_builder_grows_the_trees_of_the_dense_one(seed, classes):
    rng = np.random.default_rng(seed)
    X = np.round(rng.normal(1, 2, (150, 12))) * (rng.random((150, 12)) < rng.random(12) ** 2)
    y, weights = rng.integers(classes, size=150), rng.integers(1, 4, 150)
    for model in (DecisionTree(), DecisionTree(2), RandomForest(2), Bagging(2, 0.5)):
        sparse, dense = (model.fit(form(X), y, weights).predict_proba(form(X)) for form in (csr_array, np.asarray))
        np.testing.assert_allclose(sparse, dense)


@pytest.mark.parametrize("metric", ["manhattan", "euclidean"])
def test_the_sparse_search_is_exact(metric):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 300)) * (rng.random((900, 300)) < np.geomspace(0.001, 0.5, 300))
    y = rng.integers(3, size=700)
    ours = NearestNeighbours(4, metric).fit(csr_array(X[:700]), y)
    theirs = neighbors.KNeighborsClassifier(4, metric=metric).fit(X[:700], y)
    np.testing.assert_allclose(ours.predict_proba(csr_array(X[700:])), theirs.predict_proba(X[700:]))


def test_tuning_takes_the_sparse_route(tmp_path):
    wide_table().write_parquet(path := tmp_path / "wide.parquet")
    fitted, result = execute.fit_and_score(job(path, "knn", "standard", tune=True))
    assert fitted.sparse_table and len(result.tuning.points) > 1


@pytest.mark.parametrize(("model", "params"), [("ncentroid", ()), ("knn", (("metric", "euclidean"),))])
def test_a_huge_column_does_not_drown_the_flags(tmp_path, model, params):
    def scores(table):
        parts = np.where(np.arange(len(table)) % 3, "train", "test")
        table.with_columns(part=parts).write_parquet(path := tmp_path / f"{table.width}.parquet")
        fitted, result = execute.fit_and_score(job(path, model, "none", params=params))
        assert fitted.sparse_table
        return result.done.test.scores

    np.testing.assert_allclose(scores(wide_table().with_columns(base=pl.lit(5e12))), scores(wide_table()), atol=1e-6)


def test_a_few_training_rows_encode_no_others():
    encoder, rows = TableEncoder(wide_table().drop("label"), np.arange(50), "standard"), np.arange(100, 200, 3)
    sparse = sparse_table.SparseTable(encoder, np.arange(50))
    assert sparse._all_rows is None
    np.testing.assert_allclose(sparse.matrix(rows).toarray() + sparse.origin, encoder.matrix(rows), atol=1e-12)


def test_many_signed_columns_get_dense_bins_and_the_same_tree():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 100)) * (rng.random((300, 100)) < 0.05), rng.integers(2, size=300)
    assert bin_columns(csr_array(X), y).sparse is None and bin_columns(csr_array(np.abs(X)), y).sparse
    assert np.array_equal(*(DecisionTree().fit(form(X), y).predict_proba(-X) for form in (csr_array, np.asarray)))


def test_lightgbm_takes_our_bins_for_very_many_rows(tmp_path, monkeypatch):
    wide_table()[:, -30:].write_parquet(path := tmp_path / "a.parquet")
    assert execute.fit_and_score(job(path, "lightgbm"))[0].estimator.bins_ is None
    execute._last_training.clear()
    monkeypatch.setattr("baserate.engine.models.trees.lightgbm_model._MANY_ROWS", 100)
    fitted = execute.fit_and_score(job(path, "lightgbm"))[0]
    assert fitted.estimator.bins_ and not fitted.training.has_made("matrix")
