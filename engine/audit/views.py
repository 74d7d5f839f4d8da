"""Views of an audit: the ladder, the list of checks, and each finding in full."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from baserate.engine.audit.audit import Audit
from baserate.engine.audit.checks import CHECKS, PITFALLS
from baserate.engine.audit.findings import Finding, Step
from baserate.engine.core.deployment import Deployment
from baserate.engine.metrics.operating import Counts
from baserate.engine.views import formatting
from baserate.engine.views.values import Axis, Cell, Column, Plot, Prose, Series, Table, View, view_name

# In the order in which checks are listed.
_STATUS_CELLS = {
    "found": Cell("FOUND", tone="warn"),
    "skipped": Cell("not run", tone="dim"),
    "clear": Cell("clear"),
    "what-if": Cell("what-if"),
    "not-applicable": Cell("n/a", tone="dim"),
}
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
    columns = [
        Column("ladder, at best F1", left=True),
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
        "test rows as they are, until the base-rate step. Each threshold is the one with the best F1. "
        "n/a: the step does not apply; same: it changes nothing.",
        *(f"{step.name.capitalize()}: {step.note}" for step in steps if step.note),
    ]
    if audit.ladder.reason:
        notes.append(audit.ladder.reason)
    title = formatting.titled("Ladder", audit.result)
    return Table(title, columns, rows, notes=notes, name="ladder", marks=audit.result.marks)


def ladder_plot(audit: Audit, deployment: Deployment) -> Plot:
    """Return a step plot of recall, FPR and precision along the ladder."""
    steps = dict(enumerate(audit.ladder.steps, 1))
    levels = {number: _levels(step.counts, deployment) for number, step in steps.items() if step.counts}
    fpr_name = f"FPR (log scale, {formatting.rate(_MIN_FPR)} to 1)"
    precision_name = f"prec@{formatting.odds(deployment.base_rate)}"
    series = []
    for index, name in enumerate(("recall", fpr_name, precision_name)):  # in the order of _Levels
        x, y = [], []
        for number, step_levels in levels.items():
            level = step_levels[index]
            if level is not None:
                x += [number - 0.5, number + 0.5]
                y += [level, level]
        if x:
            series.append(Series(name, x, y))
    x_axis = Axis("step of the ladder", (0.5, len(steps) + 0.5), {number: str(number) for number in steps})
    title = formatting.titled("Waterfall", audit.result)
    return Plot(title, x_axis, formatting.fraction_axis(""), series, name="waterfall", marks=audit.result.marks)


def ladder_views(audit: Audit, deployment: Deployment, width: int | None = None) -> list[View]:
    if not audit.ladder.steps:
        return [Prose("Ladder", [audit.ladder.reason or "Not run."], name="ladder")]
    return [ladder_table(audit, deployment, width), ladder_plot(audit, deployment)]


def _shown_status(found: Finding) -> str:
    return "what-if" if found.status == "clear" and CHECKS[found.code].is_what_if else found.status


def _summary(found: Finding) -> str:
    return found.summary + (" (sampled)" if found.sampled else "")


def _listed_summary(found: Finding) -> str:
    """Return the text beside the status. A pending check shows only its question, as its status says "not run"."""
    return CHECKS[found.code].question if found.is_pending else _summary(found)


def count_by_status(findings: Sequence[Finding], *, brief: bool = False) -> str:
    """Count the findings by status, as in "2 found, 9 clear". With `brief`, count only found and not run."""
    counts = Counter(_shown_status(found) for found in findings if not brief or found.status in ("found", "skipped"))
    return ", ".join(
        f"{counts[name]} {cell.text.lower()}" for name, cell in _STATUS_CELLS.items() if counts[name] or name == "found"
    )


def checks_table(audit: Audit, findings: Sequence[Finding]) -> Table:
    """Return a table of every check, with the found ones first."""
    ordered = sorted(findings, key=lambda found: list(_STATUS_CELLS).index(_shown_status(found)))
    rows = [
        [Cell(found.code, tone="strong"), _STATUS_CELLS[_shown_status(found)], Cell(_listed_summary(found))]
        for found in ordered
    ]
    columns = [Column("check", left=True), Column("outcome", left=True), Column("summary", left=True, wraps=True)]
    return Table(
        formatting.titled("Checks", audit.result),
        columns,
        rows,
        [found.code for found in ordered],
        [f"{count_by_status(findings)}."],
        name="checks",
        marks=audit.result.marks,
    )


def finding_views(audit: Audit, found: Finding) -> list[View]:
    """Return a check's question, summary and remedy, followed by its evidence."""
    check = CHECKS[found.code]
    marks = list(dict.fromkeys([*audit.result.marks, "sampled"])) if found.sampled else audit.result.marks
    heading = f"{found.code} ({PITFALLS[check.pitfall]}): {_STATUS_CELLS[_shown_status(found)].text}"
    lines = [check.question, _summary(found)] if found.status != "skipped" else [found.summary]
    if _shown_status(found) in ("found", "what-if"):
        lines.append(f"Remedy: {check.remedy}")
    return [
        Prose(heading, lines, name=view_name(found.code)),
        *(replace(view, marks=marks) for view in found.views),
    ]


def audit_views(audit: Audit, deployment: Deployment, *, in_full: bool, width: int | None = None) -> list[View]:
    """Return the views of a whole audit.

    With `in_full`, the ladder and the list of checks come first, followed by every check's evidence. Otherwise only
    found checks show their evidence, and the list and the ladder come last, where a terminal leaves them in view.
    """
    findings = audit.findings(deployment)
    shown = [found for found in findings if (found.views if in_full else found.status == "found")]
    evidence = [view for found in shown for view in finding_views(audit, found)]
    ladder, checks = ladder_views(audit, deployment, width), checks_table(audit, findings)
    return [*ladder, checks, *evidence] if in_full else [*evidence, checks, ladder[0]]
