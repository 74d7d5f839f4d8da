"""How the score changes from one day to another, and as time passes."""

from collections.abc import Callable, Collection

import numpy as np

from baserate.engine.audit.context import AuditContext
from baserate.engine.audit.findings import Finding, NotApplicable, at_least, finding
from baserate.engine.audit.methods.timeline import assign_periods
from baserate.engine.audit.sampling import with_training_rows
from baserate.engine.core.experiment import SPLITS_IN_TIME
from baserate.engine.core.grouping import indices_by_key
from baserate.engine.core.parts import Part
from baserate.engine.metrics.intervals import Interval, clopper_pearson
from baserate.engine.metrics.operating import Counts
from baserate.engine.pipeline.time_splits import time_segments
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table, view_name

# The thresholds for a finding.
DAY_GAP_THRESHOLD = 0.2  # recall lost on other days
DECAY_THRESHOLD = 0.05  # recall lost or FPR gained, between the first and last periods' confidence intervals

_MAX_DAYS, _PERIODS = 8, 5

DayMatrix = dict[int, dict[int, Counts]]  # by training day, then by test day


def days(context: AuditContext) -> Finding:
    """Train on each day in turn, and compare the recall on that day with the recall on the others."""
    context.require_both_classes()
    day_of_row, names, unit = _assign_days(context)
    matrix = _counts_across_days(context, day_of_row, names)
    pairs = [(day, other, counts) for day in matrix for other, counts in matrix[day].items() if counts.attacks]
    same_day = [counts for day, other, counts in pairs if day == other]
    other_days = [counts for day, other, counts in pairs if day != other]
    if not (same_day and other_days):
        raise NotApplicable(f"Fewer than two {unit}s have attacks both to train and to test on.")
    same_recall, other_recall = _mean_recall(same_day), _mean_recall(other_days)
    if same_recall < DAY_GAP_THRESHOLD:
        raise NotApplicable("Recall is too low on the training day to show a drop on other days.")

    is_significant = _pooled_recall_interval(same_day)[0] > _pooled_recall_interval(other_days)[1]
    status = at_least(same_recall - other_recall, DAY_GAP_THRESHOLD) if is_significant else "clear"
    attacks_differ = _days_have_different_attacks(context.sample.labels, day_of_row, names)
    summary = f"Recall is {same_recall:.2f} on the training {unit} and {other_recall:.2f} on the others"
    if attacks_differ:
        summary += f"; the {unit}s hold different attacks, so this tests unseen attacks, not ageing"
    evidence = {
        "tests": "unseen attacks" if attacks_differ else f"another {unit}",
        "matrix": {
            names[day]: {names[other]: {"recall": counts.recall, "fpr": counts.fpr} for other, counts in row.items()}
            for day, row in matrix.items()
        },
    }
    return finding(
        status,
        f"{summary}.",
        evidence,
        *_day_tables(matrix, names, unit),
        cause="unseen attacks" if attacks_differ else "",
        sampled=context.is_small_sampled,
    )


def _assign_days(context: AuditContext) -> tuple[np.ndarray, dict[int, str], str]:
    """Return each row's day, each day's name, and the word for the unit.

    The unit is "day"; or "file", if the rows have no times; or "period", if many days had to be merged.
    """
    dataset, times = context.dataset, context.dataset.times
    if context.job.test_dataset or dataset.has_given_split:
        raise NotApplicable("The test rows already come from other data.")
    if times is None:
        day_of_row, names, unit = dataset.file_of_row, dict(enumerate(file.name for file in dataset.files)), "file"
    else:
        dates, day_of_row = np.unique(times.astype("datetime64[D]"), return_inverse=True)
        names = {day: f"{date.item():%a %d %b}" for day, date in enumerate(dates) if not np.isnat(date)}
        unit = "day"
        if len(names) > _MAX_DAYS:
            period_of_day = np.arange(len(dates)) * _PERIODS // len(names)  # NaT sorts last, and is in no period
            names = {period: str(dates[period_of_day == period][0]) for period in range(_PERIODS)}
            day_of_row, unit = period_of_day[day_of_row], "period"
    if len(names) < 2:
        raise NotApplicable(f"There is only one {unit}.")
    if len(names) > _MAX_DAYS:
        raise NotApplicable(f"The rows have no times, and {len(names):,} files are too many to treat as days.")
    return day_of_row, names, unit


def _counts_across_days(context: AuditContext, day_of_row: np.ndarray, days: Collection[int]) -> DayMatrix:
    """Train on each day and test on every day. Skip a training day that lacks a class that the model needs."""
    sample = context.small_sample
    classes_needed = 1 if context.job.model.is_detector else 2
    training_rows, test_rows = sample.rows(Part.TRAIN), sample.rows(Part.TEST)
    is_attack = sample.labels[test_rows] > 0
    masks = {day: day_of_row[test_rows] == day for day in days}
    matrix = {}
    for day in days:
        rows = training_rows[day_of_row[training_rows] == day]
        if len(np.unique(sample.labels[rows] > 0)) != classes_needed:
            continue
        model = context.fit_only(with_training_rows(sample, rows))
        flagged = model.predict_rows(test_rows, sample.duplicate_ids).predicted > 0
        matrix[day] = {other: Counts.of(flagged[mask], is_attack[mask]) for other, mask in masks.items()}
    return matrix


