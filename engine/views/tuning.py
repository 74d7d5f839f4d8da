"""A tuned run's grid as a heat map, and how its metrics voted."""

import numpy as np

from baserate.engine.metrics.table import METRICS
from baserate.engine.results.result import Result
from baserate.engine.results.tuning import TIE_BREAK, VOTING_METRICS, Tuning
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table

_LETTERS = dict(zip(VOTING_METRICS, "BPRFA", strict=True))
_CHOSEN = "*"


def settings(tuning: Tuning, place: int) -> str:
    return ", ".join(f"{name}={value}" for name, value in tuning.points[place].items())


def vote_table(result: Result, tuning: Tuning) -> Table:
    rows = [
        [
            Cell(f"{_LETTERS[metric]} {METRICS[metric].title}"),
            formatting.fraction_cell(float(tuning.means[place, VOTING_METRICS.index(metric)])),
            Cell(
                settings(tuning, place) + (f" {_CHOSEN}" if place == tuning.chosen else ""),
                tone="strong" if place == tuning.chosen else "",
            ),
        ]
        for metric, place in tuning.winners.items()
    ]
    columns = [Column("metric", left=True), Column("mean"), Column(f"best point ({_CHOSEN} won the vote)", left=True)]
    notes = [f"{len(tuning.points):,} points on {tuning.folds} of the training rows. {TIE_BREAK}"]
    return Table(formatting.titled("Vote", result), columns, rows, notes=notes, name="vote", marks=result.marks)


def grid_table(result: Result, tuning: Tuning, width: int = 200) -> Table:
    """Mean F1 by fold, shaded by rank. Where figures do not fit, a cell is a shade or a winner's letter."""
    *down, (across, values) = tuning.axes.items()
    row_name, row_values = down[0] if down else ("", [""])
    f1 = tuning.means[:, VOTING_METRICS.index("f1")]
    levels = np.unique(f1)
    shades = (np.searchsorted(levels, f1) + 1) / len(levels)
    compact = 36 + 9 * len(values) > width
    size = 2 if 4 + 2 * len(values) <= width else 1

    def cell(place: int) -> Cell:
        letters = "".join(letter for metric, letter in _LETTERS.items() if tuning.winners[metric] == place)
        marks = (_CHOSEN if place == tuning.chosen else "") + letters
        if compact:
            text = marks[:size] or "·░▒▓"[min(int(shades[place] * 4), 3)] * size
        else:
            text = f"{marks} {formatting.fraction(float(f1[place]))}".strip()
        return Cell(text, float(f1[place]), "strong" if marks else "", shade=float(shades[place]) ** 2)

    rows = [
        [Cell(f"{value} "), *(cell(row * len(values) + place) for place in range(len(values)))]
        for row, value in enumerate(row_values)
    ]
    titles = [
        str(value) if not compact or (place % 5 == 4 and len(str(value)) <= size) else ""
        for place, value in enumerate(values)
    ]
    axes = (f"{row_name} down, " if down else "") + f"{across} across ({values[0]} to {values[-1]})"
    note = (
        f"Mean F1 from {formatting.fraction(float(levels[0]))} to "
        f"{formatting.fraction(float(levels[-1]))}, shaded by rank: {axes}."
    )
    columns = [
        Column("" if compact else f"F1 by {row_name} and {across}" if down else f"F1 by {across}"),
        *map(Column, titles),
    ]
    return Table(
        formatting.titled("Grid", result),
        columns,
        rows,
        notes=[note],
        padded=not compact,
        name="grid",
        marks=result.marks,
    )
