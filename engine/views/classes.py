"""Figures for each class, and over all rows."""

from collections.abc import Mapping

from baserate.engine.core.deployment import Deployment
from baserate.engine.metrics.intervals import Interval
from baserate.engine.metrics.table import METRICS
from baserate.engine.results.evaluation import ClassFigures, evaluate
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.formatting import count_cell, fraction_cell
from baserate.engine.views.values import Cell, Column, Prose, Table

WEAK_RECALL = 0.9
MANY_CLASSES = 30  # more than a screen holds, so the weakest come first


def class_table(result: Result, deployment: Deployment) -> Table:
    evaluation = evaluate(result, deployment.target_fpr)
    listed = [
        (label, figures)
        for label, figures in enumerate(evaluation.classes)
        if figures.support or figures.trained or figures.repeats
    ]
    if is_long := len(listed) > MANY_CLASSES:
        listed.sort(key=lambda pair: (pair[1].recall is None, pair[1].recall))
    columns = {
        "class": Column("class", left=True),
        "train": Column("train", optional=5),
        "test": Column("test"),
        "repeats": Column("repeats", optional=3),
        "distinct": Column("distinct", optional=1),
        "wrong": Column("wrong", optional=2),
        "recall": Column("recall"),
        "interval": Column("95%"),
        "bar": Column("", left=True, optional=6, is_drawing=True),
        "novel": Column("on new rows", optional=4),
        "precision": Column("precision", optional=3),
        "f1": Column("F1", optional=3),
    }
    hidden = {"precision", "f1"} if result.is_binary else set()
    hidden |= set() if result.features else {"train", "distinct", "novel"}
    hidden |= set() if evaluation.all_rows else {"repeats"}
    hidden |= set() if evaluation.new_rows else {"novel"}
    names = [name for name in columns if name not in hidden]
    lines = [_line(figures, bool(result.features)) for _, figures in listed]
    return Table(
        formatting.titled("Classes", result),
        [columns[name] for name in names],
        [[line[name] for name in names] for line in lines],
        keys=[label for label, _ in listed],
        notes=[
            f"By {formatting.rule(evaluation)}{', weakest first' if is_long else ''}. ! marks recall "
            f"under {WEAK_RECALL}.",
            *repeats(result, deployment),
        ],
        name="classes",
        marks=result.marks,
    )


def _line(figures: ClassFigures, was_fitted: bool) -> dict[str, Cell]:
    recall = figures.recall
    weak = recall is not None and recall < WEAK_RECALL
    interval = figures.recall_interval
    return {
        "class": Cell(figures.name + (" (unseen)" if was_fitted and not figures.trained else "")),
        "train": count_cell(figures.trained),
        "test": count_cell(figures.support),
        "repeats": count_cell(figures.repeats),
        "distinct": count_cell(figures.distinct),
        "wrong": count_cell(figures.support - figures.correct),
        "recall": formatting.alerted(fraction_cell(recall, "strong"), weak),
        "interval": Cell(formatting.between(interval) if interval else "no test row", tone="dim"),
        "bar": Cell("" if recall is None else formatting.bar(recall), tone="warn" if weak else "dim"),
        "novel": fraction_cell(figures.novel_recall),
        "precision": fraction_cell(figures.precision),
        "f1": fraction_cell(figures.f1),
    }


def repeats(result: Result, deployment: Deployment) -> list[str]:
    """The second figure: with the repeats where the headline leaves them out, and without where it has them."""
    evaluation = evaluate(result, deployment.target_fpr)
    seen, f1 = formatting.percent(evaluation.seen_fraction), "F1" if result.is_binary else "macro F1"
    if second := evaluation.all_rows:
        figure = formatting.fraction(second.metrics["f1"])
        return [f"{seen} of test rows repeat a training row and are left out; with them, {f1} is {figure}."]
    if second := evaluation.new_rows:
        return [
            f"{seen} of test rows repeat a training row; without them, {f1} is "
            f"{formatting.fraction(second.metrics['f1'])}."
        ]
    if not result.features:
        return []
    return [f"{'Every' if evaluation.seen_fraction else 'No'} test row repeats a training row."]


def metric_table(result: Result, deployment: Deployment) -> Table:
    evaluation = evaluate(result, deployment.target_fpr)
    second = evaluation.all_rows or evaluation.new_rows
    rows = []
    for key, metric in METRICS.items():
        is_same_as_f1 = key == "macro_f1" and not result.is_binary
        if not metric.is_listed or is_same_as_f1:
            continue
        value = formatting.metric_cell(key, evaluation.metrics[key], "strong")
        row = [Cell(metric.title_for(result.is_binary)), value, _spread(evaluation.intervals, key)]
        if second:
            value = formatting.metric_cell(key, second.metrics[key]) if key in second.metrics else Cell("")
            row += [value, _spread(second.intervals, key)]
        rows.append(row)
    columns = [
        Column("new test rows" if evaluation.all_rows else "all test rows", left=True),
        Column("value"),
        Column("95%"),
    ]
    if second:
        columns += [
            Column("all rows" if evaluation.all_rows else "new rows", optional=1),
            Column("its 95%", optional=2),
        ]
    notes = [f"By {formatting.rule(evaluation)}."]
    if why := evaluation.why_undefined():
        notes.append(f"{formatting.DASH} undefined: {why}.")
    return Table(formatting.titled("Metrics", result), columns, rows, notes=notes, name="metrics", marks=result.marks)


def _spread(intervals: Mapping[str, Interval | None], name: str) -> Cell:
    return Cell(formatting.between(intervals[name]) if intervals.get(name) else "", tone="dim")


def run_notes(result: Result) -> Prose:
    predictions = result.done
    sizes = (predictions.trained_by_class.sum(), len(predictions.validation), len(predictions.test))
    rows = "{:,} training, {:,} validation and {:,} test rows".format(*sizes)
    params = ", ".join(f"{name}={value}" for name, value in result.params.items())
    facts = f"{rows}."
    if result.features:
        columns = formatting.counted(len(result.features), "column")
        facts = f"Split {formatting.described_split(result.experiment)}: {rows}; {columns}."
    return Prose(
        formatting.titled("Notes", result),
        [facts, *result.notes, *([f"Parameters: {params}."] if params else [])],
        name="notes",
        marks=result.marks,
    )