def _mean_recall(all_counts: list[Counts]) -> float:
    return float(np.mean([counts.recall or 0 for counts in all_counts]))


def _pooled_recall_interval(all_counts: list[Counts]) -> Interval:
    return clopper_pearson(sum(counts.tp for counts in all_counts), sum(counts.attacks for counts in all_counts))


def _days_have_different_attacks(labels: np.ndarray, day_of_row: np.ndarray, days: Collection[int]) -> bool:
    """Return whether the average attack class occurs on fewer than two days."""
    attacks_by_day = [set(np.unique(labels[day_of_row == day])) - {0} for day in days]
    return sum(map(len, attacks_by_day)) < 2 * len(set().union(*attacks_by_day))


def _day_tables(matrix: DayMatrix, names: dict[int, str], unit: str) -> list[Table]:
    def table(metric: str, title: str, cell: Callable[[Counts], Cell]) -> Table:
        columns = [Column(formatting.shortened(name, 60 // len(names))) for name in names.values()]
        rows = [[Cell(formatting.shortened(names[day], 18)), *map(cell, row.values())] for day, row in matrix.items()]
        return Table(
            f"{title} by training {unit} and test {unit}",
            [Column("trained ↓ tested →", left=True), *columns],
            rows,
            name=view_name(f"{metric}-by-training-{unit}-and-test-{unit}"),
        )

    def recall_cell(counts: Counts) -> Cell:
        return Cell(formatting.fraction(counts.recall, 2), counts.recall, shade=counts.recall or 0)

    def fpr_cell(counts: Counts) -> Cell:
        return formatting.rate_cell(counts.fpr)

    return [table("recall", "Recall", recall_cell), table("fpr", "FPR", fpr_cell)]


def decay(context: AuditContext) -> Finding:
    """Compare recall and FPR on the earliest test rows with those on the latest."""
    times = context.all_times
    context.require_both_classes()
    if context.experiment.split not in SPLITS_IN_TIME and not context.job.test_dataset:
        raise NotApplicable(f"The {context.experiment.split} split ignores time, so it cannot show decay.")
    by_period = _counts_by_period(context, times)
    if len(by_period) < 2:
        raise NotApplicable("The test rows have too few distinct times.")

    first, last = by_period[0], by_period[-1]
    recall_loss = first.recall_interval[0] - last.recall_interval[1]
    fpr_gain = last.fpr_interval[0] - first.fpr_interval[1]
    summary = (
        f"From the earliest test rows to the latest, recall goes from {formatting.fraction(first.recall, 3)} to "
        f"{formatting.fraction(last.recall, 3)} and FPR from {formatting.rate(first.fpr)} to "
        f"{formatting.rate(last.fpr)}."
    )
    evidence = {"recall": [counts.recall for counts in by_period], "fpr": [counts.fpr for counts in by_period]}
    return finding(at_least(max(recall_loss, fpr_gain), DECAY_THRESHOLD), summary, evidence, _decay_table(by_period))


def _counts_by_period(context: AuditContext, times: np.ndarray) -> list[Counts]:
    """Return the test counts in each period of time that has both benign rows and attacks."""
    split_data = context.split_data
    # Each class is divided into periods separately, so that a change in the mix of attacks is not mistaken for decay.
    keys = split_data.labels.astype(np.int64)
    if context.experiment.split == "time":  # divide each segment instead, since each has its own training rows
        has_time = ~np.isnat(times)
        keys[has_time] = time_segments(times[has_time], keys[has_time], split_data.has_benign)
    is_test = split_data.parts == Part.TEST
    keys, times = keys[is_test], times[is_test]
    timed = np.flatnonzero(~np.isnat(times))
    period_of_row = np.full(len(times), -1)
    for members in indices_by_key(keys[timed]):
        period_of_row[timed[members]] = assign_periods(times[timed[members]], _PERIODS)
    periods = [context.evaluation.test.take(period_of_row == period) for period in range(_PERIODS)]
    by_period = [rows.counts(rows.predicted > 0) for rows in periods]
    return [counts for counts in by_period if counts.attacks and counts.benign]


def _decay_table(by_period: list[Counts]) -> Table:
    rows = [
        [
            Cell(f"{number} of {len(by_period)}"),
            formatting.fraction_cell(counts.recall),
            Cell(formatting.format_interval(counts.recall_interval)),
            formatting.rate_cell(counts.fpr),
            formatting.count_cell(counts.attacks + counts.benign),
        ]
        for number, counts in enumerate(by_period, 1)
    ]
    columns = [Column("stretch", left=True), *map(Column, ("recall", "95%", "FPR", "rows"))]
    note = "Each class's test rows are divided into stretches of time separately."
    return Table("Decay", columns, rows, notes=[note], name="decay")
