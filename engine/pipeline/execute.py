"""Running a job: the one function behind the app, the commands and Python."""

import sys
import warnings
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

import numpy as np

from baserate.datasets.dataset import gaps_in
from baserate.datasets.errors import InputError, join_names
from baserate.engine import __version__
from baserate.engine.core.failures import Unsuitable, log_and_describe
from baserate.engine.core.kernels import Stopwatch, blas_threads
from baserate.engine.core.parallel import portion, report, threads
from baserate.engine.core.parts import SCORED_PARTS, Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.features.registry import experiment_features
from baserate.engine.metrics.rows import ScoredRows
from baserate.engine.metrics.sweep import sweep
from baserate.engine.models.registry import OTHER_TOOL
from baserate.engine.pipeline.calibration import calibrated
from baserate.engine.pipeline.external.importing import limited_cores, noting_imports
from baserate.engine.pipeline.external.scores import (
    on_our_split,
    order_as_time,
    split_of_scores,
    with_fallback_decision,
)
from baserate.engine.pipeline.fitting import (
    FittedModel,
    ModelOutput,
    build,
    fit,
    input_form,
)
from baserate.engine.pipeline.job import Job, unfinished
from baserate.engine.pipeline.memory import check_memory
from baserate.engine.pipeline.observed import traffic_of
from baserate.engine.pipeline.prepare import prepare_split
from baserate.engine.pipeline.same_traffic import is_same_traffic
from baserate.engine.pipeline.suitability import check_features, check_parts
from baserate.engine.pipeline.training_set import TrainingSet
from baserate.engine.pipeline.tuning.search import tune
from baserate.engine.results.result import PartScores, Predictions, Result, Status

_LIBRARIES = ("numpy", "polars", "numba", "scipy", "sklearn", "lightgbm", "torch", "imblearn")
_last_training: dict[tuple[SplitData, str, bool], TrainingSet] = {}


def execute(job: Job) -> Result:
    """Run a job. It never raises: a run that fails gives a result with a status and a reason."""
    status: Status
    try:
        return _external_scores_result(job) if job.experiment.model == OTHER_TOOL else fit_and_score(job)[1]
    except Unsuitable as error:
        status, reason = "unsuitable", str(error)
    except InputError as error:
        status, reason = "failed", str(error)
    except (Exception, SystemExit) as error:
        status, reason = "failed", log_and_describe(error)
    return unfinished(job, status, reason)


def fit_and_score(
    job: Job, split_data: SplitData | None = None, training: TrainingSet | None = None
) -> tuple[FittedModel, Result]:
    """Fit the job's model, and score the validation and test rows.

    A what-if passes its own split or training set. The result is then not the job's, and must not be stored.
    """
    check_features(job)
    estimator = build(job, dict(job.experiment.params))  # first, so that the limit on cores reaches its libraries
    if job.model.is_external:
        with limited_cores(threads()), noting_imports():
            return _fit_and_score(job, estimator, split_data, training)
    with blas_threads():
        return _fit_and_score(job, estimator, split_data, training)


def training_set(job: Job, split_data: SplitData) -> TrainingSet:
    """Return the job's training set. The last one is kept for the next job with the same split and scaler."""
    is_external, merge_duplicates = job.model.is_external, job.model.merges_duplicates
    key = (split_data, job.scaler, merge_duplicates)
    if key not in _last_training or is_external:  # an external estimator may have written to the matrix
        _last_training.clear()
        rows = split_data.rows(Part.TRAIN)
        _last_training[key] = TrainingSet(split_data, rows, split_data.weights, job.scaler, merge_duplicates)
    return _last_training[key]


def _fit_and_score(
    job: Job, estimator: Any, split_data: SplitData | None, training: TrainingSet | None
) -> tuple[FittedModel, Result]:
    experiment, params = job.experiment, dict(job.experiment.params)
    stopwatch = Stopwatch()
    with stopwatch.lap("prepare"):
        report("preparing")
        split_data = split_data or prepare_split(job)
        check_parts(job, split_data)
        training = training or training_set(job, split_data)
        form = input_form(job, estimator, training)
        check_memory(job, training, form)
        if form in ("matrix", "sparse_matrix"):
            training.matrix_as(form)  # built now, so that it does not count as fitting time
    tuning = None
    if experiment.tune:
        with stopwatch.lap("tune"):
            tuning = tune(job, split_data, training.encoder.width)
        params |= tuning.points[tuning.chosen]
        estimator = build(job, params)
    with warnings.catch_warnings(record=True) as warned:
        warnings.filterwarnings("ignore", "X does not have valid feature names")  # LocalOutlierFactor says so wrongly
        with stopwatch.lap("fit"):
            report("fitting")
            fitted = fit(job, estimator, training)
            if experiment.calibrate != "none" and not job.model.is_detector:
                fitted = calibrated(fitted, job, params, split_data)
        with stopwatch.lap("predict"):
            output = _predict_parts(fitted, split_data)

    is_same = bool(job.test_dataset and is_same_traffic(job.dataset, job.test_dataset))
    notes = [*split_data.notes, *fitted.notes, *getattr(estimator, "notes_", ()), *_notes(job, split_data, is_same)]
    notes += getattr(training.encoder, "notes", ())
    notes += dict.fromkeys(f"The model warned: {str(warning.message).splitlines()[0]}" for warning in warned)
    return fitted, replace(
        _finished(job),
        predictions=replace(_predictions(split_data, output), score_kind=fitted.score_kind),
        features=_feature_names(job, split_data, training),
        params=params,
        tuning=tuning,
        seconds=stopwatch.laps,
        notes=tuple(notes),
        approximate=bool(getattr(estimator, "approximate_", False)),
        is_same_traffic=is_same,
    )


