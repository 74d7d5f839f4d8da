"""The study's two pages."""

import math

import numpy as np

from baserate.engine.studies.mirai import paper
from baserate.engine.studies.mirai.measurements import Method, Traffic
from baserate.engine.studies.study import Page, ReportedValue
from baserate.engine.views import formatting
from baserate.engine.views.values import Axis, Cell, Column, Plot, Prose, Series, Table, View

_SEGMENTS = 120  # the time axis is downsampled to this many
_FIGURES = ("auc", *(f"tpr_at_fpr_{target:g}" for target in paper.TARGETS))


def figure_8(traffic: Traffic) -> Page:
    low, high = traffic.fences
    minutes = traffic.bins * traffic.window / 60
    end = float(minutes[-1]) + traffic.window / 60
    # The axis ends just below the low fence, so that a stray bin does not flatten the rest.
    floor, ceiling = max(1, low / 2, high / 20), 1.1 * max(traffic.counts.max(), high, 2)
    series = [
        _downsampled_series(
            name, minutes[counts > 0], np.log10(counts[counts > 0].clip(floor)), end, traffic.window / 60, floor
        )
        for name, counts in zip(("benign", "malicious"), traffic.counts.T, strict=False)
    ]
    fences = f"fences {formatting.number(low)} and {formatting.number(high)}"
    heights = np.log10([high, high, max(low, floor), max(low, floor)]).tolist()
    series.append(Series(fences, [0, end, end, 0], heights))
    levels = [step * 10**power for power in range(12) for step in (1, 2, 5) if floor <= step * 10**power <= ceiling]
    plot = Plot(
        f"Figure 8: {traffic.name}",
        Axis("minute", (0, end), _even_ticks(end)),
        Axis(
            f"{traffic.noun} in {traffic.window:g} s",
            (math.log10(floor), math.log10(ceiling)),
            {math.log10(level): f"{level:,}" for level in levels},
        ),
        series,
        cursor=traffic.trained_until / 60,
        notes=[f"Calibrated on {traffic.trained:,} {traffic.noun} (┊). {_flagged_note(traffic)}", *traffic.notes],
        name="figure-8",
        marks=traffic.marks,
    )
    fence_values = zip(("boxplot.low", "boxplot.high"), traffic.fences, paper.FENCES, strict=True)
    return Page(
        "Figure 8",
        [plot],
        [ReportedValue(name, ours, published_value, traffic.data) for name, ours, published_value in fence_values],
    )


def _downsampled_series(name: str, x: np.ndarray, y: np.ndarray, end: float, step: float, floor: float) -> Series:
    """Keep the lowest and the highest point of each segment, and drop to `floor` wherever the traffic has a gap."""
    segments = (x / end * _SEGMENTS).astype(np.int64)
    order = np.lexsort((y, segments))
    is_edge = np.diff(segments[order], prepend=-1, append=-1) != 0
    kept = np.sort(order[is_edge[:-1] | is_edge[1:]])
    x, y = x[kept], y[kept]
    # A line straight across a gap would show traffic that was never there.
    gaps = np.flatnonzero(np.diff(x) > max(1.5 * step, 2 * end / _SEGMENTS))
    indices, edges = np.repeat(gaps + 1, 2), np.column_stack([x[gaps], x[gaps + 1]]).ravel()
    return Series(name, np.insert(x, indices, edges).tolist(), np.insert(y, indices, math.log10(floor)).tolist())


def _even_ticks(end: float) -> dict[float, str]:
    """Return ticks from 0 to `end` at a round step, with at most eight steps."""
    round_steps = (unit * 10.0**power for power in range(-9, 10) for unit in (1, 2, 5))
    step = min(step for step in round_steps if 8 * step >= end)
    return {count * step: formatting.number(count * step) for count in range(int(end / step) + 1)}


