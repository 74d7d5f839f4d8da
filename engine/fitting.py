"""Fitting one estimator on some rows of a trial, and asking it about others."""

import pickle
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from baserate.datasets.common.params import Value
from baserate.datasets.errors import InputError
from baserate.engine.effort import blocks, report
from baserate.engine.features.encoding import Encoding
from baserate.engine.features.registry import FEATURES
from baserate.engine.groups import distinct
from baserate.engine.imports import named
from baserate.engine.models.base import per_class
from baserate.engine.models.binning import Bins, bin_columns
from baserate.engine.models.registry import Model
from baserate.engine.models.trees import TreeModel
from baserate.engine.trial import Trial

_PREDICTED_AT_ONCE = 1 << 16


def encoder_for(trial: Trial, training: np.ndarray, scaler: str) -> Encoding:
    return named(FEATURES[trial.experiment.features or ""].encoder)(trial, training, scaler)


class TrainingSet:
    """Training rows as a model takes them. Models that share a scaler share one of these."""

    def __init__(self, trial: Trial, rows: np.ndarray, weights: np.ndarray, scaler: str, collapse: bool):
        self.encoder = encoder_for(trial, rows, scaler)
        self.rows, self.weights = trial.collapsed(rows, weights) if collapse else (rows, weights)
        self.labels = trial.labels[self.rows]

    @cached_property
    def matrix(self) -> Any:
        return self.encoder.matrix(self.rows)

    @cached_property
    def bins(self) -> Bins:
        return bin_columns(self.matrix, self.labels)


@dataclass(frozen=True)
class Verdicts:
    scores: np.ndarray
    predicted: np.ndarray
    suspected: np.ndarray


@dataclass(frozen=True, eq=False)
class Fitted:
    """A model for as long as a worker holds it. It is never stored."""

    estimator: Any
    training: TrainingSet
    classes: np.ndarray  # those that it was fitted on, in order
    is_own: bool

    @cached_property
    def size(self) -> int | None:
        """Bytes, as it would be saved."""
        try:
            return len(pickle.dumps(self.estimator))
        except (pickle.PicklingError, TypeError, AttributeError):
            return None

    def judge(self, matrix: Any) -> Verdicts:
        return judge(self.estimator, self.classes, matrix, is_own=self.is_own)

    def judge_rows(self, rows: np.ndarray, twins: np.ndarray) -> Verdicts:
        """Asks once for each set of equal rows."""
        first, place = distinct(twins[rows])
        pieces = []
        for block in blocks(len(first), _PREDICTED_AT_ONCE):
            report("scoring", block.start / len(first))
            pieces.append(vars(self.judge(self.training.encoder.matrix(rows[first[block]]))).values())
        return Verdicts(*(np.concatenate(arrays)[place] for arrays in zip(*pieces, strict=True)))


def targets(labels: np.ndarray, task: str) -> np.ndarray:
    return np.minimum(labels, 1) if task == "binary" else labels


def build(model: Model, params: dict[str, Value], seed: int) -> Any:
    if model.is_own and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that nothing there can stand in for a library
    try:
        estimator = named(model.estimator)(**params)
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
        pieces = (training.rows[block] for block in blocks(len(training.rows), _PREDICTED_AT_ONCE))
        return estimator.fit_blocks(map(training.encoder.matrix, pieces), len(training.rows))
    extras: dict[str, Any] = {"bins": training.bins} if isinstance(estimator, TreeModel) else {}
    if (training.weights != 1).any() and has_fit_parameter(estimator, "sample_weight"):
        extras["sample_weight"] = training.weights
    estimator.fit(training.matrix, targets(training.labels, task).astype(np.int64), **extras)
    return estimator


def judge(estimator: Any, classes: np.ndarray, X: Any, *, is_own: bool) -> Verdicts:
    """`classes` are those that the estimator was fitted on, in order."""
    has_shares = hasattr(estimator, "predict_proba")
    if hasattr(estimator, "decision_function") and (len(classes) == 2 or not has_shares):
        evidence, has_shares = per_class(np.asarray(estimator.decision_function(X), np.float64)), False
    elif has_shares:
        evidence = np.asarray(estimator.predict_proba(X), np.float64)
    else:
        evidence, has_shares = (np.asarray(estimator.predict(X))[:, None] == classes).astype(np.float64), True
    if evidence.shape != (X.shape[0], len(classes)) or np.isnan(evidence).any():
        raise ValueError("The model did not give one valid score for every row and class.")
    verdicts = read_evidence(evidence, classes, has_shares)
    if not is_own:
        return verdicts
    predicted = np.asarray(estimator.predict(X)).ravel()
    if len(predicted) != X.shape[0] or not np.isin(predicted, classes).all():
        raise InputError("The model predicts values that are not classes. Is it a classifier?")
    return Verdicts(verdicts.scores, predicted.astype(np.int16), verdicts.suspected)


def read_evidence(evidence: np.ndarray, classes: np.ndarray, has_shares: bool) -> Verdicts:
    attacks = evidence[:, 1:] if classes[0] == 0 else evidence
    if classes[0] != 0:  # no benign row was trained on, so everything is an attack
        scores = np.ones(len(evidence))
    elif has_shares:
        scores = attacks.sum(axis=1)  # 1 - P(benign), without the rounding near 0
    else:
        scores = attacks.max(axis=1) - evidence[:, 0]
    suspected = classes[-attacks.shape[1] :][attacks.argmax(axis=1)]
    return Verdicts(scores, classes[evidence.argmax(axis=1)].astype(np.int16), suspected.astype(np.int16))
