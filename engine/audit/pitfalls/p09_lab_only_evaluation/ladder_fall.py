"""A large fall on the ladder."""

from itertools import pairwise

from baserate.engine.audit.context import AuditContext
from baserate.engine.audit.findings import Effect, Finding, NotApplicable, finding
from baserate.engine.audit.ladder import MeasuredStep, run_ladder
from baserate.engine.audit.methods.effects import effect_between
from baserate.engine.audit.remedies import use_options
from baserate.engine.audit.tables import describe_effect
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table

LARGE_FALL = 0.1  # of MCC, on one step


def ladder(context: AuditContext) -> Finding:
    """Find the largest fall on the ladder. It is inflation if the audited run still has that step's advantage."""
    steps = [each for each in run_ladder(context) if each.outcomes and each.outcomes.is_measurable]
    falls = [
        (step, effect_between(previous.outcomes, step.outcomes))
        for previous, step in pairwise(steps)
        if previous.outcomes and step.outcomes
    ]
    if not falls:
        raise NotApplicable("The ladder's steps have too few test rows to compare.")
    evidence = {"mcc_lost": {step.step.name: effect.size for step, effect in falls}}
    table = _falls_table(falls)
    large = [(step, effect) for step, effect in falls if effect.judged(LARGE_FALL) != "clear"]
    if not large:
        return finding("clear", f"No step of the ladder clearly lowers MCC by {LARGE_FALL}.", evidence, table)

    def is_open(step: MeasuredStep) -> bool:
        return step.is_skipped_by_run and not context.experiment.test_on

    step, effect = max(large, key=lambda fall: (is_open(fall[0]), fall[1].is_significant, fall[1].size))
    summary = f"At the step '{step.step.name}', {describe_effect(effect)}"
    if not is_open(step):
        return finding("clear", f"{summary}; this run does not have that advantage.", evidence, table)
    return finding(
        effect.judged(LARGE_FALL),
        f"{summary}; this run skips that step.",
        evidence,
        table,
        cause=step.cause,
        what_if=step.what_if,
        effect=effect,
        own_remedy=use_options("Take that step", step.what_if, context.experiment),
    )


def _falls_table(falls: list[tuple[MeasuredStep, Effect]]) -> Table:
    rows = [
        [
            Cell(step.step.name),
            formatting.fraction_cell(effect.after),
            formatting.with_warning(formatting.difference_cell(-effect.size), effect.judged(LARGE_FALL) == "found"),
            Cell("skips it" if step.is_skipped_by_run else ""),
        ]
        for step, effect in falls
    ]
    columns = [Column("step", left=True), Column("MCC"), Column("change"), Column("this run", left=True)]
    note = "By the model's own decision, as the headline is."
    return Table("MCC along the ladder", columns, rows, notes=[note], name="mcc-along-the-ladder")
