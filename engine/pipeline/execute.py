"""Running a job: the one function behind the app, the commands and Python."""

import sys
import warnings
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from baserate.datasets.common.limits import format_size, free_memory
from baserate.datasets.dataset import gaps_in
from baserate.datasets.errors import InputError, join_names
from baserate.engine import __version__
from baserate.engine.core.experiment import MAX_SELECTED
from baserate.engine.core.failures import TooLarge, Unsuitable, log_and_describe
from baserate.engine.core.kernels import Stopwatch, blas_threads
from baserate.engine.core.parallel import report, threads
from baserate.engine.core.parts import SCORED_PARTS, Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.features.registry import FEATURES
from baserate.engine.metrics.rows import ScoredRows
from baserate.engine.metrics.sweep import sweep
from baserate.engine.models.registry import MODELS
from baserate.engine.pipeline.external_scores import order_as_time, split_of_scores, with_fallback_decision
from baserate.engine.pipeline.fitting import (
    FittedModel,
    ModelOutput,
    TrainingSet,
    build,
    fit,
    learns_in_blocks,
    targets,
)
from baserate.engine.pipeline.job import Job, unfinished
from baserate.engine.pipeline.prepare import prepare_split
from baserate.engine.pipeline.tuning.search import tune
from baserate.engine.results.result import PartScores, Predictions, Result, Status

_LIBRARIES = ("numpy", "polars", "numba", "scipy", "sklearn", "lightgbm", "torch")
_last_training: dict[tuple[SplitData, str, bool], TrainingSet] = {}


def execute(job: Job) -> Result:
    """Never raises: a run that goes wrong is a result too, with its reason."""
    status: Status
    try:
        return fit_and_score(job)[1] if job.dataset.kind.has_features else _scores_of_other_tool(job)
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
    """A what-if brings its own trial or training set. Its result is then not the job's, and must not be stored."""
    with blas_threads(threads() if job.model.is_external else 1):
        return _fit_and_score(job, split_data, training)


def training_set(job: Job, split_data: SplitData) -> TrainingSet:
    key = (
        split_data,
        job.scaler,
        not job.model.is_external,
    )  # someone else's estimator may not treat weights as repeats
    if key not in _last_training or job.model.is_external:  # and it may have written to the matrix
        _last_training.clear()
        _last_training[key] = TrainingSet(split_data, split_data.rows(Part.TRAIN), split_data.weights, *key[1:])
    return _last_training[key]


def _fit_and_score(job: Job, split_data: SplitData | None, training: TrainingSet | None) -> tuple[FittedModel, Result]:
    _check_features(job)
    experiment, params = job.experiment, dict(job.experiment.params)
    estimator = build(job.model, params, experiment.fit_seed)
    stopwatch = Stopwatch()
    with stopwatch.lap("prepare"):
        report("preparing")
        split_data = split_data or prepare_split(job)
        _check_parts(job, split_data)
        training = training or training_set(job, split_data)
        if not learns_in_blocks(estimator):
            _check_memory(job, training)
            training.matrix  # noqa: B018 - built here, so that the fit's time is the model's alone
    tuning = None
    if experiment.tune:
        with stopwatch.lap("tune"):
            tuning = tune(job, split_data, training.encoder.width)
        params |= tuning.points[tuning.chosen]
        estimator = build(job.model, params, experiment.fit_seed)
    with stopwatch.lap("fit"), warnings.catch_warnings(record=True) as warned:
        report("fitting")
        fit(estimator, training, experiment.task)
    with stopwatch.lap("predict"):
        classes = np.arange(2) if job.model.is_detector else np.unique(targets(training.labels, experiment.task))
        fitted = FittedModel(estimator, training, classes, job.model.is_external)
        output = _predict_parts(fitted, split_data)

    notes = [*split_data.notes, *getattr(estimator, "notes_", ()), *_notes(job, split_data, estimator)]
    notes += getattr(training.encoder, "notes", ())
    notes += dict.fromkeys(f"The model warned: {str(warning.message).splitlines()[0]}" for warning in warned)
    return fitted, replace(
        _finished(job),
        predictions=_predictions(split_data, output),
        features=_feature_names(job, split_data, training),
        params=params,
        tuning=tuning,
        seconds=stopwatch.laps,
        notes=tuple(notes),
        approximate=bool(getattr(estimator, "approximate_", False)),
    )


def _feature_names(job: Job, split_data: SplitData, training: TrainingSet) -> tuple[str, ...]:
    if FEATURES[job.experiment.features or ""].is_temporal:
        return tuple(dict.fromkeys(map(training.encoder.name, range(training.encoder.width))))
    return tuple(split_data.table.columns)


def _scores_of_other_tool(job: Job) -> Result:
    split_data, table, decisions = split_of_scores(job), job.dataset.table, job.dataset.decisions
    has_decisions = "decision" in decisions
    predicted = table["flagged"].to_numpy().astype(np.int16) if has_decisions else np.zeros(len(table), np.int16)
    output = ModelOutput(table["score"].to_numpy(), predicted, np.ones_like(predicted))
    predictions, notes = _predictions(split_data, output, order_as_time(split_data)), split_data.notes
    if has_decisions:
        predictions = replace(predictions, own_rule=decisions["decision"])
    else:
        predictions, note = with_fallback_decision(predictions)
        notes = (*notes, note)
    return replace(_finished(job), predictions=predictions, notes=notes, approximate="approximate" in decisions)


