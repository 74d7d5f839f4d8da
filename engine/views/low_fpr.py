"""What a detector is worth where false alarms must be rare."""

import math

import numpy as np

from baserate.engine.evaluation import evaluate
from baserate.engine.metrics.curve import Curve
from baserate.engine.metrics.operating import Counts, OperatingPoint
from baserate.engine.reading import TARGET_STEPS, Reading
from baserate.engine.result import Result
from baserate.engine.views import wording
from baserate.engine.views.values import Cell, Column, Plot, Prose, Series, Table, Tone, empty_plot
from baserate.engine.views.wording import amount, percent, rate

_POINTS = 120
_UNLABELLED = " Without --labels or --attack-from, every packet counts as benign."
_REVERSED_AUC = 0.4


def recall_by_fpr(curve: Curve) -> tuple[np.ndarray, np.ndarray]:
    """On a logarithmic grid from one false alarm up: the best recall within each FPR."""
    allowed = np.geomspace(1, curve.benign, _POINTS)
    last = np.searchsorted(curve.false, allowed * (1 + 1e-9), side="right") - 1
    return allowed / curve.benign, np.where(last >= 0, curve.caught[last], 0) / curve.attacks


def low_fpr_plot(result: Result, reading: Reading) -> Plot:
    evaluation, title = evaluate(result, reading.target_fpr), wording.titled("Low FPR", result)
    curve = result.done.test.curve
    if not curve.has_both_classes:
        return empty_plot(title, f"No curve: {evaluation.why_undefined()}.")
    fpr, recall = recall_by_fpr(curve)
    alarms = reading.base_rate * recall + (1 - reading.base_rate) * fpr
    counts, x = evaluation.leading_point.counts, np.log10(fpr).tolist()
    return Plot(
        title,
        wording.decade_axis("test FPR", x[0], 0),
        wording.share_axis(""),
        [
            Series("recall", x, recall.tolist()),
            Series(f"prec@{wording.odds(reading.base_rate)}", x, (reading.base_rate * recall / alarms).tolist()),
        ],
        cursor=math.log10(max(counts.false, 1) / counts.benign) if counts else None,
    )


def operating_table(result: Result, reading: Reading) -> Table:
    evaluation = evaluate(result, reading.target_fpr)
    lead, rows = evaluation.leading_point, []
    points = {point.target_fpr: point for point in evaluation.points}
    if points:
        points[lead.target_fpr] = lead
    for target, point in sorted(points.items()):
        tone: Tone = "strong" if point is lead else "" if point.resolvable else "dim"
        name = ("▸" if point is lead else " ") + rate(target) + ("" if point.resolvable else "*")
        rows.append([Cell(name, target, tone), *_cells(point.threshold, point.counts, reading, tone, point)])
    if points:
        rows.append([Cell(" own"), *_cells(None, evaluate(result).counts, reading, "", None)])
    columns = [
        Column("target", left=True),
        Column("threshold", optional=4),
        Column("FPR"),
        Column("false alarms", optional=1),
        Column("FPR 95%", optional=3),
        Column("recall"),
        Column("recall 95%", optional=6),
        Column("test prec.", optional=7),
        Column("prec."),
        Column("prec. 95%", optional=5),
        Column("false/day", optional=2),
    ]
    part = "validation" if len(result.done.validation) else "the test rows, which flatters them"
    notes = [
        f"Thresholds are set on {part}; 'own' is the model's own decision. * Too few benign rows to resolve.",
        f"prec.: at {wording.one_in(reading.base_rate)}; ≥ a lower bound (no false alarm seen). ! Misses its target.",
    ]
    return Table(wording.titled("Operating points", result), columns, rows, notes=notes)


