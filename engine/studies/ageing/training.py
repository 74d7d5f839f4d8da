"""Fitting one model again and again, on training rows that grow."""

import numpy as np
import polars as pl

from baserate.engine.core.split_data import SplitData
from baserate.engine.features.encoding import FeatureEncoder, columns
from baserate.engine.features.sparse_table import SparseTable
from baserate.engine.pipeline.fitting import FittedModel, build, fit, input_form
from baserate.engine.pipeline.job import Job
from baserate.engine.pipeline.memory import check_memory
from baserate.engine.pipeline.training_set import TrainingSet, encoder_for


class Refitter:
    """Fits a job's model on given rows. A linear model starts from its last solution, and reaches the same optimum."""

    def __init__(self, job: Job, split_data: SplitData, encoder: FeatureEncoder | None) -> None:
        self._job, self._split_data, self._encoder = job, split_data, encoder
        self._estimator = build(job, dict(job.experiment.params))
        if "warm_start" in self._estimator.get_params():
            self._estimator.set_params(warm_start=True)

    def __call__(self, rows: np.ndarray) -> FittedModel:
        job = self._job
        training = TrainingSet(
            self._split_data, rows, np.ones(len(rows)), job.scaler, job.model.merges_duplicates, self._encoder
        )
        if self._encoder is None:
            check_memory(job, training, input_form(job, self._estimator, training))
        return fit(job, self._estimator, training)


def lasting_encoder(job: Job, split_data: SplitData) -> FeatureEncoder | None:
    """Return a sparse encoder for every fit, or None if each fit needs its own, such as for a scaler.

    Sparse features say only whether a term occurs. One that no training row has gets no weight, so a vocabulary of all
    rows tells the model nothing about later ones.
    """
    all_rows = np.arange(len(split_data.labels))
    if job.is_sparse:
        return encoder_for(split_data, all_rows, job.scaler)
    if job.model.accepts_sparse and job.scaler == "none" and has_only_flags(split_data.table):
        return SparseTable(columns(split_data, all_rows, job.scaler), all_rows)
    return None


def has_only_flags(table: pl.DataFrame) -> bool:
    """Whether every column holds only 0 and 1."""

    def is_flag(values: np.ndarray) -> bool:
        return bool(((values == 0) | (values == 1)).all())

    return all(column.dtype.is_numeric() and is_flag(column.to_numpy()) for column in table)
