"""P2: labels that are wrong, or that move."""

import numpy as np
import polars as pl

from baserate.engine.audit.context import AuditContext
from baserate.engine.audit.findings import Finding, NotApplicable, finding
from baserate.engine.audit.methods.confident_learning import FOLDS, cleansed, flipped, suspects
from baserate.engine.audit.methods.timeline import clock, periods
from baserate.engine.audit.tables import MOST_LISTED, change, changed, comparison, scores_of
from baserate.engine.core.parts import Part
from baserate.engine.metrics.clusters import ClusteredRows
from baserate.engine.metrics.intervals import clopper_pearson
from baserate.engine.pipeline.fitting import targets
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table

CEILING, SUSPECT_SHARE, SHARE_SWING = 0.999, 0.02, 0.2
INJECTED = (0.05, 0.2)
_PERIODS = 8


def conflicts(context: AuditContext) -> Finding:
    context.need_rows_that_can_repeat()
    split_data = context.split_data
    y = targets(split_data.labels, context.experiment.task)
    rows = pl.DataFrame({"group": split_data.groups, "y": y, "label": split_data.labels})
    mixed = rows.filter(pl.col("y").min().over("group") != pl.col("y").max().over("group"))
    sizes = np.bincount(y)
    cells = mixed.group_by("group", "y").len()
    cells = cells.with_columns(share=cells["len"] / sizes[cells["y"].to_numpy()])
    # The best that any model can do is to give each group one label: its commonest, or its weightiest.
    lost = cells.group_by("group").agg(pl.col("len", "share").sum() - pl.col("len", "share").max()).sum()
    accuracy = 1 - lost["len"].item() / len(y)
    balanced = round(1 - lost["share"].item() / np.count_nonzero(sizes), 12)
    summary = "No two equal rows have different labels."
    if len(mixed):
        summary = (
            f"{len(mixed):,} rows have an equal with another label, so by the features alone no model can pass a "
            f"balanced accuracy of {formatting.fraction(balanced)}."
        )
    kinds = mixed.group_by("group").agg(pl.col("label").unique().sort(), pl.len()).group_by("label")
    lines = [
        [
            Cell(" / ".join(split_data.classes[label] for label in labels)),
            formatting.count_cell(groups),
            formatting.count_cell(count),
        ]
        for labels, groups, count in sorted(
            kinds.agg(pl.len().alias("groups"), pl.sum("len")).rows(), key=lambda row: (-row[2], row[0])
        )
    ]
    columns = [Column("labels", left=True), Column("distinct"), Column("rows")]
    note = (
        f"The ceiling is {formatting.fraction(accuracy)} for accuracy and "
        f"{formatting.fraction(balanced)} for balanced accuracy."
    )
    evidence = {
        "rows": len(mixed),
        "groups": mixed["group"].n_unique(),
        "ceiling": {"accuracy": accuracy, "balanced_accuracy": balanced},
    }
    return finding(
        balanced < CEILING,
        summary,
        evidence,
        Table(
            "Equal rows with different labels",
            columns,
            lines[:MOST_LISTED],
            notes=[note],
            name="equal-rows-with-different-labels",
        ),
    )


def noise(context: AuditContext) -> Finding:
    context.need_supervision()
    split_data, training = context.sample, context.sample.rows(Part.TRAIN)
    doubtful = suspects(split_data, context.experiment.task, context.rng())
    share = float(split_data.weights[np.isin(training, doubtful)].sum() / split_data.weights.sum())
    runs = {"as labelled": context.reference.evaluation}
    summary = "No training label looks wrong."
    if len(doubtful):
        runs["training rows cleansed"] = context.refit(cleansed(split_data, doubtful)).evaluation
        summary = (
            f"{formatting.percent(share)} of training labels look wrong, or lie where classes overlap; "
            f"without those rows {changed(*reversed(runs.values()))}."
        )
    labels = split_data.labels[doubtful]
    lines = [
        [
            Cell(split_data.classes[label]),
            formatting.count_cell(int((labels == label).sum())),
            formatting.count_cell(int((split_data.labels[training] == label).sum())),
            Cell(" ".join(map(str, doubtful[labels == label][:5]))),
        ]
        for label in np.argsort(-np.bincount(labels), kind="stable")[: min(MOST_LISTED, len(np.unique(labels)))]
    ]
    columns = [Column("labelled", left=True), Column("suspects"), Column("of"), Column("first rows", True, 1)]
    note = f"By confident learning on {FOLDS} folds. Test rows are never cleansed."
    evidence = {"share": share, "suspects": len(doubtful), "rows": doubtful[:1_000].tolist(), "scores": scores_of(runs)}
    views = (
        Table("Suspect labels", columns, lines, notes=[note], name="suspect-labels"),
        comparison("Cleansing", runs, name="cleansing"),
    )
    return finding(share >= SUSPECT_SHARE, summary, evidence, *views, sampled=context.is_sampled)


def injection(context: AuditContext) -> Finding:
    context.need_a_fair_test()
    context.need_supervision()
    runs = {"as labelled": context.reference.evaluation}
    for share in INJECTED:
        noisy = flipped(context.sample, share, context.experiment.task, context.rng())[0]
        runs[f"{share:.0%} of training labels flipped"] = context.refit(noisy).evaluation
    first, *_, last = runs.values()
    summary = f"Were {INJECTED[-1]:.0%} of the training labels wrong, MCC would change by {change(last, first):+z.3f}."
    return finding(
        False,
        summary,
        {"scores": scores_of(runs)},
        comparison("Injected noise", runs, name="injected-noise"),
        sampled=context.is_sampled,
    )


def drift(context: AuditContext) -> Finding:
    times = context.own_times
    timed = np.flatnonzero(~np.isnat(times))
    times, sides, groups = times[timed], context.sides[timed], context.split_data.groups[timed]
    period = periods(times, _PERIODS)
    present = np.unique(period)
    if len(present) < 2:
        raise NotApplicable("Nearly all rows have the same time.")
    counts = np.array([np.bincount(sides[period == each], minlength=max(sides.max() + 1, 2)) for each in present])
    totals = counts.sum(axis=1)
    side = 1 if context.dataset.benign else int(np.ptp(counts / totals[:, None], axis=0).argmax())
    name, shares = "attacks" if context.dataset.benign else context.dataset.classes[side], counts[:, side] / totals
    effects = [
        ClusteredRows(np.zeros(rows.sum()), groups[rows], times[rows], None).design_effect(sides[rows] == side)
        for rows in (period == each for each in present)
    ]
    lows, highs = zip(*map(clopper_pearson, counts[:, side], totals, effects), strict=True)
    starts = clock(np.array([times[period == each].min() for each in present]))
    rows = [
        [
            Cell(start),
            formatting.count_cell(int(total)),
            formatting.percent_cell(share),
            Cell(formatting.bar(share, 20), tone="dim"),
        ]
        for start, total, share in zip(starts, totals, shares.tolist(), strict=True)
    ]
    columns = [Column("from", left=True), Column("rows"), Column(name), Column("", True, is_drawing=True)]
    summary = (
        f"Over time the share of {name} runs from {formatting.percent(shares.min())} to "
        f"{formatting.percent(shares.max())}."
    )
    table = Table("Shares over time", columns, rows, name="shares-over-time")
    return finding(
        max(lows) - min(highs) >= SHARE_SWING, summary, {"class": name, "shares": shares.tolist()}, table, cause="time"
    )
