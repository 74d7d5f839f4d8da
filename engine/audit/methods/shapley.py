"""Why a model gave one row its score: Shapley values, sampled along paths from rows of the other side."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.sparse import csr_array, issparse

from baserate.datasets.errors import InputError
from baserate.engine.audit.context import AuditContext, Refit, context_for, some
from baserate.engine.audit.tables import MOST_LISTED
from baserate.engine.core.parts import Part
from baserate.engine.features.encoding import TableEncoder
from baserate.engine.pipeline.job import Job
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table

_PATHS = 24
_MOST_CELLS = 4_000_000


def shapley(
    refit: Refit, row: int, others: np.ndarray, rng: np.random.Generator
) -> tuple[dict[int, float], float, float]:
    """Each matrix column's part of the gap between the others' mean score and the row's; and those two."""
    encoder = refit.model.training.encoder
    own, starts = encoder.matrix(np.array([row])), encoder.matrix(others)
    parts, origins, end = np.zeros(encoder.width), [], float(refit.model.predict_scores(own).scores[0])
    for place in range(len(others)):
        start, target = (side.toarray()[0] if issparse(side) else side[0] for side in (starts[[place]], own))
        order = rng.permutation(np.flatnonzero(start != target))
        held = np.flatnonzero((start != 0) | (target != 0)) if issparse(own) else np.arange(encoder.width)
        # A long document moves several terms at a step, and they share what the step does.
        steps = min(len(order), max(1, _MOST_CELLS // max(len(held), 1)))
        step_of = np.zeros(encoder.width, np.int64)
        step_of[order] = 1 + np.arange(len(order)) * steps // max(len(order), 1)
        path = np.where(step_of[held] <= np.arange(steps + 1)[:, None], target[held], start[held])
        if issparse(own):
            dense = csr_array(path)
            path = csr_array(
                (dense.data, held[dense.indices].astype(np.int32), dense.indptr), (steps + 1, encoder.width)
            )
        scores = refit.model.predict_scores(path).scores
        parts[order] += np.diff(scores)[step_of[order] - 1] / np.bincount(step_of[order])[step_of[order]]
        origins.append(scores[0])
    return {int(column): parts[column] / len(others) for column in np.flatnonzero(parts)}, float(np.mean(origins)), end


def explanation(context: AuditContext, refit: Refit, row: int) -> Table:
    split_data, encoder = context.split_data, refit.model.training.encoder
    label, is_flagged = (
        split_data.labels[row],
        refit.model.predict_scores(encoder.matrix(np.array([row]))).predicted[0] > 0,
    )
    kind, is_other = split_data.classes[0], split_data.labels == 0
    if not is_flagged:
        kind, is_other = (split_data.classes[label], split_data.labels == label) if label else ("attack", ~is_other)
    others = next(
        filter(len, (np.flatnonzero(is_other & (split_data.parts == part)) for part in Part)), np.array([row])
    )
    others = some(others, _PATHS, context.rng())
    parts, start, end = shapley(refit, row, others, context.rng())
    by_name: dict[str, float] = {}
    for column in sorted(parts, key=lambda column: -abs(parts[column]))[: 20 * MOST_LISTED]:
        name = encoder.name(column)
        by_name[name] = by_name.get(name, 0.0) + float(parts[column])
    names = sorted(by_name, key=lambda name: -abs(by_name[name]))[:MOST_LISTED]
    has_values = isinstance(encoder, TableEncoder) and all(name in split_data.table for name in names)
    rows = [
        [
            Cell(formatting.shortened(name, 30)),
            *(Cell(_typical(split_data.table[name].gather(some_rows))) for some_rows in ([row], others) if has_values),
            Cell(f"{by_name[name]:+.3g}", by_name[name], "strong"),
            Cell("towards attack" if by_name[name] > 0 else "towards benign", tone="dim"),
        ]
        for name in names
    ]
    columns = [
        Column("column", left=True),
        *([Column("here"), Column("typical")] if has_values else []),
        Column("effect"),
    ]
    number = row - len(context.dataset) * (row >= len(context.dataset))
    note = (
        f"Approximate. The effects lead from {start:.3g}, the mean score of {len(others)} {kind} rows, "
        f"to this row's {end:.3g}."
        + (" Typical is their median, so an equal value can still have an effect." if has_values else "")
    )
    title = f"Why row {number} ({split_data.classes[label]}) was {'' if is_flagged else 'not '}flagged"
    return Table(title, [*columns, Column("", left=True, optional=1)], rows, notes=[note], name=f"why-row-{number}")


def _typical(values: pl.Series) -> str:
    if values.dtype.is_numeric():
        return formatting.number(values.cast(pl.Float64).fill_nan(None).median())  # type: ignore[arg-type]
    return formatting.shortened(str(values.mode().sort()[0]), 19)


def explain_row(job: Job, result: Result, row: int) -> Iterator[Table]:
    """`row` counts within the data that the test rows come from."""
    data = job.test_dataset or job.dataset
    if not result.features or not result.done.has_benign:
        raise InputError("Only a model with features and a benign class can say why it flagged a row.")
    if not 0 <= row < len(data):
        raise InputError(f"{data.name} has rows 0 to {len(data) - 1}, and no row {row}.")
    context = context_for(job, result)
    table = explanation(context, context.whole, row + len(job.dataset) * bool(job.test_dataset))
    yield replace(table, marks=result.marks)
