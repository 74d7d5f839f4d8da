"""Views of error analysis: where errors gather, and where two runs disagree."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.engine.analysis.conditions import Condition
from baserate.engine.analysis.disagreement import Disagreement
from baserate.engine.analysis.rows import WRONG
from baserate.engine.analysis.slices import MIN_ERRORS, ErrorKind, Slice
from baserate.engine.core.deployment import Deployment
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.formatting import count_cell, percent, percent_cell
from baserate.engine.views.rows import RowList, Selection
from baserate.engine.views.values import Cell, Column, Table


@dataclass(frozen=True)
class SliceKey:
    """The rows behind one line of the table of slices."""

    selection: Selection
    conditions: tuple[Condition, ...]
    is_slice: bool  # or else all errors of one kind


def slices_table(result: Result, deployment: Deployment, kinds: Sequence[ErrorKind]) -> Table:
    rows: list[list[Cell]] = []
    keys: list[Hashable] = []
    only_errors = (Condition(WRONG, "=", "yes"),) if result.has_test_labels else ()
    for kind in kinds:
        everything = Slice((), kind.rows, kind.errors)
        for each in (everything, *kind.slices):
            sentence = _sentence(kind, each) if each.conditions else _overview(kind, result)
            elsewhere = (kind.errors - each.errors) / (kind.rows - each.rows) if kind.rows > each.rows else None
            rows.append(
                [
                    *map(count_cell, (each.errors, each.rows)),
                    percent_cell(each.errors / each.rows, "warn" if each.conditions else ""),
                    percent_cell(elsewhere, "dim") if each.conditions else Cell(""),
                    Cell(sentence, tone="" if each.conditions else "strong"),
                ]
            )
            keys.append(SliceKey(Selection(kind.labels), each.conditions or only_errors, bool(each.conditions)))
    columns = [Column("errors"), Column("of rows"), Column("rate"), Column("elsewhere", optional=1)]
    note = (
        f"By {formatting.rule(evaluate(result, deployment.rule))}. Slices are found on half of the distinct test rows. "
        "One is kept only if the other half confirms it. They may overlap."
    )
    title = formatting.titled("Where errors gather", result)
    return Table(
        title, [*columns, Column("slice", left=True, wraps=True)], rows, keys, [note], name="slices", marks=result.marks
    )


def _overview(kind: ErrorKind, result: Result) -> str:
    if not kind.errors:
        return f"There are no {kind.name}."
    text = f"All {kind.name}"
    if kind.distinct_errors <= kind.errors / 2:
        text += f", which are copies of {formatting.pluralize(kind.distinct_errors, 'row')}"
    if kind.slices:
        return f"{text}."
    if kind.errors == kind.rows:
        return f"{text}. Every one of these {result.origin.noun} is wrong."
    if kind.distinct_errors < MIN_ERRORS:
        return f"{text}. Too few to find a pattern."
    return f"{text}. No slice stands out from chance."


def _sentence(kind: ErrorKind, found: Slice) -> str:
    return f"{percent(found.errors / kind.errors)} of {kind.name} have {' and '.join(map(str, found.conditions))}"


@dataclass(frozen=True)
class DisagreementKey:
    """The rows behind one cell of the table of disagreements."""

    label: int | None  # None is every class
    right: tuple[bool, bool] | None  # whether each run is right; None is wherever they differ

    def mask(self, disagreement: Disagreement) -> np.ndarray:
        mask = disagreement.differs
        if self.right:
            mask = (disagreement.is_right(0) == self.right[0]) & (disagreement.is_right(1) == self.right[1])
        return mask if self.label is None else mask & (disagreement.labels == self.label)


_OUTCOMES = {
    "they differ": None,
    "only this right": (True, False),
    "only other right": (False, True),
    "both wrong": (False, False),
}


def disagreement_table(disagreement: Disagreement) -> Table:
    """Count by class. A row's key holds the DisagreementKey of each of its cells."""
    first, second, classes = disagreement.first, disagreement.second, disagreement.first.done.classes
    masks = (DisagreementKey(None, right).mask(disagreement) for right in _OUTCOMES.values())
    counts = np.array([np.bincount(disagreement.labels[mask], minlength=len(classes)) for mask in masks]).T
    sizes = np.bincount(disagreement.labels, minlength=len(classes))
    listed = [label for label in np.argsort(-counts[:, 0], kind="stable").tolist() if counts[label].any()]
    lines = [(None, "all", sizes.sum(), counts.sum(axis=0))]
    lines += [(label, classes[label], sizes[label], counts[label]) for label in listed]
    rows = [
        [
            Cell(formatting.shortened(name, 26), tone="strong" if label is None else ""),
            count_cell(int(size), "dim"),
            *(count_cell(count) if count else Cell("·", 0, "dim") for count in values.tolist()),
        ]
        for label, name, size, values in lines
    ]
    keys = [tuple(DisagreementKey(line[0], right) for right in (None, None, *_OUTCOMES.values())) for line in lines]
    columns = [Column("class", left=True), Column("rows", optional=1)]
    columns += [Column(title, short_title=title.removeprefix("only ").removeprefix("they ")) for title in _OUTCOMES]
    titles = [formatting.run_title(run.experiment) for run in (first, second)]
    notes = [
        f"This: {titles[0]}. Other: {titles[1]}. They differ on {counts[:, 0].sum():,} of {sizes.sum():,} test rows, "
        f"by {formatting.rule(evaluate(first, disagreement.rule))}."
    ]
    title = f"Disagreements: {formatting.run_name(first)} and {formatting.run_name(second)}"
    return Table(title, columns, rows, keys, notes, name="disagreements", marks=formatting.marks_of([first, second]))


def disagreement_row_list(disagreement: Disagreement, dataset: Dataset, key: DisagreementKey) -> RowList:
    rows, first = disagreement.rows(dataset, key.mask(disagreement)), disagreement.first
    outcome = next(name for name, right in _OUTCOMES.items() if right == key.right)
    of_class = "" if key.label is None else f" of class {first.done.classes[key.label]}"
    other = formatting.run_title(disagreement.second.experiment)
    description = f"{len(rows):,} {first.origin.noun}{of_class}: {outcome} (the other is {other})"
    marks = formatting.marks_of([first, disagreement.second])
    return RowList(formatting.titled("Rows", first), description, "in the data's order", marks, rows)
