"""An audit: the ladder, the list of checks, and each finding in full."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from baserate.engine.audit.audit import Audit
from baserate.engine.audit.checks import CHECKS, PITFALLS
from baserate.engine.audit.findings import Finding, Step
from baserate.engine.core.deployment import Deployment
from baserate.engine.metrics.operating import Counts
from baserate.engine.views import formatting
from baserate.engine.views.values import Axis, Cell, Column, Plot, Prose, Series, Table, View, view_name

_STATUSES = {
    "found": Cell("FOUND", tone="warn"),
    "skipped": Cell("not run", tone="dim"),
    "clear": Cell("clear"),
    "what-if": Cell("what-if"),
    "not-applicable": Cell("n/a", tone="dim"),
}
_LOWEST_FPR = 1e-5  # where the FPR's bar begins
_ORDER_MATTERS = "Steps add up, so each one's size depends on their order."
_NOTHING = Counts(0, 0, 0, 0)


def _fall(now: float | None, before: float | None, width: int) -> Cell:
    """A waterfall's bar: █ is what stands, ░ what this step took away, and ▒ what it added."""
    if now is None:
        return Cell("")
    stands, stood = round(now * width), round((now if before is None else before) * width)
    return Cell(("█" * min(stands, stood) + "▒" * (stands - stood) + "░" * (stood - stands)).ljust(width))


def _levels(counts: Counts, deployment: Deployment) -> tuple[float | None, float | None, float | None]:
    fpr = counts.fpr and max(0.0, 1 - math.log(counts.fpr) / math.log(_LOWEST_FPR))
    return counts.recall, fpr, counts.precision_at(deployment.base_rate)


def _step_name(step: Step, before: Step | None) -> Cell:
    if not step.applies:
        return Cell(f"{step.name}: n/a", tone="dim")
    is_same = before and step.counts == before.counts and step.at_base_rate == before.at_base_rate
    return Cell(f"{step.name}: same" if is_same else step.name)


def ladder_table(audit: Audit, deployment: Deployment, width: int | None = None) -> Table:
    """Without a width it is for an export, which leaves the bars out."""
    bar, rows = 6 if width and width < 100 else 10, []
    for before, step in pairwise([None, *audit.ladder.steps]):
        assert step
        counts = step.counts or _NOTHING
        levels = zip(
            _levels(counts, deployment), _levels((before and before.counts) or _NOTHING, deployment), strict=True
        )
        recall, fpr, precision = (_fall(now, then, bar) for now, then in levels)
        reported = (
            formatting.precision_cell(counts, deployment.base_rate)
            if step.at_base_rate
            else Cell(formatting.fraction(counts.precision, 3), counts.precision)
        )
        rows.append(
            [
                _step_name(step, before),
                Cell(formatting.fraction(counts.recall, 3), counts.recall),
                Cell(formatting.between(counts.recall_interval if counts.attacks else None), tone="dim"),
                recall,
                formatting.rate_cell(counts.fpr),
                Cell(formatting.rates_between(counts.fpr_interval) if counts.benign else formatting.DASH, tone="dim"),
                fpr,
                formatting.precision_cell(counts, deployment.base_rate, "strong"),
                Cell(formatting.between(counts.precision_interval(deployment.base_rate)), tone="dim"),
                precision,
                reported,
                Cell(formatting.fraction(counts.f1, 3), counts.f1),
            ]
        )
    columns = [
        Column("ladder, at best F1", left=True),
        *(Column("recall"), Column("95%", optional=3), Column("", True, 2, is_drawing=True)),
        *(Column("FPR"), Column("95%", optional=4), Column("", True, 6, is_drawing=True)),
        *(Column("prec."), Column("95%"), Column(formatting.odds(deployment.base_rate), True, is_drawing=True)),
        *(Column("reported", optional=1), Column("F1", optional=5)),
    ]
    notes = [
        _ORDER_MATTERS + (" ░ fell, ▒ rose." if width else ""),
        f"prec. is at {formatting.one_in(deployment.base_rate)} throughout; 'reported' is at "
        "the test rows' own share of attacks "
        "until the base-rate step. Each threshold is the one with the best F1. n/a: the step "
        "does not apply; same: it changes nothing.",
        *(f"{step.name.capitalize()}: {step.note}" for step in audit.ladder.steps if step.note),
        *filter(None, [audit.ladder.reason]),
    ]
    return Table(
        formatting.titled("Ladder", audit.result), columns, rows, notes=notes, name="ladder", marks=audit.result.marks
    )


