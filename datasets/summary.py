"""A JSON summary of a loaded dataset."""

from typing import Any

import polars as pl

from baserate.datasets.dataset import Dataset, gaps_in

# Of a Dataset's decisions, those that change how a run's figures should be read.
_REMARKABLE = (
    "rows matched",
    "rows that keep an earlier line's class",
    "columns of the schedule not used",
    "packets",
    "flows of one packet",
    "cut off",
    "out of order",
    "ended early",
)


def reading_remarks(dataset: Dataset, *, with_labels: bool = True) -> list[str]:
    """Return what to tell a user who runs on the dataset without inspecting it."""
    names = [name for name in _REMARKABLE if name in dataset.decisions]
    if with_labels and (dataset.schedule or not dataset.has_labels):
        names.insert(0, "label")
    return [f"{dataset.name}, {name}: {dataset.decisions[name]}." for name in names]


def dataset_summary(dataset: Dataset) -> dict[str, Any]:
    time = None
    if dataset.time_column:
        times = dataset.table[dataset.time_column].drop_nulls()
        if len(times):
            time = {"first": times.min().isoformat(), "last": times.max().isoformat()}  # type: ignore[union-attr]
    features = dataset.columns("feature")
    numbers = [dataset.table[name] for name in features if dataset.table[name].dtype.is_numeric()]
    gaps = {column.name: gaps_in(column) for column in numbers}
    return {
        "name": dataset.name,
        "fingerprint": dataset.fingerprint,
        "rows": len(dataset),
        "labels": {name: count for name, count in dataset.class_counts.items() if count},
        "benign": dataset.benign,
        "has_labels": dataset.has_labels,
        "attacks": dataset.schedule,
        "features": [name.rstrip() for name in features],  # `distinct_names` adds a space to some names
        "categories": [name for name in features if dataset.table[name].dtype == pl.String],
        "identifiers": dataset.columns("identifier"),
        "restate_label": dataset.columns("label"),
        "time": time,
        "skipped": {"empty": 0, "header": 0} | dataset.skipped,
        "imputed": {name: count for name, count in gaps.items() if count},
        "files": [{"name": file.name, "rows": file.rows, "is_test": file.is_test} for file in dataset.files],
        "decisions": dataset.decisions,
        "simulated": dataset.provenance == "simulated",
        "partial": dataset.provenance == "partial",
    }
