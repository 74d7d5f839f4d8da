"""P5: choices that were made by looking at the test rows."""

from dataclasses import replace
from itertools import product

import numpy as np

from baserate.engine.audit.checks import INFLATION, TOO_LITTLE_DATA, WEAKNESS, Kind
from baserate.engine.audit.context import AuditContext, subset_scores
from baserate.engine.audit.findings import Effect, Finding, Judgement, NotApplicable, at_least, finding
from baserate.engine.audit.remedies import use_options
from baserate.engine.audit.tables import mcc
from baserate.engine.core.experiment import Experiment
from baserate.engine.core.parts import Part
from baserate.engine.metrics.operating import Counts, OperatingPoint
from baserate.engine.models.grids import GRIDS, Axes
from baserate.engine.results.evaluation import Evaluation, operating_point, threshold_for
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table, view_name

MAX_RUNS = 20  # on the same test rows; more are a finding
MIN_SEEDS = 5  # runs that differ only in the model's seed, for the best of them to count as picked
_SETTINGS_TRIED = 4  # including the run's own


def threshold(context: AuditContext) -> Finding:
    """Compare a threshold that is set on the test rows with one that is set on held-out rows."""
    context.require_both_classes()
    predictions, target = context.result.done, context.evaluation.leading_target
    calibration, test = predictions.validation, predictions.test
    has_validation = len(calibration) > 0
    if not has_validation:  # use half of the test rows as validation rows
        in_first_half = context.rng().random(test.groups.max() + 1)[test.groups] < 0.5
        calibration, test = subset_scores(test, in_first_half), subset_scores(test, ~in_first_half)
    point = operating_point(threshold_for(calibration, target, context.evaluation.is_sound), test)
    set_on_validation = point.counts
    set_on_test = operating_point(threshold_for(test, target, is_sound=False), test).counts
    if not set_on_validation:
        raise NotApplicable(f"No threshold reaches FPR {formatting.rate(target)} on the rows that would set it.")

    is_missed = point.threshold.resolvable and point.misses_target
    kind: Kind = WEAKNESS
    if not has_validation:
        kind = INFLATION if is_missed else TOO_LITTLE_DATA
    summary = _describe_threshold(point, set_on_validation, target, has_validation)
    evidence = {
        "target_fpr": target,
        "thresholds_set_on": "validation" if has_validation else "test",
        "picked_on_test": _recall_and_fpr(set_on_test),
        "picked_on_validation": _recall_and_fpr(set_on_validation),
    }
    table = _threshold_table(target, set_on_test, set_on_validation)
    what_if = {"protocol": "sound"} if context.experiment.protocol == "paper" else {}
    remedy = use_options("Set thresholds on validation rows", what_if, context.experiment)
    status: Judgement = "found" if is_missed or not has_validation else "clear"
    return finding(status, summary, evidence, table, what_if=what_if, own_kind=kind, own_remedy=remedy)


def _recall_and_fpr(counts: Counts | None) -> dict[str, float | None] | None:
    return {"recall": counts.recall, "fpr": counts.fpr} if counts else None


def _describe_threshold(point: OperatingPoint, counts: Counts, target: float, has_validation: bool) -> str:
    goal = f"FPR {formatting.rate(target)}"
    rates = f"FPR {formatting.rate(counts.fpr)} and recall {formatting.fraction(counts.recall, 3)}"
    if not has_validation:
        return f"Thresholds are set on the test rows. One set for {goal} on half of them gives {rates} on the rest."
    summary = f"The threshold for {goal}, set on validation rows, gives {rates} on the test rows."
    if point.threshold.resolvable and point.misses_target:
        return f"{summary} That misses the target."
    if point.is_above_target and not point.misses_target:
        return f"{summary} That is above the target, but within chance."
    return summary


def _threshold_table(target: float, set_on_test: Counts | None, set_on_validation: Counts) -> Table:
    rows = [
        [
            Cell(name),
            formatting.fraction_cell(counts.recall),
            formatting.rate_cell(counts.fpr),
            Cell(formatting.rates_between(counts.fpr_interval)),
        ]
        for name, counts in (("the test rows", set_on_test), ("held-out rows", set_on_validation))
        if counts
    ]
    columns = [Column("set on", left=True), *map(Column, ("recall", "FPR", "95%"))]
    rate = formatting.rate(target)
    return Table(f"The threshold for FPR {rate}", columns, rows, name=view_name(f"the-threshold-for-fpr-{rate}"))


