"""Views of an audit: the verdict, the lists of findings and checks, and each finding in full."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from baserate.engine.audit.audit import Audit
from baserate.engine.audit.checks import CHECKS, INFLATION, PITFALLS
from baserate.engine.audit.findings import Finding
from baserate.engine.audit.ladder_views import ladder_views, waterfall_table
from baserate.engine.audit.verdict import verdict_of
from baserate.engine.core.deployment import Deployment
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Prose, Table, View, view_name

# In the order in which checks are listed. A finding shows its kind; only an audit stored without kinds says FOUND.
_STATUS_CELLS = {
    "inflation": Cell("INFLATION", tone="warn"),
    "weakness": Cell("weakness", tone="strong"),
    "too-little-data": Cell("too little data", tone="strong"),
    "found": Cell("FOUND", tone="warn"),
    "borderline": Cell("borderline"),
    "ignored": Cell("ignored", tone="dim"),
    "skipped": Cell("not run", tone="dim"),
    "clear": Cell("clear"),
    "what-if": Cell("what-if"),
    "not-applicable": Cell("n/a", tone="dim"),
}
_WIDTH_FOR_PITFALLS = 110
_EFFECT_NOTE = "'MCC' is how the headline changes without that cause."


def _shown_status(audit: Audit, found: Finding) -> str:
    if found.status == "found" and found.is_ignored:
        return "ignored"
    if found.status == "found" and audit.has_kinds:
        return found.kind
    return "what-if" if found.status == "clear" and CHECKS[found.code].is_what_if else found.status


def _summary(found: Finding) -> str:
    return found.summary + (" (sampled)" if found.sampled else "")


def listed_summary(found: Finding) -> str:
    """Return the text beside the status. A pending check shows only its question, as its status says "not run"."""
    return CHECKS[found.code].question if found.is_pending else _summary(found)


def _effect_cell(found: Finding) -> Cell:
    if not found.effect or found.status == "not-applicable":
        return Cell("")
    return Cell(f"{-found.effect.size:+z.3f}", -found.effect.size, "strong" if found.counts else "")


def in_order(audit: Audit, findings: Sequence[Finding]) -> list[Finding]:
    """Put the findings first, grouped by pitfall, and then the other checks by their status.

    Pitfalls are ordered by their most serious finding: inflation by its effect, then weaknesses, then too little data.
    """
    by_pitfall: dict[str, list[Finding]] = {}
    for found in sorted((found for found in findings if found.counts), key=lambda found: found.rank):
        by_pitfall.setdefault(CHECKS[found.code].pitfall, []).append(found)
    statuses = list(_STATUS_CELLS)
    others = [found for found in findings if not found.counts]
    others.sort(key=lambda found: statuses.index(_shown_status(audit, found)))
    return [*(found for group in by_pitfall.values() for found in group), *others]


def count_by_status(audit: Audit, findings: Sequence[Finding], *, brief: bool = False) -> str:
    """Count the checks by status, as in "1 inflation, 9 clear". With `brief`, count all findings as one."""
    counts = Counter(_shown_status(audit, found) for found in findings)
    if brief:
        found = formatting.pluralize(sum(each.counts for each in findings), "finding")
        return f"{found}, {counts['skipped']} not run" if counts["skipped"] else found
    always = INFLATION if audit.has_kinds else "found"
    return ", ".join(
        f"{counts[name]} {cell.text.lower()}" for name, cell in _STATUS_CELLS.items() if counts[name] or name == always
    )


def verdict_prose(audit: Audit, findings: Sequence[Finding], deployment: Deployment) -> Prose:
    text, result = verdict_of(audit, findings, deployment).text, audit.result
    return Prose(formatting.titled("Verdict", result), [text], name="verdict", marks=result.marks)


def _pitfall_cells(ordered: Sequence[Finding]) -> list[Cell]:
    """Name each group of findings on its first row."""
    names = [PITFALLS[CHECKS[found.code].pitfall] if found.counts else "" for found in ordered]
    return [
        Cell("" if name == previous else name, tone="dim") for name, previous in zip(names, ["", *names], strict=False)
    ]


def overview_table(audit: Audit, findings: Sequence[Finding], width: int = 0) -> Table:
    """Return one short row for each of these checks, in which a finding goes by its title.

    If `width` has room for the pitfalls' names beside the titles, long summaries wrap rather than displace those names.
    """
    ordered = in_order(audit, findings)
    rows = [
        [
            pitfall,
            Cell(found.code, tone="dim"),
            _STATUS_CELLS[_shown_status(audit, found)],
            _effect_cell(found),
            Cell(found.title if found.counts else listed_summary(found)),
        ]
        for pitfall, found in zip(_pitfall_cells(ordered), ordered, strict=True)
    ]
    columns = [
        Column("pitfall", left=True, optional=0 if width >= _WIDTH_FOR_PITFALLS else 1),
        Column("check", left=True),
        Column("kind", left=True),
        Column("MCC"),
        Column("finding", left=True, wraps=True),
    ]
    notes = [_EFFECT_NOTE] if any(found.effect for found in ordered) else []
    title, keys = formatting.titled("Findings", audit.result), [found.code for found in ordered]
    return Table(title, columns, rows, keys, notes, name="findings", marks=audit.result.marks)


def findings_view(audit: Audit, findings: Sequence[Finding]) -> View:
    counted = [found for found in findings if found.counts]
    if counted:
        return overview_table(audit, counted)
    return Prose(formatting.titled("Findings", audit.result), ["None."], name="findings", marks=audit.result.marks)


def checks_table(audit: Audit, findings: Sequence[Finding]) -> Table:
    """Return a table of every check with its summary."""
    ordered = in_order(audit, findings)
    rows = [
        [Cell(found.code, tone="strong"), _STATUS_CELLS[_shown_status(audit, found)], Cell(listed_summary(found))]
        for found in ordered
    ]
    columns = [Column("check", left=True), Column("outcome", left=True), Column("summary", left=True, wraps=True)]
    return Table(
        formatting.titled("Checks", audit.result),
        columns,
        rows,
        [found.code for found in ordered],
        [f"{count_by_status(audit, findings)}."],
        name="checks",
        marks=audit.result.marks,
    )


def describe_finding(found: Finding) -> str:
    """Return the summary and, for a finding, its remedy."""
    return f"{_summary(found)} {found.remedy}" if found.counts else listed_summary(found)


def announce(found: Finding) -> str:
    """Return one line for a finding that has just come in."""
    return f"Found {found.code} ({_STATUS_CELLS[found.kind].text.lower()}): {found.title}."


def finding_views(audit: Audit, found: Finding) -> list[View]:
    """Return a check's title or question, its summary and its remedy, followed by its evidence."""
    check, status = CHECKS[found.code], _shown_status(audit, found)
    marks = list(dict.fromkeys([*audit.result.marks, "sampled"])) if found.sampled else audit.result.marks
    heading = found.title if found.status == "found" else check.question
    lines = [f"{found.code} ({PITFALLS[check.pitfall]}): {_STATUS_CELLS[status].text}.", _summary(found)]
    if found.status == "found" or status == "what-if":
        lines.append(f"Remedy: {found.remedy}")
    return [Prose(heading, lines, name=view_name(found.code)), *(replace(view, marks=marks) for view in found.views)]


def audit_views(audit: Audit, deployment: Deployment, *, in_full: bool, width: int | None = None) -> list[View]:
    """Return the views of a whole audit: the verdict, the findings, the ladder, the checks, and the evidence.

    With `in_full`, every check shows its evidence and the ladder its plots. Otherwise only findings show evidence.
    """
    findings = in_order(audit, audit.findings(deployment))
    shown = [found for found in findings if found.counts or (in_full and found.views)]
    ladder = ladder_views(audit, deployment)
    if not in_full:
        waterfall = [waterfall_table(audit, deployment, min(width, 100))] if width and audit.ladder.steps else []
        ladder = [*waterfall, ladder[0]]
    return [
        verdict_prose(audit, findings, deployment),
        findings_view(audit, findings),
        *ladder,
        checks_table(audit, findings),
        *(view for found in shown for view in finding_views(audit, found)),
    ]
