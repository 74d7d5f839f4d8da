"""Views of a sweep: a metric against the option that varies, and the matrix of training data by test data."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from baserate.engine.core.choices import DATA
from baserate.engine.results.comparison import Comparison
from baserate.engine.results.repeats import Estimate
from baserate.engine.views import formatting
from baserate.engine.views.comparison import (
    SAME_TRAFFIC,
    UNLIKE_ROWS,
    describe_intervals,
    describe_rules,
    describe_shared_options,
    legend_labels,
    metric_cells,
    metric_title,
    varied_in,
)
from baserate.engine.views.style import Style
from baserate.engine.views.values import Axis, Cell, Column, Plot, Series, Table, View
from baserate.engine.views.varied import OWN_TEST_ROWS, Varied, training_names
from baserate.engine.views.zoom import zoomed

_NOT_SWEPT = (DATA, "test_on", "model", "code", "repeat")
_NOTABLE_OVERLAP = 0.05  # the fraction of another dataset's rows that repeat a training row


def sweep_views(comparison: Comparison, style: Style) -> list[View]:
    """Return the views that suit what varies: none, the plot, the matrix, or both."""
    return [view for view in (matrix_table(comparison, style), sweep_plot(comparison, style)) if view]


def sweep_plot(comparison: Comparison, style: Style) -> Plot | None:
    """Plot one metric against one option, a numeric one if possible. Over the training share it is a learning curve."""
    varied = varied_in(comparison)
    candidates = [each for each in varied if each.name not in _NOT_SWEPT and all(cell.text for cell in each.cells)]
    candidates = candidates or [each for each in varied if each.name not in (*_NOT_SWEPT, "scaler")]
    candidates = [each for each in candidates if each.name != "scaler"]  # the Scaling views show that
    if not candidates:
        return None
    swept = max(candidates, key=lambda each: each.is_numeric)
    key = style.first_metric or comparison.metric
    x_axis, positions = _x_axis(swept, style)
    points: dict[str, dict[float, Estimate]] = defaultdict(dict)
    labels = legend_labels(comparison, style, [each for each in varied if each is not swept])
    for run, label, cell in zip(comparison.runs, labels, swept.cells, strict=True):
        if cell.text and (estimate := run.estimate(key)):
            points[label][positions[cell.text]] = estimate
    if not points:
        return None
    # Categories have no line between them, and their points stand side by side.
    shifts = np.zeros(len(points)) if swept.is_numeric else np.linspace(-0.35, 0.35, len(points) + 2)[1:-1]
    series = []
    for (label, line), shift in zip(points.items(), shifts.tolist(), strict=True):
        estimates = [line[x] for x in sorted(line)]
        low, high = zip(*(each.interval for each in estimates), strict=True)
        x = [position + shift for position in sorted(line)]
        series.append(
            Series(label, x, [each.mean for each in estimates], (low, high), "line" if swept.is_numeric else "points")
        )
    title = metric_title(comparison, key, style)
    y_axis = formatting.fraction_axis(title, can_zoom=True)
    marks = formatting.marks_of(comparison.results)
    notes = [UNLIKE_ROWS] if comparison.groups_on_unlike_rows else []
    title = f"Effect of {x_axis.label} on {title}"
    return zoomed(Plot(title, x_axis, y_axis, series, notes=notes, name="sweep", marks=marks))


def _x_axis(swept: Varied, style: Style) -> tuple[Axis, dict[str, float]]:
    """Return the axis, and the position of each value by its text. Numbers over a tenfold range get a log scale."""
    cells = list({cell.text: cell for cell in swept.cells if cell.text}.values())
    if swept.is_numeric:
        values = [cell.value or 0.0 for cell in cells]
        is_log = 0 < 10 * min(values) <= max(values)
        positions = [math.log10(value) for value in values] if is_log else values
        limits = min(positions), max(positions)
    else:
        positions, limits = list(range(len(cells))), (-0.5, len(cells) - 0.5)
    position_of = dict(zip((cell.text for cell in cells), positions, strict=True))
    ticks = {position: style.shown(text) for text, position in sorted(position_of.items(), key=lambda item: item[1])}
    return Axis(style.shown(swept.title, swept.name), limits, ticks), position_of


def matrix_table(comparison: Comparison, style: Style) -> Table | None:
    """Return one metric with a row for each training dataset and model, and a column for each test dataset."""
    varied = {each.name: each for each in varied_in(comparison)}
    if "test_on" not in varied:
        return None
    key = style.first_metric or comparison.rank_by or "f1"
    trained = training_names([each.experiment for each in comparison.results])
    tested = [
        own if cell.text == OWN_TEST_ROWS else cell.text
        for own, cell in zip(trained, varied["test_on"].cells, strict=True)
    ]
    labels = legend_labels(comparison, style, [each for name, each in varied.items() if name not in (DATA, "test_on")])
    rows: dict[tuple[str, str], dict[str, Cell]] = defaultdict(dict)
    figures = metric_cells(comparison, key)
    for run, label, trained_on, tested_on, figure in zip(
        comparison.runs, labels, trained, tested, figures, strict=True
    ):
        cell = Cell(run.unfinished.status, tone="warn") if run.unfinished else replace(figure, is_best=False, tone="")
        if run.first.is_same_traffic:
            cell = replace(cell, text=f"{cell.text}†", short_text=f"{cell.short_text}†")
        rows[label, trained_on][tested_on] = cell
    test_names = list(dict.fromkeys(tested))
    columns = [Column(style.shown("model"), left=True), Column("trained on", left=True)]
    return Table(
        f"{metric_title(comparison, key, style)} by training data (rows) and test data (columns)",
        [*columns, *(Column(style.shown(name)) for name in test_names)],
        [
            [Cell(label), Cell(style.shown(name)), *(cells.get(each, Cell("")) for each in test_names)]
            for (label, name), cells in sorted(rows.items(), key=lambda item: labels.index(item[0][0]))
        ],
        notes=_matrix_notes(comparison, style, trained, tested),
        name="matrix",
        marks=formatting.marks_of(comparison.results),
    )


def _matrix_notes(comparison: Comparison, style: Style, trained: Sequence[str], tested: Sequence[str]) -> list[str]:
    notes = [
        *describe_shared_options(comparison, style),
        describe_intervals(comparison),
        *describe_rules(comparison, style),
    ]
    if any(result.test_origin is None for result in comparison.results):
        notes.append("On its own data a model is scored on the test part, and on other data on every row.")
    same, overlaps = {}, {}
    for run, *names in zip(comparison.runs, map(style.shown, trained), map(style.shown, tested), strict=True):
        if run.first.is_same_traffic:
            same[frozenset(names)] = " and ".join(names)
        if run.first.test_origin and not run.unfinished and run.evaluations[0].seen_fraction >= _NOTABLE_OVERLAP:
            seen = formatting.percent(run.evaluations[0].seen_fraction)
            overlaps[tuple(names)] = f"{seen} of {names[1]} repeats a training row of {names[0]}."
    if same:
        notes.append(f"{SAME_TRAFFIC.removesuffix('.')}: {'; '.join(same.values())}.")
    return [*notes, *overlaps.values()]
