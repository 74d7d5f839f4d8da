"""Five folds inside the training rows."""

import numpy as np

from baserate.engine.job import Job
from baserate.engine.pipeline import leaks
from baserate.engine.pipeline.time_cuts import UNPLACED, cut_once, cut_within_attacks
from baserate.engine.result import Part
from baserate.engine.splits import deal_groups
from baserate.engine.trial import Trial

FOLDS = 5
_PERIODS = np.full(FOLDS + 1, 1 / (FOLDS + 1))
Fold = tuple[np.ndarray, np.ndarray]  # masks over the training rows: fit on, score on


def make_folds(job: Job, trial: Trial) -> tuple[str, list[Fold]]:
    """How the folds are cut, and the folds. They keep the rules of the split that they lie in."""
    experiment, rows = job.experiment, trial.rows(Part.TRAIN)
    labels, rng = trial.labels[rows], np.random.default_rng(experiment.seed)
    entities = trial.entities[rows] if experiment.group_column and trial.entities is not None else None
    is_sound = experiment.protocol == "sound"
    if is_sound and experiment.split in ("time", "forward"):
        kind, period = "time-ordered", _periods(trial, rows)
        if len(rest := np.flatnonzero(period == UNPLACED)):  # as in the split, rows without times are dealt out
            period[rest] = deal_groups(labels[rest], trial.groups[rows[rest]], _PERIODS, rng)
        # Each fold is fitted on all that went before it.
        splits = [_parts(period <= fold, period == fold + 1) for fold in range(FOLDS)]
        if entities is not None:
            splits = [leaks.separate_entities(parts, entities, labels, rng) for parts in splits]
    else:
        if entities is not None:
            kind, groups = "grouped", entities
        else:
            kind, groups = ("grouped", trial.groups[rows]) if is_sound else ("stratified", np.arange(len(rows)))
        fold_of = deal_groups(labels, groups, np.full(FOLDS, 1 / FOLDS), rng)
        splits = [_parts(fold_of != fold, fold_of == fold) for fold in range(FOLDS)]
    if experiment.sets_repeats_aside:
        splits = [leaks.set_repeats_aside(parts, trial.model_groups[rows], labels, rng) for parts in splits]
    return kind, [(parts == Part.TRAIN, parts == Part.TEST) for parts in splits]


def _parts(is_fitted: np.ndarray, is_scored: np.ndarray) -> np.ndarray:
    return np.select([is_fitted, is_scored], [Part.TRAIN, Part.TEST], Part.UNUSED).astype(np.int8)


def _periods(trial: Trial, rows: np.ndarray) -> np.ndarray:
    """Six equal periods of time, cut as the split itself is."""
    assert trial.times is not None
    if trial.experiment.split == "forward":
        return cut_once(trial.times[rows], _PERIODS)
    return cut_within_attacks(trial.times[rows], trial.labels[rows], trial.has_benign, _PERIODS)
