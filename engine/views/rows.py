"""The rows behind a cell of a table, an alert or an episode."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.engine.analysis.conditions import Condition
from baserate.engine.analysis.rows import CALLED, ROW, WRONG, RowGroup, Rows, named, tested_rows
from baserate.engine.core.deployment import Deployment
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.prediction import Prediction
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.formatting import percent_cell
from baserate.engine.views.values import Cell, Column, Passage, Table, View

PAGE_ROWS = 50
_MAX_GROUPS = 500
_MAX_TEXT_LENGTH = 20_000


@dataclass(frozen=True)
class Selection:
    """The test rows with one of these true labels and, if it is given, this predicted class."""

    labels: tuple[int, ...]
    predicted: int | None = None
    order: ClassVar[str] = "worst first"

    def describe(self, result: Result, deployment: Deployment) -> str:
        evaluation, classes = evaluate(result, deployment.rule), result.done.classes
        counts = evaluation.by_class[list(self.labels)].sum(axis=0)
        name = classes[self.labels[0]] if len(self.labels) == 1 else "test" if 0 in self.labels else "attack"
        noun = result.origin.noun.removesuffix("s" if counts.sum() == 1 else "")
        rows = f"{counts.sum():,} {noun} of class {name}" if name.isdigit() else f"{counts.sum():,} {name} {noun}"
        if self.predicted is None:
            return rows
        return f"{counts[self.predicted]:,} of {rows} called {evaluation.names[self.predicted]}"

    def indices(self, result: Result, deployment: Deployment) -> np.ndarray:
        """Return the indices of the selected test rows: errors first, and the most confident errors first of all."""
        evaluation, test = evaluate(result, deployment.rule), result.done.test
        chosen = np.isin(test.labels, self.labels)
        if self.predicted is not None:
            chosen &= evaluation.predicted == self.predicted
        indices = np.flatnonzero(chosen)
        is_correct = (evaluation.predicted == evaluation.truth(test))[indices]
        sign = np.where(test.labels[indices] > 0, 1, -1)  # the worst attack scores lowest, the worst benign row highest
        return indices[np.lexsort((test.scores[indices] * sign, is_correct))]


@dataclass(frozen=True)
class GroupSelection:
    """The rows of one alert or episode, as indices into the test rows followed by their repeats."""

    members: np.ndarray
    name: str
    order: ClassVar[str] = "earliest first"

    def describe(self, result: Result, deployment: Deployment) -> str:
        return f"{formatting.pluralize(len(self.members), result.origin.noun.removesuffix('s'))} of this {self.name}"

    def indices(self, result: Result, deployment: Deployment) -> np.ndarray:
        return self.members


@dataclass(frozen=True)
class RowList:
    """Rows to look through, with the user's filters, order and columns."""

    title: str
    description: str
    order: str  # describes that of `all_rows`
    marks: Sequence[str]
    all_rows: Rows
    conditions: tuple[Condition, ...] = ()
    sort_by: str | None = None
    is_descending: bool = False
    chosen_columns: tuple[str, ...] = ()  # empty means the usual ones

    @cached_property
    def rows(self) -> Rows:
        rows = self.all_rows.where(self.conditions)
        return rows.sorted_by(self.sort_by, descending=self.is_descending) if self.sort_by else rows

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([ROW, *self.chosen_columns])) if self.chosen_columns else self.all_rows.usual_columns

    def with_filtered_columns_first(self) -> RowList:
        first = [ROW, *self.all_rows.verdicts, *(condition.column for condition in self.conditions)]
        return replace(self, chosen_columns=tuple(dict.fromkeys([*first, *self.columns])))

    @property
    def summary(self) -> str:
        if not self.conditions:
            return self.description
        return f"{self.description}; {len(self.rows):,} with {' and '.join(map(str, self.conditions))}"

    def page(self, start: int) -> Table:
        rows = self.rows.take(np.arange(start, min(start + PAGE_ROWS, len(self.rows))))
        columns, by_column = [], []
        for values in map(rows.column, self.columns):
            arrow = ("▼" if self.is_descending else "▲") if values.name == self.sort_by else ""
            is_verdict = values.name in rows.verdicts
            columns.append(Column(values.name + arrow, left=is_verdict and values.dtype == pl.String))
            by_column.append(list(map(_verdict_cell if is_verdict else _cell, values.to_list())))
        cells, keys = list(zip(*by_column, strict=True)), rows.positions.tolist()
        return Table(self.title, columns, cells, keys, name="rows", marks=self.marks)

    def frame(self) -> pl.DataFrame:
        """Return every row, in the chosen columns or else in all, with any marks such as "simulated"."""
        frame = self.rows.frame(self.columns if self.chosen_columns else self.rows.columns)
        has_marks = self.marks and "marks" not in frame
        return frame.with_columns(marks=pl.lit(", ".join(self.marks))) if has_marks else frame

    def counts(self, name: str) -> Table:
        """Count the rows by a column. A row's key is the conditions that select its group."""
        groups, count = self.rows.groups(name, _MAX_GROUPS)
        largest, rows = max((group.rows for group in groups), default=1), []
        for group in groups:
            row = [_group_cell(group), formatting.count_cell(group.rows), percent_cell(group.rows / len(self.rows))]
            row.append(Cell("▆" * math.ceil(20 * group.rows / largest), tone="dim"))
            if group.wrong is not None:
                row += [formatting.count_cell(group.wrong), percent_cell(group.wrong / group.rows)]
            rows.append(row)
        columns = [Column(name, left=True), Column("rows"), Column("share")]
        columns.append(Column("", left=True, optional=1, is_drawing=True))
        if WRONG in self.rows.verdicts:
            columns += [Column("errors"), Column("error rate")]
        notes = [
            f"{self.summary}.",
            *([f"The {len(groups):,} largest of {count:,} groups."] if count > len(groups) else []),
        ]
        keys = [group.conditions for group in groups]
        return Table(f"{self.title}, by {name}", columns, rows, keys, notes, name="counts", marks=self.marks)


