"""The rows behind a cell of a table, an alert or an episode."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.parts import Part
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.prediction import Prediction
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Passage, Table, View

PAGE_ROWS = 50
_MAX_COLUMNS = 100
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
        name = classes[self.labels[0]] if len(self.labels) == 1 else "attack"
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
        sign = 1 if self.labels[0] else -1  # the worst attack scores lowest, and the worst benign row highest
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
    """Rows of a dataset to page through."""

    title: str
    description: str
    order: str
    marks: Sequence[str]
    dataset: Dataset
    rows: np.ndarray
    verdicts: dict[str, np.ndarray]  # columns to show before the dataset's own, with a value for each of `rows`

    def page(self, start: int) -> Table:
        shown, names = slice(start, start + PAGE_ROWS), _data_columns(self.dataset)
        rows = self.rows[shown]
        by_column = [[Cell(str(row), row) for row in rows.tolist()]]
        by_column += [list(map(_verdict_cell, values[shown].tolist())) for values in self.verdicts.values()]
        by_column += [list(map(_cell, self.dataset.table[name].gather(rows).to_list())) for name in names]
        verdicts = (Column(title, left=title in ("class", "called")) for title in self.verdicts)
        columns = [Column("row"), *verdicts, *map(Column, names)]
        cells = list(zip(*by_column, strict=True))
        return Table(self.title, columns, cells, rows.tolist(), name="rows", marks=self.marks)


def _data_columns(dataset: Dataset) -> list[str]:
    return [name for name in dataset.columns("identifier", "feature") if name != "Flow ID"][:_MAX_COLUMNS]


def _names(names: Sequence[str], indices: np.ndarray) -> np.ndarray:
    return np.array(names, object)[indices]


def tested_row_list(
    result: Result, deployment: Deployment, dataset: Dataset, selection: Selection | GroupSelection
) -> RowList:
    """List some test rows with their predictions. `dataset` must be the one they come from."""
    evaluation, predictions = evaluate(result, deployment.rule), result.done
    indices = selection.indices(result, deployment)
    rows = np.concatenate([predictions.rows(Part.TEST), predictions.rows(Part.REPEAT)])[indices] - result.test_offset
    scored = predictions.test.joined(predictions.repeats).take(indices)
    verdicts = {
        "class": _names(predictions.classes if result.has_test_labels else [formatting.DASH], scored.labels),
        "called": _names(evaluation.names, evaluation.decisions(scored).predicted),
        "score": scored.scores,
        "seen": _names(("no", "yes"), scored.seen.astype(np.int8)),
    }
    title, description = formatting.titled("Rows", result), selection.describe(result, deployment)
    return RowList(title, description, selection.order, result.marks, dataset, rows, verdicts)


def new_row_list(prediction: Prediction, dataset: Dataset, rows: np.ndarray) -> RowList:
    """List the rows of one of a prediction's alerts."""
    result, selection = prediction.new.result, GroupSelection(rows, "alert")
    verdicts = {
        "called": _names(prediction.evaluation.names, prediction.predicted[rows]),
        "score": prediction.new.scores[rows],
    }
    title, description = formatting.titled("Rows", result), selection.describe(result, prediction.asked)
    return RowList(title, description, selection.order, prediction.marks, dataset, rows, verdicts)


def row_details(table: Table, index: int, dataset: Dataset) -> list[View]:
    """Show one row of a RowList's page: its columns, then the text of any document columns."""
    row = cast(int, table.keys[index])
    documents = [name for name in dataset.kind.document_columns if name in dataset.table]
    cells = zip(table.columns, table.rows[index], strict=True)
    fields = [[Cell(column.title), cell] for column, cell in cells if column.title not in documents]
    texts = {name: _text(dataset.table[name].gather([row]).to_list()[0], "\n") for name in documents}
    return [
        Table(table.title, [Column("column", left=True), Column("value")], fields, name=table.name, marks=table.marks),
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
