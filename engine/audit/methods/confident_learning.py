"""Confident learning (Northcutt, Jiang and Chuang, 2021): finding training labels that are likely wrong."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import issparse
from scipy.special import softmax

from baserate.engine.audit.sampling import with_labels, with_training_rows
from baserate.engine.core.failures import Unsuitable
from baserate.engine.core.grouping import indices_by_key, unique_first_seen
from baserate.engine.core.parts import Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.core.stratify import assign_groups
from baserate.engine.models.linear.estimators import LogisticRegression
from baserate.engine.models.trees.lightgbm_model import LightGBM
from baserate.engine.pipeline.training_set import encoder_for, targets

FOLDS = 4
_MAX_BOOSTED_CLASSES = 20  # boosting grows one tree per class, so more classes get a linear model
_SUREST_FRACTION = 0.3  # of the rows that are predicted to be in a class


@dataclass(frozen=True)
class OutOfFold:
    """For each training row, its label and the class probabilities from a model that was not trained on it."""

    rows: np.ndarray
    y: np.ndarray
    proba: np.ndarray

    @property
    def suspect_rows(self) -> np.ndarray:
        return self.rows[_is_confidently_mislabelled(self.proba, self.y)]

    @property
    def disagrees(self) -> np.ndarray:
        return np.asarray(self.proba.argmax(axis=1) != self.y)

    @property
    def is_surest(self) -> np.ndarray:
        """A mask of the rows that are most surely in their predicted class, taken from each class in proportion."""
        certainty, is_surest = self.proba.max(axis=1), np.zeros(len(self.y), bool)
        for members in indices_by_key(self.proba.argmax(axis=1)):
            is_surest[members] = certainty[members] >= np.quantile(certainty[members], 1 - _SUREST_FRACTION)
        return is_surest


def find_suspect_rows(split_data: SplitData, task: str, rng: np.random.Generator) -> np.ndarray:
    """Return the training rows that out-of-fold models confidently put in another class."""
    return predict_out_of_fold(split_data, task, rng).suspect_rows


def predict_out_of_fold(split_data: SplitData, task: str, rng: np.random.Generator) -> OutOfFold:
    rows = split_data.rows(Part.TRAIN)
    classes, y = np.unique(targets(split_data.labels[rows], task), return_inverse=True)
    first, distinct_index = unique_first_seen(split_data.duplicate_ids[rows])
    X = encoder_for(split_data, rows, "none").matrix(rows[first])  # one row per set of duplicates
    is_linear = issparse(X) or len(classes) > _MAX_BOOSTED_CLASSES
    # Duplicates stay in one fold. Otherwise a model would learn a wrong label from one copy and confirm it on another.
    fold_of_row = assign_groups(y, distinct_index, np.full(FOLDS, 1 / FOLDS), rng)
    proba = np.zeros((len(rows), len(classes)))
    for fold in np.unique(fold_of_row):
        held_out = fold_of_row == fold
        # Fit on each distinct (row, label) pair once, weighted by its count. The label takes the low 16 bits.
        pairs, counts = np.unique(distinct_index[~held_out] << 16 | y[~held_out], return_counts=True)
        pair_rows, pair_labels = pairs >> 16, pairs & 0xFFFF
        if len(np.unique(pair_labels)) < 2:
            raise Unsuitable("Too few distinct training rows to cross-validate their labels.")
        model = LogisticRegression(tol=1e-3) if is_linear else LightGBM(50, num_leaves=15)
        scores = model.fit(X[pair_rows], pair_labels, counts).class_scores(X[distinct_index[held_out]])
        proba[np.ix_(held_out, model.classes_)] = softmax(scores, axis=1) if is_linear else scores
    return OutOfFold(rows, y, proba)


def _is_confidently_mislabelled(proba: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return a mask of the rows where another class reaches its threshold and is more probable than the given label.

    A class's threshold is its mean probability over the rows that are labelled with it.
    """
    label_proba = proba[np.arange(len(y)), y]
    thresholds = np.bincount(y, label_proba) / np.bincount(y)
    confident_proba = np.where(proba >= thresholds, proba, 0)
    return confident_proba.max(axis=1) > label_proba


def without_rows(split_data: SplitData, suspect_rows: np.ndarray) -> SplitData:
    """Return a copy that does not train on `suspect_rows`."""
    return with_training_rows(split_data, np.setdiff1d(split_data.rows(Part.TRAIN), suspect_rows))


def flip_labels(
    split_data: SplitData, fraction: float, task: str, rng: np.random.Generator
) -> tuple[SplitData, np.ndarray]:
    """Give a random fraction of the training rows a wrong label. Return the changed copy, and those rows."""
    training = split_data.rows(Part.TRAIN)
    rows = np.sort(rng.choice(training, round(fraction * len(training)), replace=False))
    classes = np.unique(split_data.labels[training])
    if task == "binary":  # an attack becomes benign, and a benign row becomes a random attack
        wrong = np.where(split_data.labels[rows] > 0, 0, rng.choice(classes[1:], len(rows)))
    else:
        shifts = rng.integers(1, len(classes), len(rows))
        wrong = classes[(np.searchsorted(classes, split_data.labels[rows]) + shifts) % len(classes)]
    return with_labels(split_data, rows, wrong), rows