def _cells(
    threshold: float | None, counts: Counts | None, reading: Reading, tone: Tone, point: OperatingPoint | None
) -> list[Cell]:
    if counts is None:
        lowest = f"lowest FPR {rate(point.lowest_fpr)}" if point and point.lowest_fpr else wording.DASH
        undefined = wording.share_cell(None)
        return [Cell("none", tone="dim"), undefined, Cell(lowest, tone="dim"), *[undefined] * 7]
    return [
        Cell("" if threshold is None else f"{threshold:.6g}", threshold, tone),
        wording.alerted(wording.rate_cell(counts.fpr, tone), bool(point and point.misses_target)),
        Cell(f"{counts.false:,} in {counts.benign:,}", counts.false, tone),
        Cell(wording.rates_between(counts.fpr_interval), tone=tone),
        wording.share_cell(counts.recall, tone),
        Cell(wording.between(counts.recall_interval if counts.attacks else None), tone=tone),
        wording.share_cell(counts.precision, tone),
        wording.precision_cell(counts, reading.base_rate, tone),
        Cell(wording.between(counts.precision_interval(reading.base_rate)), tone=tone),
        daily_false_cell(counts, reading, tone),
    ]


def daily_false_cell(counts: Counts, reading: Reading, tone: Tone = "") -> Cell:
    benign = (1 - reading.base_rate) * reading.flows_per_day
    if counts.fpr is None:
        return wording.share_cell(None)
    text = amount(counts.fpr * benign) if counts.false else f"≤{amount(counts.fpr_interval[1] * benign)}"
    return Cell(text, counts.fpr * benign, tone)


def looks_reversed(result: Result) -> bool:
    """Only another tool's scores can be."""
    area = result.done.test.curve.roc_auc
    return not result.features and area is not None and area < _REVERSED_AUC


def alarms(result: Result, reading: Reading) -> Prose:
    """The leading operating point in words."""
    evaluation, title = evaluate(result, reading.target_fpr), wording.titled("Alarms", result)
    if not result.done.has_benign or not evaluation.counts.benign:
        return Prose(title, [f"No false-alarm rate: {evaluation.why_undefined()}."])
    point = evaluation.leading_point
    part = "validation" if len(result.done.validation) else "TEST rows"
    if point.counts:
        counts = point.counts
        rule = f"Target FPR {rate(point.target_fpr)}, set on {part}{'' if point.resolvable else ' (not resolvable)'}:"
    else:
        counts = evaluate(result).counts
        lowest = f" (lowest on {part}: {rate(point.lowest_fpr)})" if point.lowest_fpr else ""
        rule = f"No threshold reaches FPR {rate(point.target_fpr)}{lowest}. Its own decision:"
    false = wording.counted(counts.false, "false alarm") if counts.false else "no false alarm"
    lines = [f"{rule} {false} in {counts.benign:,}{', which misses it' if point.misses_target else ''}."]
    lines.append(a_day(counts, reading, result.origin.noun))
    if looks_reversed(result):
        lines.append("The scores look reversed: a higher score must mean a likelier attack.")
    return Prose(title, lines)


def a_day(counts: Counts, reading: Reading, noun: str) -> str:
    attacks = reading.base_rate * reading.flows_per_day
    benign = reading.flows_per_day - attacks
    fpr = counts.fpr if counts.false else counts.fpr_interval[1]
    false = f"{'' if counts.false else 'up to '}{amount((fpr or 0) * benign)} false"
    day = f"Per {reading.flows_per_day:,} {noun} a day, {wording.one_in(reading.base_rate)} an attack:"
    if counts.recall is None:
        hint = _UNLABELLED if noun == "packets" else ""
        return f"{day} {false} alarms. The test rows hold no attack to catch.{hint}"
    caught = counts.recall * attacks
    sentence = f"{day} {amount(caught)} true alarms, {false} ones, {amount(attacks - caught)} attacks missed."
    if interval := counts.precision_interval(reading.base_rate):
        precision = percent(counts.precision_at(reading.base_rate))
        spread = f"{precision} ({percent(interval[0])}–{percent(interval[1])})"
        sentence += f" {spread if counts.false else f'At least {precision}'} of alarms are real."
    return sentence


def next_target(result: Result, reading: Reading, direction: int) -> float:
    """The nearest target that moves the threshold; the furthest if none does."""
    now = evaluate(result, reading.target_fpr).leading_point
    beyond = [target for target in TARGET_STEPS[::direction] if (target - now.target_fpr) * direction > 0]
    curve = result.done.calibration.curve
    moving = (target for target in beyond if curve.threshold_within(target) != now.threshold)
    return next(moving, beyond[-1] if beyond else now.target_fpr)
