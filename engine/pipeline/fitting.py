"""Fitting one estimator on some rows of a split, and scoring others with it."""

import pickle
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from baserate.datasets.common.params import Value
from baserate.datasets.errors import InputError
from baserate.engine.core.grouping import unique_first_seen
from baserate.engine.core.imports import import_object
from baserate.engine.core.parallel import blocks, report
from baserate.engine.core.split_data import SplitData
from baserate.engine.features.encoding import FeatureEncoder
from baserate.engine.features.registry import experiment_features
from baserate.engine.models.base import margins_per_class
from baserate.engine.models.registry import Model
from baserate.engine.models.trees.binning import Bins, bin_columns
from baserate.engine.models.trees.estimators import TreeModel
from baserate.engine.pipeline.external_models import import_estimator

_BLOCK_ROWS = 1 << 16


def encoder_for(split_data: SplitData, training: np.ndarray, scaler: str) -> FeatureEncoder:
    return import_object(experiment_features(split_data.experiment).encoder)(split_data, training, scaler)


class TrainingSet:
    """Training rows with their encoder and matrix. With `collapse`, duplicates become one weighted row."""

    def __init__(self, split_data: SplitData, rows: np.ndarray, weights: np.ndarray, scaler: str, collapse: bool):
        self.encoder = encoder_for(split_data, rows, scaler)
        self.rows, self.weights = split_data.collapsed(rows, weights) if collapse else (rows, weights)
        self.labels = split_data.labels[self.rows]

    @cached_property
    def matrix(self) -> Any:
        return self.encoder.matrix(self.rows)

    @property
    def has_matrix(self) -> bool:
        return "matrix" in vars(self)

    @cached_property
    def bins(self) -> Bins:
        return bin_columns(self.matrix, self.labels)


@dataclass(frozen=True)
class ModelOutput:
    scores: np.ndarray  # higher for a likelier attack
    predicted: np.ndarray  # the model's own decision
    top_attack: np.ndarray  # the likeliest class other than benign


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A fitted estimator. It lives only in the process that fitted it, and is never stored."""

    estimator: Any
    training: TrainingSet
    classes: np.ndarray  # those that it was fitted on, in order
    is_external: bool

    @cached_property
    def size(self) -> int | None:
        """The size in bytes when pickled, or None if it cannot be."""
        try:
            return len(pickle.dumps(self.estimator))
        except (pickle.PicklingError, TypeError, AttributeError):
            return None

    def predict_scores(self, matrix: Any) -> ModelOutput:
        return predict_scores(self.estimator, self.classes, matrix, is_external=self.is_external)

    def predict_rows(self, rows: np.ndarray, duplicate_ids: np.ndarray) -> ModelOutput:
        """Score these rows of the split. Duplicates are scored once."""
        first, inverse = unique_first_seen(duplicate_ids[rows])
        outputs = []
        for block in blocks(len(first), _BLOCK_ROWS):
            report("scoring", block.start / len(first))
            outputs.append(self.predict_scores(self.training.encoder.matrix(rows[first[block]])))
        return ModelOutput(
            scores=np.concatenate([output.scores for output in outputs])[inverse],
            predicted=np.concatenate([output.predicted for output in outputs])[inverse],
            top_attack=np.concatenate([output.top_attack for output in outputs])[inverse],
        )


def targets(labels: np.ndarray, task: str) -> np.ndarray:
    """Return what the model is trained to predict: in a binary task, every attack is class 1."""
    return np.minimum(labels, 1) if task == "binary" else labels


def build(model: Model, params: dict[str, Value], seed: int) -> Any:
    load_class = import_estimator if model.is_external else import_object
    try:
        estimator = load_class(model.estimator)(**params)
    except (ImportError, AttributeError, TypeError) as error:
        raise InputError(f"Cannot make {model.estimator}: {error}") from error
    if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        raise InputError(f"{model.estimator} is not a classifier: it lacks fit or predict.")
    if "random_state" not in params and "random_state" in getattr(estimator, "get_params", dict)():
        estimator.set_params(random_state=seed % 2**31)
    return estimator


def learns_in_blocks(estimator: Any) -> bool:
    return hasattr(estimator, "fit_blocks")


def fit(estimator: Any, training: TrainingSet, task: str) -> Any:
    if learns_in_blocks(estimator):
        pieces = (training.rows[block] for block in blocks(len(training.rows), _BLOCK_ROWS))
        return estimator.fit_blocks(map(training.encoder.matrix, pieces), len(training.rows))
    extras: dict[str, Any] = {"bins": training.bins} if isinstance(estimator, TreeModel) else {}
    if (training.weights != 1).any() and has_fit_parameter(estimator, "sample_weight"):
        extras["sample_weight"] = training.weights
    estimator.fit(training.matrix, targets(training.labels, task).astype(np.int64), **extras)
    return estimator


def predict_scores(estimator: Any, classes: np.ndarray, X: Any, *, is_external: bool) -> ModelOutput:
    """Score the rows of a matrix. `classes` are those that the estimator was fitted on, in order."""
    is_proba = hasattr(estimator, "predict_proba")
    if hasattr(estimator, "decision_function") and (len(classes) == 2 or not is_proba):
        class_scores, is_proba = margins_per_class(np.asarray(estimator.decision_function(X), np.float64)), False
    elif is_proba:
        class_scores = np.asarray(estimator.predict_proba(X), np.float64)
    else:
        class_scores, is_proba = (np.asarray(estimator.predict(X))[:, None] == classes).astype(np.float64), True
    if class_scores.shape != (X.shape[0], len(classes)) or np.isnan(class_scores).any():
        raise ValueError("The model did not give one valid score for every row and class.")
    output = read_class_scores(class_scores, classes, is_proba)
    if not is_external:
        return output
    predicted = np.asarray(estimator.predict(X)).ravel()
    if len(predicted) != X.shape[0] or not np.isin(predicted, classes).all():
        raise InputError("The model predicts values that are not classes. Is it a classifier?")
    return ModelOutput(output.scores, predicted.astype(np.int16), output.top_attack)


def read_class_scores(class_scores: np.ndarray, classes: np.ndarray, is_proba: bool) -> ModelOutput:
    """Reduce a score for each class, as probabilities or margins, to one attack score and a decision."""
    attacks = class_scores[:, 1:] if classes[0] == 0 else class_scores
    if classes[0] != 0:  # no benign row was trained on, so everything is an attack
        scores = np.ones(len(class_scores))
    elif is_proba:
        scores = attacks.sum(axis=1)  # 1 - P(benign), without the rounding near 0
    else:
        scores = attacks.max(axis=1) - class_scores[:, 0]
    top_attack = classes[-attacks.shape[1] :][attacks.argmax(axis=1)]
    return ModelOutput(scores, classes[class_scores.argmax(axis=1)].astype(np.int16), top_attack.astype(np.int16))
