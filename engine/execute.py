"""Running a job: the one function behind the app, the commands and Python."""

import sys
import traceback
import warnings
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from baserate.datasets.dataset import gaps_in
from baserate.datasets.errors import InputError, listing
from baserate.datasets.limits import free_memory, size_text
from baserate.engine import __version__
from baserate.engine.effort import blocks, report, threads
from baserate.engine.fitting import TrainingSet, Unsuitable, Verdicts, build, fit, judge, targets
from baserate.engine.groups import distinct
from baserate.engine.job import Job
from baserate.engine.kernels import Stopwatch
from baserate.engine.metrics.sweep import sweep
from baserate.engine.other_tool import read_scores
from baserate.engine.result import Outcome, Part, Result, Scored, Status
from baserate.engine.runs.store import unfinished
from baserate.engine.trial import Trial, trial_of
from baserate.engine.tuning.search import tune

_PREDICTED_AT_ONCE = 1 << 16
_LIBRARIES = ("numpy", "polars", "numba", "scipy", "sklearn", "lightgbm")
_last_training: dict[tuple[Trial, str, bool], TrainingSet] = {}


def execute(job: Job) -> Result:
    """Never raises: a run that goes wrong is a result too, with its reason."""
    status: Status
    try:
        # BLAS sums in another order with more threads, so our own models bring their own.
        with threadpool_limits(threads() if job.model.is_own else 1, "blas"):
            result = _scores_of_other_tool(job) if job.dataset.content == "scores" else _fit_and_score(job)
    except Unsuitable as error:
        status, reason = "unsuitable", str(error)
    except InputError as error:
        status, reason = "failed", str(error)
    except Exception as error:
        traceback.print_exc()
        status, reason = "failed", f"{type(error).__name__}: {error}"
    else:
        versions = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
        finished = datetime.now(UTC).isoformat(timespec="milliseconds")
        return replace(result, versions={"baserate": __version__, **versions}, finished=finished)
    return unfinished(job, status, reason)


def training_set(job: Job, trial: Trial) -> TrainingSet:
    key = (trial, job.scaler, not job.model.is_own)  # someone else's estimator may not treat weights as repeats
    if key not in _last_training or job.model.is_own:  # and it may have written to the matrix
        _last_training.clear()
        _last_training[key] = TrainingSet(trial, trial.rows(Part.TRAIN), trial.weights, *key[1:])
    return _last_training[key]


def _fit_and_score(job: Job) -> Result:
    experiment, params = job.experiment, dict(job.experiment.params)
    estimator = build(job.model, params, experiment.seed)
    stopwatch = Stopwatch()
    with stopwatch.lap("prepare"):
        report("preparing")
        trial = trial_of(job)
        _check_parts(trial, experiment.task)
        training = training_set(job, trial)
        _check_memory(job, training)
        training.matrix  # noqa: B018 - built here, so that the fit's time is the model's alone
    tuning = None
    if experiment.tune:
        with stopwatch.lap("tune"):
            tuning = tune(job, trial, training.encoder.width)
        params |= tuning.points[tuning.chosen]
        estimator = build(job.model, params, experiment.seed)
    with stopwatch.lap("fit"), warnings.catch_warnings(record=True) as caught:
        report("fitting")
        fit(estimator, training, experiment.task)
    with stopwatch.lap("predict"):
        classes = np.unique(targets(training.labels, experiment.task))
        verdicts = _judge_rows(job, estimator, classes, trial, training)

    notes = [*trial.notes, *getattr(estimator, "notes_", ()), *_notes(job, trial, estimator)]
    notes += dict.fromkeys(f"The model warned: {str(warning.message).splitlines()[0]}" for warning in caught)
    return replace(
        unfinished(job, "done"),
        outcome=_outcome(trial, verdicts),
        features=tuple(trial.table.columns),
        params=params,
        tuning=tuning,
        seconds=stopwatch.laps,
        notes=tuple(notes),
        approximate=bool(getattr(estimator, "approximate_", False)),
    )


