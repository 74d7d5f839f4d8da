"""The table of stored results."""

from collections.abc import Sequence
from datetime import datetime

from baserate.engine.storage.results import ResultEntry
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table


def history_table(stored: Sequence[ResultEntry], longest: int = 60) -> Table:
    rows = []
    for entry in stored:
        result, experiment = entry.result, entry.result.experiment
        tested_on = f" → {result.test_origin.name}" if result.test_origin else ""
        model_seed = "" if experiment.model_seed is None else f", model seed {experiment.model_seed}"
        rows.append(
            [
                Cell(result.id),
                Cell(f"{datetime.fromisoformat(result.finished).astimezone():%Y-%m-%d %H:%M}", tone="dim"),
                Cell(formatting.shortened(result.origin.name + tested_on, longest)),
                Cell(formatting.shortened(formatting.run_name(result), longest), tone="strong"),
                Cell(f"{experiment.protocol}, {formatting.shortened(experiment.split_name, longest)}"),
                Cell(f"{experiment.task}, seed {experiment.seed}{model_seed}"),
                formatting.fraction_cell(entry.metrics["f1"]),
                formatting.fraction_cell(entry.metrics["mcc"]),
                Cell(", ".join((["tuned"] if experiment.tune else []) + entry.marks), tone="warn"),
            ]
        )
    columns = [
        Column("id", left=True, optional=2),
        Column("finished", left=True, optional=3),
        Column("data", left=True),
        Column("model", left=True),
        Column("protocol", left=True, optional=1),
        Column("task", left=True, optional=2),
        Column("F1"),
        Column("MCC", optional=4),
        Column("", left=True),
    ]
    notes = [] if stored else ["Nothing is stored yet."]
    return Table("Stored results", columns, rows, [entry.result.id for entry in stored], notes, name="stored-results")
