"""P9: a closed, still world with no budget."""

from collections.abc import Callable, Collection
from dataclasses import replace
from statistics import fmean
from time import perf_counter

import numpy as np

from baserate.datasets.errors import join_names
from baserate.engine.audit.context import TRAINING_ROWS, AuditContext, some, trained_on
from baserate.engine.audit.findings import Finding, NotApplicable, finding
from baserate.engine.audit.methods.timeline import periods
from baserate.engine.core.grouping import indices_by_key
from baserate.engine.core.parts import Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.metrics.intervals import clopper_pearson
from baserate.engine.metrics.operating import Counts
from baserate.engine.pipeline.fitting import FittedModel
from baserate.engine.pipeline.time_splits import time_segments
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table, view_name

UNSEEN_RECALL, DAY_GAP, DECAY = 0.5, 0.2, 0.05
SLOWEST_ROWS_A_SECOND, LARGEST_BYTES = 1_000, 10**9
SEEDS = 3
_MOST_ATTACKS, _MOST_DAYS, _PERIODS = 16, 8, 5
_JUDGED_ROWS = 2_000


def _fitted(context: AuditContext, split_data: SplitData, seed: int = 0) -> FittedModel:
    """Only the model is wanted, so a single row is left to score."""
    parts = np.where(split_data.parts == Part.TRAIN, Part.TRAIN, Part.UNUSED).astype(np.int8)
    parts[split_data.rows(Part.TEST)[0]] = Part.TEST
    job = replace(context.job, experiment=replace(context.experiment, model_seed=context.experiment.fit_seed + seed))
    return context.refit(replace(split_data, parts=parts), job).model


def _left_out(context: AuditContext, label: int, most_rows: int) -> list[float]:
    """Recall by seed. Each draws other training rows, as a split in time and many models leave nothing to luck."""
    rows = some(np.flatnonzero(context.split_data.labels == label), _JUDGED_ROWS, context.rng())
    models = (_fitted(context, context.resampled(seed, most_rows, without=label), seed) for seed in range(SEEDS))
    return [
        float((model.predict_rows(rows, context.split_data.duplicate_ids).predicted > 0).mean()) for model in models
    ]


