"""The tables that several checks draw their evidence in."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from baserate.engine.results.evaluation import Evaluation
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table

_COMPARED = ("recall", "fpr", "f1", "mcc")
MOST_LISTED = 12


def mcc(evaluation: Evaluation) -> float:
    """A model that gives every row one class has no MCC, and is worth what a coin is."""
    return evaluation.metrics["mcc"] or 0.0


def change(after: Evaluation, before: Evaluation) -> float:
    return mcc(after) - mcc(before)


def changed(after: Evaluation, before: Evaluation) -> str:
    """The end of a sentence."""
    is_defined = after.metrics["balanced_accuracy"] is not None
    return (
        f"MCC changes by {change(after, before):+z.3f}"
        if is_defined
        else "one class is left to test on, so there is no MCC"
    )


def scores_of(runs: Mapping[str, Evaluation]) -> dict[str, Any]:
    return {name: {metric: each.metrics[metric] for metric in _COMPARED} for name, each in runs.items()}


def comparison(title: str, runs: Mapping[str, Evaluation], *notes: str, name: str) -> Table:
    """The first run is the one that the others are measured from."""
    first = next(iter(runs.values()))
    rows = [
        [
            Cell(label),
            formatting.fraction_cell(each.metrics["recall"]),
            formatting.rate_cell(each.metrics["fpr"]),
            formatting.fraction_cell(each.metrics["f1"]),
            formatting.fraction_cell(each.metrics["mcc"], "strong"),
            Cell("")
            if each is first or each.metrics["balanced_accuracy"] is None
            else formatting.difference_cell(change(each, first)),
        ]
        for label, each in runs.items()
    ]
    return Table(
        title,
        [Column("", left=True), *map(Column, ("recall", "FPR", "F1", "MCC", "change"))],
        rows,
        notes=notes,
        name=name,
    )


def ranking(title: str, kind: str, measure: str, values: Mapping[str, float], *notes: str, name: str) -> Table:
    """The first few, each with a bar."""
    shown = dict(islice(values.items(), MOST_LISTED))
    longest = max(map(abs, shown.values()), default=1) or 1
    rows = [
        [
            Cell(formatting.shortened(label, 44)),
            Cell(f"{value:.3f}", value),
            Cell(formatting.bar(abs(value) / longest, 20), tone="dim"),
        ]
        for label, value in shown.items()
    ]
    return Table(
        title,
        [Column(kind, left=True), Column(measure), Column("", True, 1, is_drawing=True)],
        rows,
        notes=notes,
        name=name,
    )
