"""A tuned run's grid as a heat map, and how its metrics voted."""

from itertools import product

import numpy as np

from baserate.engine.metrics.table import METRICS
from baserate.engine.results.result import Result
from baserate.engine.results.tuning import TIE_BREAK, VOTING_METRICS, Tuning
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table

_LETTERS = dict(zip(VOTING_METRICS, "BPRFA", strict=True))
_CHOSEN = "*"


def _describe_point(tuning: Tuning, index: int) -> str:
    return ", ".join(f"{name}={value}" for name, value in tuning.points[index].items())


def vote_table(result: Result, tuning: Tuning) -> Table:
    rows = [
        [
            Cell(f"{_LETTERS[metric]} {METRICS[metric].title}"),
            formatting.fraction_cell(float(tuning.means[index, VOTING_METRICS.index(metric)])),
            Cell(
                _describe_point(tuning, index) + (f" {_CHOSEN}" if index == tuning.chosen else ""),
                tone="strong" if index == tuning.chosen else "",
            ),
        ]
        for metric, index in tuning.winners.items()
    ]
    columns = [Column("metric", left=True), Column("mean"), Column(f"best point ({_CHOSEN} won the vote)", left=True)]
    notes = [f"{len(tuning.points):,} points on {tuning.folds} of the training rows. {TIE_BREAK}"]
    return Table(formatting.titled("Vote", result), columns, rows, notes=notes, name="vote", marks=result.marks)


def grid_table(result: Result, tuning: Tuning, width: int = 200) -> Table:
    """Show each grid point's mean F1 over the folds, shaded by rank.

    If the numbers do not fit, a cell shows only its shade, or the letter of a metric that it won.
    """
    *down, (across, values) = tuning.axes.items()  # the last parameter runs across, and any others run down
    row_name = ", ".join(name for name, _ in down)
    row_values = [", ".join(map(str, point)) for point in product(*(values for _, values in down))]
    f1 = tuning.means[:, VOTING_METRICS.index("f1")]
    levels = np.unique(f1)
    shades = (np.searchsorted(levels, f1) + 1) / len(levels)
    compact = 36 + 9 * len(values) > width
    cell_width = 2 if 4 + 2 * len(values) <= width else 1

    def cell(index: int) -> Cell:
        letters = "".join(letter for metric, letter in _LETTERS.items() if tuning.winners[metric] == index)
        marks = (_CHOSEN if index == tuning.chosen else "") + letters
        if compact:
            text = marks[:cell_width] or "·░▒▓"[min(int(shades[index] * 4), 3)] * cell_width
        else:
            text = f"{marks} {formatting.fraction(float(f1[index]))}".strip()
        return Cell(text, float(f1[index]), "strong" if marks else "", shade=float(shades[index]) ** 2)

    rows = [
        [Cell(f"{value} "), *(cell(row * len(values) + index) for index in range(len(values)))]
        for row, value in enumerate(row_values)
    ]
    titles = [
        str(value) if not compact or (index % 5 == 4 and len(str(value)) <= cell_width) else ""
        for index, value in enumerate(values)
    ]
    axes = (f"{row_name} down, " if down else "") + f"{across} across ({values[0]} to {values[-1]})"
    note = (
        f"Mean F1 from {formatting.fraction(float(levels[0]))} to "
        f"{formatting.fraction(float(levels[-1]))}, shaded by rank: {axes}."
    )
    corner = f"F1 by {row_name} and {across}" if down else f"F1 by {across}"
    columns = [Column("" if compact else corner), *map(Column, titles)]
    return Table(
        formatting.titled("Grid", result),
        columns,
        rows,
        notes=[note],
        padded=not compact,
        name="grid",
        marks=result.marks,
    )
