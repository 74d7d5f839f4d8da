"""Explaining one row's score with sampled Shapley values, against background rows of the opposite class."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array, issparse

from baserate.datasets.errors import InputError
from baserate.engine.audit.context import AuditContext, Refit, context_for
from baserate.engine.audit.sampling import sample_of
from baserate.engine.audit.tables import MAX_LISTED
from baserate.engine.core.parts import Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.features.encoding import FeatureEncoder, TableEncoder
from baserate.engine.pipeline.job import Job
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table

_BACKGROUND_ROWS = 24
_MAX_PATH_CELLS = 4_000_000  # bounds the memory of one path's matrix


def shapley_values(
    refit: Refit, row: int, background: np.ndarray, rng: np.random.Generator
) -> tuple[dict[int, float], float, float]:
    """Return the non-zero Shapley values by matrix column, the background rows' mean score, and the row's score.

    Each background row is turned into `row` along a path, one column at a time in random order. A column's value is
    the mean change in score at its step, so the values sum to the difference between the two scores.
    """
    encoder = refit.model.training.encoder
    row_matrix, background_matrix = encoder.matrix(np.array([row])), encoder.matrix(background)
    target, is_sparse = _dense_row(row_matrix, 0), issparse(row_matrix)
    row_score = float(refit.model.predict_scores(row_matrix).scores[0])
    totals, background_scores = np.zeros(encoder.width), []
    for index in range(len(background)):
        start = _dense_row(background_matrix, index)
        order = rng.permutation(np.flatnonzero(start != target))
        columns = np.flatnonzero((start != 0) | (target != 0)) if is_sparse else np.arange(encoder.width)
        # For a long document, each step changes several terms, and its effect is divided equally among them.
        steps = min(len(order), max(1, _MAX_PATH_CELLS // max(len(columns), 1)))
        step_of = np.zeros(encoder.width, np.int64)
        step_of[order] = 1 + np.arange(len(order)) * steps // max(len(order), 1)
        path = np.where(step_of[columns] <= np.arange(steps + 1)[:, None], target[columns], start[columns])
        if is_sparse:
            narrow = csr_array(path)
            indices = columns[narrow.indices].astype(np.int32)
            path = csr_array((narrow.data, indices, narrow.indptr), (steps + 1, encoder.width))
        scores = refit.model.predict_scores(path).scores
        totals[order] += np.diff(scores)[step_of[order] - 1] / np.bincount(step_of[order])[step_of[order]]
        background_scores.append(scores[0])
    values = {int(column): totals[column] / len(background) for column in np.flatnonzero(totals)}
    return values, float(np.mean(background_scores)), row_score


def _dense_row(matrix: Any, index: int) -> np.ndarray:
    return matrix[[index]].toarray()[0] if issparse(matrix) else matrix[index]


def explanation_table(context: AuditContext, refit: Refit, row: int) -> Table:
    """Return a table of the columns that did most to get the row flagged, or not flagged."""
    split_data, encoder = context.split_data, refit.model.training.encoder
    is_flagged = refit.model.predict_scores(encoder.matrix(np.array([row]))).predicted[0] > 0
    background_class, candidates = _background(split_data, row, is_flagged)
    background = sample_of(candidates, _BACKGROUND_ROWS, context.rng())
    values, background_score, row_score = shapley_values(refit, row, background, context.rng())
    effects = _largest_effects(encoder, values)

    has_raw_values = isinstance(encoder, TableEncoder) and all(name in split_data.table for name in effects)
    columns, rows = _effect_cells(effects, split_data.table if has_raw_values else None, row, background)
    note = (
        f"Approximate. The effects add up from {background_score:.3g}, the mean score of {len(background)} "
        f"{background_class} rows, to this row's {row_score:.3g}."
    )
    if has_raw_values:
        note += " 'typical' is their median, so a value equal to it can still have an effect."
    # The rows of a separate test dataset follow the training dataset's, but the user counts them from 0.
    number = row - len(context.dataset) if row >= len(context.dataset) else row
    verdict = "flagged" if is_flagged else "not flagged"
    title = f"Why row {number} ({split_data.classes[split_data.labels[row]]}) was {verdict}"
    return Table(title, columns, rows, notes=[note], name=f"why-row-{number}")


def _background(split_data: SplitData, row: int, is_flagged: bool) -> tuple[str, np.ndarray]:
    """Return the name of the class to contrast the row with, and its rows in the first part that has any."""
    label = split_data.labels[row]
    if is_flagged:
        name, is_member = split_data.classes[0], split_data.labels == 0
    elif label:  # a missed attack
        name, is_member = split_data.classes[label], split_data.labels == label
    else:
        name, is_member = "attack", split_data.labels != 0
    for part in Part:
        rows = np.flatnonzero(is_member & (split_data.parts == part))
        if len(rows):
            return name, rows
    return name, np.array([row])


def _largest_effects(encoder: FeatureEncoder, values: dict[int, float]) -> dict[str, float]:
    """Sum the Shapley values by feature name, and return the largest in magnitude."""
    effects: dict[str, float] = {}
    for column in sorted(values, key=lambda column: -abs(values[column]))[: 20 * MAX_LISTED]:
        name = encoder.name(column)
        effects[name] = effects.get(name, 0.0) + float(values[column])
    return dict(sorted(effects.items(), key=lambda item: -abs(item[1]))[:MAX_LISTED])


def _effect_cells(
    effects: dict[str, float], table: pl.DataFrame | None, row: int, background: np.ndarray
) -> tuple[list[Column], list[list[Cell]]]:
    """Return the explanation's columns and rows. With a `table`, they include each feature's raw values."""
    columns = [Column("column", left=True)]
    if table is not None:
        columns += [Column("here"), Column("typical")]
    columns += [Column("effect"), Column("", left=True, optional=1)]
    rows = []
    for name, effect in effects.items():
        cells = [Cell(formatting.shortened(name, 30))]
        if table is not None:
            cells += [Cell(_typical(table[name].gather([row]))), Cell(_typical(table[name].gather(background)))]
        direction = "towards attack" if effect > 0 else "towards benign"
        rows.append([*cells, Cell(f"{effect:+.3g}", effect, "strong"), Cell(direction, tone="dim")])
    return columns, rows


def _typical(values: pl.Series) -> str:
    """Format the median of numbers, or the mode of anything else."""
    if values.dtype.is_numeric():
        return formatting.number(values.cast(pl.Float64).fill_nan(None).median())  # type: ignore[arg-type]
    return formatting.shortened(str(values.mode().sort()[0]), 19)


def explain_row(job: Job, result: Result, row: int) -> Iterator[Table]:
    """Yield the table that explains a row's score. `row` is an index into the dataset that the test rows come from."""
    data = job.test_dataset or job.dataset
    if not result.features or not result.done.has_benign:
        raise InputError("Explaining a row needs a model with features and a benign class.")
    if not 0 <= row < len(data):
        raise InputError(f"{data.name} has rows 0 to {len(data) - 1}, and no row {row}.")
    context = context_for(job, result)
    table = explanation_table(context, context.full_refit, result.test_offset + row)
    yield replace(table, marks=result.marks)
