"""Training rows as a matrix, with the encoder that was fitted on them."""

from functools import cached_property
from typing import Any, Literal

import numpy as np

from baserate.engine.core.imports import import_object
from baserate.engine.core.split_data import SplitData
from baserate.engine.features.encoding import FeatureEncoder, TableEncoder
from baserate.engine.features.registry import experiment_features
from baserate.engine.features.sparse_table import MAX_DENSITY, SparseTable, density
from baserate.engine.models.trees.binning import Bins, bin_columns, bin_rows

# How a model gets its training rows. Besides "blocks", each is a property of a TrainingSet.
InputForm = Literal["blocks", "bins", "sparse_matrix", "matrix"]


def targets(labels: np.ndarray, task: str) -> np.ndarray:
    """Return what the model is trained to predict: in a binary task, every attack is class 1."""
    return np.minimum(labels, 1) if task == "binary" else labels


def encoder_for(split_data: SplitData, training: np.ndarray, scaler: str) -> FeatureEncoder:
    return import_object(experiment_features(split_data.experiment).encoder)(split_data, training, scaler)


class TrainingSet:
    """Training rows with their encoder and matrix. With `collapse`, duplicates become one weighted row.

    The encoder is fitted on the rows, unless one is given.
    """

    def __init__(
        self,
        split_data: SplitData,
        rows: np.ndarray,
        weights: np.ndarray,
        scaler: str,
        collapse: bool,
        encoder: FeatureEncoder | None = None,
    ):
        self.encoder = encoder or encoder_for(split_data, rows, scaler)
        self.unmerged_rows, self.unmerged_weights, self.unmerged_labels = rows, weights, split_data.labels[rows]
        self.rows, self.weights = split_data.collapsed(rows, weights) if collapse else (rows, weights)
        self.labels = split_data.labels[self.rows]

    @cached_property
    def matrix(self) -> Any:
        return self.encoder.matrix(self.rows)

    @cached_property
    def density(self) -> float:
        return density(self.encoder, self.rows)

    @property
    def is_mostly_zero(self) -> bool:
        return self.density < MAX_DENSITY

    @cached_property
    def sparse_table(self) -> SparseTable:
        assert isinstance(self.encoder, TableEncoder)
        return SparseTable(self.encoder, self.unmerged_rows)

    @cached_property
    def sparse_matrix(self) -> Any:
        return self.sparse_table.matrix(self.rows)

    @cached_property
    def bins(self) -> Bins:
        if self.is_mostly_zero:
            return bin_columns(self.sparse_matrix, self.labels)
        if isinstance(self.encoder, TableEncoder) and not self.has_made("matrix"):
            return bin_rows(lambda piece: self.encoder.matrix(self.rows[piece]), self.encoder.width, self.labels)
        return bin_columns(self.matrix, self.labels)

    def matrix_as(self, form: InputForm) -> Any:
        return self.sparse_matrix if form == "sparse_matrix" else self.matrix

    def has_made(self, form: InputForm) -> bool:
        return form in vars(self)
