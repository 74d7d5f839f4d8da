"""Comparisons of runs, and the tables that several checks show their evidence in."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np

from baserate.engine.audit.findings import Effect
from baserate.engine.results.evaluation import Evaluation
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table

_COMPARED_METRICS = ("recall", "fpr", "f1", "mcc")
MAX_LISTED = 12  # rows of a table


def mcc(evaluation: Evaluation) -> float:
    """Return the MCC. It is undefined if the model predicts a single class, which counts as 0, or chance."""
    return evaluation.metrics["mcc"] or 0.0


def mcc_change(before: Evaluation, after: Evaluation) -> float:
    return mcc(after) - mcc(before)


def describe_mcc_change(before: Evaluation, after: Evaluation) -> str:
    """Return a clause such as "MCC changes by -0.012"."""
    if _has_one_class(after):
        return "only one class is left, so MCC is undefined"
    return f"MCC changes by {mcc_change(before, after):+z.3f}"


def describe_effect(effect: Effect) -> str:
    """Return a clause such as "MCC falls from 0.950 to 0.600"."""
    before, after = formatting.fraction(effect.before, 3), formatting.fraction(effect.after, 3)
    if before == after:
        return f"MCC stays at {before}"
    if effect.size < 0:
        return f"MCC rises from {before} to {after}"
    return f"MCC falls from {before} to {after}" + ("" if effect.is_significant else ", which may be luck")


def untrained_classes(run: Evaluation) -> list[str]:
    """Return the classes that the run tests on but was not trained on."""
    predictions = run.predictions
    return [
        predictions.classes[label] for label in np.unique(run.test.labels) if not predictions.trained_by_class[label]
    ]


def _has_one_class(evaluation: Evaluation) -> bool:
    return evaluation.metrics["balanced_accuracy"] is None


def metrics_by_run(runs: Mapping[str, Evaluation]) -> dict[str, Any]:
    """Return the metrics that `comparison_table` shows, for a finding's evidence."""
    return {name: {metric: run.metrics[metric] for metric in _COMPARED_METRICS} for name, run in runs.items()}


def sorted_by_value(values: Mapping[str, float]) -> dict[str, float]:
    """Return the items with the highest value first. Ties keep their order."""
    return dict(sorted(values.items(), key=lambda item: -item[1]))


def comparison_table(title: str, runs: Mapping[str, Evaluation], *notes: str, name: str) -> Table:
    """Return a table of each run's metrics, and of its change in MCC from the first run."""
    first = next(iter(runs.values()))
    rows = [
        [
            Cell(label),
            formatting.fraction_cell(run.metrics["recall"]),
            formatting.rate_cell(run.metrics["fpr"]),
            formatting.fraction_cell(run.metrics["f1"]),
            formatting.fraction_cell(run.metrics["mcc"], "strong"),
            Cell("") if run is first or _has_one_class(run) else formatting.difference_cell(mcc_change(first, run)),
        ]
        for label, run in runs.items()
    ]
    columns = [Column("", left=True), *map(Column, ("recall", "FPR", "F1", "MCC", "change"))]
    return Table(title, columns, rows, notes=notes, name=name)


def ranking_table(
    title: str, label_heading: str, value_heading: str, values: Mapping[str, float], *notes: str, name: str
) -> Table:
    """Return a table of the first MAX_LISTED values, each with a bar. `values` must already be sorted."""
    shown = dict(islice(values.items(), MAX_LISTED))
    largest = max(map(abs, shown.values()), default=1) or 1
    rows = [
        [
            Cell(formatting.shortened(label, 44)),
            Cell(f"{value:.3f}", value),
            Cell(formatting.bar(abs(value) / largest, 20), tone="dim"),
        ]
        for label, value in shown.items()
    ]
    bar_column = Column("", left=True, optional=1, is_drawing=True)
    columns = [Column(label_heading, left=True), Column(value_heading), bar_column]
    return Table(title, columns, rows, notes=notes, name=name)
