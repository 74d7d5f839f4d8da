"""Scoring every point of a grid on every fold."""

from itertools import product
from typing import Any

import numpy as np

from baserate.datasets.common.params import Value
from baserate.engine.core.failures import Unsuitable
from baserate.engine.effort import in_parallel, quietly, report, threads
from baserate.engine.fitting import TrainingSet, build, fit, read_evidence, targets
from baserate.engine.job import Job
from baserate.engine.metrics.confusion import Tally, confusion_matrix
from baserate.engine.metrics.sweep import sweep
from baserate.engine.models.base import Voter
from baserate.engine.result import Part
from baserate.engine.trial import Trial
from baserate.engine.tuning.folds import Fold, make_folds
from baserate.engine.tuning.grids import GRIDS
from baserate.engine.tuning.sharing import SHARING
from baserate.engine.tuning.vote import VOTING_METRICS, Tuning


def tune(job: Job, trial: Trial, columns: int) -> Tuning:
    """Parameters that the experiment sets are held fixed."""
    fixed, grid = dict(job.experiment.params), GRIDS[job.experiment.model](columns)
    return search(job, trial, {name: list(values) for name, values in grid.items() if name not in fixed})


def search(job: Job, trial: Trial, axes: dict[str, list[Value]]) -> Tuning:
    experiment, fixed = job.experiment, dict(job.experiment.params)
    kind, folds = make_folds(job, trial)
    y = targets(trial.labels[trial.rows(Part.TRAIN)], experiment.task)
    folds = [fold for fold in folds if all(len(np.unique(y[side])) > 1 for side in fold)]
    if not folds:
        raise Unsuitable("Too few rows to tune on: no fold has two classes on both sides.")

    sharing = SHARING.get(experiment.model)
    apart = {name: values for name, values in axes.items() if not (sharing and name == sharing.param)}
    settings = [fixed | dict(zip(apart, values, strict=True)) for values in product(*apart.values())]
    shared_values = axes.get(sharing.param) if sharing else None
    # Many small fits are quickest side by side; a few large ones share out their own work.
    at_once = threads() * 4 if len(settings) > 8 else 1
    scores = []
    for place, fold in enumerate(folds):
        scorer = _FoldScorer(job, trial, fold, shared_values)
        for start in range(0, len(settings), at_once):
            report("tuning", (place + start / len(settings)) / len(folds))
            with quietly():
                scores += in_parallel(scorer.scores, settings[start : start + at_once])
    by_fold = np.array(scores).reshape(len(folds), -1, len(VOTING_METRICS))
    return Tuning(axes, f"{len(folds)} {kind} folds", by_fold.swapaxes(0, 1))


class _FoldScorer:
    def __init__(self, job: Job, trial: Trial, fold: Fold, shared_values: list[Any] | None) -> None:
        self._job, self._trial, self._shared_values = job, trial, shared_values
        rows, (fitted_on, scored_on) = trial.rows(Part.TRAIN), fold
        self._training = TrainingSet(trial, rows[fitted_on], trial.weights[fitted_on], job.scaler, collapse=True)
        scored, self._weights = trial.collapsed(rows[scored_on], trial.weights[scored_on])
        self._X, self._y = self._training.encoder.matrix(scored), targets(trial.labels[scored], job.experiment.task)

    def scores(self, params: dict[str, Value]) -> list[list[float]]:
        """One line of metrics for each value of the shared parameter."""
        if not self._shared_values:
            model = self._fit(params)
            return [self._metrics(model, model.evidence(self._X))]
        sharing = SHARING[self._job.experiment.model]

        def fit_at(value: int) -> Any:
            return self._fit(params | {sharing.param: value})

        model, lines, before = fit_at(max(self._shared_values)), [], None
        for evidence in sharing.evidence(model, self._X, self._shared_values, fit_at):
            lines.append(lines[-1] if evidence is before else self._metrics(model, evidence))
            before = evidence
        return lines

    def _fit(self, params: dict[str, Value]) -> Any:
        experiment = self._job.experiment
        return fit(build(self._job.model, params, experiment.fit_seed), self._training, experiment.task)

    def _metrics(self, model: Any, evidence: np.ndarray) -> list[float]:
        is_binary = self._job.experiment.task == "binary"
        verdicts = read_evidence(evidence, model.classes_, isinstance(model, Voter))
        classes = 2 if is_binary else len(self._trial.classes)
        pooled = Tally.of_matrix(confusion_matrix(self._y, verdicts.predicted, classes, self._weights)).metrics(
            is_binary
        )
        area = sweep(verdicts.scores, self._y > 0, self._weights).roc_auc if self._trial.has_benign else None
        # A point that flags nothing has no precision, and must not win on it.
        return [float(np.nan_to_num(pooled[name])) for name in VOTING_METRICS[:-1]] + [area or 0.0]
