"""Views of the ladder: its table, and the waterfall plots."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from baserate.engine.audit.audit import Audit
from baserate.engine.audit.findings import Step
from baserate.engine.core.deployment import Deployment
from baserate.engine.metrics.operating import Counts
from baserate.engine.views import formatting
from baserate.engine.views.values import Axis, Cell, Column, Plot, Prose, Series, Table, Tone, View

_ORDER_NOTE = "Steps add up, so each one's size depends on their order."
_NO_COUNTS = Counts(0, 0, 0, 0)
_TITLES = {"unseen rows only": "new rows only"}  # the names are in JSON; elsewhere "unseen" is said of a class
_MIN_CHANGE = 0.0005


def _title(step: Step) -> str:
    return _TITLES.get(step.name, step.name)


def _step_name(step: Step, previous: Step | None) -> Cell:
    if not step.applies:
        return Cell(f"{_title(step)}: n/a", tone="dim", csv_text=f"{step.name}: n/a")
    is_same = previous and step.counts == previous.counts and step.at_base_rate == previous.at_base_rate
    ending = ": same" if is_same else ""
    return Cell(_title(step) + ending, csv_text=step.name + ending)


def _with_previous(steps: Sequence[Step]) -> Iterator[tuple[Step, Step | None]]:
    return zip(steps, [None, *steps], strict=False)


def _reported_precision(step: Step, deployment: Deployment) -> float | None:
    """Return the precision that a paper would report at this step."""
    counts = step.counts or _NO_COUNTS
    return counts.precision_at(deployment.base_rate) if step.at_base_rate else counts.precision


def _ladder_row(step: Step, previous: Step | None, deployment: Deployment) -> list[Cell]:
    counts = step.counts or _NO_COUNTS
    return [
        _step_name(step, previous),
        Cell(formatting.fraction(counts.recall, 3), counts.recall),
        Cell(formatting.format_interval(counts.recall_interval if counts.attacks else None), tone="dim"),
        formatting.rate_cell(counts.fpr),
        Cell(formatting.rates_between(counts.fpr_interval) if counts.benign else formatting.DASH, tone="dim"),
        formatting.precision_cell(counts, deployment.base_rate, "strong"),
        Cell(formatting.percents_between(counts.precision_interval(deployment.base_rate)), tone="dim"),
        formatting.percent_cell(_reported_precision(step, deployment)),
        Cell(formatting.fraction(counts.f1, 3), counts.f1),
    ]


def _heading(steps: Sequence[Step]) -> str:
    target = steps[0].target_fpr if steps else None
    return "ladder, at best F1" if target is None else f"ladder, FPR {formatting.rate(target)}"


def ladder_table(audit: Audit, deployment: Deployment) -> Table:
    steps = audit.ladder.steps
    target = steps[0].target_fpr if steps else None
    rule = "Each threshold is the one with the best F1."
    if target is not None:
        rule = f"Every step's threshold aims at an FPR of {formatting.rate(target)}, the lowest that the data resolves"
        rule += "." if deployment.rule in (None, target) else "; it does not follow your target."
    columns = [
        Column(_heading(steps), left=True),
        Column("recall"),
        Column("95%", optional=3),
        Column("FPR"),
        Column("95%", optional=4),
        formatting.real_alarms_column(deployment.base_rate),
        Column("95%"),
        Column("reported", optional=1),
        Column("F1", optional=2),
    ]
    notes = [
        _ORDER_NOTE,
        f"Real alarms: the precision at {formatting.one_in(deployment.base_rate)}. 'reported' is the precision on the "
        f"test rows as they are, until the base-rate step. {rule} "
        "n/a: the step does not apply; same: it changes nothing.",
        *(f"{_title(step).capitalize()}: {step.note}" for step in steps if step.note),
    ]
    if audit.ladder.reason:
        notes.append(audit.ladder.reason)
    rows = [_ladder_row(step, previous, deployment) for step, previous in _with_previous(steps)]
    title = formatting.titled("Ladder", audit.result)
    return Table(title, columns, rows, notes=notes, name="ladder", marks=audit.result.marks)


def _falls(levels: Sequence[float | None], floor: float = 0.0) -> dict[int, tuple[float, float]]:
    """Return the start and the end of each step's bar, by the step's index. Each starts where the last one ended."""
    known = {index: level for index, level in enumerate(levels) if level is not None}
    return dict(zip(known, pairwise([floor, *known.values()]), strict=True))


def _levels(steps: Sequence[Step], deployment: Deployment) -> dict[str, list[float | None]]:
    return {
        "recall": [(step.counts or _NO_COUNTS).recall for step in steps],
        "reported precision": [_reported_precision(step, deployment) for step in steps],
    }


def waterfall_table(audit: Audit, deployment: Deployment, width: int) -> Table:
    """Draw the waterfall with a row for each step, which leaves room for its name in a terminal."""
    steps, bar_width = audit.ladder.steps, max((width - 48) // 2, 6)
    columns = [Column(_heading(steps), left=True)]
    rows = [[_step_name(step, previous)] for step, previous in _with_previous(steps)]
    rows.append([Cell("what is left", tone="strong")])
    for name, levels in _levels(steps, deployment).items():
        falls = _falls(levels)
        columns += [Column(name.rpartition(" ")[2]), Column("", left=True, is_drawing=True)]
        for index, row in enumerate(rows[:-1]):
            row += _waterfall_cells(falls.get(index), bar_width, is_total=index == min(falls, default=0))
        rows[-1] += _waterfall_cells((0, falls[max(falls)][1]) if falls else None, bar_width, is_total=True)
    base_rate = formatting.one_in(deployment.base_rate)
    note = f"Changes are in points. Precision is that of the test rows, until the base rate of {base_rate}."
    return Table(formatting.titled("Waterfall", audit.result), columns, rows, notes=[f"{note} {_ORDER_NOTE}"])


def _waterfall_cells(bar: tuple[float, float] | None, width: int, *, is_total: bool) -> list[Cell]:
    """Return a level with a bar from 0, or a change with a bar that floats."""
    if bar is None:
        return [formatting.fraction_cell(None), Cell("")]
    start, end = bar
    left, right = sorted(round(level * width) for level in bar)
    if is_total:
        return [formatting.percent_cell(end, "strong"), Cell("▆" * right, tone="strong")]
    if abs(end - start) < _MIN_CHANGE:
        return [Cell("0", 0, "dim"), Cell(" " * max(right - 1, 0) + "│", tone="dim")]
    tone: Tone = "warn" if end < start else ""
    length = max(right - left, 1)
    drawing = " " * max(right - length, 0) + ("▆" if end < start else "▒") * length
    return [Cell(f"{100 * (end - start):+.1f}", end - start, tone), Cell(drawing, tone=tone)]


def _bars(name: str, falls: Mapping[int, tuple[float, float]], offset: float) -> Series:
    starts, ends = zip(*falls.values(), strict=True)
    return Series(name, [index + 1 + offset for index in falls], ends, (starts, ends), "bars")


def waterfall_plots(audit: Audit, deployment: Deployment) -> list[Plot]:
    """Plot recall and precision along the ladder, and the FPR on a logarithmic axis of its own."""
    steps, result = audit.ladder.steps, audit.result
    x_axis = Axis("", (0.5, len(steps) + 0.5), {number: _title(step) for number, step in enumerate(steps, 1)})
    falls = {name: _falls(levels) for name, levels in _levels(steps, deployment).items()}
    series = [
        _bars(name, bars, offset) for (name, bars), offset in zip(falls.items(), (-0.2, 0.2), strict=True) if bars
    ]
    notes = [f"Each bar starts where the last one ended. The base rate is {formatting.one_in(deployment.base_rate)}."]
    title, y_axis = formatting.titled("Waterfall", result), formatting.fraction_axis("")
    plots = [Plot(title, x_axis, y_axis, series, notes=notes, name="waterfall", marks=result.marks)]

    fprs = [(step.counts or _NO_COUNTS).expected_fpr for step in steps]
    if known := [math.log10(fpr) for fpr in fprs if fpr]:
        y_axis = formatting.decade_axis("FPR", math.floor(min(known)), max(known))
        bars = _bars("FPR", _falls([math.log10(fpr) if fpr else None for fpr in fprs], y_axis.limits[0]), 0)
        notes = ["No false alarm is drawn as half of one."] if any(s.counts and not s.counts.fp for s in steps) else []
        title = formatting.titled("Waterfall of the FPR", result)
        plots.append(Plot(title, x_axis, y_axis, [bars], notes=notes, name="waterfall-fpr", marks=result.marks))
    return plots


def ladder_views(audit: Audit, deployment: Deployment) -> list[View]:
    if not audit.ladder.steps:
        return [Prose("Ladder", [audit.ladder.reason or "Not run."], name="ladder")]
    return [ladder_table(audit, deployment), *waterfall_plots(audit, deployment)]
