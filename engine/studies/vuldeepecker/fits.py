"""The study's fits. Models are never stored, so everything that the pages need is cached at fitting time."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.engine.core.duplicates import matrix_row_ids, table_row_ids
from baserate.engine.core.experiment import Experiment
from baserate.engine.core.failures import Unsuitable
from baserate.engine.core.parts import Part
from baserate.engine.features.gadgets import token_texts, token_windows
from baserate.engine.features.registry import experiment_features
from baserate.engine.metrics.curve import Curve
from baserate.engine.metrics.sweep import sweep
from baserate.engine.pipeline.execute import fit_and_score
from baserate.engine.pipeline.fitting import FittedModel
from baserate.engine.pipeline.job import Job, plan
from baserate.engine.results.result import Result
from baserate.engine.storage import results as store
from baserate.engine.storage.study_cache import StudyCache
from baserate.engine.studies.vuldeepecker.explaining import network_explanation, svm_explanation, top_tokens

SVM_SAMPLE = 1_000  # training gadgets whose tokens are ranked

_cache = StudyCache("baserate.engine.studies.vuldeepecker")


@dataclass(frozen=True)
class Run:
    parameters: int
    notes: list[str]
    rows: np.ndarray  # the test rows
    is_new: np.ndarray  # for each, whether no training row gave this model the same input
    curve: Curve
    new_curve: Curve
    top_tokens: list[tuple[str, float]]
    relevance: np.ndarray  # the network's, for each test row


def load_run(job: Job, explained: bool) -> Run | None:
    """Return the cached run, or None."""
    record = _cache.load_cached((job.id, explained))
    return _run_from_record(job.dataset, record) if record else None


def fitted_run(job: Job, explained: bool) -> Run | str:
    """Fit the job, or load it from the cache. If it cannot be fitted, return the reason."""
    try:
        return _run_from_record(job.dataset, _cache.memoize((job.id, explained), lambda: _fit(job, explained)))
    except (Unsuitable, InputError) as error:
        return str(error.__cause__ if isinstance(error.__cause__, ImportError) else error)


@lru_cache(maxsize=1)
def cached_model(experiment: Experiment, dataset: Dataset) -> tuple[FittedModel, Result]:
    """Fit a model and keep it in the worker's memory, so that the Gadget page can explain any gadget on demand."""
    return fit_and_score(plan(experiment, dataset))


def _fit(job: Job, explained: bool) -> dict[str, Any]:
    dataset, is_network = job.dataset, job.experiment.model == "blstm"
    fitted, result = cached_model(job.experiment, dataset) if explained and not is_network else fit_and_score(job)
    if is_network:
        store.save(result)  # so that `baserate run` need not train it again
    training, rows = result.done.rows(Part.TRAIN), result.done.rows(Part.TEST)
    inputs = _input_ids(job)
    record = {
        "parameters": int(fitted.estimator.n_parameters_),
        "notes": getattr(fitted.estimator, "notes_", []),
        "rows": rows.tolist(),
        "scores": result.done.test.scores.tolist(),
        "is_new": (~np.isin(inputs[rows], inputs[training])).tolist(),
    }
    if explained and is_network:
        training_set = fitted.training
        relevance = fitted.estimator.relevance(training_set.matrix)
        explanations = (network_explanation(dataset, *each) for each in zip(training_set.rows, relevance, strict=True))
        record["top_tokens"] = top_tokens(explanations, training_set.weights)
        record["relevance"] = (
            fitted.estimator.relevance(training_set.encoder.matrix(rows)).astype(float).round(4).tolist()
        )
    elif explained:
        sample = np.random.default_rng(job.experiment.seed).permutation(training)[:SVM_SAMPLE].tolist()
        record["top_tokens"] = top_tokens((svm_explanation(fitted, row) for row in sample), np.ones(len(sample)))
    return record


def _input_ids(job: Job) -> np.ndarray:
    """Return ids that are equal for the gadgets that look the same to the job's model."""
    features = experiment_features(job.experiment)
    is_raw = features.column == "code"
    if features.is_sequence:
        return matrix_row_ids(token_windows((job.dataset,), is_raw=is_raw).codes)
    return table_row_ids(token_texts((job.dataset,), is_raw).to_frame())


def _run_from_record(dataset: Dataset, record: dict[str, Any]) -> Run:
    rows, scores, is_new = (np.array(record[name]) for name in ("rows", "scores", "is_new"))
    vulnerable = dataset.labels[rows] > 0
    return Run(
        parameters=record["parameters"],
        notes=record["notes"],
        rows=rows,
        is_new=is_new,
        curve=sweep(scores, vulnerable),
        new_curve=sweep(scores[is_new], vulnerable[is_new]),
        top_tokens=record.get("top_tokens", []),
        relevance=np.array(record.get("relevance", [])),
    )
