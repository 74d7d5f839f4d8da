"""What scaling does: to each model's result, and to one feature's values."""

from collections.abc import Sequence

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.engine.evaluation import evaluate
from baserate.engine.experiment import ANY_SCALER, SCALERS
from baserate.engine.features.encoding import Numbers
from baserate.engine.features.registry import FEATURES
from baserate.engine.result import Part, Result
from baserate.engine.runs.comparison import Run
from baserate.engine.views import wording
from baserate.engine.views.values import Cell, Column, Table

_SAMPLE_ROWS = 20_000


def scaling_grid(runs: Sequence[Run], scalers: Sequence[str], width: int = 200) -> Table:
    """A row's key holds the id of the run behind each of its cells."""
    by_choice = {(run.experiment.model, run.experiment.scaler): run for run in runs}
    models = list(dict.fromkeys(run.experiment.model for run in runs))
    both = 24 + 16 * len(scalers) <= width
    rows, keys = [], []
    for model in models:
        line = [by_choice.get((model, scaler)) or by_choice.get((model, ANY_SCALER)) for scaler in scalers]
        scores = [evaluate(run.shown).metrics["f1"] if run and run.shown else None for run in line]
        best = max(filter(None, scores), default=None)
        cells = [wording.share_cell(scores[0], "strong" if scores[0] == best else "")]
        for run, score in zip(line[1:], scores[1:], strict=True):
            if run and run.experiment.scaler == ANY_SCALER:
                cells.append(Cell("same fit", score, "dim"))
            elif score is None or scores[0] is None:
                cells.append(wording.share_cell(score))
            else:
                text = f"{wording.share(score)} " * both + f"{score - scores[0]:+.4f}"
                cells.append(Cell(text, score, "strong" if score == best else ""))
        marks = {mark for run in line if run and run.shown for mark in run.shown.marks} & {"preview", "approximate"}
        rows.append([Cell(model, tone="strong"), *cells, Cell(", ".join(sorted(marks)), tone="warn")])
        keys.append(tuple(run and run.id for run in (line[0], *line, line[0])))
    notes = [f"Test F1, and its difference from {scalers[0]}."]
    if any(run.experiment.scaler == ANY_SCALER for run in runs):
        is_text = any(run.experiment.features and not FEATURES[run.experiment.features].is_scalable for run in runs)
        why = (
            "would make sparse terms dense, so models" if is_text else "changes a tree only through rounding, so trees"
        )
        notes[0] += f" Scaling {why} are fitted once, unscaled."
    columns = [Column("model", left=True), *map(Column, scalers), Column("", left=True)]
    return Table(wording.marked("Scaling", (run.shown for run in runs if run.shown)), columns, rows, keys, notes)


def scalable_features(dataset: Dataset) -> list[str]:
    return [name for name in dataset.columns("feature") if dataset.table[name].dtype.is_numeric()]


def feature_table(result: Result, dataset: Dataset, feature: str) -> Table:
    training = result.done.rows(Part.TRAIN)
    rows = training[:: 1 + len(training) // _SAMPLE_ROWS]
    column, sample = dataset.table[feature].gather(rows), np.arange(len(rows))
    lines = []
    for scaler in SCALERS:
        values = Numbers(column, sample, scaler).encode(sample)
        levels = np.quantile(values, [0, 0.25, 0.5, 0.75, 1]).tolist()
        shape = wording.sparkline(np.histogram(values, 24)[0])
        lines.append([Cell(scaler, tone="strong"), *(Cell(f"{level:.3g}", level) for level in levels), Cell(shape)])
    columns = [Column("scaler", left=True), Column("min"), Column("25%", optional=1), Column("median")]
    columns += [Column("75%", optional=1), Column("max"), Column("min to max, log counts", True, is_drawing=True)]
    sampled = f"a sample of {len(rows):,} " if len(rows) < len(training) else ""
    return Table(wording.marked(feature, [result]), columns, lines, notes=[f"{feature}, in {sampled}training rows."])
