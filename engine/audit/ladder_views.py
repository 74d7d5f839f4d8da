"""Views of the ladder: its table, and the waterfall plots."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from baserate.engine.audit.audit import Audit
from baserate.engine.audit.findings import Step
from baserate.engine.core.deployment import Deployment
from baserate.engine.metrics.operating import Counts
from baserate.engine.views import formatting
from baserate.engine.views.values import Axis, Cell, Column, Plot, Prose, Series, Table, View

_MIN_FPR = 1e-5  # the lower end of the FPR's log scale
_ORDER_NOTE = "Steps add up, so each one's size depends on their order."
_NO_COUNTS = Counts(0, 0, 0, 0)


class _Levels(NamedTuple):
    """A step's metrics as they are drawn, each from 0 to 1."""

    recall: float | None
    fpr: float | None  # on a log scale
    precision: float | None  # at the deployment's base rate


def _levels(counts: Counts, deployment: Deployment) -> _Levels:
    fpr = counts.fpr
    if fpr:
        fpr = max(0.0, 1 - math.log(fpr) / math.log(_MIN_FPR))
    return _Levels(counts.recall, fpr, counts.precision_at(deployment.base_rate))


def _waterfall_bar(level: float | None, previous_level: float | None, width: int) -> Cell:
    """Return a bar in which █ is unchanged since the previous step, ▒ was gained and ░ was lost."""
    if level is None:
        return Cell("")
    length = round(level * width)
    previous = length if previous_level is None else round(previous_level * width)
    return Cell(("█" * min(length, previous) + "▒" * (length - previous) + "░" * (previous - length)).ljust(width))


def _step_name(step: Step, previous: Step | None) -> Cell:
    if not step.applies:
        return Cell(f"{step.name}: n/a", tone="dim")
    is_same = previous and step.counts == previous.counts and step.at_base_rate == previous.at_base_rate
    return Cell(f"{step.name}: same" if is_same else step.name)


def _ladder_row(step: Step, previous: Step | None, deployment: Deployment, bar_width: int) -> list[Cell]:
    counts = step.counts or _NO_COUNTS
    previous_counts = previous.counts if previous and previous.counts else _NO_COUNTS
    now, before = _levels(counts, deployment), _levels(previous_counts, deployment)
    if step.at_base_rate:
        reported = formatting.precision_cell(counts, deployment.base_rate)
    else:
        reported = Cell(formatting.fraction(counts.precision, 3), counts.precision)
    return [
        _step_name(step, previous),
        Cell(formatting.fraction(counts.recall, 3), counts.recall),
        Cell(formatting.format_interval(counts.recall_interval if counts.attacks else None), tone="dim"),
        _waterfall_bar(now.recall, before.recall, bar_width),
        formatting.rate_cell(counts.fpr),
        Cell(formatting.rates_between(counts.fpr_interval) if counts.benign else formatting.DASH, tone="dim"),
        _waterfall_bar(now.fpr, before.fpr, bar_width),
        formatting.precision_cell(counts, deployment.base_rate, "strong"),
        Cell(formatting.format_interval(counts.precision_interval(deployment.base_rate)), tone="dim"),
        _waterfall_bar(now.precision, before.precision, bar_width),
        reported,
        Cell(formatting.fraction(counts.f1, 3), counts.f1),
    ]


