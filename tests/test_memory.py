"""Each estimate of memory is within a factor of two of the measured peak."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")]


def measured(*calls):
    script = Path(__file__).parent / "support" / "measure_memory.py"
    # Freed memory goes back to the system at once, so that one measurement cannot reuse another's.
    environment = os.environ | {"MALLOC_MMAP_THRESHOLD_": "100000", "MALLOC_TRIM_THRESHOLD_": "100000"}
    return json.loads(
        subprocess.check_output([sys.executable, script, json.dumps(calls, default=str)], env=environment)
    )


def assert_true_estimates(*calls):
    figures = {str(call[2:]): (estimate, peak) for call, (estimate, peak) in zip(calls, measured(*calls), strict=True)}
    assert {name: each for name, each in figures.items() if not 0.5 <= each[0] / each[1] <= 2} == {}
    return [peak for _, peak in figures.values()]


def gaussian_classes(rows, columns, classes, spread):
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=rows)
    X = (spread * rng.normal(size=(classes, 4))[labels] + rng.normal(size=(rows, 4))) @ rng.normal(size=(4, columns))
    names = pl.Series(["benign", *(f"attack {label}" for label in range(1, classes))])
    return pl.DataFrame(X).with_columns(label=names.gather(labels))


@pytest.mark.parametrize("form", ["csv", "large csv", "semicolons", "parquet"])
def test_reading(tmp_path, form):
    table, path = gaussian_classes(150_000 if form == "semicolons" else 600_000, 40, 2, 1), tmp_path / "a.data"
    if form == "parquet":
        table.write_parquet(path)
    else:
        table.write_csv(path, separator=";" if form == "semicolons" else ",", float_precision=4)
    assert_true_estimates(("of_reading", path, form == "large csv"))


def test_every_model_on_a_dense_table(tmp_path):
    gaussian_classes(120_000, 60, 4, 6).write_parquet(path := tmp_path / "a.parquet")
    models = ("dtree", "knn", "rforest", "ncentroid", "ada", "linsvc", "bag", "rbfsvc", "lightgbm", "binlr")
    assert_true_estimates(
        *(("of_fit", path, model, "binary") for model in models), ("of_fit", path, "binlr", "multiclass")
    )


def test_a_sparse_table(tmp_path):
    rng = np.random.default_rng(0)
    flags = (rng.integers(100, size=(100_000, 500), dtype=np.int8) < 5).astype(np.int8)
    labels = np.where(flags[:, :20].sum(axis=1) > 1, "attack", "benign")
    pl.DataFrame(flags).with_columns(label=labels).write_parquet(path := tmp_path / "a.parquet")
    assert_true_estimates(*(("of_fit", path, model, "binary") for model in ("dtree", "binlr", "lightgbm")))


def test_a_forest_of_900_classes_takes_under_2_gb(tmp_path):
    gaussian_classes(36_000, 20, 900, 4).write_csv(path := tmp_path / "a.csv", float_precision=5)
    assert 6e6 < path.stat().st_size < 8e6
    (peak,) = assert_true_estimates(("of_fit", path, "rforest", "multiclass"))
    assert peak < 2e9
