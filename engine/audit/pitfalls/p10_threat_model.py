"""P10: an attacker who adapts to the detector. These checks change feature rows only; they generate no traffic."""

import numpy as np

from baserate.engine.audit.context import AuditContext, sample_of, with_labels
from baserate.engine.audit.findings import Finding, NotApplicable, finding
from baserate.engine.audit.methods.attackers import EvasionResult, add_tokens, pad_and_delay
from baserate.engine.audit.tables import comparison_table, metrics_by_run
from baserate.engine.core.parts import Part
from baserate.engine.views import formatting
from baserate.engine.views.values import Axis, Cell, Column, Plot, Series, Table

# The thresholds for a finding, as recall lost.
EVASION_THRESHOLD, POISONING_THRESHOLD = 0.2, 0.05

POISONED_FRACTIONS = (0.1, 0.3)
_MAX_ATTACK_ROWS = 500


def evasion(context: AuditContext) -> Finding:
    """Measure the recall lost when an attacker pads and delays its packets, or adds tokens."""
    context.require_both_classes()
    model, test_rows = context.reference.model, context.split_data.rows(Part.TEST)
    attack_rows = test_rows[context.split_data.labels[test_rows] > 0]
    rows = sample_of(attack_rows, _MAX_ATTACK_ROWS, context.rng())
    result = pad_and_delay(context, model, rows) or add_tokens(context, model, rows)
    if not result:
        raise NotApplicable("No column is recognised as one that padding, delay or added tokens would change.")
    before, after = result.adaptive[0], result.adaptive[-1]
    if before < EVASION_THRESHOLD:
        raise NotApplicable(
            f"The model catches only {formatting.percent(before)} of unchanged attacks, so there is little to evade."
        )
    evidence = {
        "powers": result.threat_model,
        "budgets": result.budgets,
        "adaptive": result.adaptive,
        "random": result.random,
    }
    return finding(
        before - after >= EVASION_THRESHOLD,
        _describe_evasion(result),
        evidence,
        _evasion_table(result),
        _evasion_plot(result),
        sampled=context.is_sampled or len(rows) < len(attack_rows),
    )


def _describe_evasion(result: EvasionResult) -> str:
    """Describe the smallest budget that crosses the threshold or, if none does, the largest."""
    before = result.adaptive[0]
    index = next((index for index, recall in enumerate(result.adaptive) if before - recall >= EVASION_THRESHOLD), -1)
    return (
        f"With {result.budgets[index]}, an adaptive attacker takes recall from {formatting.fraction(before, 2)} to "
        f"{formatting.fraction(result.adaptive[index], 2)}, and a random one to "
        f"{formatting.fraction(result.random[index], 2)}."
    )


def _evasion_table(result: EvasionResult) -> Table:
    rows = [
        [Cell(budget), formatting.fraction_cell(adaptive), formatting.fraction_cell(random)]
        for budget, adaptive, random in zip(result.budgets, result.adaptive, result.random, strict=True)
    ]
    columns = [Column("budget", left=True), Column("adaptive"), Column("random")]
    notes = [result.threat_model, "Only feature rows are changed; whether the attack would still work is not tested."]
    return Table("Recall under evasion", columns, rows, notes=notes, name="recall-under-evasion")


def _evasion_plot(result: EvasionResult) -> Plot:
    ticks = {float(index): f"{amount:,}" for index, amount in enumerate(result.amounts)}
    x = list(ticks)
    series = [Series("adaptive", x, result.adaptive), Series("random", x, result.random)]
    x_axis = Axis("budget", (0, x[-1]), ticks)
    return Plot("Evasion", x_axis, formatting.fraction_axis("recall"), series, name="evasion")


def poisoning(context: AuditContext) -> Finding:
    """Measure the recall lost when some training attacks are labelled benign."""
    context.require_enough_test_rows()
    context.require_supervised_model()
    context.require_both_classes()
    sample = context.sample
    if not context.reference.evaluation.counts.tp:
        raise NotApplicable("The model catches no attack even without poisoning.")
    attack_rows = context.rng().permutation(np.flatnonzero((sample.parts == Part.TRAIN) & (sample.labels > 0)))
    runs = {"as labelled": context.reference.evaluation}
    for fraction in POISONED_FRACTIONS:
        poisoned = with_labels(sample, attack_rows[: int(fraction * len(attack_rows))], 0)
        runs[f"{fraction:.0%} of attacks called benign"] = context.refit(poisoned).evaluation

    before, after, *_ = (run.counts.recall or 0.0 for run in runs.values())  # judged on the smallest fraction
    summary = (
        f"With {POISONED_FRACTIONS[0]:.0%} of training attacks labelled benign, recall goes from "
        f"{formatting.fraction(before, 3)} to {formatting.fraction(after, 3)}."
    )
    note = "The attacker gets a random fraction of its training rows labelled benign, and changes no feature."
    table = comparison_table("Poisoned labels", runs, note, name="poisoned-labels")
    evidence = {"scores": metrics_by_run(runs)}
    return finding(before - after >= POISONING_THRESHOLD, summary, evidence, table, sampled=context.is_sampled)
