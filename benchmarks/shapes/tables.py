"""The five shapes of data, each as a file at two sizes ten times apart."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measuring import WEDNESDAY, Inputs


@dataclass(frozen=True)
class Shape:
    name: str
    path: Path
    is_sparse: bool = False  # so a peer gets a sparse matrix, if that suits it
    task: str = "binary"


def continuous(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    """40 Gaussian columns. A fifth of the rows are attacks, by a noisy, non-linear function of eight columns."""
    X = rng.normal(size=(rows, 40))
    score = X[:, :5].sum(axis=1) + X[:, 5] * X[:, 6] + np.abs(X[:, 7]) + rng.normal(0, 0.5, rows)
    return pl.DataFrame(X).with_columns(label=_top_fifth_as_attacks(score))


def categories(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    """Twelve text columns of 10 to 1,000 values with Zipf frequencies, and four of numbers."""
    X = rng.normal(size=(rows, 4))
    score, texts = X.sum(axis=1) + rng.normal(0, 0.5, rows), {}
    for index, count in enumerate((10, 50, 200, 1_000) * 3):
        frequencies = 1 / np.arange(1, count + 1)
        codes = rng.choice(count, rows, p=frequencies / frequencies.sum())
        score += rng.normal(size=count)[codes]
        texts[f"kind_{index}"] = "value_" + pl.Series(codes).cast(pl.String)
    return pl.DataFrame(X).with_columns(**texts, label=_top_fifth_as_attacks(score))


def classes(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    """50 overlapping Gaussian classes in 20 columns. Half the rows are benign."""
    labels = rng.integers(1, 50, rows) * rng.integers(2, size=rows)
    names = pl.Series(["benign", *(f"family_{label}" for label in range(1, 50))])
    X = rng.normal(size=(50, 20))[labels] + rng.normal(size=(rows, 20))
    return pl.DataFrame(X).with_columns(label=names.gather(labels))


def _top_fifth_as_attacks(score: np.ndarray) -> pl.Series:
    return pl.Series(np.where(score > np.quantile(score, 0.8), "attack", "benign"))


def write_shapes(inputs: Inputs, folder: Path) -> Iterator[Shape]:
    for days in filter(None, (inputs.tenth, inputs.week)):
        yield Shape("flows", days / WEDNESDAY)
    for every in (10, 1):
        apps = pl.read_parquet(inputs.samples / "android" / "apigraph-drebin.parquet").gather_every(every)
        path = folder / f"flags-{every}.parquet"
        label = pl.when(pl.col("label") == "benign").then(pl.lit("benign")).otherwise(pl.lit("malware"))
        apps.with_columns(label=label).write_parquet(path)
        yield Shape("flags", path, is_sparse=True)
    for make, small in ((continuous, 20_000), (categories, 20_000), (classes, 5_000)):
        for rows in (small, 10 * small):
            path = folder / f"{make.__name__}-{rows}.csv"
            make(rows, np.random.default_rng(0)).write_csv(path, float_precision=6)
            yield Shape(make.__name__, path, make is categories, "multiclass" if make is classes else "binary")
