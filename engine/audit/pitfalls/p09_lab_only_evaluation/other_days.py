"""How the score changes from one day to another."""

from collections.abc import Callable, Collection

import numpy as np

from baserate.engine.audit.context import AuditContext
from baserate.engine.audit.findings import Finding, NotApplicable, at_least, finding
from baserate.engine.audit.sampling import with_training_rows
from baserate.engine.core.parts import Part
from baserate.engine.metrics.intervals import Interval, clopper_pearson
from baserate.engine.metrics.operating import Counts
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table, view_name

DAY_GAP_THRESHOLD = 0.2  # recall lost on other days, for a finding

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
