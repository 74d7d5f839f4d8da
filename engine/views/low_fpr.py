"""Views of a detector at low false-positive rates: its operating points and daily alarms."""

import math
from bisect import bisect_left

from baserate.engine.core.deployment import TARGET_STEPS, Deployment
from baserate.engine.metrics.operating import TARGETS, Counts, OperatingPoint
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.result import Origin, Result
from baserate.engine.views import formatting
from baserate.engine.views.formatting import amount, percent, rate
from baserate.engine.views.values import Cell, Column, Prose, Table, Tone
from baserate.engine.views.warnings import warnings


def operating_table(result: Result, deployment: Deployment) -> Table:
    evaluation = evaluate(result, deployment.rule)
    rows = []
    targets = sorted({*TARGETS, evaluation.leading_target}) if result.done.has_benign else []
    for target in targets:
        point, is_in_use = evaluation.point(target), target == deployment.target_fpr
        tone: Tone = "" if point.threshold.resolvable else "dim"
        if is_in_use:
            tone = "strong"
        name = ("▸" if is_in_use else " ") + rate(target) + ("" if point.threshold.resolvable else "*")
        rows.append([Cell(name, target, tone), *_cells(point.counts, deployment, tone, point), _note(point)])
    if evaluation.budget:
        cells = _cells(evaluation.counts, deployment, "strong", None)[1:]
        name = f"▸{formatting.number(evaluation.budget.per_day)}/d"
        rows.append(
            [Cell(name, tone="strong"), _threshold_cell(evaluation.threshold_in_use, "strong"), *cells, Cell("")]
        )
    if rows:
        name, tone = ("▸default", "strong") if evaluation.is_own_decision else (" default", "")
        rows.append([Cell(name, tone=tone), *_cells(evaluate(result).counts, deployment, tone, None), Cell("")])
    columns = [
        Column("target FPR", left=True),
        Column("threshold", optional=4),
        Column("FPR"),
        Column("false alarms" if result.has_test_labels else "flagged", optional=1),
        Column("FPR 95%", optional=3),
        Column("recall"),
        Column("recall 95%", optional=6),
        Column("test precision", optional=7),
        formatting.real_alarms_column(deployment.base_rate),
        Column("its 95%", optional=5),
        Column("false/day" if result.has_test_labels else "flagged/day", optional=2),
        Column("note", left=True, optional=8),
    ]
    part = "validation" if len(result.done.validation) else "test"
    notes = [
        f"▸ In use. 'default' is {result.done.own_rule}; targets are set on {part} rows. ! Above its target.",
        f"* Too few benign rows to resolve. Real alarms: the precision at {formatting.one_in(deployment.base_rate)}. "
        + ("~ No false alarm was seen." if result.has_test_labels else "~ None was flagged."),
    ]
    return Table(
        formatting.titled("Operating points", result),
        columns,
        rows,
        notes=notes,
        name="operating-points",
        marks=result.marks,
    )


def _note(point: OperatingPoint) -> Cell:
    """Spell out the * and ! marks, which a CSV export would otherwise lose."""
    marks = {"unresolved": not point.threshold.resolvable, "above target": point.is_above_target}
    return Cell(", ".join(mark for mark, applies in marks.items() if applies), tone="dim")


def _cells(counts: Counts | None, deployment: Deployment, tone: Tone, point: OperatingPoint | None) -> list[Cell]:
    threshold, lowest_fpr = (point.threshold.value, point.threshold.lowest_fpr) if point else (None, None)
    if counts is None:
        lowest = f"lowest FPR {rate(lowest_fpr)}" if lowest_fpr else formatting.DASH
        undefined = formatting.fraction_cell(None)
        return [Cell("none", tone="dim"), undefined, Cell(lowest, tone="dim"), *[undefined] * 7]
    return [
        _threshold_cell(threshold, tone),
        formatting.with_target_mark(formatting.rate_cell(counts.fpr, tone), bool(point and point.is_above_target)),
        Cell(f"{counts.fp:,} in {counts.benign:,}", counts.fp, tone, is_qualified=True),
        Cell(formatting.rates_between(counts.fpr_interval), tone=tone),
        formatting.fraction_cell(counts.recall, tone),
        Cell(formatting.format_interval(counts.recall_interval if counts.attacks else None), tone=tone),
        formatting.fraction_cell(counts.precision, tone),
        formatting.precision_cell(counts, deployment.base_rate, tone),
        Cell(formatting.percents_between(counts.precision_interval(deployment.base_rate)), tone=tone),
        daily_false_cell(counts, deployment, tone),
    ]


