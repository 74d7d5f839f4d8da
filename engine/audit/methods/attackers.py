"""Attackers who change their own rows to slip past a fitted model, under a growing budget."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array, issparse

from baserate.datasets.errors import join_names
from baserate.engine.audit.context import AuditContext
from baserate.engine.audit.methods.padding import Columns, is_cicflowmeter, numbers_of, padded_and_delayed
from baserate.engine.features.encoding import TableEncoder
from baserate.engine.pipeline.fitting import FittedModel
from baserate.engine.views.formatting import counted

PADDINGS, STRETCHES = (0, 4, 16, 64, 256, 1_024), (1, 1.1, 1.3, 2, 4, 10)
TOKENS = (0, 1, 2, 5, 10, 25)
_CANDIDATES = 100


@dataclass(frozen=True)
class Attack:
    powers: str
    budgets: list[str]
    adaptive: list[float]  # recall at each budget
    random: list[float]


def pad_and_delay(context: AuditContext, model: FittedModel, rows: np.ndarray) -> Attack | None:
    encoder = model.training.encoder
    if not isinstance(encoder, TableEncoder) or context.experiment.features != "columns":
        return None
    flows, matrix = _measurements(context, rows), encoder.matrix(rows)
    if not (moved := [name for name in padded_and_delayed(flows, 1, 2) if name in encoder.spans]):
        return None

    def is_caught(padding: float, stretch: float) -> np.ndarray:
        return model.predict_scores(encoder.altered(matrix, padded_and_delayed(flows, padding, stretch))).predicted > 0

    tp = np.array([[is_caught(padding, stretch) for stretch in STRETCHES] for padding in PADDINGS])
    allowed = [tp[:budget, :budget] for budget in range(1, len(PADDINGS) + 1)]
    how = f"by their names, {join_names(moved, 6)} move"
    if is_cicflowmeter(flows):
        how = "sizes, times and rates move together"
    amounts = zip(PADDINGS, STRETCHES, strict=True)
    return Attack(
        f"The attacker may pad each packet it sends and stretch its flows in time; {how}. "
        "The adaptive one has the model, and tries every pair of the amounts listed on each flow.",
        [f"{padding:,} bytes a packet and {stretch:g}x the time" for padding, stretch in amounts],
        [float(each.all(axis=(0, 1)).mean()) for each in allowed],
        [float(each.mean()) for each in allowed],
    )


def _measurements(context: AuditContext, rows: np.ndarray) -> Columns:
    """Columns that the model is not given still say how those that it is given move."""
    data = context.split_data.datasets[-1]
    flows = numbers_of(data.table[data.columns("feature")][rows - (len(context.split_data.labels) - len(data))])
    if is_cicflowmeter(flows):
        return flows
    # A name such as has_length may only be a flag.
    flags = [name for name in flows if data.table[name].cast(pl.Float64).is_in([0.0, 1.0]).all()]
    return {name: values for name, values in flows.items() if name not in flags}


@dataclass(frozen=True)
class _Tokens:
    """The matrix's columns that say whether something occurs, and the value by which each says yes."""

    columns: np.ndarray
    present: np.ndarray

    def added(self, matrix: Any, places: np.ndarray) -> Any:
        """`places` names, for each row, some of these tokens."""
        row, place = np.repeat(np.arange(len(places)), places.shape[1]), places.ravel()
        if issparse(matrix):
            cells = row.astype(np.int32), self.columns[place].astype(np.int32)
            return csr_array(matrix.maximum(csr_array((self.present[place], cells), matrix.shape).minimum(1)))
        changed = matrix.copy()
        changed[row, self.columns[place]] = self.present[place]
        return changed


def add_tokens(context: AuditContext, model: FittedModel, rows: np.ndarray) -> Attack | None:
    if not (tokens := _tokens(context, model)):
        return None
    matrix = model.training.encoder.matrix(rows)
    best, knowledge = _most_benign(model, tokens, matrix)
    held = matrix[:, tokens.columns[best]]
    has = (held.toarray() if issparse(held) else held) == tokens.present[best]
    chosen = best[np.argsort(has, axis=1, kind="stable")]  # what a row already has costs nothing
    drawn = context.rng().integers(len(tokens.columns), size=(len(rows), TOKENS[-1]))
    adaptive, random = (
        np.array([model.predict_scores(tokens.added(matrix, places[:, :count])).predicted > 0 for count in TOKENS])
        for places in (chosen, drawn)
    )
    return Attack(
        f"The attacker may add tokens, and remove none. The adaptive one {knowledge}.",
        [counted(count, "added token") for count in TOKENS],
        np.logical_and.accumulate(adaptive).mean(axis=1).tolist(),
        random.mean(axis=1).tolist(),
    )


def _most_benign(model: FittedModel, tokens: _Tokens, matrix: Any) -> tuple[np.ndarray, str]:
    """The tokens that lower the score most, and how the attacker finds them."""
    training, coef = model.training, getattr(model.estimator, "coef_", np.zeros((0, 0)))
    if len(coef) == 1:
        steps = 1 if issparse(matrix) else np.ptp(training.matrix[:, tokens.columns], axis=0)
        return np.argsort(coef[0, tokens.columns] * steps, kind="stable")[:_CANDIDATES], "reads the weights"
    is_attack = training.labels > 0
    lean = np.where(is_attack, 1 / max(is_attack.sum(), 1), -1 / (~is_attack).sum()) @ training.matrix
    likely = np.argsort(lean[tokens.columns], kind="stable")[:_CANDIDATES]
    scores = [
        model.predict_scores(tokens.added(matrix, np.full((matrix.shape[0], 1), each))).scores.mean() for each in likely
    ]
    return likely[np.argsort(scores, kind="stable")], "asks the model about each token"


def _tokens(context: AuditContext, model: FittedModel) -> _Tokens | None:
    encoder = model.training.encoder
    if context.features.is_sparse:
        return _Tokens(np.arange(encoder.width), np.ones(encoder.width))
    if not isinstance(encoder, TableEncoder) or context.experiment.features != "columns":
        return None
    numbers = numbers_of(context.split_data.table[model.training.rows])
    flags = [name for name, values in numbers.items() if np.isin(values[~np.isnan(values)], (0, 1)).all()]
    if 2 * len(flags) <= context.split_data.table.width:
        return None
    columns = np.array([encoder.spans[name].start for name in flags])
    return _Tokens(columns, encoder.altered(np.zeros((1, encoder.width)), dict.fromkeys(flags, np.ones(1)))[0, columns])