def _group_cell(group: RowGroup) -> Cell:
    values = [_cell(condition.value).text for condition in group.conditions]
    return Cell(" to ".join(values)) if len(values) > 1 else Cell(group.conditions[0].test.removeprefix("= "))


def tested_row_list(
    result: Result, deployment: Deployment, dataset: Dataset, selection: Selection | GroupSelection
) -> RowList:
    """List some test rows with their predictions. `dataset` must be the one they come from."""
    rows = tested_rows(result, deployment.rule, dataset, selection.indices(result, deployment))
    title, description = formatting.titled("Rows", result), selection.describe(result, deployment)
    return RowList(title, description, selection.order, result.marks, rows)


def new_row_list(prediction: Prediction, dataset: Dataset, rows: np.ndarray) -> RowList:
    """List the rows of one of a prediction's alerts."""
    result, selection = prediction.new.result, GroupSelection(rows, "alert")
    verdicts = {
        CALLED: named(prediction.evaluation.names, prediction.predicted[rows]),
        "score": pl.Series(prediction.new.scores[rows]),
    }
    title, description = formatting.titled("Rows", result), selection.describe(result, prediction.asked)
    return RowList(title, description, selection.order, prediction.marks, Rows(dataset, rows, verdicts))


def row_details(row_list: RowList, index: int) -> list[View]:
    """Show one row in full: every column, then the text of any document columns."""
    one, dataset = row_list.rows.take(np.array([index])), row_list.rows.dataset
    documents = [name for name in dataset.kind.document_columns if name in dataset.table]
    names = [name for name in one.columns if name not in documents]
    fields = [[Cell(name), _cell(one.column(name)[0])] for name in names]
    texts = {name: _text(one.column(name).to_list()[0], "\n") for name in documents}
    return [
        Table(
            row_list.title, [Column("column", left=True), Column("value")], fields, name="rows", marks=row_list.marks
        ),
        *(
            Passage(
                name,
                [Cell(text[:_MAX_TEXT_LENGTH])],
                [f"The first {_MAX_TEXT_LENGTH:,} characters."] if len(text) > _MAX_TEXT_LENGTH else [],
                name=name,
            )
            for name, text in texts.items()
        ),
    ]


def _verdict_cell(value: float | str) -> Cell:
    return Cell(value) if isinstance(value, str) else Cell(f"{value:.4g}", value, "strong")


def _cell(value: object) -> Cell:
    if isinstance(value, int):
        return Cell(str(value), value)
    return (
        Cell(formatting.number(value), value)
        if isinstance(value, float)
        else Cell(_text(value or formatting.DASH, " "))
    )


def _text(value: object, separator: str) -> str:
    return separator.join(value) if isinstance(value, list) else str(value)
