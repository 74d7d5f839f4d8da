"""Five folds inside the training rows."""

import numpy as np

from baserate.engine.job import Job
from baserate.engine.result import Part
from baserate.engine.splits import day_and_class, deal_groups, strata
from baserate.engine.trial import Trial

FOLDS = 5
Fold = tuple[np.ndarray, np.ndarray]  # masks over the training rows: fit on, score on


def make_folds(job: Job, trial: Trial) -> tuple[str, list[Fold]]:
    experiment, rows = job.experiment, trial.rows(Part.TRAIN)
    labels = trial.labels[rows]
    if experiment.protocol == "sound" and experiment.split in ("time", "forward"):
        assert job.dataset.times is not None
        period = _periods(job.dataset.times[rows], labels)
        return "time-ordered", [(period <= fold, period == fold + 1) for fold in range(FOLDS)]
    is_sound = experiment.protocol == "sound"
    groups = trial.groups[rows] if is_sound else np.arange(len(rows))
    fold_of = deal_groups(labels, groups, np.full(FOLDS, 1 / FOLDS), np.random.default_rng(experiment.seed))
    return "grouped" if is_sound else "stratified", [(fold_of != fold, fold_of == fold) for fold in range(FOLDS)]


def _periods(times: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each day and class in six stretches of time. Each fold is fitted on all that went before it."""
    period = np.zeros(len(times), np.int8)  # a row without a time is only ever fitted on
    keys, timed = day_and_class(times, labels), np.flatnonzero(~np.isnat(times))
    if 2 * len(np.unique(np.c_[keys, times.view(np.int64)], axis=0)) < FOLDS * len(np.unique(keys)):
        keys = labels  # days too thin to cut, as where the times are dates
    for members in strata(keys[timed]):
        own = times[timed[members]]
        period[timed[members]] = np.searchsorted(np.sort(own), own) * (FOLDS + 1) // len(own)
    return period