def _flagged_note(traffic: Traffic) -> str:
    boxplot = traffic.boxplot
    parts = (("malicious", boxplot.tp, boxplot.attacks), ("benign", boxplot.fp, boxplot.benign))
    phrases = [f"{formatting.percent(flagged / rows)} of {name}" for name, flagged, rows in parts if rows]
    return f"Flags {', '.join(phrases)}."


def table_5(traffic: Traffic, kitsune: Method | str) -> Page:
    """Build Table 5. `kitsune` is its result, or the reason why there is none."""
    methods = {method.name: method for method in (traffic.boxplot, kitsune) if isinstance(method, Method)}
    rows, figures = [], []
    for name, published in paper.TABLE_5.items():
        method = methods.get(name)
        ours = method.table_5 if method else (None,) * len(published)
        rows.append(
            [
                Cell(name, tone="strong"),
                Cell("ours"),
                *map(formatting.fraction_cell, ours),
                *_cost_cells(traffic, method),
            ]
        )
        printed = (Cell(f"{value:.3f} ", value, "dim") for value in published)
        rows.append([Cell(""), Cell("paper", tone="dim"), *printed, *[Cell("")] * 3])
        for figure, value, published_value in zip(_FIGURES, ours, published, strict=True):
            figures.append(ReportedValue(f"{name}.{figure}", value, published_value, traffic.data))
        figures.append(ReportedValue(f"{name}.seconds", method.seconds if method else None, None, traffic.data))
    columns = [Column("method", left=True), Column("from", left=True), Column("AUC")]
    columns += [*(Column(f"TPR@{target:g}") for target in paper.TARGETS), Column("features"), Column("time")]
    columns.append(Column(f"{traffic.noun}/s", optional=1))
    notes = [kitsune] if isinstance(kitsune, str) else []
    notes += [*traffic.notes, _tpr_note(traffic)]
    views: list[View] = [
        Table(f"Table 5: {traffic.name}", columns, rows, notes=notes, name="table-5", marks=traffic.marks),
        _own_thresholds(traffic, list(methods.values())),
    ]
    if traffic.is_separable_by_time:
        why = "Time alone gives the label: once the attack begins, every device's traffic is labelled malicious."
        views.append(Prose("A lab artefact (P9)", [why], name="a-lab-artefact"))
    return Page("Table 5", views, figures)


def _tpr_note(traffic: Traffic) -> str:
    boxplot = traffic.boxplot
    if not (boxplot.attacks and boxplot.benign):
        return f"The test {traffic.noun} are all of one class, so there is no curve."
    note = f"TPR at each FPR is read off the test {traffic.noun}, as in the paper."
    too_few = f" {boxplot.benign:,.0f} benign ones cannot resolve an FPR of {paper.TARGETS[0]}."
    return note + (too_few if boxplot.benign < 1 / paper.TARGETS[0] else "")


def _cost_cells(traffic: Traffic, method: Method | None) -> list[Cell]:
    features = formatting.count_cell(method.features) if method else formatting.fraction_cell(None)
    if not (method and method.seconds):
        return [features, *[formatting.fraction_cell(None)] * 2]
    speed = int(float(f"{traffic.counts.sum() / method.seconds:.2g}"))  # two significant digits
    return [features, Cell(formatting.seconds(method.seconds, 3), method.seconds), formatting.count_cell(speed)]


def _own_thresholds(traffic: Traffic, methods: list[Method]) -> Table:
    rows = []
    for method in methods:
        tp, fp, attacks, benign = method.tp, method.fp, method.attacks, int(method.benign)
        recall, fpr = tp / attacks if attacks else None, fp / benign if benign else None
        alarms = Cell(f"{fp:,} of {benign:,}", fp)
        rows.append([Cell(method.name), formatting.fraction_cell(recall), alarms, formatting.rate_cell(fpr)])
    columns = [Column("method", left=True), Column("TPR"), Column("false alarms"), Column("FPR")]
    return Table(
        "At thresholds set on the clean start alone",
        columns,
        rows,
        name="at-thresholds-set-on-the-clean-start-alone",
        marks=traffic.marks,
    )
