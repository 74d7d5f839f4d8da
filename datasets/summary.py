"""What was read, as JSON."""

from typing import Any

import polars as pl

from baserate.datasets.dataset import Dataset, gaps_in


def dataset_summary(dataset: Dataset) -> dict[str, Any]:
    time = None
    if dataset.time_column and (times := dataset.table[dataset.time_column].drop_nulls()).len():
        time = {"first": times.min().isoformat(), "last": times.max().isoformat()}  # type: ignore[union-attr]
    features = dataset.columns("feature")
    numbers = [dataset.table[name] for name in features if dataset.table[name].dtype.is_numeric()]
    return {
        "name": dataset.name,
        "fingerprint": dataset.fingerprint,
        "rows": len(dataset),
        "labels": {name: count for name, count in dataset.class_counts.items() if count},
        "benign": dataset.benign,
        "features": [name.rstrip() for name in features],  # see `distinct_names`
        "categories": [name for name in features if dataset.table[name].dtype == pl.String],
        "identifiers": dataset.columns("identifier"),
        "restate_label": dataset.columns("label"),
        "time": time,
        "skipped": {"empty": 0, "header": 0} | dataset.skipped,
        "imputed": {column.name: gaps for column in numbers if (gaps := gaps_in(column))},
        "files": [{"name": file.name, "rows": file.rows, "is_test": file.is_test} for file in dataset.files],
        "decisions": dataset.decisions,
        "simulated": dataset.provenance == "simulated",
        "partial": dataset.provenance == "partial",
    }
