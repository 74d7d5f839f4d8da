"""The effect of scaling on each model's result, and on one feature's values."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.engine.core.experiment import ANY_SCALER, SCALERS
from baserate.engine.core.parts import Part
from baserate.engine.features.encoding import NumericEncoder
from baserate.engine.features.registry import FEATURES
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.values import Axis, Cell, Column, Plot, Series, Table, empty_plot, view_name
from baserate.engine.workers.live_runs import Run

_SAMPLE_ROWS = 20_000


def scaling_grid(runs: Sequence[Run], scalers: Sequence[str], width: int = 200) -> Table:
    """Build the table of test F1 by model and scaler. A row's key holds the id of the run behind each cell."""
    by_choice = {(run.experiment.model, run.experiment.scaler): run for run in runs}
    rows, keys, winners = [], [], []
    for model in dict.fromkeys(run.experiment.model for run in runs):
        model_runs = [by_choice.get((model, scaler)) or by_choice.get((model, ANY_SCALER)) for scaler in scalers]
        results = [run.shown if run else None for run in model_runs]
        winner = _winner(results)
        cells = [
            _cell(result, results[0], column, winner, 24 + 18 * len(scalers) <= width)
            for column, result in enumerate(results)
        ]
        marks = {mark for result in results if result for mark in result.marks} & {"preview", "approximate"}
        rows.append([Cell(model, tone="strong"), *cells, Cell(", ".join(sorted(marks)), tone="warn")])
        keys.append(tuple(run and run.id for run in (model_runs[0], *model_runs, model_runs[0])))
        winners += [f"{model}/{winner.experiment.scaler}"] if winner else []
    measure = "bounded AUC" if all(run.experiment.task == "binary" for run in runs) else "macro F1"
    best = f"Highest validation {measure}: {', '.join(winners)}. " if winners else ""
    notes = [f"{best}Test F1 by each model's own decision, and its change from {scalers[0]}."]
    if unscaled := [run.experiment for run in runs if run.experiment.scaler == ANY_SCALER]:
        is_text = unscaled[0].features and not FEATURES[unscaled[0].features].is_scalable
        notes[0] += (
            " Text features are not scaled." if is_text else " Trees and detectors ignore scale, so are fitted once."
        )
    columns = [Column("model", left=True), *map(Column, scalers), Column("", left=True)]
    return Table(
        "Scaling",
        columns,
        rows,
        keys,
        notes,
        name="scaling",
        marks=formatting.marks_of(run.shown for run in runs if run.shown),
    )


def _winner(results: Sequence[Result | None]) -> Result | None:
    """Return the result with the best validation score, or None unless every scaler has a full, validated result."""
    full = {
        result.id: result
        for result in results
        if result and not result.experiment.preview and len(result.done.validation)
    }
    if len(full) < max(len(results), 2) or any(evaluate(result).ranking_score is None for result in full.values()):
        return None
    return max(full.values(), key=lambda result: evaluate(result).ranking_key)


def _cell(result: Result | None, first: Result | None, column: int, winner: Result | None, has_room: bool) -> Cell:
    if result is None:
        return formatting.fraction_cell(None)
    score, baseline = evaluate(result).metrics["f1"], evaluate(first).metrics["f1"] if first else None
    if column and result.experiment.scaler == ANY_SCALER:
        return Cell("same fit", score, "dim")
    text = formatting.fraction(score)
    if result.experiment.preview:  # a preview has different test rows, so it is never compared with a full result
        return Cell(f"~{text}", score, "dim")
    if column and score is not None and baseline is not None and first and not first.experiment.preview:
        change = formatting.difference_cell(score - baseline).text
        text = f"{text} ({change})" if has_room else change
    return Cell(text, score, "strong" if result is winner else "")


def scaling_plot(results: Sequence[Result], scalers: Sequence[str]) -> Plot:
    """Plot test F1 by scaler, with a line for each model that is sensitive to scale."""
    full = [result for result in results if result.predictions and not result.experiment.preview]
    scores: dict[str, dict[int, float]] = defaultdict(dict)
    for result in full:
        if result.experiment.scaler in scalers and (f1 := evaluate(result).metrics["f1"]) is not None:
            scores[result.experiment.model][scalers.index(result.experiment.scaler)] = f1
    marks = formatting.marks_of(full)
    if len(scalers) < 2 or not scores:
        return empty_plot("Scaling", "", name="scaling", marks=marks)
    series = [Series(model, sorted(line), [line[index] for index in sorted(line)]) for model, line in scores.items()]
    floor = min(math.floor(50 * min(min(line.y) for line in series)), 49) / 50
    ticks = {level: f"{level:.3f}" for level in np.linspace(floor, 1, 5).tolist()}
    x = Axis("scaler", (-0.2, len(scalers) - 0.8), dict(enumerate(scalers)))
    return Plot(
        "Scaling",
        x,
        Axis("test F1", (floor, 1), ticks),
        sorted(series, key=lambda line: line.name),
        name="scaling",
        marks=marks,
    )


def scalable_features(dataset: Dataset) -> list[str]:
    return [name for name in dataset.columns("feature") if dataset.table[name].dtype.is_numeric()]


def feature_table(result: Result, dataset: Dataset, feature: str) -> Table:
    """Show the quartiles and histogram of one feature's training values under each scaler."""
    training = result.done.rows(Part.TRAIN)
    rows = training[:: 1 + len(training) // _SAMPLE_ROWS]
    column, sample = dataset.table[feature].gather(rows), np.arange(len(rows))
    table_rows = []
    for scaler in SCALERS:
        values = NumericEncoder(column, sample, scaler).encode(sample)
        quartiles = np.quantile(values, [0, 0.25, 0.5, 0.75, 1]).tolist()
        histogram = formatting.sparkline(np.histogram(values, 24)[0])
        table_rows.append(
            [Cell(scaler, tone="strong"), *(Cell(f"{value:.3g}", value) for value in quartiles), Cell(histogram)]
        )
    columns = [Column("scaler", left=True), Column("min"), Column("25%", optional=1), Column("median")]
    columns += [Column("75%", optional=1), Column("max"), Column("min to max, log counts", left=True, is_drawing=True)]
    sampled = f"a sample of {len(rows):,} " if len(rows) < len(training) else ""
    return Table(
        feature,
        columns,
        table_rows,
        notes=[f"{feature}, in {sampled}training rows."],
        name=view_name(feature),
        marks=result.marks,
    )