def _finished(job: Job) -> Result:
    versions = {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules}
    finished = datetime.now(UTC).isoformat(timespec="milliseconds")
    return replace(unfinished(job, "done"), versions={"baserate": __version__, **versions}, finished=finished)


def _check_features(job: Job) -> None:
    experiment, model = job.experiment, job.model
    if model.needs_its_features != (experiment.features == MODELS["blstm"].features):
        raise Unsuitable("Only blstm reads a sequence of tokens, and it reads nothing else.")
    if job.is_sparse and not model.accepts_sparse:
        suitable = join_names(name for name, other in MODELS.items() if other.accepts_sparse)
        raise Unsuitable(
            f"{experiment.model} needs a dense matrix, and these features are sparse. "
            f"Use {suitable}; or keep the best terms, up to {MAX_SELECTED:,}, with --select."
        )
    if model.is_detector and (experiment.task != "binary" or not job.dataset.benign):
        raise Unsuitable("A detector tells benign rows from the rest, and names no class. Use the binary task.")


def _check_parts(job: Job, split_data: SplitData) -> None:
    trained = np.flatnonzero(np.bincount(split_data.labels[split_data.parts == Part.TRAIN]))
    if job.model.is_detector:
        if np.count_nonzero(split_data.parts == Part.TRAIN) < 2:
            raise Unsuitable("A detector needs a clean start to learn from, and this data has none.")
    elif len(np.unique(targets(trained, job.experiment.task))) < 2:
        left = f"only {join_names(split_data.classes[label] for label in trained)}" if len(trained) else "no rows"
        raise Unsuitable(f"This split leaves {left} to train on. Try another split.")
    if not (split_data.parts == Part.TEST).any():
        raise Unsuitable("Too few distinct rows: none is left to test on. To score repeats too, use --split random.")
    if (group := job.experiment.group_column) and split_data.has_benign and not job.test_dataset:
        tested = split_data.labels[np.isin(split_data.parts, (Part.TEST, Part.REPEAT))]
        if split_data.labels.any() and not tested.any() and job.experiment.split != "leave-out":
            raise Unsuitable(f"The attacks have too few values of {group} to train on some and test on others.")


def _check_memory(job: Job, training: TrainingSet) -> None:
    a_row = (
        8 * training.encoder.width * ("matrix" not in vars(training) and not job.is_sparse)
        + job.model.extra_bytes_a_row
    )
    if (needed := a_row * len(training.rows)) > (free := free_memory()):
        raise TooLarge(
            f"This fit needs about {format_size(needed)} of memory, and {format_size(free)} is free. "
            f"Set a row budget: --rows {max(100, int(float(f'{0.6 * free / a_row:.1g}')))}."
        )


def _predict_parts(fitted: FittedModel, split_data: SplitData) -> ModelOutput:
    judged = ModelOutput(np.full(len(split_data.parts), np.nan), *np.zeros((2, len(split_data.parts)), np.int16))
    # The parts are asked apart, so that not even rounding lets test rows move a threshold.
    for rows in filter(len, map(split_data.rows, SCORED_PARTS)):
        for name, values in vars(fitted.predict_rows(rows, split_data.duplicate_ids)).items():
            getattr(judged, name)[rows] = values
    return judged


def _predictions(split_data: SplitData, output: ModelOutput, times: np.ndarray | None = None) -> Predictions:
    everything = ScoredRows(
        labels=split_data.labels,
        scores=output.scores,
        predicted=output.predicted,
        top_attack=output.top_attack,
        groups=split_data.copies,
        seen=split_data.seen,
        times=split_data.times if times is None else times,
        entities=split_data.entities,
    )
    rows = {part: everything.take(split_data.rows(part)) for part in SCORED_PARTS}
    return Predictions(
        classes=split_data.classes,
        has_benign=split_data.has_benign,
        parts=split_data.parts,
        labels=np.array(split_data.labels),  # a copy, so that a result never pins a mapped file
        validation=with_curve(rows[Part.VALIDATION], split_data.has_benign),
        test=with_curve(rows[Part.TEST], split_data.has_benign),
        repeats=rows[Part.REPEAT],
        validation_repeats=rows[Part.VALIDATION_REPEAT],
    )


def with_curve(rows: ScoredRows, has_benign: bool = True) -> PartScores:
    return PartScores(**rows.arrays, curve=sweep(rows.scores, (rows.labels > 0) | (not has_benign)))


def _notes(job: Job, split_data: SplitData, estimator: Any) -> list[str]:
    decisions = job.dataset.decisions  # those that change which rows or values there are
    notes = [f"{name.capitalize()}: {decisions[name]}." for name in ("unlabelled", "converted") if name in decisions]
    read = split_data.table if "columns" in (job.experiment.features or "") else ()
    if gaps := sum(gaps_in(column) for column in read if column.dtype.is_numeric()):
        notes.append(f"{gaps:,} missing or infinite values were imputed from the training rows.")
    trained, tested = (
        set(np.flatnonzero(np.bincount(split_data.labels[split_data.parts == part])))
        for part in (Part.TRAIN, Part.TEST)
    )
    if unseen := sorted(tested - trained):
        notes.append(f"Unseen in training: {join_names(split_data.classes[label] for label in unseen)}.")
    if not FEATURES[job.experiment.features or ""].is_scalable and not job.model.ignores_scale:
        notes.append("No scaler is applied: a document's terms come with their own weights, and mostly are 0.")
    if job.model.is_external and (split_data.weights != 1).any() and not has_fit_parameter(estimator, "sample_weight"):
        notes.append("This estimator takes no weights, so the sample was not weighted back.")
    return notes