def parameters(context: AuditContext) -> Finding:
    """What-if: measure the gain from choosing hyperparameters on the test rows instead of the validation rows."""
    context.require_enough_test_rows()
    if context.experiment.model not in GRIDS:
        raise NotApplicable(f"{context.experiment.model} has no parameter grid.")
    if not (context.sample.parts == Part.VALIDATION).any():
        raise NotApplicable("There are no validation rows to compare the test rows with.")
    scores = {
        setting: {"validation": run.validation_metrics["mcc"] or 0.0, "test": mcc(run)}
        for setting, run in _try_settings(context).items()
    }
    best = {part: max(scores, key=lambda setting: scores[setting][part]) for part in ("validation", "test")}
    gain = scores[best["test"]]["test"] - scores[best["validation"]]["test"]
    summary = (
        f"Picking the best of {len(scores)} settings on the test rows, not on validation, would add {gain:.3f} to MCC."
    )
    table = _settings_table(scores, best)
    return finding("clear", summary, {"gain": gain, "mcc": scores}, table, sampled=context.is_small_sampled)


def _try_settings(context: AuditContext) -> dict[str, Evaluation]:
    """Evaluate the run's own parameters, and a few random points of the model's grid."""
    if "C" in context.job.model.params:  # a linear model's grid holds only solver settings, which change little
        axes: Axes = {"C": [0.01, 0.1, 10.0, 100.0]}
    else:
        axes = GRIDS[context.experiment.model](context.encoder.width)
    grid = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    runs = {"as run": context.small_baseline.evaluation}
    for index in context.rng().permutation(len(grid))[: _SETTINGS_TRIED - 1]:
        params = dict(context.experiment.params) | grid[index]
        setting = ", ".join(f"{name}={value}" for name, value in grid[index].items())
        runs[setting] = context.refit(context.small_sample, context.job_with(params=tuple(params.items()))).evaluation
    return runs


def _settings_table(scores: dict[str, dict[str, float]], best: dict[str, str]) -> Table:
    rows = [
        [
            Cell(setting),
            formatting.fraction_cell(by_part["validation"]),
            formatting.fraction_cell(by_part["test"]),
            Cell(", ".join(part for part in best if best[part] == setting)),
        ]
        for setting, by_part in scores.items()
    ]
    columns = [
        Column("parameters", left=True),
        Column("validation MCC"),
        Column("test MCC"),
        Column("best on", left=True, optional=1),
    ]
    note = "Trying more settings would gain more."
    return Table("Picking parameters", columns, rows, notes=[note], name="picking-parameters")


def reuse(context: AuditContext) -> Finding:
    """Count the stored runs that were scored on the same test rows."""
    count = len(context.stored_runs)
    scores = np.array([run.metrics["mcc"] or 0.0 for run in context.stored_runs])
    mccs = {
        "best": float(scores.max()),
        "median": float(np.median(scores)),
        "this run": context.evaluation.metrics["mcc"],
    }
    status, effect = at_least(count, MAX_RUNS + 1), _gain_from_picking_the_seed(context)
    is_picked = effect is not None and effect.judged() == "found"
    if effect and is_picked:
        status = "found"
        summary = (
            "This is the best of several runs that differ only in the model's seed: MCC "
            f"{formatting.fraction(effect.before, 3)}, against their median of {formatting.fraction(effect.after, 3)}."
        )
    elif status == "found":
        summary = f"{count:,} stored runs share these test rows, so the best score is partly luck."
    elif count > 1:
        summary = f"{count:,} stored runs share these test rows."
    else:
        summary = "This is the only stored run on these test rows."
    table = Table(
        "Runs on these test rows",
        [Column("", left=True), Column("test MCC")],
        [[Cell(name), formatting.fraction_cell(value)] for name, value in mccs.items()],
        notes=["Runs that were deleted, or made elsewhere, are not counted."],
        name="runs-on-these-test-rows",
    )
    return finding(
        status,
        summary,
        {"runs": count, "mcc": mccs},
        table,
        effect=effect,
        own_kind=INFLATION if is_picked else TOO_LITTLE_DATA,
        own_remedy="Report the median over the seeds, not the best." if is_picked else "",
    )


def _gain_from_picking_the_seed(context: AuditContext) -> Effect | None:
    """If the run is the best of several that differ only in the model's seed, return its lead over their median."""
    own = context.result.experiment

    def is_twin(other: Experiment) -> bool:
        return replace(other, data=own.data, test_on=own.test_on, name=own.name, model_seed=own.model_seed) == own

    scores = [run.metrics["mcc"] or 0.0 for run in context.stored_runs if is_twin(run.result.experiment)]
    if len(scores) < MIN_SEEDS or mcc(context.evaluation) < max(scores):
        return None
    # The lead is luck by its nature, so it needs no test.
    return Effect(max(scores), float(np.median(scores)), is_significant=True)
