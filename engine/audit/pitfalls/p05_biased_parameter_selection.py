"""P5: choices that were made by looking at the test rows."""

from itertools import product

import numpy as np

from baserate.engine.audit.bench import Bench, some_of
from baserate.engine.audit.evidence import mcc
from baserate.engine.audit.findings import Finding, NotApplicable, finding
from baserate.engine.evaluation import operating_point, threshold_for
from baserate.engine.metrics.operating import Counts
from baserate.engine.result import Part
from baserate.engine.tuning.grids import GRIDS
from baserate.engine.views import wording
from baserate.engine.views.values import Cell, Column, Table, view_name

MOST_RUNS = 20
_POINTS = 4


def threshold(bench: Bench) -> Finding:
    bench.need_attacks()
    outcome, target = bench.result.done, bench.evaluation.leading_target
    test, is_validated = outcome.test, len(outcome.validation) > 0
    apart, judged = outcome.validation, test
    if not is_validated:  # half of the test rows stand in for the rows that should have set it
        half = bench.rng().random(test.groups.max() + 1)[test.groups] < 0.5
        apart, judged = (some_of(test, rows) for rows in (half, ~half))
    point = operating_point(threshold_for(apart, target, bench.evaluation.is_sound), judged)
    honest, flattered = point.counts, operating_point(threshold_for(judged, target, is_sound=False), judged).counts
    aim = f"FPR {wording.rate(target)}"
    if not honest:
        raise NotApplicable(f"No threshold of this model reaches {aim} on the rows that would set it.")
    misses = point.threshold.resolvable and point.misses_target
    outcome_there = f"FPR {wording.rate(honest.fpr)} and recall {wording.share(honest.recall, 3)}"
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
            wording.share_cell(counts.recall),
            wording.rate_cell(counts.fpr),
            Cell(wording.rates_between(counts.fpr_interval)),
        ]
        for name, counts in choices.items()
        if counts
    ]
    table = Table(
        f"The threshold for {aim}",
        [Column("set on", left=True), *map(Column, ("recall", "FPR", "95%"))],
        rows,
        name=view_name(f"the-threshold-for-fpr-{wording.rate(target)}"),
    )
    evidence = {"target_fpr": target, "thresholds_set_on": "validation" if is_validated else "test"} | {
        name: counts and {"recall": counts.recall, "fpr": counts.fpr}
        for name, counts in {"picked_on_test": flattered, "picked_on_validation": honest}.items()
    }
    what_if = {"protocol": "sound"} if bench.experiment.protocol == "paper" else {}
    return finding(misses or not is_validated, summary, evidence, table, what_if=what_if)


def parameters(bench: Bench) -> Finding:
    bench.need_a_fair_test()
    trial, model = bench.sample, bench.experiment.model
    if model not in GRIDS:
        raise NotApplicable(f"{model} has no grid of parameters.")
    if not (trial.parts == Part.VALIDATION).any():
        raise NotApplicable("There are no validation rows to choose on instead.")
    axes = {"C": [0.01, 0.1, 10.0, 100.0]} if "C" in bench.job.model.params else GRIDS[model](bench.encoder.width)
    grid = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    tried = {"as run": bench.reference.evaluation}
    for place in bench.rng().permutation(len(grid))[: _POINTS - 1]:
        job = bench.job_with(params=tuple((dict(bench.experiment.params) | grid[place]).items()))
        tried[", ".join(f"{name}={value}" for name, value in grid[place].items())] = bench.refit(trial, job).evaluation
    scores = {
        name: {"validation": each.validation_metrics["mcc"] or 0.0, "test": mcc(each)} for name, each in tried.items()
    }
    picks = {part: max(scores, key=lambda name: scores[name][part]) for part in ("validation", "test")}
    gain = scores[picks["test"]]["test"] - scores[picks["validation"]]["test"]
    rows = [
        [
            Cell(name),
            *map(wording.share_cell, both.values()),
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
    return finding(False, summary, {"gain": gain, "mcc": scores}, table, sampled=bench.is_sampled)


def reuse(bench: Bench) -> Finding:
    runs = bench.stored_runs
    scores = np.array([each.metrics["mcc"] or 0.0 for each in runs])
    figures = {"best": scores.max(), "median": np.median(scores), "this run": bench.evaluation.metrics["mcc"]}
    summary = "This is the only stored run on these test rows."
    if len(runs) > 1:
        summary = (
            f"{len(runs):,} stored runs share these test rows"
            + (", so the best of them owes something to luck" if len(runs) > MOST_RUNS else "")
            + "."
        )
    rows = [
        [Cell(name), wording.share_cell(None if value is None else float(value))] for name, value in figures.items()
    ]
    table = Table(
        "Runs on these test rows",
        [Column("", left=True), Column("test MCC")],
        rows,
        notes=["Runs that were deleted, or made elsewhere, are not counted."],
        name="runs-on-these-test-rows",
    )
    return finding(len(runs) > MOST_RUNS, summary, {"runs": len(runs), "mcc": figures}, table)
