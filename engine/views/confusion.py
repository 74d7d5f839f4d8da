"""The confusion matrix, laid out to fit the available width."""

from dataclasses import replace

import numpy as np

from baserate.engine.core.deployment import Deployment
from baserate.engine.results.evaluation import Evaluation, evaluate
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.classes import MANY_CLASSES
from baserate.engine.views.rows import Selection
from baserate.engine.views.values import Cell, Column, Table

_MAX_NAME_WIDTH = 26
_MAX_ERROR_ROWS = 500
_FEW_CLASSES = 6  # their cells have room for both a count and a percentage
_OUTCOMES = {"benign": ("passed", "flagged"), "attack": ("missed", "caught")}  # by true class, then by predicted


def confusion_table(result: Result, deployment: Deployment, *, as_percent: bool = False, width: int = 200) -> Table:
    """Build the confusion matrix: counts, or with `as_percent` the percentage of each true class.

    A row's key holds the Selection behind each of its cells.
    """
    evaluation, classes = evaluate(result, deployment.rule), result.done.classes
    matrix, names = evaluation.by_class, evaluation.names
    present = matrix.sum(axis=1) > 0
    matrix_rows: list[tuple[tuple[int, ...], str, np.ndarray]]  # true labels, name, counts by predicted class
    if result.is_binary:
        matrix_rows = [((int(label),), classes[label], matrix[label]) for label in np.flatnonzero(present)]
        if len(matrix_rows) > MANY_CLASSES:
            matrix_rows.sort(key=lambda row: (row[0] != (0,), -row[2][0]))  # benign, then the most missed
        if present[1:].sum() > 1:  # the binary 2x2 matrix first, then a row for each attack class
            matrix_rows = [(labels, ("  " if labels[0] else "") + name, counts) for labels, name, counts in matrix_rows]
            matrix_rows.insert(int(present[0]), (tuple(range(1, len(classes))), "all attacks", evaluation.matrix[1]))
        predicted = [0, 1]
    else:
        predicted = np.flatnonzero(present | (matrix.sum(axis=0) > 0)).tolist()
        if len(predicted) > MANY_CLASSES and 4 * len(predicted) + 13 > width:
            return _error_list(result, evaluation, as_percent)
        matrix_rows = [((label,), classes[label], matrix[label]) for label in predicted]

    name_width = min(max(len(name) for _, name, _ in matrix_rows), _MAX_NAME_WIDTH)
    has_full_names = name_width + sum(max(len(names[label]), 7) + 2 for label in predicted) + 2 <= width
    count_width = max(len(f"{matrix.max():,}"), 5)
    compact = not has_full_names and name_width + 5 + len(predicted) * (count_width + 2) > width
    if compact:
        name_width = max(10, min(name_width, width - 4 * len(predicted) - 3))
    rows = []
    for number, (labels, name, counts) in enumerate(matrix_rows, 1):
        heading = name if has_full_names else f"{number:>2} {formatting.shortened(name, name_width)}"
        correct = {min(label, 1) for label in labels} if result.is_binary else labels
        cells = [
            _cell(int(counts[label]), int(counts.sum()), label in correct, as_percent, compact) for label in predicted
        ]
        if len(predicted) <= _FEW_CLASSES and not as_percent:
            words = _OUTCOMES["benign" if labels == (0,) else "attack"] if result.is_binary else [""] * len(predicted)
            cells = [
                _spelled_out(cell, int(counts[label]), int(counts.sum()), word)
                for cell, label, word in zip(cells, predicted, words, strict=True)
            ]
        rows.append([Cell(heading), *cells])
    headings = [
        names[label] if has_full_names or result.is_binary else str(number) for number, label in enumerate(predicted, 1)
    ]
    unit = "Percent of each row" if as_percent else "Counts"
    return Table(
        formatting.titled("Confusion", result),
        [Column("true ↓ called →", left=True), *(Column(f"{name:>4}" if compact else name) for name in headings)],
        rows,
        keys=[(Selection(labels), *(Selection(labels, label) for label in predicted)) for labels, _, _ in matrix_rows],
        notes=[f"{unit}, by {formatting.rule(evaluation)}."],
        padded=not compact,
        name="confusion",
        marks=result.marks,
    )


def _error_list(result: Result, evaluation: Evaluation, as_percent: bool) -> Table:
    """List the off-diagonal cells, largest first. This replaces a matrix that is too wide, and so mostly empty."""
    matrix = evaluation.by_class
    totals, names = matrix.sum(axis=1), [formatting.shortened(name, _MAX_NAME_WIDTH) for name in evaluation.names]
    cells = np.argwhere((matrix > 0) & (np.eye(len(matrix)) == 0))
    sizes = matrix[tuple(cells.T)] / (totals[cells[:, 0]] if as_percent else 1)
    shown = cells[np.argsort(-sizes, kind="stable")[:_MAX_ERROR_ROWS]].tolist()
    shown = shown or [(label, label) for label in np.flatnonzero(totals).tolist()]
    rows = [
        [
            Cell(names[true]),
            Cell(names[predicted]),
            *(
                _cell(int(matrix[true, label]), int(totals[true]), label == true, as_percent, False)
                for label in (predicted, true)
            ),
            formatting.count_cell(int(totals[true])),
        ]
        for true, predicted in shown
    ]
    keys = [
        tuple(Selection((true,), label) for label in (predicted, predicted, predicted, true, None))
        for true, predicted in shown
    ]
    shown_count = f"{len(shown):,} of " if len(cells) > _MAX_ERROR_ROWS else ""
    summary = f"{shown_count}{len(cells):,} confused pairs" if len(cells) else "No errors"
    return Table(
        formatting.titled("Confusion", result),
        [Column("true", left=True), Column("called", left=True), Column("so called"), Column("right"), Column("of")],
        rows,
        keys=keys,
        notes=[f"{summary} in {np.count_nonzero(totals):,} classes, by {formatting.rule(evaluation)}."],
        name="confusion",
        marks=result.marks,
    )


def _spelled_out(cell: Cell, count: int, total: int, word: str) -> Cell:
    text = f"{count:,} {word}".strip()
    return replace(cell, long_text=f"{text} ({formatting.percent(count / total)})") if count else cell


def _cell(count: int, total: int, is_correct: bool, as_percent: bool, compact: bool) -> Cell:
    if not count:
        return Cell("·", 0, "dim")
    fraction = count / total
    if not as_percent:
        text = formatting.short_count(count) if compact else f"{count:,}"
    elif compact:
        max_percent = 100 if count == total else 99  # never round up to 100
        text = "<1" if fraction < 0.01 else str(min(round(100 * fraction), max_percent))
    else:
        text = formatting.percent(fraction)
    return Cell(text, fraction if as_percent else count, "strong" if is_correct else "warn", shade=fraction)
