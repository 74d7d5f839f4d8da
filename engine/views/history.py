"""The table of stored results."""

from collections.abc import Sequence
from datetime import datetime

from baserate.datasets.common.options import changed_values, values_of
from baserate.engine.core.experiment import Experiment
from baserate.engine.models.registry import chosen_params
from baserate.engine.storage.results import ResultEntry, count_repeats
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table
from baserate.engine.views.varied import Varied, varied_options

_SHOWN = ("data", "test_on", "scaler", "protocol", "split", "group", "task", "seed", "model_seed", "tune")


def _set_options(experiment: Experiment, index: int, varied: Sequence[Varied]) -> list[str]:
    """Describe the options that tell this result from the others, leaving out those at their defaults."""
    defaults = values_of(experiment).keys() - changed_values(experiment).keys()
    defaults |= {f"param {name}" for name in dict(experiment.params).keys() - chosen_params(experiment).keys()}
    cells = ((each.title, each.cells[index].text) for each in varied if each.name not in defaults)
    return [f"{title} {text}" for title, text in cells if text]


def history_table(stored: Sequence[ResultEntry], longest: int = 60) -> Table:
    rows = []
    varied = [each for each in varied_options([entry.result.experiment for entry in stored]) if each.name not in _SHOWN]
    differences = [_set_options(entry.result.experiment, index, varied) for index, entry in enumerate(stored)]
    for index, entry in enumerate(stored):
        result, experiment = entry.result, entry.result.experiment
        tested_on = f" → {result.test_origin.name}" if result.test_origin else ""
        model_seed = "" if experiment.model_seed is None else f", model seed {experiment.model_seed}"
        repeats = count_repeats(result)
        tags = [*(["tuned"] if experiment.tune else []), *([f"{repeats} repeats"] if repeats > 1 else [])]
        rows.append(
            [
                Cell(result.id),
                Cell(f"{datetime.fromisoformat(result.finished).astimezone():%Y-%m-%d %H:%M}", tone="dim"),
                Cell(formatting.shortened(result.origin.name + tested_on, longest)),
                Cell(
                    formatting.shortened(formatting.with_solver(formatting.run_name(result), experiment), longest),
                    tone="strong",
                ),
                Cell(formatting.shortened(", ".join(differences[index]), longest)),
                Cell(f"{experiment.protocol}, {formatting.shortened(experiment.split_name, longest)}"),
                Cell(f"{experiment.task}, seed {experiment.seed}{model_seed}"),
                formatting.fraction_cell(entry.metrics["f1"]),
                formatting.fraction_cell(entry.metrics["mcc"]),
                Cell(", ".join(tags + entry.marks), tone="warn"),
            ]
        )
    columns = [
        Column("id", left=True, optional=2),
        Column("finished", left=True, optional=3),
        Column("data", left=True),
        Column("model", left=True),
        Column("options" if any(differences) else "", left=True, optional=1),
        Column("protocol", left=True, optional=1),
        Column("task", left=True, optional=2),
        Column("F1"),
        Column("MCC", optional=4),
        Column("", left=True),
    ]
    notes = [] if stored else ["Nothing is stored yet."]
    return Table("Stored results", columns, rows, [entry.result.id for entry in stored], notes, name="stored-results")
