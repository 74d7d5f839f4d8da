"""Evasion attacks: change attack rows, under a growing budget, so that a fitted model misses them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array, issparse

from baserate.datasets.errors import join_names
from baserate.datasets.flows.formulas import Columns
from baserate.datasets.flows.versions import numeric_columns
from baserate.engine.audit.context import AuditContext
from baserate.engine.audit.methods.padding import is_cicflowmeter, padded_and_delayed
from baserate.engine.features.encoding import TableEncoder
from baserate.engine.pipeline.fitting import FittedModel
from baserate.engine.views.formatting import pluralize

PADDINGS = (0, 4, 16, 64, 256, 1_024)  # bytes per packet
STRETCHES = (1, 1.1, 1.3, 2, 4, 10)  # factors on a flow's duration
TOKEN_COUNTS = (0, 1, 2, 5, 10, 25)
_MAX_CANDIDATE_TOKENS = 100


@dataclass(frozen=True)
class EvasionResult:
    threat_model: str  # what the attacker may do, in words
    amounts: tuple[int, ...]  # at each budget, the bytes of padding or the number of tokens
    budgets: list[str]  # each budget in words
    adaptive: list[float]  # recall at each budget, against an attacker who uses the model to choose changes
    random: list[float]  # the same, against one who chooses at random


def pad_and_delay(context: AuditContext, model: FittedModel, rows: np.ndarray) -> EvasionResult | None:
    """Measure recall on `rows` as their packets are padded and delayed. Return None if no model column would change."""
    encoder = model.training.encoder
    if not isinstance(encoder, TableEncoder) or context.experiment.features != "columns":
        return None
    flows, matrix = _flow_columns(context, rows), encoder.matrix(rows)
    affected = [name for name in padded_and_delayed(flows, 1, 2) if name in encoder.spans]
    if not affected:
        return None

    def is_flagged(padding: float, stretch: float) -> np.ndarray:
        return model.predict_scores(encoder.altered(matrix, padded_and_delayed(flows, padding, stretch))).predicted > 0

    # The axes are padding, stretch and row. A budget allows every pair of amounts up to its own.
    flagged = np.array([[is_flagged(padding, stretch) for stretch in STRETCHES] for padding in PADDINGS])
    flagged_by_budget = [flagged[:budget, :budget] for budget in range(1, len(PADDINGS) + 1)]
    if is_cicflowmeter(flows):
        effect = "sizes, times and rates move together"
    else:
        effect = f"by their names, {join_names(affected, 6)} move"
    pairs = zip(PADDINGS, STRETCHES, strict=True)
    return EvasionResult(
        threat_model=f"The attacker may pad each packet it sends and stretch its flows in time; {effect}. "
        "The adaptive one has the model, and tries every pair of the amounts listed on each flow.",
        amounts=PADDINGS,
        budgets=[f"{padding:,} bytes a packet and {stretch:g}x the time" for padding, stretch in pairs],
        adaptive=[float(attempts.all(axis=(0, 1)).mean()) for attempts in flagged_by_budget],
        random=[float(attempts.mean()) for attempts in flagged_by_budget],
    )


def _flow_columns(context: AuditContext, rows: np.ndarray) -> Columns:
    """Return the numeric features of these test rows, even dropped ones: they determine how the others change."""
    test_dataset = context.split_data.datasets[-1]
    offset = len(context.split_data.labels) - len(test_dataset)
    flows = numeric_columns(test_dataset.table[test_dataset.columns("feature")][rows - offset])
    if is_cicflowmeter(flows):
        return flows
    # Other columns are recognised by name, and a 0/1 column such as has_length is not a size.
    flags = [name for name in flows if test_dataset.table[name].cast(pl.Float64).is_in([0.0, 1.0]).all()]
    return {name: values for name, values in flows.items() if name not in flags}


@dataclass(frozen=True)
class _Tokens:
    """The matrix columns that an attacker can switch on: sparse terms, or 0/1 features."""

    columns: np.ndarray
    present_values: np.ndarray  # for each column, the encoded value that means "present"

    def added_to(self, matrix: Any, chosen: np.ndarray) -> Any:
        """Return a copy of `matrix` with tokens added. `chosen[i]` holds row i's tokens, as indices into `columns`."""
        rows, tokens = np.repeat(np.arange(len(chosen)), chosen.shape[1]), chosen.ravel()
        if issparse(matrix):
            cells = rows.astype(np.int32), self.columns[tokens].astype(np.int32)
            additions = csr_array((self.present_values[tokens], cells), matrix.shape).minimum(1)
            return csr_array(matrix.maximum(additions))
        changed = matrix.copy()
        changed[rows, self.columns[tokens]] = self.present_values[tokens]
        return changed


