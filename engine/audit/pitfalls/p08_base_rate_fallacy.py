"""P8: a low false-positive rate that still drowns the true alarms."""

from dataclasses import replace

from baserate.engine.audit.findings import Finding, NotApplicable, finding
from baserate.engine.core.deployment import Deployment
from baserate.engine.metrics.operating import Counts, rates_to_json
from baserate.engine.metrics.thresholds import benign_rows_needed
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.low_fpr import daily_false_cell
from baserate.engine.views.values import Cell, Column, Table, view_name

LEAST_PRECISION, WANTED_PRECISION = 0.5, 0.9
_BASE_RATES = (0.1, 1e-2, 1e-3, 1e-4, 1e-5)


def _counts(result: Result, deployment: Deployment) -> Counts:
    evaluation = evaluate(result, deployment.target_fpr)
    if not evaluation.test.curve.has_both_classes:
        raise NotApplicable(f"{str(evaluation.why_undefined()).capitalize()}.")
    if not evaluation.counts.tp + evaluation.counts.fp:
        raise NotApplicable("The model raises no alarm at all.")
    return evaluation.counts


def precision(result: Result, deployment: Deployment) -> Finding:
    counts = _counts(result, deployment)
    prevalence = counts.attacks / (counts.attacks + counts.benign)
    base_rates = sorted(
        {prevalence, deployment.base_rate, *(rate for rate in _BASE_RATES if rate < prevalence)}, reverse=True
    )
    readings = [replace(deployment, base_rate=rate) for rate in base_rates]
    rows = [
        [
            Cell(
                formatting.one_in(each.base_rate) + (" (test rows)" if each.base_rate == prevalence else ""),
                tone="strong" if each == deployment else "",
            ),
            formatting.precision_cell(counts, each.base_rate),
            Cell(formatting.between(counts.precision_interval(each.base_rate))),
            Cell(formatting.amount(tp := (counts.recall or 0) * each.base_rate * each.flows_per_day), tp),
            daily_false_cell(counts, each),
        ]
        for each in readings
    ]
    columns = [Column("attacks", left=True), *map(Column, ("precision", "95%", "true/day", "false/day"))]
    rule = formatting.rule(evaluate(result, deployment.target_fpr))
    notes = [
        f"A day has {deployment.flows_per_day:,} {result.origin.noun}.",
        f"By {rule}. The operating points give the same figures for other thresholds.",
    ]
    table = Table("Precision by base rate", columns, rows, notes=notes, name="precision-by-base-rate")
    evidence = {
        "target_fpr": deployment.target_fpr,
        "test_prevalence": prevalence,
        "by_base_rate": [{"base_rate": each.base_rate} | rates_to_json(counts, each) for each in readings],
    }
    real, at = (
        counts.precision_at(deployment.base_rate) or 0.0,
        f"at {formatting.one_in(deployment.base_rate)}, by {rule}",
    )
    if not counts.fp:
        summary = (
            f"About {formatting.percent(real)} of alarms are real {at}; no false one was seen in {counts.benign:,}."
        )
        least = (counts.precision_interval(deployment.base_rate) or (0, 1))[0]
        return Finding("clear" if least >= LEAST_PRECISION else "not-applicable", summary, evidence, [table])
    summary = (
        f"{formatting.percent(real)} of alarms are real {at}, against "
        f"{formatting.percent(counts.precision)} on the test rows: "
        f"{daily_false_cell(counts, deployment).text} false ones a day."
    )
    return finding(real < LEAST_PRECISION, summary, evidence, table)


def resolution(result: Result, deployment: Deployment) -> Finding:
    counts, base_rate = _counts(result, deployment), deployment.base_rate
    if not counts.recall:
        raise NotApplicable("The model catches no attack, so no FPR gives it any precision.")
    fprs = {
        wanted: min(1.0, base_rate * counts.recall * (1 - wanted) / wanted / (1 - base_rate))
        for wanted in (0.5, WANTED_PRECISION, 0.99)
    }
    needed = {wanted: benign_rows_needed(fpr, counts.benign_effect) for wanted, fpr in fprs.items()}
    rows = [
        [
            Cell(f"{wanted:.0%}"),
            formatting.rate_cell(fpr),
            formatting.count_cell(needed[wanted]),
            Cell("yes" if counts.benign >= needed[wanted] else "no"),
        ]
        for wanted, fpr in fprs.items()
    ]
    columns = list(map(Column, ("precision", "needs FPR", "benign rows to show it", "resolvable")))
    is_short = counts.benign < needed[WANTED_PRECISION]
    summary = (
        f"{WANTED_PRECISION:.0%} precision at {formatting.one_in(base_rate)} needs an FPR of "
        f"{formatting.rate(fprs[WANTED_PRECISION])}, "
        f"which {counts.benign:,} benign test rows can{'not' if is_short else ''} resolve."
    )
    evidence = {
        "benign_test_rows": counts.benign,
        "needs": [{"precision": each, "fpr": fprs[each], "benign_rows": needed[each]} for each in fprs],
    }
    rarity = formatting.one_in(base_rate)
    table = Table(
        f"What a precision needs at {rarity}", columns, rows, name=view_name(f"what-a-precision-needs-at-{rarity}")
    )
    return finding(is_short, summary, evidence, table)
