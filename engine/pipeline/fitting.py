"""Fitting one estimator on some rows of a split, and scoring others with it."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from baserate.datasets.common.params import Value
from baserate.datasets.errors import InputError
from baserate.engine.core.grouping import unique_first_seen
from baserate.engine.core.imports import import_object
from baserate.engine.core.parallel import blocks, portion, report
from baserate.engine.features.encoding import TableEncoder
from baserate.engine.features.sparse_table import SparseTable
from baserate.engine.models.base import margins_per_class
from baserate.engine.models.linear.kernel_svm import KernelSVM
from baserate.engine.models.trees.binned_classifier import BinnedClassifier
from baserate.engine.pipeline.external.building import build_external
from baserate.engine.pipeline.imbalance import balanced, resamples
from baserate.engine.pipeline.job import Job
from baserate.engine.pipeline.training_set import InputForm, TrainingSet, targets
from baserate.engine.results.result import ScoreKind

BLOCK_ROWS = 1 << 16
BLOCK_CELLS = 1 << 23  # of a block's features, and of its scores for every class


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
    sparse_table: SparseTable | None = None  # if the estimator was fitted on its rows
    calibrated: Callable[[ModelOutput], ModelOutput] | None = None  # turns its scores into probabilities
    notes: tuple[str, ...] = ()

    @property
    def score_kind(self) -> ScoreKind:
        if self.calibrated:
            return "probability"
        if _uses_margins(self.estimator, self.classes):
            is_log_odds = getattr(self.estimator, "gives_log_odds", False) and len(self.classes) == 2
            return "log-odds" if is_log_odds else "other"
        return "probability" if hasattr(self.estimator, "predict_proba") else "other"

    @cached_property
    def size(self) -> int | None:
        """The size in bytes when pickled, or None if it cannot be."""
        try:
            return len(pickle.dumps(self.estimator.estimator if self.is_external else self.estimator))
        except pickle.PicklingError, TypeError, AttributeError:
            return None

    def encode(self, rows: np.ndarray) -> Any:
        """Return these rows of the split in the form that the estimator was fitted on."""
        return (self.sparse_table or self.training.encoder).matrix(rows)

    def predict_scores(self, matrix: Any) -> ModelOutput:
        """Score a matrix from `encode`, or from the training set's encoder."""
        if self.sparse_table and isinstance(matrix, np.ndarray):
            matrix = self.sparse_table.from_dense(matrix)
        output = predict_scores(self.estimator, self.classes, matrix, is_external=self.is_external)
        return self.calibrated(output) if self.calibrated else output

    def predict_rows(self, rows: np.ndarray, duplicate_ids: np.ndarray) -> ModelOutput:
        """Score these rows of the split. Duplicates are scored once."""
        first, inverse = unique_first_seen(duplicate_ids[rows])
        outputs = []
        is_dense = isinstance(self.training.encoder, TableEncoder) and not self.sparse_table
        width = max(len(self.classes), self.training.encoder.width if is_dense else 0)
        for block in blocks(len(first), min(BLOCK_ROWS, BLOCK_CELLS // width)):
            with portion("scoring", block.start / len(first), block.stop / len(first)):
                outputs.append(self.predict_scores(self.encode(rows[first[block]])))
        return ModelOutput(
            scores=np.concatenate([output.scores for output in outputs])[inverse],
            predicted=np.concatenate([output.predicted for output in outputs])[inverse],
            top_attack=np.concatenate([output.top_attack for output in outputs])[inverse],
        )


def build(job: Job, params: dict[str, Value]) -> Any:
    """Return the job's estimator, seeded and not yet fitted."""
    if job.model.is_external:
        return build_external(job.experiment, params)
    try:
        estimator = import_object(job.model.estimator)(**params)
    except ImportError as error:  # an optional library is missing
        raise InputError(f"Cannot make {job.model.estimator}: {error}") from error
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=job.experiment.fit_seed % 2**31)
    return estimator


def input_form(job: Job, estimator: Any, training: TrainingSet) -> InputForm:
    """Choose the form in which the estimator gets its training rows."""
    if hasattr(estimator, "fit_blocks"):
        return "blocks"
    if resamples(_imbalance(job), _takes_weights(job, estimator)):
        return "matrix"
    is_binned = isinstance(estimator, BinnedClassifier) and not job.is_sparse
    if is_binned and estimator.uses_bins(targets(training.labels, job.experiment.task)):
        return "bins"
    return "sparse_matrix" if job.model.takes_sparse_tables and training.is_mostly_zero else "matrix"


def _imbalance(job: Job) -> str | None:
    return None if job.model.is_detector else job.experiment.imbalance


def _takes_weights(job: Job, estimator: Any) -> bool:
    return estimator.takes_weights if job.model.is_external else has_fit_parameter(estimator, "sample_weight")


def fit(job: Job, estimator: Any, training: TrainingSet) -> FittedModel:
    """Fit the estimator, after balancing the classes if the job asks for that."""
    experiment, is_external, form = job.experiment, job.model.is_external, input_form(job, estimator, training)
    if form == "blocks":
        pieces = (training.rows[block] for block in blocks(len(training.rows), BLOCK_ROWS))
        estimator.fit_blocks(map(training.encoder.matrix, pieces), len(training.rows))
        return FittedModel(estimator, training, np.arange(2), is_external)
    takes_weights = _takes_weights(job, estimator)
    data = balanced(training, experiment.task, _imbalance(job), experiment.fit_seed, takes_weights)
    report("fitting")
    sparse_table = training.sparse_table if form != "matrix" and training.is_mostly_zero else None
    extras: dict[str, Any] = {"encoder": training.encoder} if is_external else {}
    notes = [data.note] if data.note else []
    if sparse_table and isinstance(estimator, KernelSVM):
        extras["origin"] = sparse_table.origin
    if (data.weights != 1).any():
        if takes_weights:
            extras["sample_weight"] = data.weights
        elif is_external:
            notes.append("This estimator takes no weights, so the sample was not weighted back.")
    if form == "bins":
        estimator.fit_bins(training.bins, data.y, data.weights)
    else:
        estimator.fit(training.matrix_as(form) if data.X is None else data.X, data.y, **extras)
    classes = np.arange(2) if job.model.is_detector else np.flatnonzero(np.bincount(data.y))
    return FittedModel(estimator, training, classes, is_external, sparse_table, notes=tuple(notes))


def _uses_margins(estimator: Any, classes: np.ndarray) -> bool:
    """With two classes, margins are preferred, since probabilities round to 1 where low FPRs are decided."""
    return hasattr(estimator, "decision_function") and (len(classes) == 2 or not hasattr(estimator, "predict_proba"))


def predict_scores(estimator: Any, classes: np.ndarray, X: Any, *, is_external: bool) -> ModelOutput:
    """Score the rows of a matrix. `classes` are those that the estimator was fitted on, in order."""
    is_proba = hasattr(estimator, "predict_proba")
    if _uses_margins(estimator, classes):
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
    return ModelOutput(output.scores, estimator.predict(X).astype(np.int16), output.top_attack)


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
