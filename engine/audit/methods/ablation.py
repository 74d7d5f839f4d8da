"""Refitting the audited model without some of its features."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from baserate.engine.audit.context import AuditContext
from baserate.engine.core.split_data import SplitData
from baserate.engine.features.encoding import FeatureEncoder
from baserate.engine.results.evaluation import Evaluation


class _MaskedEncoder:
    """Wraps an encoder, and sets some of its columns to zero."""

    def __init__(self, encoder: FeatureEncoder, masked: np.ndarray) -> None:
        self.width, self.name, self._encoder = encoder.width, encoder.name, encoder
        self._is_kept = ~np.isin(np.arange(encoder.width), masked)

    def matrix(self, rows: np.ndarray) -> Any:
        matrix = self._encoder.matrix(rows) * self._is_kept
        return matrix.tocsr() if issparse(matrix) else matrix


def refit_without(context: AuditContext, sample: SplitData, names: Collection[str]) -> Evaluation:
    """Refit on `sample` without these features, which may be columns of its table or derived ones such as terms."""
    if all(name in sample.table for name in names):
        if context.job.model.is_external:  # a Pipeline may ask for the columns by name, so they are made constant
            first_row = np.zeros(len(sample.table), np.int64)
            table = sample.table.with_columns(sample.table[name].gather(first_row) for name in names)
        else:
            table = sample.table[[name for name in sample.table.columns if name not in names]]
        return context.refit(replace(sample, table=table)).evaluation
    training, names = context.training_set(sample), set(names)
    encoder = training.encoder
    masked = [index for index in range(encoder.width) if encoder.name(index) in names]
    training.encoder = _MaskedEncoder(encoder, np.array(masked))
    return context.refit(sample, training=training).evaluation
