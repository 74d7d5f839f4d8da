"""Five-fold cross-validation within the training rows."""

import numpy as np

from baserate.engine.core.failures import Unsuitable
from baserate.engine.core.parts import Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.core.stratify import assign_groups
from baserate.engine.pipeline import leaks
from baserate.engine.pipeline.job import Job
from baserate.engine.pipeline.time_splits import UNASSIGNED, split_by_time, split_within_attacks
from baserate.engine.pipeline.training_set import TrainingSet, targets

FOLDS = 5
_PERIODS = np.full(FOLDS + 1, 1 / (FOLDS + 1))
Fold = tuple[np.ndarray, np.ndarray]  # two masks over the training rows: those to fit on, and those to score


def make_folds(job: Job, split_data: SplitData) -> tuple[str, list[Fold]]:
    """Return the kind of folds ("time-ordered", "grouped" or "stratified") and the folds.

    The folds follow the same rules against leakage as the experiment's main split.
    """
    experiment, rows = job.experiment, split_data.rows(Part.TRAIN)
    labels, rng = split_data.labels[rows], np.random.default_rng(experiment.split_seed)
    entities = split_data.entities[rows] if experiment.group_column and split_data.entities is not None else None
    is_sound = experiment.protocol == "sound"
    if is_sound and experiment.split in ("time", "forward"):
        kind, period = "time-ordered", _periods(split_data, rows)
        unplaced = np.flatnonzero(period == UNASSIGNED)
        if len(unplaced):  # as in the main split, rows that cannot be placed in time are assigned at random, by group
            period[unplaced] = assign_groups(labels[unplaced], split_data.groups[rows[unplaced]], _PERIODS, rng)
        # An expanding window: each fold is fitted on all earlier periods and scored on the next.
        fold_parts = [_parts(period <= fold, period == fold + 1) for fold in range(FOLDS)]
        if entities is not None:
            fold_parts = [leaks.separate_entities(parts, entities, labels, rng) for parts in fold_parts]
    else:
        if entities is not None:
            kind, groups = "grouped", entities
        elif is_sound:
            kind, groups = "grouped", split_data.groups[rows]
        else:
            kind, groups = "stratified", np.arange(len(rows))
        fold_of = assign_groups(labels, groups, np.full(FOLDS, 1 / FOLDS), rng)
        fold_parts = [_parts(fold_of != fold, fold_of == fold) for fold in range(FOLDS)]
    if experiment.sets_repeats_aside:
        fold_parts = [leaks.mark_repeats(parts, split_data.model_groups[rows], labels, rng) for parts in fold_parts]
    return kind, [(parts == Part.TRAIN, parts == Part.TEST) for parts in fold_parts]


def usable_folds(job: Job, split_data: SplitData, purpose: str) -> tuple[str, list[Fold]]:
    """Like `make_folds`, without the folds that lack a second class. `purpose` is a verb for the error."""
    kind, folds = make_folds(job, split_data)
    y = targets(split_data.labels[split_data.rows(Part.TRAIN)], job.experiment.task)
    folds = [fold for fold in folds if all(len(np.unique(y[side])) > 1 for side in fold)]
    if not folds:
        raise Unsuitable(f"Too few rows to {purpose} on: no fold has two classes on both sides.")
    return kind, folds


def fold_training_set(job: Job, split_data: SplitData, fold: Fold) -> TrainingSet:
    rows, weights = split_data.rows(Part.TRAIN)[fold[0]], split_data.weights[fold[0]]
    return TrainingSet(split_data, rows, weights, job.scaler, job.model.merges_duplicates)


def fold_scored_rows(split_data: SplitData, fold: Fold) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that a fold is scored on, with duplicates merged, and their weights."""
    return split_data.collapsed(split_data.rows(Part.TRAIN)[fold[1]], split_data.weights[fold[1]])


def _parts(is_fitted: np.ndarray, is_scored: np.ndarray) -> np.ndarray:
    return np.select([is_fitted, is_scored], [Part.TRAIN, Part.TEST], Part.UNUSED).astype(np.int8)


def _periods(split_data: SplitData, rows: np.ndarray) -> np.ndarray:
    """Assign each row to one of six equally large periods of time, by the same method as the main split."""
    assert split_data.times is not None
    if split_data.experiment.split == "forward":
        return split_by_time(split_data.times[rows], _PERIODS)
    return split_within_attacks(split_data.times[rows], split_data.labels[rows], split_data.has_benign, _PERIODS)
