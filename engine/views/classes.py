"""Tables of per-class and overall metrics, and a run's notes."""

import math
from collections.abc import Mapping

from baserate.engine.core.deployment import Deployment
from baserate.engine.features.registry import FEATURES
from baserate.engine.metrics.intervals import Interval
from baserate.engine.metrics.table import METRICS
from baserate.engine.results.evaluation import ClassMetrics, evaluate
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.formatting import count_cell, fraction_cell
from baserate.engine.views.values import Cell, Column, Prose, Table

WEAK_RECALL = 0.9
MANY_CLASSES = 30  # more than a screen holds, so the weakest come first


def class_table(result: Result, deployment: Deployment, bar_width: int = 10) -> Table:
    evaluation = evaluate(result, deployment.rule)
    listed = [
        (label, metrics)
        for label, metrics in enumerate(evaluation.classes)
        if metrics.support or metrics.trained or metrics.repeats
    ]
    is_long = len(listed) > MANY_CLASSES
    if is_long:
        # By the interval's upper end, or a class with one test row and one miss would come first.
        listed.sort(key=lambda pair: pair[1].recall_interval[1] if pair[1].recall_interval else math.inf)
    columns = {
        "class": Column("class", left=True),
        "train": Column("train", optional=5),
        "test": Column("test"),
        "repeats": Column("left out", optional=3),
        "distinct": Column("distinct", optional=1),
        "wrong": Column("wrong", optional=2),
        "recall": Column("recall"),
        "interval": Column("95%"),
        "bar": Column("", left=True, optional=6, is_drawing=True),
        "novel": Column("on new rows", optional=4),
        "precision": Column("precision", optional=3),
        "f1": Column("F1", optional=3),
    }
    hidden = set()
    if result.is_binary:
        hidden |= {"precision", "f1"}
    if not result.features:
        hidden |= {"train", "distinct", "novel"}
    if not evaluation.all_rows:
        hidden.add("repeats")
    if not evaluation.new_rows:
        hidden.add("novel")
    names = [name for name in columns if name not in hidden]
    rows = [_class_cells(metrics, bool(result.features), bar_width) for _, metrics in listed]
    order = ", weakest first (by the upper end of the interval)" if is_long else ""
    return Table(
        formatting.titled("Classes", result),
        [columns[name] for name in names],
        [[row[name] for name in names] for row in rows],
        keys=[label for label, _ in listed],
        notes=[
            f"By {formatting.rule(evaluation)}{order}. {formatting.WEAK} marks recall under {WEAK_RECALL}.",
            *repeats(result, deployment),
        ],
        name="classes",
        marks=result.marks,
    )


def _class_cells(metrics: ClassMetrics, was_fitted: bool, bar_width: int) -> dict[str, Cell]:
    recall = metrics.recall
    is_weak = recall is not None and recall < WEAK_RECALL
    interval = metrics.recall_interval
    return {
        "class": Cell(metrics.name + (" (not in training)" if was_fitted and not metrics.trained else "")),
        "train": count_cell(metrics.trained),
        "test": count_cell(metrics.support),
        "repeats": count_cell(metrics.repeats),
        "distinct": count_cell(metrics.distinct),
        "wrong": count_cell(metrics.support - metrics.correct),
        "recall": formatting.with_warning(fraction_cell(recall, "strong"), is_weak),
        "interval": Cell(formatting.format_interval(interval) if interval else "no test row", tone="dim"),
        "bar": Cell("" if recall is None else formatting.bar(recall, bar_width), tone="warn" if is_weak else "dim"),
        "novel": fraction_cell(metrics.novel_recall),
        "precision": fraction_cell(metrics.precision),
        "f1": fraction_cell(metrics.f1),
    }


def repeats(result: Result, deployment: Deployment) -> list[str]:
    """Return a note on the test rows that repeat a training row, with the F1 if they were counted the other way."""
    evaluation = evaluate(result, deployment.rule)
    seen, f1 = formatting.percent(evaluation.seen_fraction), "F1" if result.is_binary else "macro F1"

    def figure(how: str, value: float | None) -> str:
        return "" if value is None else f"; {how} them, {f1} is {formatting.fraction(value)}"

    if secondary := evaluation.all_rows:
        return [f"{seen} of test rows repeat a training row and are left out{figure('with', secondary.metrics['f1'])}."]
    if secondary := evaluation.new_rows:
        return [f"{seen} of test rows repeat a training row{figure('without', secondary.metrics['f1'])}."]
    if not result.features:
        return []
    return [f"{'Every' if evaluation.seen_fraction else 'No'} test row repeats a training row."]


def metric_table(result: Result, deployment: Deployment) -> Table:
    evaluation = evaluate(result, deployment.rule)
    secondary = evaluation.all_rows or evaluation.new_rows
    rows = []
    for key, metric in METRICS.items():
        is_same_as_f1 = key == "macro_f1" and not result.is_binary
        is_unknown = metric.needs_probabilities and not result.done.has_probabilities
        if not metric.is_listed or is_same_as_f1 or is_unknown:
            continue
        value = formatting.metric_cell(key, evaluation.metrics[key], "strong")
        row = [Cell(metric.title_for(result.is_binary)), value, _interval_cell(evaluation.intervals, key)]
        if secondary:
            value = formatting.metric_cell(key, secondary.metrics[key]) if key in secondary.metrics else Cell("")
            row += [value, _interval_cell(secondary.intervals, key)]
        rows.append(row)
    columns = [
        Column("new test rows" if evaluation.all_rows else "all test rows", left=True),
        Column("value"),
        Column("95%"),
    ]
    if secondary:
        columns += [
            Column("all rows" if evaluation.all_rows else "new rows", optional=1),
            Column("its 95%", optional=2),
        ]
    notes = [f"By {formatting.rule(evaluation)}."]
    if why := evaluation.why_undefined():
        notes.append(f"{formatting.DASH} undefined: {why}.")
    return Table(formatting.titled("Metrics", result), columns, rows, notes=notes, name="metrics", marks=result.marks)


def _interval_cell(intervals: Mapping[str, Interval | None], name: str) -> Cell:
    return Cell(formatting.format_interval(intervals[name]) if intervals.get(name) else "", tone="dim")


def run_notes(result: Result) -> Prose:
    predictions = result.done
    sizes = (predictions.trained_by_class.sum(), len(predictions.validation), len(predictions.test))
    rows = "{:,} training, {:,} validation and {:,} test rows".format(*sizes)
    params = ", ".join(f"{name}={value}" for name, value in result.params.items())
    facts = f"{rows}."
    if result.features:
        columns = formatting.pluralize(len(result.features), "column")
        if (features := FEATURES.get(result.experiment.features or "")) and features.column:
            columns = f"the features {result.experiment.features}"
        facts = f"Split {formatting.describe_split(result.experiment)}: {rows}; {columns}."
    return Prose(
        formatting.titled("Notes", result),
        [facts, *result.notes, *([f"Parameters: {params}."] if params else [])],
        name="notes",
        marks=result.marks,
    )
