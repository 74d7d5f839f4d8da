"""Five folds inside the training rows."""

import numpy as np

from baserate.engine.core.parts import Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.core.stratify import assign_groups
from baserate.engine.pipeline import leaks
from baserate.engine.pipeline.job import Job
from baserate.engine.pipeline.time_splits import UNASSIGNED, split_by_time, split_within_attacks

FOLDS = 5
_PERIODS = np.full(FOLDS + 1, 1 / (FOLDS + 1))
Fold = tuple[np.ndarray, np.ndarray]  # masks over the training rows: fit on, score on


def make_folds(job: Job, split_data: SplitData) -> tuple[str, list[Fold]]:
    """How the folds are cut, and the folds. They keep the rules of the split that they lie in."""
    experiment, rows = job.experiment, split_data.rows(Part.TRAIN)
    labels, rng = split_data.labels[rows], np.random.default_rng(experiment.seed)
    entities = split_data.entities[rows] if experiment.group_column and split_data.entities is not None else None
    is_sound = experiment.protocol == "sound"
    if is_sound and experiment.split in ("time", "forward"):
        kind, period = "time-ordered", _periods(split_data, rows)
        if len(rest := np.flatnonzero(period == UNASSIGNED)):  # as in the split, rows without times are dealt out
            period[rest] = assign_groups(labels[rest], split_data.groups[rows[rest]], _PERIODS, rng)
        # Each fold is fitted on all that went before it.
        splits = [_parts(period <= fold, period == fold + 1) for fold in range(FOLDS)]
        if entities is not None:
            splits = [leaks.separate_entities(parts, entities, labels, rng) for parts in splits]
    else:
        if entities is not None:
            kind, groups = "grouped", entities
        else:
            kind, groups = ("grouped", split_data.groups[rows]) if is_sound else ("stratified", np.arange(len(rows)))
        fold_of = assign_groups(labels, groups, np.full(FOLDS, 1 / FOLDS), rng)
        splits = [_parts(fold_of != fold, fold_of == fold) for fold in range(FOLDS)]
    if experiment.sets_repeats_aside:
        splits = [leaks.mark_repeats(parts, split_data.model_groups[rows], labels, rng) for parts in splits]
    return kind, [(parts == Part.TRAIN, parts == Part.TEST) for parts in splits]


def _parts(is_fitted: np.ndarray, is_scored: np.ndarray) -> np.ndarray:
    return np.select([is_fitted, is_scored], [Part.TRAIN, Part.TEST], Part.UNUSED).astype(np.int8)


def _periods(split_data: SplitData, rows: np.ndarray) -> np.ndarray:
    """Six equal periods of time, cut as the split itself is."""
    assert split_data.times is not None
    if split_data.experiment.split == "forward":
        return split_by_time(split_data.times[rows], _PERIODS)
    return split_within_attacks(split_data.times[rows], split_data.labels[rows], split_data.has_benign, _PERIODS)
