"""The test rows behind a number."""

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
_VERDICT_COLUMNS = (Column("row"), Column("class", True), Column("called", True), Column("score"), Column("seen"))
_MOST_COLUMNS = 100
_LONGEST_TEXT = 20_000


@dataclass(frozen=True)
class Selection:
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

    def places(self, result: Result, deployment: Deployment) -> np.ndarray:
        """Positions among the test rows: mistakes first, and the worst of them first."""
        evaluation, test = evaluate(result, deployment.target_fpr), result.done.test
        chosen = np.isin(test.labels, self.labels)
        if self.predicted is not None:
            chosen &= evaluation.predicted == self.predicted
        places = np.flatnonzero(chosen)
        is_right = (evaluation.predicted == evaluation.truth(test))[places]
        return places[np.lexsort((test.scores[places] * (1 if self.labels[0] else -1), is_right))]


def _data_columns(dataset: Dataset) -> list[str]:
    return [name for name in dataset.columns("identifier", "feature") if name != "Flow ID"][:_MOST_COLUMNS]


def flow_table(result: Result, deployment: Deployment, dataset: Dataset, places: np.ndarray) -> Table:
    """`dataset` is the one that the test rows come from."""
    evaluation, predictions = evaluate(result, deployment.target_fpr), result.done
    rows = predictions.rows(Part.TEST)[places] - result.test_offset
    names = _data_columns(dataset)
    values = [dataset.table[name].gather(rows).to_list() for name in names]
    lines = [
        [
            Cell(str(row), int(row)),
            Cell(predictions.classes[predictions.test.labels[place]]),
            Cell(evaluation.names[evaluation.predicted[place]]),
            Cell(f"{predictions.test.scores[place]:.4g}", float(predictions.test.scores[place]), "strong"),
            Cell("yes" if predictions.test.seen[place] else "no"),
            *(_cell(column[line]) for column in values),
        ]
        for line, (row, place) in enumerate(zip(rows, places, strict=True))
    ]
    return Table(
        formatting.titled("Rows", result),
        [*_VERDICT_COLUMNS, *map(Column, names)],
        lines,
        rows.tolist(),
        name="rows",
        marks=result.marks,
    )


def one_row(table: Table, place: int, dataset: Dataset) -> list[View]:
    """Its columns, and then any document that it holds in full, as plain text."""
    row = cast(int, table.keys[place])
    documents = [name for name in dataset.kind.document_columns if name in dataset.table]
    is_document = [False] * len(_VERDICT_COLUMNS) + [name in documents for name in _data_columns(dataset)]
    cells = zip(table.columns, table.rows[place], is_document, strict=True)
    lines = [[Cell(column.title), cell] for column, cell, is_skipped in cells if not is_skipped]
    texts = {name: dataset.table[name][row] for name in documents}
    return [
        Table(table.title, [Column("column", left=True), Column("value")], lines, name=table.name, marks=table.marks),
        *(
            Passage(
                name,
                [Cell(text[:_LONGEST_TEXT])],
                [f"The first {_LONGEST_TEXT:,} characters."] if len(text) > _LONGEST_TEXT else [],
                name=name,
            )
            for name, text in texts.items()
        ),
    ]


def _cell(value: object) -> Cell:
    if isinstance(value, int):
        return Cell(str(value), value)
    return Cell(formatting.number(value), value) if isinstance(value, float) else Cell(str(value or formatting.DASH))