def _threshold_cell(threshold: float | None, tone: Tone) -> Cell:
    return Cell("" if threshold is None else f"{threshold:.6g}", threshold, tone)


def daily_false_cell(counts: Counts, deployment: Deployment, tone: Tone = "") -> Cell:
    false_alarms = counts.false_alarms_per_day(deployment)
    if false_alarms is None:
        return formatting.fraction_cell(None)
    return Cell(("~" if false_alarms and not counts.fp else "") + amount(false_alarms), false_alarms, tone)


def alarms(result: Result, deployment: Deployment) -> Prose:
    """Describe in words the alarms that the current decision rule raises."""
    evaluation, title = evaluate(result, deployment.rule), formatting.titled("Alarms", result)
    if not result.done.has_benign or not evaluation.counts.benign:
        return Prose(
            title,
            [f"No false-alarm rate: {evaluation.why_undefined()}.", *warnings(result, deployment)],
            name="alarms",
            marks=result.marks,
        )
    counts = evaluation.counts
    if not result.has_test_labels:
        flagged = f"By {formatting.rule(evaluation)}: {counts.fp:,} of {counts.benign:,} are flagged."
        return Prose(title, [flagged, *warnings(result, deployment)], name="alarms", marks=result.marks)
    false_alarms = formatting.pluralize(counts.fp, "false alarm") if counts.fp else "no false alarm"
    observed = f"By {formatting.rule(evaluation)}: {false_alarms} in {counts.benign:,}."
    return Prose(
        title,
        [observed, describe_daily_alarms(counts, deployment, result.origin), *warnings(result, deployment)],
        name="alarms",
        marks=result.marks,
    )


def describe_daily_alarms(counts: Counts, deployment: Deployment, origin: Origin) -> str:
    attacks = deployment.base_rate * deployment.flows_per_day
    false_alarms = f"{daily_false_cell(counts, deployment).text} false"
    day = f"Per {deployment.flows_per_day:,} {origin.noun} a day, {formatting.one_in(deployment.base_rate)} an attack:"
    if counts.recall is None:
        return f"{day} {false_alarms} alarms. The test rows hold no attack to catch."
    true_alarms = counts.recall * attacks
    sentence = (
        f"{day} {amount(true_alarms)} true alarms, {false_alarms} ones, {amount(attacks - true_alarms)} attacks missed."
    )
    if interval := counts.precision_interval(deployment.base_rate):
        precision = ("" if counts.fp else "~") + percent(counts.precision_at(deployment.base_rate))
        sentence += f" {precision} ({formatting.percents_between(interval)}) of alarms are real."
    return sentence


def next_target(result: Result, deployment: Deployment, direction: int) -> float:
    """Return the nearest stricter (-1) or looser (1) target FPR that changes which test rows are flagged.

    If none does, return the furthest target in that direction.
    """
    evaluation, curve = evaluate(result, deployment.rule), result.done.test.curve
    flagged_now = evaluation.counts.tp + evaluation.counts.fp
    current = deployment.target_fpr
    targets = [each for each in TARGET_STEPS[::direction] if current is None or (each - current) * direction > 0]
    for target in targets:
        threshold = evaluation.threshold(target).value
        flagged = 0 if threshold is None else sum(curve.flagged_at(threshold))
        if (flagged - flagged_now) * direction > 0:
            return target
    return targets[-1] if targets else current or 0.0


def target_for_test_fpr(result: Result, fpr: float) -> float:
    """Return the target whose threshold gives about this FPR on the test rows. Targets are set on other rows."""
    evaluation, curve = evaluate(result), result.done.test.curve

    def log_test_fpr(target: float) -> float:
        threshold = evaluation.threshold(target).value
        return math.log(max(0 if threshold is None else curve.flagged_at(threshold)[1], 0.5) / curve.benign)

    wanted = math.log(max(fpr, 1e-12))
    above = bisect_left(TARGET_STEPS, wanted, key=log_test_fpr)
    return min(TARGET_STEPS[max(above - 1, 0) : above + 1], key=lambda target: abs(log_test_fpr(target) - wanted))