def _scores_of_other_tool(job: Job) -> Result:
    trial, scores, predicted = read_scores(job.dataset)
    outcome = _outcome(trial, Verdicts(scores, predicted, np.ones_like(predicted)))
    return replace(unfinished(job, "done"), outcome=outcome, notes=trial.notes)


def _check_parts(trial: Trial, task: str) -> None:
    trained = np.flatnonzero(np.bincount(trial.labels[trial.parts == Part.TRAIN]))
    if len(np.unique(targets(trained, task))) < 2:
        names = listing(trial.classes[label] for label in trained) or "no class"
        raise Unsuitable(f"This split leaves only {names} to train on. Try another split.")
    if not (trial.parts == Part.TEST).any():
        raise Unsuitable("Too few distinct rows: none is left to test on.")


def _check_memory(job: Job, training: TrainingSet) -> None:
    a_row = 8 * training.encoder.width * ("matrix" not in vars(training)) + job.model.extra_bytes_a_row
    if (needed := a_row * len(training.rows)) > (free := free_memory()):
        raise Unsuitable(
            f"This fit needs about {size_text(needed)} of memory, and {size_text(free)} is free. "
            f"Set a row budget: --rows {max(100, int(float(f'{0.6 * free / a_row:.1g}')))}."
        )


def _judge_rows(job: Job, estimator: Any, classes: np.ndarray, trial: Trial, training: TrainingSet) -> Verdicts:
    """Verdicts on the validation and test rows, asking once for each set of equal rows."""
    judged = Verdicts(np.full(len(trial.parts), np.nan), *np.zeros((2, len(trial.parts)), np.int16))
    # The parts are asked apart, so that not even rounding lets test rows move a threshold.
    parts = [trial.rows(Part.VALIDATION), trial.rows(Part.TEST)]
    done = 0.0
    for rows in filter(len, parts):
        first, place = distinct(trial.twins[rows])
        pieces = []
        for block in blocks(len(first), _PREDICTED_AT_ONCE):
            report("scoring", done / sum(map(len, parts)))
            matrix = training.encoder.matrix(rows[first[block]])
            pieces.append(judge(estimator, classes, matrix, is_own=job.model.is_own))
            done += len(matrix) * len(rows) / len(first)
        for name, values in vars(judged).items():
            values[rows] = np.concatenate([getattr(piece, name) for piece in pieces])[place]
    return judged


def _outcome(trial: Trial, verdicts: Verdicts) -> Outcome:
    def scored(part: Part) -> Scored:
        rows = trial.rows(part)
        labels, scores = trial.labels[rows], verdicts.scores[rows]
        return Scored(
            labels=labels,
            scores=scores,
            predicted=verdicts.predicted[rows],
            suspected=verdicts.suspected[rows],
            groups=trial.groups[rows],
            seen=trial.seen[rows],
            curve=sweep(scores, (labels > 0) | (not trial.has_benign)),
        )

    labels = np.array(trial.labels)  # a copy, so that a result never pins a mapped file
    return Outcome(trial.classes, trial.has_benign, trial.parts, labels, scored(Part.VALIDATION), scored(Part.TEST))


def _notes(job: Job, trial: Trial, estimator: Any) -> list[str]:
    notes = []
    if gaps := sum(gaps_in(column) for column in trial.table if column.dtype.is_numeric()):
        notes.append(f"{gaps:,} missing or infinite values were imputed from the training rows.")
    trained, tested = (
        set(np.flatnonzero(np.bincount(trial.labels[trial.parts == part]))) for part in (Part.TRAIN, Part.TEST)
    )
    if unseen := sorted(tested - trained):
        notes.append(f"Unseen in training: {listing(trial.classes[label] for label in unseen)}.")
    if job.model.is_own and (trial.weights != 1).any() and not has_fit_parameter(estimator, "sample_weight"):
        notes.append("This estimator takes no weights, so the sample was not weighted back.")
    return notes
