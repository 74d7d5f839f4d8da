"""P8: when attacks are rare, even a low false-positive rate gives mostly false alarms."""

from dataclasses import replace

from baserate.engine.audit.findings import Finding, NotApplicable, finding, under
from baserate.engine.core.deployment import Deployment
from baserate.engine.metrics.operating import Counts, rates_to_json
from baserate.engine.metrics.thresholds import benign_rows_needed
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.low_fpr import daily_false_cell
from baserate.engine.views.values import Cell, Column, Table, view_name

MIN_PRECISION = 0.5  # at the deployment's base rate; less is a finding
TARGET_PRECISION = 0.9  # the test rows must be able to measure the FPR that this needs
_BASE_RATES = (0.1, 1e-2, 1e-3, 1e-4, 1e-5)


def _require_counts(result: Result, deployment: Deployment) -> Counts:
    """Return the test counts. Raise NotApplicable if they give no precision."""
    evaluation = evaluate(result, deployment.rule)
    if not evaluation.test.curve.has_both_classes:
        raise NotApplicable(f"{str(evaluation.why_undefined()).capitalize()}.")
    if evaluation.counts.tp + evaluation.counts.fp == 0:
        raise NotApplicable("The model raises no alarm at all.")
    return evaluation.counts


def precision(result: Result, deployment: Deployment) -> Finding:
    """Compute the precision and the daily alarms at the deployment's base rate, and at a range of others."""
    counts = _require_counts(result, deployment)
    prevalence = counts.attacks / (counts.attacks + counts.benign)
    base_rates = {prevalence, deployment.base_rate, *(rate for rate in _BASE_RATES if rate < prevalence)}
    scenarios = [replace(deployment, base_rate=rate) for rate in sorted(base_rates, reverse=True)]
    evidence = {
        "target_fpr": deployment.target_fpr,
        "test_prevalence": prevalence,
        "by_base_rate": [{"base_rate": each.base_rate} | rates_to_json(counts, each) for each in scenarios],
    }
    rule = formatting.rule(evaluate(result, deployment.rule))
    notes = [
        f"A day has {deployment.flows_per_day:,} {result.origin.noun}.",
        f"By {rule}. For other thresholds, see the operating points.",
    ]
    table = _precision_table(counts, scenarios, deployment, prevalence, notes)

    deployed_precision = counts.precision_at(deployment.base_rate) or 0.0
    claim = (
        f"{formatting.percent(deployed_precision)} of alarms are real at {formatting.one_in(deployment.base_rate)}, "
        f"by {rule}"
    )
    if not counts.fp:
        # With no false alarm the precision is only an estimate, so it is clear only if its whole interval is.
        lower_bound, _ = counts.precision_interval(deployment.base_rate) or (0, 1)
        summary = f"About {claim}; none of {counts.benign:,} benign test rows raised a false alarm."
        return Finding("clear" if lower_bound >= MIN_PRECISION else "not-applicable", summary, evidence, [table])
    summary = (
        f"{claim}, against {formatting.percent(counts.precision)} on the test rows: "
        f"{daily_false_cell(counts, deployment).text} false alarms a day."
    )
    return finding(under(deployed_precision, MIN_PRECISION), summary, evidence, table)


def _precision_table(
    counts: Counts, scenarios: list[Deployment], deployment: Deployment, prevalence: float, notes: list[str]
) -> Table:
    rows = []
    for scenario in scenarios:
        label = formatting.one_in(scenario.base_rate)
        if scenario.base_rate == prevalence:
            label += " (test rows)"
        true_alarms = (counts.recall or 0) * scenario.base_rate * scenario.flows_per_day
        rows.append(
            [
                Cell(label, tone="strong" if scenario == deployment else ""),
                formatting.precision_cell(counts, scenario.base_rate),
                Cell(formatting.format_interval(counts.precision_interval(scenario.base_rate))),
                Cell(formatting.amount(true_alarms), true_alarms),
                daily_false_cell(counts, scenario),
            ]
        )
    columns = [Column("attacks", left=True), *map(Column, ("precision", "95%", "true/day", "false/day"))]
    return Table("Precision by base rate", columns, rows, notes=notes, name="precision-by-base-rate")


def resolution(result: Result, deployment: Deployment) -> Finding:
    """Test whether there are enough benign test rows to measure the FPR that a useful precision needs."""
    counts, base_rate = _require_counts(result, deployment), deployment.base_rate
    if not counts.recall:
        raise NotApplicable("The model catches no attack, so its precision is 0 at any FPR.")
    # Both are keyed by precision. The FPR is Bayes' rule for precision, solved for the FPR.
    fprs = {
        target: min(1.0, base_rate * counts.recall * (1 - target) / target / (1 - base_rate))
        for target in (0.5, TARGET_PRECISION, 0.99)
    }
    rows_needed = {target: benign_rows_needed(fpr, counts.benign_effect) for target, fpr in fprs.items()}

    status = under(counts.benign, rows_needed[TARGET_PRECISION])
    summary = (
        f"{TARGET_PRECISION:.0%} precision at {formatting.one_in(base_rate)} needs an FPR of "
        f"{formatting.rate(fprs[TARGET_PRECISION])}, "
        f"which {counts.benign:,} benign test rows {'cannot' if status == 'found' else 'can'} resolve."
    )
    evidence = {
        "benign_test_rows": counts.benign,
        "needs": [{"precision": target, "fpr": fprs[target], "benign_rows": rows_needed[target]} for target in fprs],
    }
    return finding(status, summary, evidence, _resolution_table(base_rate, fprs, rows_needed, counts.benign))


def _resolution_table(
    base_rate: float, fprs: dict[float, float], rows_needed: dict[float, int], benign_rows: int
) -> Table:
    rows = [
        [
            Cell(f"{target:.0%}"),
            formatting.rate_cell(fpr),
            formatting.count_cell(rows_needed[target]),
            Cell("yes" if benign_rows >= rows_needed[target] else "no"),
        ]
        for target, fpr in fprs.items()
    ]
    columns = list(map(Column, ("precision", "needs FPR", "benign rows to show it", "resolvable")))
    one_in = formatting.one_in(base_rate)
    title = f"The FPR needed for each precision at {one_in}"
    return Table(title, columns, rows, name=view_name(f"what-a-precision-needs-at-{one_in}"))
