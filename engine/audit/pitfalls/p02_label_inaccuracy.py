"""P2: labels that are wrong, or that move."""

import numpy as np
import polars as pl

from baserate.engine.audit.bench import Bench
from baserate.engine.audit.confident import FOLDS, cleansed, flipped, suspects
from baserate.engine.audit.evidence import MOST_LISTED, change, changed, comparison, scores_of
from baserate.engine.audit.findings import Finding, NotApplicable, finding
from baserate.engine.audit.timeline import clock, periods
from baserate.engine.fitting import targets
from baserate.engine.metrics.clusters import ClusteredRows
from baserate.engine.metrics.intervals import clopper_pearson
from baserate.engine.result import Part
from baserate.engine.views import wording
from baserate.engine.views.values import Cell, Column, Table

CEILING, SUSPECT_SHARE, SHARE_SWING = 0.999, 0.02, 0.2
INJECTED = (0.05, 0.2)
_PERIODS = 8


def conflicts(bench: Bench) -> Finding:
    bench.need_rows_that_can_repeat()
    trial = bench.trial
    y = targets(trial.labels, bench.experiment.task)
    rows = pl.DataFrame({"group": trial.groups, "y": y, "label": trial.labels})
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
            f"balanced accuracy of {wording.share(balanced)}."
        )
    kinds = mixed.group_by("group").agg(pl.col("label").unique().sort(), pl.len()).group_by("label")
    lines = [
        [
            Cell(" / ".join(trial.classes[label] for label in labels)),
            wording.count_cell(groups),
            wording.count_cell(count),
        ]
        for labels, groups, count in sorted(
            kinds.agg(pl.len().alias("groups"), pl.sum("len")).rows(), key=lambda row: (-row[2], row[0])
        )
    ]
    columns = [Column("labels", left=True), Column("distinct"), Column("rows")]
    note = f"The ceiling is {wording.share(accuracy)} for accuracy and {wording.share(balanced)} for balanced accuracy."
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


def noise(bench: Bench) -> Finding:
    bench.need_supervision()
    trial, training = bench.sample, bench.sample.rows(Part.TRAIN)
    doubtful = suspects(trial, bench.experiment.task, bench.rng())
    share = float(trial.weights[np.isin(training, doubtful)].sum() / trial.weights.sum())
    runs = {"as labelled": bench.reference.evaluation}
    summary = "No training label looks wrong."
    if len(doubtful):
        runs["training rows cleansed"] = bench.refit(cleansed(trial, doubtful)).evaluation
        summary = (
            f"{wording.percent(share)} of training labels look wrong, or lie where classes overlap; "
            f"without those rows {changed(*reversed(runs.values()))}."
        )
    labels = trial.labels[doubtful]
    lines = [
        [
            Cell(trial.classes[label]),
            wording.count_cell(int((labels == label).sum())),
            wording.count_cell(int((trial.labels[training] == label).sum())),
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
    return finding(share >= SUSPECT_SHARE, summary, evidence, *views, sampled=bench.is_sampled)


def injection(bench: Bench) -> Finding:
    bench.need_a_fair_test()
    bench.need_supervision()
    runs = {"as labelled": bench.reference.evaluation}
    for share in INJECTED:
        noisy = flipped(bench.sample, share, bench.experiment.task, bench.rng())[0]
        runs[f"{share:.0%} of training labels flipped"] = bench.refit(noisy).evaluation
    first, *_, last = runs.values()
    summary = f"Were {INJECTED[-1]:.0%} of the training labels wrong, MCC would change by {change(last, first):+z.3f}."
    return finding(
        False,
        summary,
        {"scores": scores_of(runs)},
        comparison("Injected noise", runs, name="injected-noise"),
        sampled=bench.is_sampled,
    )


def drift(bench: Bench) -> Finding:
    times = bench.own_times
    timed = np.flatnonzero(~np.isnat(times))
    times, sides, groups = times[timed], bench.sides[timed], bench.trial.groups[timed]
    period = periods(times, _PERIODS)
    present = np.unique(period)
    if len(present) < 2:
        raise NotApplicable("Nearly all rows have the same time.")
    counts = np.array([np.bincount(sides[period == each], minlength=max(sides.max() + 1, 2)) for each in present])
    totals = counts.sum(axis=1)
    side = 1 if bench.dataset.benign else int(np.ptp(counts / totals[:, None], axis=0).argmax())
    name, shares = "attacks" if bench.dataset.benign else bench.dataset.classes[side], counts[:, side] / totals
    effects = [
        ClusteredRows(np.zeros(rows.sum()), groups[rows], times[rows], None).design_effect(sides[rows] == side)
        for rows in (period == each for each in present)
    ]
    lows, highs = zip(*map(clopper_pearson, counts[:, side], totals, effects), strict=True)
    starts = clock(np.array([times[period == each].min() for each in present]))
    rows = [
        [
            Cell(start),
            wording.count_cell(int(total)),
            wording.percent_cell(share),
            Cell(wording.bar(share, 20), tone="dim"),
        ]
        for start, total, share in zip(starts, totals, shares.tolist(), strict=True)
    ]
    columns = [Column("from", left=True), Column("rows"), Column(name), Column("", True, is_drawing=True)]
    summary = (
        f"Over time the share of {name} runs from {wording.percent(shares.min())} to {wording.percent(shares.max())}."
    )
    table = Table("Shares over time", columns, rows, name="shares-over-time")
    return finding(
        max(lows) - min(highs) >= SHARE_SWING, summary, {"class": name, "shares": shares.tolist()}, table, cause="time"
    )
