"""P10: an attacker who adapts to the detector. These checks change feature rows only; they generate no traffic."""

import numpy as np

from baserate.engine.audit.context import AuditContext
from baserate.engine.audit.findings import Finding, NotApplicable, at_least, finding
from baserate.engine.audit.methods.attackers import EvasionResult, add_tokens, pad_and_delay
from baserate.engine.audit.methods.effects import MIN_Z, recall_at
from baserate.engine.audit.sampling import sample_of, with_labels
from baserate.engine.audit.tables import metrics_by_run
from baserate.engine.core.parts import Part
from baserate.engine.results.evaluation import Evaluation
from baserate.engine.views import formatting
from baserate.engine.views.values import Axis, Cell, Column, Plot, Series, Table

# The thresholds for a finding, as recall lost.
EVASION_THRESHOLD, POISONING_THRESHOLD = 0.2, 0.05

POISONED_FRACTIONS = (0.1, 0.3)
_MAX_ATTACK_ROWS = 500
_MIN_FALSE_ALARMS = 20  # at the FPR where poisoning is judged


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
        at_least(before - after, EVASION_THRESHOLD),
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
    """Measure the recall lost at a fixed FPR when some training attacks are labelled benign.

    Poisoning also shrinks all scores, which costs recall under a fixed cut but nothing once the threshold is set anew.
    """
    context.require_enough_test_rows()
    context.require_supervised_model()
    context.require_both_classes()
    sample, clean = context.small_sample, context.small_baseline.evaluation
    if not clean.counts.tp:
        raise NotApplicable("The model catches no attack even without poisoning.")
    attack_rows = context.rng().permutation(np.flatnonzero((sample.parts == Part.TRAIN) & (sample.labels > 0)))
    runs = {"as labelled": clean}
    for fraction in POISONED_FRACTIONS:
        poisoned = with_labels(sample, attack_rows[: int(fraction * len(attack_rows))], 0)
        runs[f"{fraction:.0%} of attacks called benign"] = context.refit(poisoned).evaluation

    # At a very low FPR, recall hangs on a few benign rows and differs between any two fits.
    fpr = min(max(clean.counts.fpr or 0.0, _MIN_FALSE_ALARMS / clean.counts.benign), 0.5)
    recalls = {name: recall_at(run.test.curve, fpr) for name, run in runs.items()}
    before, after, *_ = recalls.values()  # judged on the smallest fraction
    status = at_least(before - after, POISONING_THRESHOLD)
    attacks = clean.counts.attacks / clean.counts.attack_effect
    if status == "found" and before - after < MIN_Z * np.sqrt((before * (1 - before) + after * (1 - after)) / attacks):
        status = "borderline"  # it may be luck
    summary = (
        f"With {POISONED_FRACTIONS[0]:.0%} of training attacks labelled benign, recall at an FPR of "
        f"{formatting.rate(fpr)} goes from {formatting.fraction(before, 3)} to {formatting.fraction(after, 3)}."
    )
    evidence = {"fpr": fpr, "recall_at_fpr": recalls, "scores": metrics_by_run(runs)}
    return finding(status, summary, evidence, _poisoning_table(runs, recalls, fpr), sampled=context.is_small_sampled)


def _poisoning_table(runs: dict[str, Evaluation], recalls: dict[str, float], fpr: float) -> Table:
    rows = [
        [
            Cell(name),
            formatting.fraction_cell(recalls[name], "strong"),
            formatting.fraction_cell(run.counts.recall),
            formatting.rate_cell(run.counts.fpr),
        ]
        for name, run in runs.items()
    ]
    columns = [Column("", left=True), *map(Column, (f"recall at {formatting.rate(fpr)}", "recall", "FPR"))]
    notes = [
        "The attacker gets a random fraction of its training rows labelled benign, and changes no feature.",
        "The last two columns are by the model's own decision.",
    ]
    return Table("Poisoned labels", columns, rows, notes=notes, name="poisoned-labels")