def ladder_plot(audit: Audit, deployment: Deployment) -> Plot:
    steps = {place: step.counts for place, step in enumerate(audit.ladder.steps, 1) if step.counts}
    names = (
        "recall",
        f"FPR (log scale, {formatting.rate(_LOWEST_FPR)} to 1)",
        f"prec@{formatting.odds(deployment.base_rate)}",
    )
    series = []
    for name, levels in zip(
        names, zip(*(_levels(counts, deployment) for counts in steps.values()), strict=True), strict=False
    ):
        points = [
            (place + side, level)
            for place, level in zip(steps, levels, strict=True)
            if level is not None
            for side in (-0.5, 0.5)
        ]
        series += [Series(name, *map(list, zip(*points, strict=True)))] if points else []
    count = len(audit.ladder.steps)
    x = Axis("step of the ladder", (0.5, count + 0.5), {place: str(place) for place in range(1, count + 1)})
    return Plot(
        formatting.titled("Waterfall", audit.result),
        x,
        formatting.fraction_axis(""),
        series,
        name="waterfall",
        marks=audit.result.marks,
    )


def ladder_views(audit: Audit, deployment: Deployment, width: int | None = None) -> list[View]:
    if not audit.ladder.steps:
        return [Prose("Ladder", [audit.ladder.reason or "Not run."], name="ladder")]
    return [ladder_table(audit, deployment, width), ladder_plot(audit, deployment)]


def _status(found: Finding) -> str:
    return "what-if" if found.status == "clear" and CHECKS[found.code].is_what_if else found.status


def _sentence(found: Finding) -> str:
    return found.summary + (" (sampled)" if found.sampled else "")


def _brief(found: Finding) -> str:
    """The sentence beside the status, which need not say again that a check was not run."""
    return CHECKS[found.code].question if found.is_pending else _sentence(found)


def tally(findings: Sequence[Finding], *, brief: bool = False) -> str:
    counts = Counter(_status(found) for found in findings if not brief or found.status in ("found", "skipped"))
    return ", ".join(
        f"{counts[name]} {cell.text.lower()}" for name, cell in _STATUSES.items() if counts[name] or name == "found"
    )


def checks_table(audit: Audit, findings: Sequence[Finding]) -> Table:
    """Findings first."""
    ordered = sorted(findings, key=lambda found: list(_STATUSES).index(_status(found)))
    rows = [[Cell(found.code, tone="strong"), _STATUSES[_status(found)], Cell(_brief(found))] for found in ordered]
    columns = [Column("check", left=True), Column("outcome", left=True), Column("summary", left=True, wraps=True)]
    return Table(
        formatting.titled("Checks", audit.result),
        columns,
        rows,
        [found.code for found in ordered],
        [f"{tally(findings)}."],
        name="checks",
        marks=audit.result.marks,
    )


def finding_views(audit: Audit, found: Finding) -> list[View]:
    check = CHECKS[found.code]
    marks = list(dict.fromkeys([*audit.result.marks, "sampled"])) if found.sampled else audit.result.marks
    heading = f"{found.code} ({PITFALLS[check.pitfall]}): {_STATUSES[_status(found)].text}"
    lines = [check.question, _sentence(found)] if found.status != "skipped" else [found.summary]
    if _status(found) in ("found", "what-if"):
        lines.append(f"Remedy: {check.remedy}")
    return [
        Prose(heading, lines, name=view_name(found.code)),
        *(replace(view, marks=marks) for view in found.views),
    ]


def audit_views(audit: Audit, deployment: Deployment, *, in_full: bool, width: int | None = None) -> list[View]:
    """In full: every check's evidence, after the answer. Otherwise only the findings', and the answer last."""
    findings = audit.findings(deployment)
    shown = [found for found in findings if (found.views if in_full else found.status == "found")]
    evidence = [view for found in shown for view in finding_views(audit, found)]
    ladder, checks = ladder_views(audit, deployment, width), checks_table(audit, findings)
    return [*ladder, checks, *evidence] if in_full else [*evidence, checks, ladder[0]]
