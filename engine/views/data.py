"""Views of a dataset: its class balance, and how it was read."""

from functools import lru_cache

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import join_names
from baserate.datasets.summary import dataset_summary
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Prose, Table

_MAX_CLASSES = 40
_SKIPPED = {"empty": "empty lines", "header": "repeated headers", "unlabelled": "rows without a label"}


def _titled(title: str, dataset: Dataset) -> str:
    return f"{title}: {dataset.name}"


@lru_cache(maxsize=2)
def headline(dataset: Dataset, *, brief: bool = False) -> str:
    attacks = (
        f" · {formatting.percent(dataset.attack_rows / len(dataset))} attacks" if dataset.benign and not brief else ""
    )
    return f"{len(dataset):,} {dataset.noun}{attacks}"


@lru_cache(maxsize=2)
def balance_table(dataset: Dataset, timeline_width: int = 36) -> Table:
    heading, timelines = _timelines(dataset, timeline_width)
    columns = [Column("class", left=True), Column("rows"), Column("share")]
    columns.append(Column("", left=True, optional=1, is_drawing=True))
    if timelines:
        columns.append(Column(heading, left=True, is_drawing=True))
    rows, notes = [], []
    for label, (name, count) in enumerate(dataset.class_counts.items()):
        fraction = count / len(dataset)
        bar = Cell(formatting.bar(fraction), tone="dim")
        row = [Cell(name), formatting.count_cell(count), formatting.percent_cell(fraction), bar]
        if timelines:
            row.append(Cell(timelines[label]))
        rows.append(row)
    if len(rows) > _MAX_CLASSES:
        notes.append(f"The {_MAX_CLASSES} largest of {len(rows):,} classes.")
        rows = sorted(rows, key=lambda row: -(row[1].value or 0))[:_MAX_CLASSES]
    return Table(_titled("Balance", dataset), columns, rows, notes=notes, name="balance", marks=dataset.marks)


def _timelines(dataset: Dataset, width: int) -> tuple[str, list[str]]:
    """Return a heading with the start and end times, and for each class a sparkline of its rows over time."""
    times = dataset.times
    if times is None or np.isnat(times).all():
        return "", []
    known = ~np.isnat(times)
    micros = times[known].view(np.int64)
    first, last = micros.min(), micros.max()
    bins = ((micros - first) / (last - first + 1) * width).astype(np.int64).clip(0, width - 1)
    counts = np.bincount(dataset.labels[known].astype(np.int64) * width + bins, minlength=len(dataset.classes) * width)
    start, end = (np.datetime64(int(moment), "us").item() for moment in (first, last))
    if start.date() == end.date():
        time_format = "%H:%M"
    elif start.year == end.year:
        time_format = "%d %b %H:%M"
    else:
        time_format = "%d %b %Y"
    heading = f"{start:{time_format}}".ljust(width - len(f"{end:{time_format}}")) + f"{end:{time_format}}"
    return heading, [formatting.sparkline(row) for row in counts.reshape(-1, width)]


@lru_cache(maxsize=2)
def reading_notes(dataset: Dataset) -> Prose:
    """Describe how the dataset was read: its layout, label, times and features, and what was skipped or imputed."""
    summary, decisions = dataset_summary(dataset), dict(dataset.decisions)
    time = summary["time"]
    span = f"; {time['first'][:19]} to {time['last'][:19]}".replace("T", " ") if time else ""
    categories = summary["categories"]
    facts = {
        "simulated": "these rows come from a simulator; nothing in them is real" if summary["simulated"] else "",
        "read": f"{join_names((file.name for file in dataset.files), 3)} as {decisions.pop('layout')}",
        "label": f"{decisions.pop('label')}; benign: {decisions.pop('benign', 'no class')}",
        "time": decisions.pop("time", "none, so rows cannot be split in time") + span,
        "features": f"{len(summary['features'])}" + (f"; categories: {join_names(categories)}" if categories else ""),
        "identifiers": join_names(summary["identifiers"]),
        "restate the label, never used": join_names(summary["restate_label"]),
        "skipped": join_names(
            f"{dataset.skipped[kind]:,} {text}" for kind, text in _SKIPPED.items() if dataset.skipped.get(kind)
        )
        or "nothing",
        "missing or infinite, imputed": join_names(f"{count:,} in {name}" for name, count in summary["imputed"].items())
        or "nothing",
        **decisions,
    }
    return Prose(
        _titled("Read", dataset),
        [f"{name.capitalize()}: {fact}." for name, fact in facts.items() if fact],
        name="read",
        marks=dataset.marks,
    )
