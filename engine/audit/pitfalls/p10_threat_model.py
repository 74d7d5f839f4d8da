"""P10: an attacker who knows that the detector is there. All of this acts on feature rows; no traffic is made."""

import numpy as np

from baserate.engine.audit.context import AuditContext, relabelled, some
from baserate.engine.audit.findings import Finding, NotApplicable, finding
from baserate.engine.audit.methods.attackers import Attack, add_tokens, pad_and_delay
from baserate.engine.audit.tables import comparison, scores_of
from baserate.engine.core.parts import Part
from baserate.engine.views import formatting
from baserate.engine.views.values import Axis, Cell, Column, Plot, Series, Table

EVADED, POISONED_LOSS = 0.2, 0.05
POISONED = (0.1, 0.3)
_ATTACK_ROWS = 500


def evasion(context: AuditContext) -> Finding:
    context.need_attacks()
    model, tested = context.reference.model, context.split_data.rows(Part.TEST)
    rows = some(attacks := tested[context.split_data.labels[tested] > 0], _ATTACK_ROWS, context.rng())
    attack = pad_and_delay(context, model, rows) or add_tokens(context, model, rows)
    if not attack:
        raise NotApplicable(
            "No column is known here that an attacker could raise by padding, delaying or adding tokens."
        )
    before, after = attack.adaptive[0], attack.adaptive[-1]
    if before < EVADED:
        raise NotApplicable(
            f"It catches only {formatting.percent(before)} of attacks as they are, so there is little to evade."
        )
    place = next((at for at, recall in enumerate(attack.adaptive) if before - recall >= EVADED), -1)
    summary = (
        f"With {attack.budgets[place]} an adaptive attacker takes recall from {formatting.fraction(before, 2)} to "
        f"{formatting.fraction(attack.adaptive[place], 2)}, and a random one to "
        f"{formatting.fraction(attack.random[place], 2)}."
    )
    is_sampled = context.is_sampled or len(rows) < len(attacks)
    evidence = {
        "powers": attack.powers,
        "budgets": attack.budgets,
        "adaptive": attack.adaptive,
        "random": attack.random,
    }
    return finding(before - after >= EVADED, summary, evidence, _table(attack), _plot(attack), sampled=is_sampled)


def _table(attack: Attack) -> Table:
    lines = [
        [Cell(budget), *map(formatting.fraction_cell, recalls)]
        for budget, *recalls in zip(attack.budgets, attack.adaptive, attack.random, strict=True)
    ]
    columns = [Column("budget", left=True), Column("adaptive"), Column("random")]
    notes = [attack.powers, "This acts on feature rows only; whether the attack would still work is not tested."]
    return Table("Recall under evasion", columns, lines, notes=notes, name="recall-under-evasion")


def _plot(attack: Attack) -> Plot:
    ticks = {float(place): budget.split()[0] for place, budget in enumerate(attack.budgets)}
    x = list(ticks)
    series = [Series("adaptive", x, attack.adaptive), Series("random", x, attack.random)]
    return Plot(
        "Evasion", Axis("budget", (0, x[-1]), ticks), formatting.fraction_axis("recall"), series, name="evasion"
    )


def poisoning(context: AuditContext) -> Finding:
    context.need_a_fair_test()
    context.need_supervision()
    context.need_attacks()
    split_data = context.sample
    if not context.reference.evaluation.counts.tp:
        raise NotApplicable("It catches no attack to begin with.")
    attacks = context.rng().permutation(np.flatnonzero((split_data.parts == Part.TRAIN) & (split_data.labels > 0)))
    runs = {"as labelled": context.reference.evaluation}
    for share in POISONED:
        poisoned = relabelled(split_data, attacks[: int(share * len(attacks))], 0)
        runs[f"{share:.0%} of attacks called benign"] = context.refit(poisoned).evaluation
    before, after = (each.counts.recall or 0.0 for each in list(runs.values())[:2])
    summary = (
        f"With {POISONED[0]:.0%} of training attacks labelled benign, recall goes from "
        f"{formatting.fraction(before, 3)} to {formatting.fraction(after, 3)}."
    )
    table = comparison(
        "Poisoned labels",
        runs,
        "The attacker has a random share of its training rows labelled benign, and changes no feature.",
        name="poisoned-labels",
    )
    return finding(
        before - after >= POISONED_LOSS, summary, {"scores": scores_of(runs)}, table, sampled=context.is_sampled
    )
