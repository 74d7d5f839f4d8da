"""P2: labels that are wrong, or whose distribution drifts."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit, logit

from baserate.engine.audit.context import AuditContext
from baserate.engine.audit.findings import Finding, Judgement, NotApplicable, at_least, finding, under
from baserate.engine.audit.methods.confident_learning import (
    FOLDS,
    OutOfFold,
    flip_labels,
    predict_out_of_fold,
    without_rows,
)
from baserate.engine.audit.methods.timeline import assign_periods, format_times
from baserate.engine.audit.tables import MAX_LISTED, comparison_table, describe_mcc_change, mcc_change, metrics_by_run
from baserate.engine.core.parts import Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.metrics.clusters import ClusteredRows
from baserate.engine.metrics.intervals import clopper_pearson
from baserate.engine.pipeline.training_set import targets
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table

# The thresholds for a finding.
MIN_ACCURACY_CEILING = 0.999  # the best balanced accuracy that conflicting labels allow
WRONG_LABEL_THRESHOLD = 0.02  # of the training rows that an out-of-fold model is surest about
DRIFT_THRESHOLD = 0.2  # the gap in class proportion between two periods' confidence intervals
# Where simulated classes only overlap, the odds of an error among the surest rows stay under the odds among all rows
# to this power. Wrong labels are as common among the surest rows as anywhere.
_OVERLAP_POWER = 1.8
_MAX_DISAGREEMENT = 0.25  # among a class's surest rows; above it, no row is sure enough to judge its label

FLIPPED_FRACTIONS = (0.05, 0.2)
_PERIODS = 8


def conflicts(context: AuditContext) -> Finding:
    """Find duplicate rows with different labels, and the best accuracy that they leave possible."""
    context.require_rows_that_can_repeat()
    split_data = context.split_data
    y = targets(split_data.labels, context.experiment.task)
    rows = pl.DataFrame({"group": split_data.groups, "y": y, "label": split_data.labels})
    conflicting = rows.filter(pl.col("y").min().over("group") != pl.col("y").max().over("group"))
    accuracy, balanced_accuracy = _accuracy_ceilings(conflicting, y)
    if len(conflicting):
        summary = (
            f"{len(conflicting):,} rows have duplicates with conflicting labels, which caps balanced accuracy at "
            f"{formatting.fraction(balanced_accuracy)} for any model on these features."
        )
    else:
        summary = "No duplicate rows have conflicting labels."
    evidence = {
        "rows": len(conflicting),
        "groups": conflicting["group"].n_unique(),
        "ceiling": {"accuracy": accuracy, "balanced_accuracy": balanced_accuracy},
    }
    table = _conflicts_table(conflicting, split_data.classes, accuracy, balanced_accuracy)
    return finding(
        under(balanced_accuracy, MIN_ACCURACY_CEILING, margin=(1 - MIN_ACCURACY_CEILING) / 10), summary, evidence, table
    )


def _accuracy_ceilings(conflicting: pl.DataFrame, y: np.ndarray) -> tuple[float, float]:
    """Return the highest possible accuracy and balanced accuracy.

    A model gives all duplicates one label. At best, that is the label with the most rows in the group, or for balanced
    accuracy the one with the largest fraction of its class there. The group's other rows are errors.
    """
    class_sizes = np.bincount(y)
    counts = conflicting.group_by("group", "y").len()
    counts = counts.with_columns(fraction=counts["len"] / class_sizes[counts["y"].to_numpy()])
    amounts = pl.col("len", "fraction")
    errors = counts.group_by("group").agg(amounts.sum() - amounts.max()).sum()
    accuracy = 1 - errors["len"].item() / len(y)
    # Rounded, because the order of the sum varies between runs.
    return accuracy, round(1 - errors["fraction"].item() / np.count_nonzero(class_sizes), 12)


def _conflicts_table(
    conflicting: pl.DataFrame, classes: tuple[str, ...], accuracy: float, balanced_accuracy: float
) -> Table:
    by_group = conflicting.group_by("group").agg(pl.col("label").unique().sort(), pl.len())
    by_labels = by_group.group_by("label").agg(pl.len().alias("groups"), pl.sum("len"))
    largest_first = sorted(by_labels.rows(), key=lambda row: (-row[2], row[0]))
    rows = [
        [
            Cell(" / ".join(classes[label] for label in labels)),
            formatting.count_cell(groups),
            formatting.count_cell(count),
        ]
        for labels, groups, count in largest_first[:MAX_LISTED]
    ]
    columns = [Column("labels", left=True), Column("distinct"), Column("rows")]
    note = (
        f"At best, accuracy is {formatting.fraction(accuracy)} and "
        f"balanced accuracy {formatting.fraction(balanced_accuracy)}."
    )
    title = "Duplicates with conflicting labels"
    return Table(title, columns, rows, notes=[note], name="equal-rows-with-different-labels")


class _Disagreement(NamedTuple):
    """The fractions of training labels that an out-of-fold model contradicts, in the sample that it was fitted on."""

    of_all: float
    of_surest: float
    of_surest_at_least: float  # the low end of its 95% interval
    of_median_class: float  # over the surest rows of each predicted class, the median, rounded towards the worse
    estimate: float  # `of_surest`, with the sample weighted back to the classes' sizes


def noise(context: AuditContext) -> Finding:
    """Estimate how many training labels are wrong, and measure the effect of refitting without the suspects."""
    context.require_supervised_model()
    sample = context.small_sample
    out_of_fold = predict_out_of_fold(sample, context.experiment.task, context.rng())
    disagreement = _disagreement(out_of_fold, sample.weights)
    status = _judge_noise(disagreement)
    suspect_rows = out_of_fold.suspect_rows if status != "clear" else out_of_fold.rows[:0]
    runs = {"as labelled": context.small_baseline.evaluation}
    if status != "clear":
        runs["training rows cleansed"] = context.refit(without_rows(sample, suspect_rows)).evaluation
        summary = (
            f"About {formatting.percent(disagreement.estimate)} of training labels look wrong, even far from where "
            f"the classes meet; without the suspect rows {describe_mcc_change(*runs.values())}."
        )
    elif disagreement.of_all >= WRONG_LABEL_THRESHOLD:
        summary = "No sign of wrong labels: overlapping classes would explain the labels that a model contradicts."
    else:
        summary = f"Few labels if any are wrong: a model contradicts {formatting.percent(disagreement.of_all)} of them."
    evidence = {
        "share": 0.0 if status == "clear" else disagreement.estimate,
        "contradicted": {"all": disagreement.of_all, "surest": disagreement.of_surest},
        "suspects": len(suspect_rows),
        "rows": suspect_rows[:1_000].tolist(),
        "scores": metrics_by_run(runs),
    }
    views = (
        _disagreement_table(disagreement),
        _suspects_table(sample, suspect_rows),
        comparison_table("Cleansing", runs, name="cleansing"),
    )
    return finding(status, summary, evidence, *views, sampled=context.is_small_sampled)


def _disagreement(out_of_fold: OutOfFold, weights: np.ndarray) -> _Disagreement:
    disagrees, is_surest = out_of_fold.disagrees, out_of_fold.is_surest
    of_surest = float(disagrees[is_surest].mean())
    count = int(is_surest.sum())
    predicted = out_of_fold.proba.argmax(axis=1)
    # A class that is never predicted has no sure rows at all.
    by_class = [
        disagrees[is_surest & (predicted == label)].mean() if (predicted == label).any() else 1.0
        for label in range(out_of_fold.proba.shape[1])
    ]
    return _Disagreement(
        of_all=float(disagrees.mean()),
        of_surest=of_surest,
        of_surest_at_least=clopper_pearson(round(of_surest * count), count)[0],
        of_median_class=float(np.quantile(by_class, 0.5, method="higher")),
        estimate=float(np.average(disagrees[is_surest], weights=weights[is_surest])),
    )


def _judge_noise(disagreement: _Disagreement) -> Judgement:
    if disagreement.of_median_class > _MAX_DISAGREEMENT:
        return "clear"
    from_overlap = expit(_OVERLAP_POWER * logit(disagreement.of_all))
    if disagreement.of_surest_at_least <= max(from_overlap, WRONG_LABEL_THRESHOLD / 2):
        return "clear"
    return at_least(disagreement.estimate, WRONG_LABEL_THRESHOLD)


def _disagreement_table(disagreement: _Disagreement) -> Table:
    rows = [
        [Cell("all training rows"), formatting.percent_cell(disagreement.of_all)],
        [Cell("those it is surest about"), formatting.percent_cell(disagreement.of_surest)],
    ]
    note = "Where classes only overlap, errors thin out among the surest rows. Wrong labels do not."
    columns = [Column("", left=True), Column("contradicted")]
    return Table("Labels that a model contradicts", columns, rows, notes=[note], name="contradicted-labels")


def _suspects_table(sample: SplitData, suspect_rows: np.ndarray) -> Table:
    labels, training_labels = sample.labels[suspect_rows], sample.labels[sample.rows(Part.TRAIN)]
    counts = np.bincount(labels)
    rows = [
        [
            Cell(sample.classes[label]),
            formatting.count_cell(int(counts[label])),
            formatting.count_cell(int((training_labels == label).sum())),
            Cell(" ".join(map(str, suspect_rows[labels == label][:5]))),
        ]
        for label in np.argsort(-counts, kind="stable")[:MAX_LISTED]
        if counts[label]
    ]
    columns = [
        Column("labelled", left=True),
        Column("suspects"),
        Column("of"),
        Column("first rows", left=True, optional=1),
    ]
    note = f"Found by confident learning on {FOLDS} folds. Test rows are never cleansed."
    return Table("Suspect labels", columns, rows, notes=[note], name="suspect-labels")


def injection(context: AuditContext) -> Finding:
    """What-if: measure the cost of label noise, by refitting with some training labels flipped."""
    context.require_enough_test_rows()
    context.require_supervised_model()
    runs = {"as labelled": context.small_baseline.evaluation}
    for fraction in FLIPPED_FRACTIONS:
        noisy, _ = flip_labels(context.small_sample, fraction, context.experiment.task, context.rng())
        runs[f"{fraction:.0%} of training labels flipped"] = context.refit(noisy).evaluation
    reference, *_, noisiest = runs.values()
    change = mcc_change(reference, noisiest)
    summary = f"If {FLIPPED_FRACTIONS[-1]:.0%} of the training labels were wrong, MCC would change by {change:+z.3f}."
    table = comparison_table("Injected noise", runs, name="injected-noise")
    return finding("clear", summary, {"scores": metrics_by_run(runs)}, table, sampled=context.is_small_sampled)


def drift(context: AuditContext) -> Finding:
    """Measure how the proportion of attacks changes over time. Without a benign class, use the most variable class."""
    times = context.dataset_times
    timed = np.flatnonzero(~np.isnat(times))
    times, labels, groups = times[timed], context.coarse_labels[timed], context.split_data.groups[timed]
    period_of_row = assign_periods(times, _PERIODS)
    periods = [period_of_row == period for period in np.unique(period_of_row)]  # as masks
    if len(periods) < 2:
        raise NotApplicable("Nearly all rows have the same time.")
    counts = np.array([np.bincount(labels[period], minlength=max(labels.max() + 1, 2)) for period in periods])
    totals = counts.sum(axis=1)
    if context.dataset.benign:
        label, name = 1, "attacks"
    else:
        label = int(np.ptp(counts / totals[:, None], axis=0).argmax())
        name = context.dataset.classes[label]
    fractions = (counts[:, label] / totals).tolist()
    design_effects = [
        ClusteredRows(np.zeros(period.sum()), groups[period], times[period], None).design_effect(
            labels[period] == label
        )
        for period in periods
    ]
    lows, highs = zip(*map(clopper_pearson, counts[:, label], totals, design_effects, strict=True), strict=True)

    status = at_least(max(lows) - min(highs), DRIFT_THRESHOLD)
    summary = (
        f"Over time, the proportion of {name} ranges from {formatting.percent(min(fractions))} to "
        f"{formatting.percent(max(fractions))}."
    )
    table = _drift_table(name, np.array([times[period].min() for period in periods]), totals.tolist(), fractions)
    return finding(status, summary, {"class": name, "shares": fractions}, table, cause="time")


def _drift_table(class_name: str, starts: np.ndarray, totals: list[int], fractions: list[float]) -> Table:
    rows = [
        [
            Cell(start),
            formatting.count_cell(total),
            formatting.percent_cell(fraction),
            Cell(formatting.bar(fraction, 20), tone="dim"),
        ]
        for start, total, fraction in zip(format_times(starts), totals, fractions, strict=True)
    ]
    columns = [Column("from", left=True), Column("rows"), Column(class_name), Column("", left=True, is_drawing=True)]
    return Table("Class proportions over time", columns, rows, name="shares-over-time")
