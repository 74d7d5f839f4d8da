"""One model from a file to scores: by baserate, and by a script with polars and a peer. Both use baserate's split."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.metrics import f1_score
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from baserate.engine.core.parallel import parallel_config, usable_cores
from baserate.engine.core.parts import SCORED_PARTS, Part
from baserate.engine.features.encoding import MAX_ONE_HOT
from baserate.engine.models.registry import MODELS
from baserate.engine.pipeline.execute import execute
from baserate.engine.pipeline.prepare import prepare_split
from benchmarks.contest import job_for
from benchmarks.measuring import empty_home, timed
from benchmarks.peers import PEERS
from benchmarks.shapes.tables import Shape


@dataclass(frozen=True)
class Split:
    """What a peer is told at no cost: the feature columns, the encoded labels, and each row's part."""

    columns: list[str]
    y: np.ndarray
    parts: np.ndarray


class Measured(NamedTuple):
    seconds: float  # from the file to the scores
    model_seconds: float  # of those, fitting and scoring
    f1: float  # on the test rows


def import_peers() -> int:
    """Import every peer's library, which no time includes. Return the process's id."""
    for peers in PEERS.values():
        for make in peers.values():
            make()
    return os.getpid()


def split_of(shape: Shape) -> Split:
    with empty_home():
        split_data = prepare_split(job_for(shape.path, "majority", "none", task=shape.task))
    y = np.minimum(split_data.labels, 1) if shape.task == "binary" else np.array(split_data.labels)
    return Split(split_data.table.columns, y, split_data.parts)


def _f1(y: np.ndarray, predicted: np.ndarray, task: str) -> float:
    return f1_score(y, predicted, average="binary" if task == "binary" else "macro")


def ours(shape: Shape, model: str, split: Split) -> Measured:
    with parallel_config(usable_cores()), empty_home():
        seconds, result = timed(lambda: execute(job_for(shape.path, model, "standard", task=shape.task)))
    f1 = _f1(split.y[split.parts == Part.TEST], result.done.test.predicted, shape.task)
    return Measured(seconds, result.seconds["fit"] + result.seconds["predict"], f1)


def theirs(shape: Shape, model: str, peer: str, split: Split) -> Measured:
    warnings.simplefilter("ignore")
    is_trained, is_scored = split.parts == Part.TRAIN, np.isin(split.parts, SCORED_PARTS)

    def read() -> tuple[Any, Any]:
        table = _read(shape.path, split.columns)
        is_sparse = shape.is_sparse and peer != "intelex"  # intelex has its own code for dense matrices only
        X = _encode(table, is_trained, is_sparse, is_scaled=not MODELS[model].ignores_scale)
        return X[is_trained], X[is_scored]

    reading_seconds, (X, X_scored) = timed(read)
    seconds, predicted = timed(lambda: PEERS[model][peer]().fit(X, split.y[is_trained]).predict(X_scored))
    is_test = split.parts[is_scored] == Part.TEST
    f1 = _f1(split.y[is_scored][is_test], np.rint(predicted[is_test]), shape.task)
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
    encoder = OneHotEncoder(max_categories=MAX_ONE_HOT, handle_unknown="ignore", sparse_output=is_sparse)
    codes = text.select(pl.all().cast(pl.Categorical).to_physical()).to_numpy()
    one_hot = encoder.fit(codes[is_trained]).transform(codes)
    return sparse.hstack([X, one_hot], "csr") if is_sparse else np.hstack([X, one_hot])


def _as_csr(X: np.ndarray) -> Any:
    """Several times quicker than `csr_matrix(X)` for the column-major arrays that polars gives."""
    rows = [np.flatnonzero(column != 0).astype(np.int32) for column in X.T]
    values = np.concatenate([column[where] for column, where in zip(X.T, rows, strict=True)], dtype=np.float64)
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return sparse.csc_matrix((values, np.concatenate(rows), starts), X.shape).tocsr()