def _feature_names(job: Job, split_data: SplitData, training: TrainingSet) -> tuple[str, ...]:
    if experiment_features(job.experiment).is_temporal:
        return tuple(dict.fromkeys(map(training.encoder.name, range(training.encoder.width))))
    return tuple(split_data.table.columns)


def _external_scores_result(job: Job) -> Result:
    scores = job.scores or job.dataset
    if job.scores:
        split_data, lines = on_our_split(job, prepare_split(job))
    else:
        split_data, lines = split_of_scores(job), np.arange(len(scores))
    table, decisions = scores.table, scores.decisions
    has_decisions = "decision" in decisions
    predicted = table["flagged"].to_numpy().astype(np.int16) if has_decisions else np.zeros(len(table), np.int16)
    output = ModelOutput(table["score"].to_numpy()[lines], predicted[lines], np.ones(len(lines), np.int16))
    predictions, notes = _predictions(split_data, output, order_as_time(split_data)), split_data.notes
    if "probability" in decisions:
        predictions = replace(predictions, score_kind="probability")
    if has_decisions:
        predictions = replace(predictions, own_rule=decisions["decision"])
    else:
        predictions, note = with_fallback_decision(predictions)
        notes = (*notes, note)
    return replace(_finished(job), predictions=predictions, notes=notes, approximate="approximate" in decisions)


def _finished(job: Job) -> Result:
    versions = {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules}
    if job.experiment.external:
        versions |= {name: version for name, version in job.experiment.external.libraries if name != "scikit-learn"}
    finished = datetime.now(UTC).isoformat(timespec="milliseconds")
    return replace(unfinished(job, "done"), versions={"baserate": __version__, **versions}, finished=finished)


def _predict_parts(fitted: FittedModel, split_data: SplitData) -> ModelOutput:
    count = len(split_data.parts)
    scores, predicted, top_attack = np.full(count, np.nan), np.zeros(count, np.int16), np.zeros(count, np.int16)
    # Each part is scored separately, so that test rows cannot move a threshold even through rounding.
    parts = list(filter(len, map(split_data.rows, SCORED_PARTS)))
    ends = np.cumsum([0, *map(len, parts)]) / sum(map(len, parts))
    for rows, (start, stop) in zip(parts, pairwise(ends.tolist()), strict=True):
        with portion("scoring", start, stop):
            output = fitted.predict_rows(rows, split_data.duplicate_ids)
        scores[rows], predicted[rows], top_attack[rows] = output.scores, output.predicted, output.top_attack
    return ModelOutput(scores, predicted, top_attack)


def _predictions(split_data: SplitData, output: ModelOutput, times: np.ndarray | None = None) -> Predictions:
    pairs, traffic = traffic_of(split_data)
    all_rows = ScoredRows(
        labels=split_data.labels,
        scores=output.scores,
        predicted=output.predicted,
        top_attack=output.top_attack,
        groups=split_data.copies,
        seen=split_data.seen,
        times=split_data.times if times is None else times,
        entities=split_data.entities,
        pairs=pairs,
    )
    rows = {part: all_rows.take(split_data.rows(part)) for part in SCORED_PARTS}
    return Predictions(
        classes=split_data.classes,
        has_benign=split_data.has_benign,
        parts=split_data.parts,
        labels=np.array(split_data.labels),  # a copy, so that a result does not keep a cache file mapped
        validation=with_curve(rows[Part.VALIDATION], split_data.has_benign),
        test=with_curve(rows[Part.TEST], split_data.has_benign),
        repeats=rows[Part.REPEAT],
        validation_repeats=rows[Part.VALIDATION_REPEAT],
        traffic=traffic,
    )


def with_curve(rows: ScoredRows, has_benign: bool = True) -> PartScores:
    is_attack = rows.labels > 0 if has_benign else np.ones(len(rows), bool)
    return PartScores(**rows.arrays, curve=sweep(rows.scores, is_attack))


def _notes(job: Job, split_data: SplitData, tests_same_traffic: bool) -> list[str]:
    """Return what a reader of the result should know about its rows and values."""
    decisions, features = job.dataset.decisions, experiment_features(job.experiment)
    notes = [f"{name.capitalize()}: {decisions[name]}." for name in ("unlabelled", "converted") if name in decisions]
    if features.reads_table:
        imputed = sum(gaps_in(column) for column in split_data.table if column.dtype.is_numeric())
        if imputed:
            notes.append(f"{imputed:,} missing or infinite values were imputed from the training rows.")
    unseen = np.setdiff1d(split_data.classes_in(Part.TEST), split_data.classes_in(Part.TRAIN))
    if len(unseen):
        notes.append(f"Not in training: {join_names(split_data.classes[label] for label in unseen)}.")
    if not features.is_scalable and not job.model.ignores_scale:
        notes.append("No scaler is applied: a document's terms are already weighted, and most are 0.")
    if job.model.is_detector and (job.experiment.imbalance or job.experiment.calibrate != "none"):
        notes.append("A detector trains on benign rows only, so it is neither balanced nor calibrated.")
    if tests_same_traffic:
        notes.append("Both datasets are releases or samples of the same CICIDS2017 traffic, so the test is not new.")
    return notes
