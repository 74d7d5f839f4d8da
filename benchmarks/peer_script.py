"""A peer's model from a file to scores, with polars. It imports no baserate, so it runs under another Python too.

As a program, it answers each pickled Request on stdin with a pickled Measured.
"""

import os
import pickle
import sys
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.metrics import f1_score
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.measuring import timed
from benchmarks.peers import PEERS

_MAX_ONE_HOT = 64  # as in baserate


class Request(NamedTuple):
    """What a peer is told at no cost: the feature columns, the encoded labels, and baserate's split."""

    path: str
    columns: list[str]
    y: np.ndarray
    is_trained: np.ndarray
    is_scored: np.ndarray
    is_test: np.ndarray
    is_sparse: bool
    is_scaled: bool = False
    model: str = ""
    peer: str = ""


class Measured(NamedTuple):
    seconds: float  # from the file to the scores
    model_seconds: float  # of those, fitting and scoring
    f1: float  # on the test rows


def f1_of(request: Request, predicted: np.ndarray) -> float:
    return f1_score(request.y[request.is_test], predicted, average="binary" if request.y.max() == 1 else "macro")


def measure(request: Request) -> Measured:
    def read() -> tuple[Any, Any]:
        is_sparse = request.is_sparse and request.peer != "intelex"  # which has its own code for dense matrices only
        X = _encode(_read(Path(request.path), request.columns), request.is_trained, is_sparse, request.is_scaled)
        return X[request.is_trained], X[request.is_scored]

    reading_seconds, (X, X_scored) = timed(read)
    estimator = PEERS[request.model][request.peer]()
    seconds, predicted = timed(lambda: estimator.fit(X, request.y[request.is_trained]).predict(X_scored))
    f1 = f1_of(request, np.rint(predicted[request.is_test[request.is_scored]]))
    return Measured(reading_seconds + seconds, seconds, f1)


def _read(path: Path, columns: list[str]) -> pl.DataFrame:
    if path.suffix == ".parquet":
        return pl.read_parquet(path, columns=columns)
    first_rows = pl.read_csv(path, n_rows=100, infer_schema=False)
    is_text = {column.name: column.cast(pl.Float64, strict=False).is_null().all() for column in first_rows}
    table = pl.read_csv(path, schema={name: pl.String if text else pl.Float64 for name, text in is_text.items()})
    return table.rename(str.strip)[columns]


def _encode(table: pl.DataFrame, is_trained: np.ndarray, is_sparse: bool, is_scaled: bool) -> Any:
    text = table.select(pl.col(pl.String))
    X = table.drop(text.columns).to_numpy()
    if X.dtype.kind == "f":
        X = np.where(np.isfinite(X), X, 0)
    X = _as_csr(X) if is_sparse else X.astype(np.float64, copy=False)
    if is_scaled:
        X = StandardScaler(with_mean=not is_sparse).fit(X[is_trained]).transform(X)
    if text.is_empty():
        return X
    encoder = OneHotEncoder(max_categories=_MAX_ONE_HOT, handle_unknown="ignore", sparse_output=is_sparse)
    codes = text.select(pl.all().cast(pl.Categorical).to_physical()).to_numpy()
    one_hot = encoder.fit(codes[is_trained]).transform(codes)
    return sparse.hstack([X, one_hot], "csr") if is_sparse else np.hstack([X, one_hot])


def _as_csr(X: np.ndarray) -> Any:
    """Several times quicker than `csr_matrix(X)` for the column-major arrays that polars gives."""
    rows = [np.flatnonzero(column != 0).astype(np.int32) for column in X.T]
    values = np.concatenate([column[where] for column, where in zip(X.T, rows, strict=True)], dtype=np.float64)
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return sparse.csc_matrix((values, np.concatenate(rows), starts), X.shape).tocsr()


def serve() -> None:
    """First send the names of each model's peers, once their libraries are imported."""
    warnings.simplefilter("ignore")
    replies = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # libraries may print
    pickle.dump(
        {model: [name for name, make in peers.items() if make() is not None] for model, peers in PEERS.items()}, replies
    )
    while True:
        pickle.dump(measure(pickle.load(sys.stdin.buffer)), replies)
