"""Missing values that predict the label, even where no single column shows it."""

from typing import Any

import numpy as np

from baserate.engine.audit.checks import TOO_LITTLE_DATA
from baserate.engine.audit.context import AuditContext
from baserate.engine.audit.findings import Finding, NotApplicable, finding
from baserate.engine.audit.methods.effects import Outcomes, effect_between
from baserate.engine.audit.methods.missing_values import is_missing, pattern_score, with_gaps_filled
from baserate.engine.audit.methods.univariate import label_scorer
from baserate.engine.audit.tables import MAX_LISTED, comparison_table, describe_effect, metrics_by_run
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table

PATTERN_THRESHOLD = 0.57  # the balanced accuracy of the pattern alone, from which its effect is measured
_MAX_COLUMNS = 200  # those whose missing values differ most between the classes


def missing(context: AuditContext) -> Finding:
    """Score the pattern of missing values alone, and measure the score as if every value had been recorded."""
    if not (context.features.reads_table and context.dataset.benign):
        raise NotApplicable("It needs a table of benign rows and attacks.")
    scorer = label_scorer(context)
    masks = {column.name: is_missing(column) for column in context.split_data.table[scorer.rows]}
    rates = {
        name: [float(mask[scorer.labels == label].mean()) for label in (0, 1)]
        for name, mask in masks.items()
        if 0 < mask.mean() < 1
    }
    if not rates:
        return finding("clear", "No value is missing.", {"columns": 0}, sampled=len(scorer.rows) < len(context.dataset))
    names = sorted(rates, key=lambda name: -abs(rates[name][1] - rates[name][0]))[:_MAX_COLUMNS]
    score = pattern_score(np.column_stack([masks[name] for name in names]), scorer.labels, scorer.half)
    evidence: dict[str, Any] = {"columns": len(rates), "balanced_accuracy": score}
    table = _rates_table({name: rates[name] for name in names[:MAX_LISTED]})
    summary = (
        f"Which values are missing, in {formatting.pluralize(len(rates), 'column')}, predicts the label with a "
        f"balanced accuracy of {score:.3f}"
    )
    if score < PATTERN_THRESHOLD:
        return finding("clear", f"{summary}; chance is 0.5.", evidence, table)
    before = Outcomes.of(context.baseline)
    if not before.is_measurable:
        summary += ". There are too few test rows to measure the effect."
        return finding("found", summary, evidence, table, own_kind=TOO_LITTLE_DATA)

    filled = context.refit(with_gaps_filled(context.sample, names, context.rng())).evaluation
    effect, runs = effect_between(before, Outcomes.of(filled)), {"as run": context.baseline, "gaps filled": filled}
    note = "Each gap is filled from a random row of the same class, as if the value had been recorded."
    return finding(
        effect.judged(),
        f"{summary}. With none missing, {describe_effect(effect)}.",
        evidence | {"scores": metrics_by_run(runs)},
        comparison_table("Without the pattern", runs, note, name="without-missing-values"),
        table,
        effect=effect,
        sampled=context.is_sampled,
    )


def _rates_table(rates: dict[str, list[float]]) -> Table:
    rows = [[Cell(formatting.shortened(name, 44)), *map(formatting.percent_cell, each)] for name, each in rates.items()]
    columns = [Column("column", left=True), Column("benign"), Column("attacks")]
    return Table("Missing values by class", columns, rows, name="missing-values-by-class")