def unseen(context: AuditContext) -> Finding:
    context.need_supervision()
    context.need_attacks()
    split_data, trained = context.split_data, context.result.done.trained_by_class
    attacks = [label for label in np.argsort(-trained, kind="stable").tolist() if label and trained[label]]
    tested = context.evaluation.by_class.sum(axis=1)
    known = context.evaluation.by_class[:, 1:].sum(axis=1) / tested.clip(1)
    # Attacks that this very run never saw need no refit.
    recalls = {label: [float(known[label])] for label in range(1, len(trained)) if tested[label] and not trained[label]}
    if len(attacks) < 2 and not recalls:
        raise NotApplicable("With one kind of attack left out, none would be left to learn from.")
    for label in attacks[:_MOST_ATTACKS] if len(attacks) > 1 else ():
        others = int(trained.sum() - trained[label])
        recalls[label] = _left_out(context, label, min(TRAINING_ROWS // 2, max(len(attacks) + 1, others * 4 // 5)))
    means = {label: fmean(each) for label, each in recalls.items()}
    order = sorted(means, key=means.__getitem__)
    missed = [label for label in order if means[label] < UNSEEN_RECALL]
    names = join_names(
        (f"{split_data.classes[label]} {formatting.percent(means[label])}" for label in missed or order[:1]), 4
    )
    summary = f"Left out of training, {len(missed)} of {len(order)} attacks are mostly missed: {names}."
    if not missed:
        summary = f"Each attack is mostly caught even when left out of training; the lowest recall is {names}."
    lines = [
        [
            Cell(split_data.classes[label]),
            formatting.fraction_cell(float(known[label]) if tested[label] and trained[label] else None),
            formatting.alerted(formatting.fraction_cell(means[label], "strong"), label in missed),
            Cell(formatting.between((min(recalls[label]), max(recalls[label]))) if trained[label] else "this run"),
        ]
        for label in order
    ]
    columns = [Column("attack", left=True), *map(Column, ("when seen", "when left out", f"over {SEEDS} seeds"))]
    notes = [
        "Each seed draws other training rows.",
        *([f"Only the {_MOST_ATTACKS} largest attacks."] if len(attacks) > _MOST_ATTACKS else []),
    ]
    evidence = {
        "recall": {split_data.classes[label]: {"mean": means[label], "seeds": recalls[label]} for label in order}
    }
    table = Table(
        "Recall on attacks left out of training",
        columns,
        lines,
        notes=notes,
        name="recall-on-attacks-left-out-of-training",
    )
    return finding(
        missed,
        summary,
        evidence,
        table,
        cause="unseen attacks",
        what_if={"hold_out": [split_data.classes[order[0]]]} if trained[order[0]] else {},
        sampled=True,
    )


def _days(context: AuditContext) -> tuple[np.ndarray, dict[int, str], str]:
    """Each row's day, the days' names, and what they are: files stand in for days, and many days make periods."""
    dataset, times = context.dataset, context.dataset.times
    if context.job.test_dataset or dataset.has_given_split:
        raise NotApplicable("The test rows already come from other data.")
    day_of, names, unit = dataset.file_of_row, dict(enumerate(file.name for file in dataset.files)), "file"
    if times is not None:
        dates, day_of = np.unique(times.astype("datetime64[D]"), return_inverse=True)
        names = {place: f"{date.item():%a %d %b}" for place, date in enumerate(dates) if not np.isnat(date)}
        unit = "day"
        if len(names) > _MOST_DAYS:
            period_of = np.arange(len(dates)) * _PERIODS // len(names)  # rows without a time fall past the last
            names = {each: str(dates[period_of == each][0]) for each in range(_PERIODS)}
            day_of, unit = period_of[day_of], "period"
    if len(names) < 2:
        raise NotApplicable(f"There is one {unit}.")
    if len(names) > _MOST_DAYS:
        raise NotApplicable(f"The rows have no times, and {len(names):,} files are too many to take for days.")
    return day_of, names, unit


def _across_days(context: AuditContext, day_of: np.ndarray, days: Collection[int]) -> dict[int, dict[int, Counts]]:
    """By training day, and then by test day. A day that a model cannot learn from has no line."""
    split_data, needed = context.sample, 1 if context.job.model.is_detector else 2
    training, tested = split_data.rows(Part.TRAIN), split_data.rows(Part.TEST)
    is_attack, on_day = split_data.labels[tested] > 0, {day: day_of[tested] == day for day in days}
    cells = {}
    for day in days:
        rows = training[day_of[training] == day]
        if len(np.unique(split_data.labels[rows] > 0)) == needed:
            flagged = (
                _fitted(context, trained_on(split_data, rows)).predict_rows(tested, split_data.duplicate_ids).predicted
                > 0
            )
            cells[day] = {other: Counts.of(flagged[on], is_attack[on]) for other, on in on_day.items()}
    return cells


def _day_tables(cells: dict[int, dict[int, Counts]], names: dict[int, str], unit: str) -> list[Table]:
    def table(metric: str, title: str, cell: Callable[[Counts], Cell]) -> Table:
        columns = [Column(formatting.shortened(name, 60 // len(names))) for name in names.values()]
        rows = [[Cell(formatting.shortened(names[day], 18)), *map(cell, line.values())] for day, line in cells.items()]
        return Table(
            f"{title} by training {unit} and test {unit}",
            [Column("trained ↓ tested →", left=True), *columns],
            rows,
            name=view_name(f"{metric}-by-training-{unit}-and-test-{unit}"),
        )

    return [
        table(
            "recall",
            "Recall",
            lambda counts: Cell(formatting.fraction(counts.recall, 2), counts.recall, shade=counts.recall or 0),
        ),
        table("fpr", "FPR", lambda counts: formatting.rate_cell(counts.fpr)),
    ]


def days(context: AuditContext) -> Finding:
    context.need_attacks()
    (day_of, names, unit), split_data = _days(context), context.sample
    cells = _across_days(context, day_of, names)
    same, across = (
        [each for day in cells for other, each in cells[day].items() if (day == other) == is_same and each.attacks]
        for is_same in (True, False)
    )
    if not (same and across):
        raise NotApplicable(f"Fewer than two {unit}s have attacks both to train and to test on.")
    own_day, other_days = (float(np.mean([each.recall or 0 for each in side])) for side in (same, across))
    if own_day < DAY_GAP:
        raise NotApplicable("It catches too little on its own day to lose anything on another.")
    pooled = [
        clopper_pearson(sum(each.tp for each in side), sum(each.attacks for each in side)) for side in (same, across)
    ]
    attacks = [set(np.unique(split_data.labels[day_of == day])) - {0} for day in names]
    are_new = sum(map(len, attacks)) < 2 * len(set().union(*attacks))
    summary = f"Recall is {own_day:.2f} on the training {unit} and {other_days:.2f} on the others"
    summary += f"; the {unit}s hold different attacks, so this tests unseen attacks, not ageing." if are_new else "."
    evidence = {
        "tests": "unseen attacks" if are_new else f"another {unit}",
        "matrix": {
            names[day]: {names[other]: {"recall": each.recall, "fpr": each.fpr} for other, each in line.items()}
            for day, line in cells.items()
        },
    }
    return finding(
        own_day - other_days >= DAY_GAP and pooled[0][0] > pooled[1][1],
        summary,
        evidence,
        *_day_tables(cells, names, unit),
        cause="unseen attacks" if are_new else "",
        sampled=context.is_sampled,
    )


def decay(context: AuditContext) -> Finding:
    times, test = context.times[context.split_data.parts == Part.TEST], context.evaluation.test
    context.need_attacks()
    if context.experiment.split not in ("time", "forward", "prefix") and not context.job.test_dataset:
        raise NotApplicable(
            f"The {context.experiment.split} split mixes times, so no test row is further from training than another."
        )
    # Each class is cut by itself, so that a change in the mix of attacks is not taken for ageing.
    keys = context.split_data.labels.astype(np.int64)
    if context.experiment.split == "time":  # and so is each stretch, as each has its own training rows
        has_time = ~np.isnat(context.times)
        keys[has_time] = time_segments(context.times[has_time], keys[has_time], context.split_data.has_benign)
    keys, timed = keys[context.split_data.parts == Part.TEST], np.flatnonzero(~np.isnat(times))
    period = np.full(len(times), -1)
    for members in indices_by_key(keys[timed]):
        period[timed[members]] = periods(times[timed[members]], _PERIODS)
    by_period = [rows.counts(rows.predicted > 0) for rows in (test.take(period == each) for each in range(_PERIODS))]
    by_period = [counts for counts in by_period if counts.attacks and counts.benign]
    if len(by_period) < 2:
        raise NotApplicable("The test rows have too few distinct times.")
    first, last = by_period[0], by_period[-1]
    loss = max(first.recall_interval[0] - last.recall_interval[1], last.fpr_interval[0] - first.fpr_interval[1])
    summary = (
        f"From the earliest test rows to the latest, recall goes from {formatting.fraction(first.recall, 3)} to "
        f"{formatting.fraction(last.recall, 3)} and FPR from {formatting.rate(first.fpr)} to "
        f"{formatting.rate(last.fpr)}."
    )
    rows = [
        [
            Cell(f"{place} of {len(by_period)}"),
            formatting.fraction_cell(counts.recall),
            Cell(formatting.between(counts.recall_interval)),
            formatting.rate_cell(counts.fpr),
            formatting.count_cell(counts.attacks + counts.benign),
        ]
        for place, counts in enumerate(by_period, 1)
    ]
    table = Table(
        "Decay",
        [Column("stretch", left=True), *map(Column, ("recall", "95%", "FPR", "rows"))],
        rows,
        notes=["Each class's test rows are cut in time by themselves."],
        name="decay",
    )
    return finding(
        loss >= DECAY,
        summary,
        {"recall": [each.recall for each in by_period], "fpr": [each.fpr for each in by_period]},
        table,
    )


def cost(context: AuditContext) -> Finding:
    model, rows = context.reference.model, context.sample.rows(Part.TEST)[:_JUDGED_ROWS]
    matrix, seconds = model.training.encoder.matrix(rows), []
    for batch in (matrix, matrix[:1], matrix[:1], matrix[:1]):
        started = perf_counter()
        model.predict_scores(batch)
        seconds.append(perf_counter() - started)
    speed, size = len(rows) / seconds[0], model.size
    cells = {
        "rows a second, in a batch": formatting.count_cell(round(speed)),
        "milliseconds for one row": Cell(f"{min(seconds[1:]) * 1e3:.2g}", min(seconds[1:]) * 1e3),
        "size": formatting.size_cell(size),
    }
    note = "On this machine, and without the cost of making the features."
    table = Table(
        "Cost",
        [Column("", left=True), Column("value")],
        [[Cell(name), cell] for name, cell in cells.items()],
        notes=[note],
        name="cost",
    )
    summary = f"It scores {float(f'{speed:.2g}'):,.0f} rows a second here" + (
        f", and takes {cells['size'].text}." if size else "."
    )
    evidence = {"rows_a_second": speed, "seconds_for_one_row": min(seconds[1:]), "bytes": size}
    return finding(
        speed < SLOWEST_ROWS_A_SECOND or (size or 0) > LARGEST_BYTES,
        summary,
        evidence,
        table,
        sampled=context.is_sampled,
    )