def add_tokens(context: AuditContext, model: FittedModel, rows: np.ndarray) -> EvasionResult | None:
    """Measure recall on `rows` as tokens are added to them. Return None if the features are not tokens."""
    tokens = _find_tokens(context, model)
    if tokens is None:
        return None
    matrix = model.training.encoder.matrix(rows)

    def flagged_by_budget(chosen: np.ndarray) -> np.ndarray:
        matrices = (tokens.added_to(matrix, chosen[:, :count]) for count in TOKEN_COUNTS)
        return np.array([model.predict_scores(changed).predicted > 0 for changed in matrices])

    best, method = _most_benign_tokens(model, tokens, matrix)
    values = matrix[:, tokens.columns[best]]
    is_present = (values.toarray() if issparse(values) else values) == tokens.present_values[best]
    # Tokens that a row already has go last, so that they use none of its budget.
    adaptive = flagged_by_budget(best[np.argsort(is_present, axis=1, kind="stable")])
    random = flagged_by_budget(context.rng().integers(len(tokens.columns), size=(len(rows), TOKEN_COUNTS[-1])))
    return EvasionResult(
        threat_model=f"The attacker may add tokens, and remove none. The adaptive one {method}.",
        amounts=TOKEN_COUNTS,
        budgets=[pluralize(count, "added token") for count in TOKEN_COUNTS],
        adaptive=np.logical_and.accumulate(adaptive).mean(axis=1).tolist(),  # it stops adding once a row evades
        random=random.mean(axis=1).tolist(),
    )


def _most_benign_tokens(model: FittedModel, tokens: _Tokens, matrix: Any) -> tuple[np.ndarray, str]:
    """Return the tokens that lower the score most, best first, and a phrase for how the attacker finds them."""
    training, coef = model.training, getattr(model.estimator, "coef_", np.zeros((0, 0)))
    if len(coef) == 1:  # a binary linear model
        ranges = 1 if issparse(matrix) else np.ptp(training.matrix[:, tokens.columns], axis=0)
        return np.argsort(coef[0, tokens.columns] * ranges, kind="stable")[:_MAX_CANDIDATE_TOKENS], "reads the weights"
    is_attack = training.labels > 0
    # For each column, its mean over attack rows less its mean over benign rows.
    mean_gap = np.where(is_attack, 1 / max(is_attack.sum(), 1), -1 / (~is_attack).sum()) @ training.matrix
    candidates = np.argsort(mean_gap[tokens.columns], kind="stable")[:_MAX_CANDIDATE_TOKENS]
    mean_scores = [
        model.predict_scores(tokens.added_to(matrix, np.full((matrix.shape[0], 1), token))).scores.mean()
        for token in candidates
    ]
    return candidates[np.argsort(mean_scores, kind="stable")], "asks the model about each token"


def _find_tokens(context: AuditContext, model: FittedModel) -> _Tokens | None:
    """Return all sparse terms, or the 0/1 columns of a table in which they are the majority. Otherwise None."""
    encoder = model.training.encoder
    if context.features.is_sparse:
        return _Tokens(np.arange(encoder.width), np.ones(encoder.width))
    if not isinstance(encoder, TableEncoder) or context.experiment.features != "columns":
        return None
    numeric = numeric_columns(context.split_data.table[model.training.rows])
    flags = [name for name, values in numeric.items() if np.isin(values[~np.isnan(values)], (0, 1)).all()]
    if 2 * len(flags) <= context.split_data.table.width:
        return None
    columns = np.array([encoder.spans[name].start for name in flags])
    all_present = encoder.altered(np.zeros((1, encoder.width)), dict.fromkeys(flags, np.ones(1)))
    return _Tokens(columns, all_present[0, columns])
