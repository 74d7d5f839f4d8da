"""The test rows behind a cell of a table."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.parts import Part
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Passage, Table, View

PAGE_ROWS = 50
_PREDICTION_COLUMNS = (
    Column("row"),
    Column("class", left=True),
    Column("called", left=True),
    Column("score"),
    Column("seen"),
)
_MAX_COLUMNS = 100
_MAX_TEXT_LENGTH = 20_000


@dataclass(frozen=True)
class Selection:
    """The test rows with one of these true labels and, if it is given, this predicted class."""

    labels: tuple[int, ...]
    predicted: int | None = None

    def describe(self, result: Result, deployment: Deployment) -> str:
        evaluation, classes = evaluate(result, deployment.target_fpr), result.done.classes
        counts = evaluation.by_class[list(self.labels)].sum(axis=0)
        name = classes[self.labels[0]] if len(self.labels) == 1 else "attack"
        noun = result.origin.noun.removesuffix("s" if counts.sum() == 1 else "")
        rows = f"{counts.sum():,} {noun} of class {name}" if name.isdigit() else f"{counts.sum():,} {name} {noun}"
        if self.predicted is None:
            return rows
        return f"{counts[self.predicted]:,} of {rows} called {evaluation.names[self.predicted]}"

    def indices(self, result: Result, deployment: Deployment) -> np.ndarray:
        """Return the indices of the selected test rows: errors first, and the most confident errors first of all."""
        evaluation, test = evaluate(result, deployment.target_fpr), result.done.test
        chosen = np.isin(test.labels, self.labels)
        if self.predicted is not None:
            chosen &= evaluation.predicted == self.predicted
        indices = np.flatnonzero(chosen)
        is_correct = (evaluation.predicted == evaluation.truth(test))[indices]
        sign = 1 if self.labels[0] else -1  # the worst attack scores lowest, and the worst benign row highest
        return indices[np.lexsort((test.scores[indices] * sign, is_correct))]


def _data_columns(dataset: Dataset) -> list[str]:
    return [name for name in dataset.columns("identifier", "feature") if name != "Flow ID"][:_MAX_COLUMNS]


def flow_table(result: Result, deployment: Deployment, dataset: Dataset, indices: np.ndarray) -> Table:
    """Show the test rows at `indices` with their predictions. `dataset` must be the one they come from."""
    evaluation, predictions = evaluate(result, deployment.target_fpr), result.done
    rows = predictions.rows(Part.TEST)[indices] - result.test_offset
    names = _data_columns(dataset)
    values = [dataset.table[name].gather(rows).to_list() for name in names]
    cells = [
        [
            Cell(str(row), int(row)),
            Cell(predictions.classes[predictions.test.labels[index]]),
            Cell(evaluation.names[evaluation.predicted[index]]),
            Cell(f"{predictions.test.scores[index]:.4g}", float(predictions.test.scores[index]), "strong"),
            Cell("yes" if predictions.test.seen[index] else "no"),
            *(_cell(column[position]) for column in values),
        ]
        for position, (row, index) in enumerate(zip(rows, indices, strict=True))
    ]
    return Table(
        formatting.titled("Rows", result),
        [*_PREDICTION_COLUMNS, *map(Column, names)],
        cells,
        rows.tolist(),
        name="rows",
        marks=result.marks,
    )


def row_details(table: Table, index: int, dataset: Dataset) -> list[View]:
    """Show one row of a `flow_table`: its columns, then the text of any document columns."""
    row = cast(int, table.keys[index])
    documents = [name for name in dataset.kind.document_columns if name in dataset.table]
    is_document = [False] * len(_PREDICTION_COLUMNS) + [name in documents for name in _data_columns(dataset)]
    cells = zip(table.columns, table.rows[index], is_document, strict=True)
    fields = [[Cell(column.title), cell] for column, cell, is_skipped in cells if not is_skipped]
    texts = {name: dataset.table[name][row] for name in documents}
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


def _cell(value: object) -> Cell:
    if isinstance(value, int):
        return Cell(str(value), value)
    return Cell(formatting.number(value), value) if isinstance(value, float) else Cell(str(value or formatting.DASH))