def ladder_table(audit: Audit, deployment: Deployment, width: int | None = None) -> Table:
    """Return the ladder with one row per step. `width` is the screen's; omit it for an export, which has no bars."""
    steps = audit.ladder.steps
    bar_width = 6 if width and width < 100 else 10
    rows = [
        _ladder_row(step, previous, deployment, bar_width)
        for step, previous in zip(steps, [None, *steps], strict=False)
    ]
    target = steps[0].target_fpr if steps else None
    if target is None:
        heading, rule = "ladder, at best F1", "Each threshold is the one with the best F1."
    else:
        heading = f"ladder, FPR {formatting.rate(target)}"
        rule = f"Every step's threshold aims at an FPR of {formatting.rate(target)}, the lowest that the data resolves"
        rule += "." if deployment.rule in (None, target) else "; it does not follow your target."
    columns = [
        Column(heading, left=True),
        Column("recall"),
        Column("95%", optional=3),
        Column("", left=True, optional=2, is_drawing=True),
        Column("FPR"),
        Column("95%", optional=4),
        Column("", left=True, optional=6, is_drawing=True),
        Column("prec."),
        Column("95%"),
        Column(formatting.odds(deployment.base_rate), left=True, is_drawing=True),
        Column("reported", optional=1),
        Column("F1", optional=5),
    ]
    notes = [
        _ORDER_NOTE + (" ░ fell, ▒ rose." if width else ""),
        f"'prec.' is the precision at {formatting.one_in(deployment.base_rate)}. 'reported' is the precision on the "
        f"test rows as they are, until the base-rate step. {rule} "
        "n/a: the step does not apply; same: it changes nothing.",
        *(f"{step.name.capitalize()}: {step.note}" for step in steps if step.note),
    ]
    if audit.ladder.reason:
        notes.append(audit.ladder.reason)
    title = formatting.titled("Ladder", audit.result)
    return Table(title, columns, rows, notes=notes, name="ladder", marks=audit.result.marks)


def _line(name: str, steps: Sequence[Step], height: Callable[[Counts], float | None]) -> Series:
    """Return a line with one point for each step that has this figure."""
    heights = {number: height(step.counts) for number, step in enumerate(steps, 1) if step.counts}
    points = {number: level for number, level in heights.items() if level is not None}
    return Series(name, list(points), list(points.values()))


def _log_fpr(counts: Counts) -> float | None:
    return math.log10(counts.expected_fpr) if counts.expected_fpr else None


def waterfall_plots(audit: Audit, deployment: Deployment, *, is_for_screen: bool) -> list[Plot]:
    """Plot recall and precision along the ladder, and the FPR on a logarithmic axis of its own.

    A terminal has no room for the steps' names under the axis, so there they are numbered and listed below.
    """
    steps, result = audit.ladder.steps, audit.result
    ticks: dict[float, str] = {number: step.name for number, step in enumerate(steps, 1)}
    notes = []
    if is_for_screen:
        notes = ["; ".join(f"{number}: {name}" for number, name in ticks.items()) + "."]
        ticks = {number: str(number) for number in ticks}
    x_axis = Axis("step of the ladder", (0.5, len(steps) + 0.5), ticks)
    fractions = [
        _line("recall", steps, lambda counts: counts.recall),
        _line(
            f"precision at {formatting.odds(deployment.base_rate)}",
            steps,
            lambda counts: counts.precision_at(deployment.base_rate),
        ),
    ]
    title, lines = formatting.titled("Waterfall", result), [line for line in fractions if line.x]
    plots = [
        Plot(title, x_axis, formatting.fraction_axis(""), lines, notes=notes, name="waterfall", marks=result.marks)
    ]
    fpr = _line("FPR", steps, _log_fpr)
    if fpr.x:
        y_axis = formatting.decade_axis("FPR", math.floor(min(fpr.y)), max(fpr.y))
        if any(step.counts and not step.counts.fp for step in steps):
            notes = [*notes, "No false alarm is drawn as half of one."]
        title = formatting.titled("Waterfall of the FPR", result)
        plots.append(Plot(title, x_axis, y_axis, [fpr], notes=notes, name="waterfall-fpr", marks=result.marks))
    return plots


def ladder_views(audit: Audit, deployment: Deployment, width: int | None = None) -> list[View]:
    if not audit.ladder.steps:
        return [Prose("Ladder", [audit.ladder.reason or "Not run."], name="ladder")]
    return [ladder_table(audit, deployment, width), *waterfall_plots(audit, deployment, is_for_screen=bool(width))]
