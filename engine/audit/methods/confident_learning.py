"""Confident learning (Northcutt, Jiang and Chuang, 2021): finding training labels that are likely wrong."""

import numpy as np
from scipy.sparse import issparse
from scipy.special import softmax

from baserate.engine.audit.context import relabelled, trained_on
from baserate.engine.core.failures import Unsuitable
from baserate.engine.core.grouping import unique_first_seen
from baserate.engine.core.parts import Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.core.stratify import assign_groups
from baserate.engine.models.linear.estimators import LogisticRegression
from baserate.engine.models.trees.lightgbm_model import LightGBM
from baserate.engine.pipeline.fitting import encoder_for, targets

FOLDS = 4
_FEW_CLASSES = 20  # boosting grows a tree a class


def suspects(split_data: SplitData, task: str, rng: np.random.Generator) -> np.ndarray:
    """The training rows that out-of-fold models confidently put in another class."""
    rows = split_data.rows(Part.TRAIN)
    classes, y = np.unique(targets(split_data.labels[rows], task), return_inverse=True)
    first, twin = unique_first_seen(split_data.duplicate_ids[rows])
    X = encoder_for(split_data, rows, "none").matrix(rows[first])
    # Equal rows stay in one fold, or a wrong label would vouch for its own copies.
    fold_of = assign_groups(y, twin, np.full(FOLDS, 1 / FOLDS), rng)
    shares = np.zeros((len(rows), len(classes)))
    for held in filter(np.any, (fold_of == fold for fold in range(FOLDS))):
        pairs, counts = np.unique(twin[~held] << 16 | y[~held], return_counts=True)
        if len(np.unique(pairs & 0xFFFF)) < 2:
            raise Unsuitable("Too few distinct training rows to judge their labels in folds.")
        is_linear = issparse(X) or len(classes) > _FEW_CLASSES
        model = LogisticRegression(tol=1e-3) if is_linear else LightGBM(50, num_leaves=15)
        evidence = model.fit(X[pairs >> 16], pairs & 0xFFFF, counts).class_scores(X[twin[held]])
        shares[np.ix_(held, model.classes_)] = softmax(evidence, axis=1) if is_linear else evidence
    return rows[confidently_other(shares, y)]


def confidently_other(shares: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A class claims a row whose share reaches the mean share of the class's own rows."""
    own = shares[np.arange(len(y)), y]
    claims = np.where(shares >= np.bincount(y, own) / np.bincount(y), shares, 0)
    return claims.max(axis=1) > own


def cleansed(split_data: SplitData, doubtful: np.ndarray) -> SplitData:
    return trained_on(split_data, np.setdiff1d(split_data.rows(Part.TRAIN), doubtful))


def flipped(split_data: SplitData, share: float, task: str, rng: np.random.Generator) -> tuple[SplitData, np.ndarray]:
    """The trial with that share of its training labels made wrong, and the rows that were."""
    training = split_data.rows(Part.TRAIN)
    rows = np.sort(rng.choice(training, round(share * len(training)), replace=False))
    present = np.unique(split_data.labels[training])
    if task == "binary":
        wrong = np.where(split_data.labels[rows] > 0, 0, rng.choice(present[1:], len(rows)))
    else:
        wrong = present[
            (np.searchsorted(present, split_data.labels[rows]) + rng.integers(1, len(present), len(rows)))
            % len(present)
        ]
    return relabelled(split_data, rows, wrong), rows
