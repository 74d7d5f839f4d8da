"""Fitting a job's model as its run did, and scoring new rows with it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError, join_names
from baserate.engine.core.parallel import report
from baserate.engine.core.parts import Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.features.registry import experiment_features
from baserate.engine.metrics.alerts import Timeline
from baserate.engine.pipeline.execute import fit_and_score
from baserate.engine.pipeline.job import Job
from baserate.engine.pipeline.observed import observed
from baserate.engine.pipeline.prepare import prepare_split
from baserate.engine.pipeline.shift import measure_shift
from baserate.engine.pipeline.validation import shared_columns
from baserate.engine.results.prediction import NewScores
from baserate.engine.results.result import Origin
from baserate.engine.results.traffic import Traffic


def score_new_rows(job: Job, new: Dataset) -> Iterator[NewScores]:
    """Yield the scores, once. The model stays in this process."""
    own = prepare_split(job)
    _check_columns(job, own, new)
    split_data, count = _with_new_rows(own, new), len(own.parts)
    fitted, result = fit_and_score(job, split_data)
    new_rows = np.arange(count, count + len(new))
    output = fitted.predict_rows(new_rows, split_data.duplicate_ids)
    report("comparing with the training rows")
    shift = measure_shift(replace(split_data, keeps_text=False), new_rows)
    timeline = traffic = None
    unlabelled = replace(new, labels=split_data.labels[count:], benign=job.dataset.benign)
    if unlabelled.has_alerts:
        seen = observed(unlabelled)
        seconds = float(seen.seconds.sum(dtype=np.float64))
        timeline = Timeline(
            np.array(new.times_or_nat), np.array(seen.pairs), split_data.labels[count:], output.scores, seconds
        )
        traffic = Traffic(seen.hosts, 0.0, seconds)
    predictions = replace(result.done, parts=own.parts, labels=result.done.labels[:count])
    result = replace(result, predictions=predictions)
    yield NewScores(
        result, Origin.of(new), output.scores, output.predicted, output.top_attack, shift, timeline, traffic
    )


def _check_columns(job: Job, split_data: SplitData, new: Dataset) -> None:
    """Unlike --test-on, never fit on fewer columns: the threshold was validated for the model with all of them."""
    if experiment_features(job.experiment).is_temporal and not new.time_column:
        raise InputError(f"The {job.experiment.features} features need times, and {new.name} has none.")
    needed = split_data.table.columns
    if missing := [name for name in needed if name not in new.table]:
        advice = " Leave them out with --drop." if len(missing) < len(needed) else ""
        raise InputError(f"{new.name} lacks columns that the model needs: {join_names(missing)}.{advice}")
    usable = shared_columns(needed, job.dataset, new)
    if unlike := [name for name in needed if name not in usable and not _is_empty(new.table[name])]:
        raise InputError(
            f"These columns hold numbers in one of {job.dataset.name} and {new.name}, and text in the other: "
            f"{join_names(unlike)}."
        )


def _is_empty(column: pl.Series) -> bool:
    return not (column.drop_nans() if column.dtype.is_float() else column).count()


def _with_new_rows(split_data: SplitData, new: Dataset) -> SplitData:
    """Append the new rows as unused ones, so that they change neither the fit nor its thresholds."""
    schema = split_data.table.schema
    blank = (
        pl.lit(None if dtype == pl.String else float("nan")).alias(name)
        for name, dtype in schema.items()
        if _is_empty(new.table[name])
    )
    new_table = new.table.with_columns(blank).select(schema.names())

    def with_own_ids(ids: np.ndarray) -> np.ndarray:
        return np.concatenate([ids, ids.max() + 1 + np.arange(len(new), dtype=ids.dtype)])

    return replace(
        split_data,
        table=pl.concat([split_data.table, new_table], how="vertical_relaxed"),
        labels=np.pad(split_data.labels, (0, len(new))),
        parts=np.concatenate([split_data.parts, np.full(len(new), Part.UNUSED, np.int8)]),
        groups=with_own_ids(split_data.groups),
        model_groups=with_own_ids(split_data.model_groups),
        duplicate_ids=with_own_ids(split_data.duplicate_ids),
        entities=None if split_data.entities is None else with_own_ids(split_data.entities),
        datasets=(*split_data.datasets, new),
    )
