"""The confusion matrix, in whatever width there is."""

import numpy as np

from baserate.engine.core.deployment import Deployment
from baserate.engine.results.evaluation import Evaluation, evaluate
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.classes import MANY_CLASSES
from baserate.engine.views.rows import Selection
from baserate.engine.views.values import Cell, Column, Table

_LONGEST_NAME = 26
_MOST_MISTAKES = 500


def confusion_table(result: Result, deployment: Deployment, *, shares: bool = False, width: int = 200) -> Table:
    """A row's key holds the Selection behind each of its cells."""
    evaluation, classes = evaluate(result, deployment.target_fpr), result.done.classes
    matrix, names = evaluation.by_class, evaluation.names
    present = matrix.sum(axis=1) > 0
    lines: list[tuple[tuple[int, ...], str, np.ndarray]]
    if result.is_binary:
        lines = [((int(label),), classes[label], matrix[label]) for label in np.flatnonzero(present)]
        if present[1:].sum() > 1:  # the plain two by two first, then the attacks one by one
            lines = [(labels, ("  " if labels[0] else "") + name, counts) for labels, name, counts in lines]
            lines.insert(int(present[0]), (tuple(range(1, len(classes))), "all attacks", evaluation.matrix[1]))
        called = [0, 1]
    else:
        called = np.flatnonzero(present | (matrix.sum(axis=0) > 0)).tolist()
        if len(called) > MANY_CLASSES and 4 * len(called) + 13 > width:
            return _mistakes(result, evaluation, shares)
        lines = [((label,), classes[label], matrix[label]) for label in called]

    name_width = min(max(len(name) for _, name, _ in lines), _LONGEST_NAME)
    spelt_out = name_width + sum(max(len(names[label]), 7) + 2 for label in called) + 2 <= width
    count_width = max(len(f"{matrix.max():,}"), 5)
    compact = not spelt_out and name_width + 5 + len(called) * (count_width + 2) > width
    if compact:
        name_width = max(10, min(name_width, width - 4 * len(called) - 3))
    rows = []
    for place, (labels, name, counts) in enumerate(lines, 1):
        heading = name if spelt_out else f"{place:>2} {formatting.shortened(name, name_width)}"
        rights = {min(label, 1) for label in labels} if result.is_binary else labels
        cells = [_cell(int(counts[label]), int(counts.sum()), label in rights, shares, compact) for label in called]
        rows.append([Cell(heading), *cells])
    headings = [names[label] if spelt_out or result.is_binary else str(place) for place, label in enumerate(called, 1)]
    unit = "Percent of each row" if shares else "Counts"
    return Table(
        formatting.titled("Confusion", result),
        [Column("true ↓ called →", left=True), *(Column(f"{name:>4}" if compact else name) for name in headings)],
        rows,
        keys=[(Selection(labels), *(Selection(labels, label) for label in called)) for labels, _, _ in lines],
        notes=[f"{unit}, by {formatting.rule(evaluation)}."],
        padded=not compact,
        name="confusion",
        marks=result.marks,
    )


def _mistakes(result: Result, evaluation: Evaluation, shares: bool) -> Table:
    """A matrix too wide to show is mostly empty, so list its wrong cells, the fullest first."""
    matrix = evaluation.by_class
    totals, names = matrix.sum(axis=1), [formatting.shortened(name, _LONGEST_NAME) for name in evaluation.names]
    cells = [(true, called) for true, called in np.argwhere(matrix).tolist() if true != called]
    cells.sort(key=lambda cell: -matrix[cell] / (totals[cell[0]] if shares else 1))
    shown = cells[:_MOST_MISTAKES] or [(label, label) for label in np.flatnonzero(totals).tolist()]
    rows = [
        [
            Cell(names[true]),
            Cell(names[called]),
            *(_cell(int(matrix[true, as_]), int(totals[true]), as_ == true, shares, False) for as_ in (called, true)),
            formatting.count_cell(int(totals[true])),
        ]
        for true, called in shown
    ]
    keys = [tuple(Selection((true,), as_) for as_ in (None, called, called, true, None)) for true, called in shown]
    cut = f"{len(shown):,} of " if len(cells) > _MOST_MISTAKES else ""
    what = f"{cut}{len(cells):,} mix-ups" if cells else "No mix-up"
    return Table(
        formatting.titled("Confusion", result),
        [Column("true", left=True), Column("called", left=True), Column("so called"), Column("right"), Column("of")],
        rows,
        keys=keys,
        notes=[f"{what} in {np.count_nonzero(totals):,} classes, by {formatting.rule(evaluation)}."],
        name="confusion",
        marks=result.marks,
    )


def _cell(count: int, total: int, is_right: bool, shares: bool, compact: bool) -> Cell:
    if not count:
        return Cell("·", 0, "dim")
    share = count / total
    if not shares:
        text = formatting.brief(count) if compact else f"{count:,}"
    elif compact:
        text = "<1" if share < 0.01 else f"{min(round(100 * share), 99 + (count == total))}"
    else:
        text = formatting.percent(share)
    return Cell(text, share if shares else count, "strong" if is_right else "warn", shade=share)
