"""P5: choices that were made by looking at the test rows."""

from itertools import product

import numpy as np

from baserate.engine.audit.context import AuditContext, some_of
from baserate.engine.audit.findings import Finding, NotApplicable, finding
from baserate.engine.audit.tables import mcc
from baserate.engine.core.parts import Part
from baserate.engine.metrics.operating import Counts
from baserate.engine.models.grids import GRIDS
from baserate.engine.results.evaluation import operating_point, threshold_for
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table, view_name

MOST_RUNS = 20
_POINTS = 4


def threshold(context: AuditContext) -> Finding:
    context.need_attacks()
    predictions, target = context.result.done, context.evaluation.leading_target
    test, is_validated = predictions.test, len(predictions.validation) > 0
    apart, judged = predictions.validation, test
    if not is_validated:  # half of the test rows stand in for the rows that should have set it
        half = context.rng().random(test.groups.max() + 1)[test.groups] < 0.5
        apart, judged = (some_of(test, rows) for rows in (half, ~half))
    point = operating_point(threshold_for(apart, target, context.evaluation.is_sound), judged)
    honest, flattered = point.counts, operating_point(threshold_for(judged, target, is_sound=False), judged).counts
    aim = f"FPR {formatting.rate(target)}"
    if not honest:
        raise NotApplicable(f"No threshold of this model reaches {aim} on the rows that would set it.")
    misses = point.threshold.resolvable and point.misses_target
    outcome_there = f"FPR {formatting.rate(honest.fpr)} and recall {formatting.fraction(honest.recall, 3)}"
    summary = (
        f"The threshold for {aim}, set on validation rows, "
        f"{'misses it and ' if misses else ''}gives {outcome_there} on the test rows"
        f"{', above it by no more than chance' if point.is_above_target and not point.misses_target else ''}."
    )
    if not is_validated:
        summary = (
            f"Thresholds are read off the test rows; one for {aim} set on half of them "
            f"gives {outcome_there} on the rest."
        )
    choices: dict[str, Counts | None] = {"the rows it is judged on": flattered, "other rows": honest}
    rows = [
        [
            Cell(name),
            formatting.fraction_cell(counts.recall),
            formatting.rate_cell(counts.fpr),
            Cell(formatting.rates_between(counts.fpr_interval)),
        ]
        for name, counts in choices.items()
        if counts
    ]
    table = Table(
        f"The threshold for {aim}",
        [Column("set on", left=True), *map(Column, ("recall", "FPR", "95%"))],
        rows,
        name=view_name(f"the-threshold-for-fpr-{formatting.rate(target)}"),
    )
    evidence = {"target_fpr": target, "thresholds_set_on": "validation" if is_validated else "test"} | {
        name: counts and {"recall": counts.recall, "fpr": counts.fpr}
        for name, counts in {"picked_on_test": flattered, "picked_on_validation": honest}.items()
    }
    what_if = {"protocol": "sound"} if context.experiment.protocol == "paper" else {}
    return finding(misses or not is_validated, summary, evidence, table, what_if=what_if)


def parameters(context: AuditContext) -> Finding:
    context.need_a_fair_test()
    split_data, model = context.sample, context.experiment.model
    if model not in GRIDS:
        raise NotApplicable(f"{model} has no grid of parameters.")
    if not (split_data.parts == Part.VALIDATION).any():
        raise NotApplicable("There are no validation rows to choose on instead.")
    axes = {"C": [0.01, 0.1, 10.0, 100.0]} if "C" in context.job.model.params else GRIDS[model](context.encoder.width)
    grid = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    tried = {"as run": context.reference.evaluation}
    for place in context.rng().permutation(len(grid))[: _POINTS - 1]:
        job = context.job_with(params=tuple((dict(context.experiment.params) | grid[place]).items()))
        tried[", ".join(f"{name}={value}" for name, value in grid[place].items())] = context.refit(
            split_data, job
        ).evaluation
    scores = {
        name: {"validation": each.validation_metrics["mcc"] or 0.0, "test": mcc(each)} for name, each in tried.items()
    }
    picks = {part: max(scores, key=lambda name: scores[name][part]) for part in ("validation", "test")}
    gain = scores[picks["test"]]["test"] - scores[picks["validation"]]["test"]
    rows = [
        [
            Cell(name),
            *map(formatting.fraction_cell, both.values()),
            Cell(", ".join(part for part in picks if picks[part] == name)),
        ]
        for name, both in scores.items()
    ]
    columns = [
        Column("parameters", left=True),
        Column("validation MCC"),
        Column("test MCC"),
        Column("best on", True, 1),
    ]
    summary = (
        f"Picking the best of {len(tried)} settings on the test rows, not on validation, would add {gain:.3f} to MCC."
    )
    table = Table(
        "Picking parameters", columns, rows, notes=["More settings would add more."], name="picking-parameters"
    )
    return finding(False, summary, {"gain": gain, "mcc": scores}, table, sampled=context.is_sampled)


def reuse(context: AuditContext) -> Finding:
    runs = context.stored_runs
    scores = np.array([each.metrics["mcc"] or 0.0 for each in runs])
    figures = {"best": scores.max(), "median": np.median(scores), "this run": context.evaluation.metrics["mcc"]}
    summary = "This is the only stored run on these test rows."
    if len(runs) > 1:
        summary = (
            f"{len(runs):,} stored runs share these test rows"
            + (", so the best of them owes something to luck" if len(runs) > MOST_RUNS else "")
            + "."
        )
    rows = [
        [Cell(name), formatting.fraction_cell(None if value is None else float(value))]
        for name, value in figures.items()
    ]
    table = Table(
        "Runs on these test rows",
        [Column("", left=True), Column("test MCC")],
        rows,
        notes=["Runs that were deleted, or made elsewhere, are not counted."],
        name="runs-on-these-test-rows",
    )
    return finding(len(runs) > MOST_RUNS, summary, {"runs": len(runs), "mcc": figures}, table)
