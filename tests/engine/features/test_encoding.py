import numpy as np
import polars as pl
import pytest
from sklearn import preprocessing

from baserate.engine.core.experiment import SCALERS
from baserate.engine.features.encoding import MAX_ONE_HOT, TableEncoder

SKLEARN_SCALERS = {
    "none": preprocessing.FunctionTransformer(),
    "minmax": preprocessing.MinMaxScaler(),
    "standard": preprocessing.StandardScaler(),
    "robust": preprocessing.RobustScaler(),
    "log": preprocessing.FunctionTransformer(lambda X: np.sign(X) * np.log1p(np.abs(X))),
    "quantile": preprocessing.QuantileTransformer(subsample=None),
}


@pytest.mark.parametrize("scaler", SCALERS)
def test_scalers_equal_scikit_learns_on_real_flows(pooled, scaler):
    table = pooled.table[pooled.columns("feature")].filter(pl.col("Flow Packets/s").is_finite())[::7]
    training, other, X = np.arange(0, len(table), 2), np.arange(1, len(table), 2), table.to_numpy()
    expected = SKLEARN_SCALERS[scaler].fit(X[training]).transform(X[other])
    ours = TableEncoder(table, training, scaler).matrix(other)
    np.testing.assert_allclose(ours, expected, rtol=1e-9, atol=2e-3 if scaler == "quantile" else 1e-9)


def test_missing_and_infinite_values_are_imputed_from_training_rows():
    table = pl.DataFrame({"x": [-1.0, 2.0, 9.0, np.inf, 1e6, np.nan, np.inf, -np.inf]})
    assert TableEncoder(table, np.arange(4), "none").matrix(np.arange(8)).ravel().tolist() == [
        -1,
        2,
        9,
        9,
        1e6,
        2,
        9,
        -1,
    ]


def test_a_category_unseen_in_training_is_all_zeros():
    table = pl.DataFrame({"proto": ["udp", "tcp", "tcp", "icmp", None]})
    matrix = TableEncoder(table, np.arange(3), "standard").matrix(np.arange(5))
    assert matrix.tolist() == [[0, 1], [1, 0], [1, 0], [0, 0], [0, 0]]


def test_many_categories_make_a_bounded_matrix():
    assert TableEncoder(pl.DataFrame({"word": map(str, range(500))}), np.arange(500), "none").width == MAX_ONE_HOT


def test_identifiers_are_ranked_among_training_values():
    table = pl.DataFrame({"ip": ["c", "a", "e", "b", "z"]})
    assert TableEncoder(table, np.arange(3), "none", {"ip"}).matrix(np.arange(5)).ravel().tolist() == [1, 0, 2, 1, 3]


@pytest.mark.parametrize("scaler", SCALERS)
def test_a_columns_type_does_not_change_how_it_is_scaled(scaler):
    rng = np.random.default_rng(0)
    columns = {"flag": rng.random(200) < 0.1, "sign": rng.integers(-1, 2, 200), "wide": rng.choice([-128, 127], 200)}
    tables = (pl.DataFrame(columns).cast(dtype) for dtype in (pl.Int8, pl.Float64))
    narrow, wide = (TableEncoder(table, np.arange(100), scaler).matrix(np.arange(200)) for table in tables)
    np.testing.assert_allclose(narrow, wide, rtol=1e-12)
