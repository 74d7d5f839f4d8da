"""Confident learning (Northcutt, Jiang and Chuang, 2021): finding training labels that are likely wrong."""

import numpy as np
from scipy.sparse import issparse
from scipy.special import softmax

from baserate.engine.audit.bench import relabelled, trained_on
from baserate.engine.core.failures import Unsuitable
from baserate.engine.fitting import encoder_for, targets
from baserate.engine.groups import distinct
from baserate.engine.models.boosting import LightGBM
from baserate.engine.models.linear import LogisticRegression
from baserate.engine.result import Part
from baserate.engine.splits import deal_groups
from baserate.engine.trial import Trial

FOLDS = 4
_FEW_CLASSES = 20  # boosting grows a tree a class


def suspects(trial: Trial, task: str, rng: np.random.Generator) -> np.ndarray:
    """The training rows that out-of-fold models confidently put in another class."""
    rows = trial.rows(Part.TRAIN)
    classes, y = np.unique(targets(trial.labels[rows], task), return_inverse=True)
    first, twin = distinct(trial.twins[rows])
    X = encoder_for(trial, rows, "none").matrix(rows[first])
    # Equal rows stay in one fold, or a wrong label would vouch for its own copies.
    fold_of = deal_groups(y, twin, np.full(FOLDS, 1 / FOLDS), rng)
    shares = np.zeros((len(rows), len(classes)))
    for held in filter(np.any, (fold_of == fold for fold in range(FOLDS))):
        pairs, counts = np.unique(twin[~held] << 16 | y[~held], return_counts=True)
        if len(np.unique(pairs & 0xFFFF)) < 2:
            raise Unsuitable("Too few distinct training rows to judge their labels in folds.")
        is_linear = issparse(X) or len(classes) > _FEW_CLASSES
        model = LogisticRegression(tol=1e-3) if is_linear else LightGBM(50, num_leaves=15)
        evidence = model.fit(X[pairs >> 16], pairs & 0xFFFF, counts).evidence(X[twin[held]])
        shares[np.ix_(held, model.classes_)] = softmax(evidence, axis=1) if is_linear else evidence
    return rows[confidently_other(shares, y)]


def confidently_other(shares: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A class claims a row whose share reaches the mean share of the class's own rows."""
    own = shares[np.arange(len(y)), y]
    claims = np.where(shares >= np.bincount(y, own) / np.bincount(y), shares, 0)
    return claims.max(axis=1) > own


def cleansed(trial: Trial, doubtful: np.ndarray) -> Trial:
    return trained_on(trial, np.setdiff1d(trial.rows(Part.TRAIN), doubtful))


def flipped(trial: Trial, share: float, task: str, rng: np.random.Generator) -> tuple[Trial, np.ndarray]:
    """The trial with that share of its training labels made wrong, and the rows that were."""
    training = trial.rows(Part.TRAIN)
    rows = np.sort(rng.choice(training, round(share * len(training)), replace=False))
    present = np.unique(trial.labels[training])
    if task == "binary":
        wrong = np.where(trial.labels[rows] > 0, 0, rng.choice(present[1:], len(rows)))
    else:
        wrong = present[
            (np.searchsorted(present, trial.labels[rows]) + rng.integers(1, len(present), len(rows))) % len(present)
        ]
    return relabelled(trial, rows, wrong), rows
