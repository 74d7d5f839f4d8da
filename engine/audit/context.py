"""What the checks share: the audited run, a sample of its rows, and ways to refit its model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.datasets.readers.tables.roles import is_named_as_label
from baserate.engine.audit.findings import NotApplicable
from baserate.engine.core.grouping import unique_first_seen
from baserate.engine.core.parts import Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.core.stratify import sample_rows
from baserate.engine.features.encoding import FeatureEncoder
from baserate.engine.features.registry import FeatureSet, experiment_features
from baserate.engine.pipeline.execute import fit_and_score, with_curve
from baserate.engine.pipeline.fitting import FittedModel, TrainingSet, targets
from baserate.engine.pipeline.job import Job, plan
from baserate.engine.pipeline.prepare import prepare_split
from baserate.engine.results.evaluation import Evaluation, evaluate
from baserate.engine.results.result import PartScores, Result
from baserate.engine.storage.result_format import ResultEntry

MAX_TRAINING_ROWS = 20_000  # for a refit
_MIN_MINORITY_ROWS = 20  # distinct test rows outside the largest class, to compare two fits
_REPEAT_PARTS = (Part.REPEAT, Part.VALIDATION_REPEAT)
_MAX_SCORED_ROWS = {Part.VALIDATION: 8_000, Part.TEST: 20_000}


@dataclass(frozen=True, eq=False)
class Refit:
    model: FittedModel
    result: Result

    @property
    def evaluation(self) -> Evaluation:
        return evaluate(self.result)


def with_training_rows(split_data: SplitData, rows: np.ndarray, weights: np.ndarray | None = None) -> SplitData:
    """Return a copy that trains only on `rows`. They keep their weights unless `weights` is given."""
    parts = np.where(split_data.parts == Part.TRAIN, Part.SPARE, split_data.parts).astype(np.int8)
    parts[rows] = Part.TRAIN
    if weights is None:
        weights = split_data.weights[np.searchsorted(split_data.rows(Part.TRAIN), rows)]
    return replace(split_data, parts=parts, weights=weights)


def with_labels(split_data: SplitData, rows: np.ndarray, labels: np.ndarray | int) -> SplitData:
    """Return a copy in which `rows` have these labels."""
    changed = split_data.labels.copy()
    changed[rows] = labels
    return replace(split_data, labels=changed)


def sample_of(rows: np.ndarray, max_rows: int, rng: np.random.Generator) -> np.ndarray:
    """Return `rows`, or a sorted random sample of them if there are more than `max_rows`."""
    return rows if len(rows) <= max_rows else np.sort(rng.choice(rows, max_rows, replace=False))


def subset_scores(part: PartScores, mask: np.ndarray, has_benign: bool = True) -> PartScores:
    """Return the scores and predictions of the selected rows, with their curve recomputed."""
    return with_curve(part.take(mask), has_benign)


def _require_times(dataset: Dataset) -> np.ndarray:
    times = dataset.times
    if times is None or np.isnat(times).all():
        raise NotApplicable(f"The rows of {dataset.name} have no times, and are not known to be in time order.")
    return times


class AuditContext:
    """What a fast or slow check is given. A property raises NotApplicable if the run lacks what it returns."""

    def __init__(self, job: Job, result: Result) -> None:
        self.result, self.evaluation = result, evaluate(result)
        # Refits reuse the tuned parameters. That leaks nothing, as tuning saw only training rows.
        self.experiment = replace(job.experiment, params=tuple(result.params.items()), tune=False)
        self.job = replace(job, experiment=self.experiment)
        self.stored_runs: Sequence[ResultEntry] = ()  # on the same test rows, this one included

    def rng(self, salt: int = 0) -> np.random.Generator:
        """Return a new generator, so that no check depends on which checks ran before it."""
        return np.random.default_rng([self.experiment.seed, salt])

    @property
    def dataset(self) -> Dataset:
        self.require_features()
        return self.job.dataset

    @property
    def features(self) -> FeatureSet:
        return experiment_features(self.split_data.experiment)

    @cached_property
    def split_data(self) -> SplitData:
        return prepare_split(replace(self.job, dataset=self.dataset))

    @property
    def dataset_times(self) -> np.ndarray:
        """The time of each row of the dataset, without the rows of any separate test dataset."""
        return _require_times(self.dataset)

    @cached_property
    def all_times(self) -> np.ndarray:
        """The time of each row of `split_data`, which includes any separate test dataset."""
        return np.concatenate([_require_times(dataset) for dataset in self.split_data.datasets])

    @cached_property
    def coarse_labels(self) -> np.ndarray:
        """The dataset's labels as 0 for benign and 1 for attack. Without a benign class, the labels as they are."""
        labels = targets(self.dataset.labels, "binary" if self.dataset.benign else "multiclass")
        if labels.min() == labels.max():
            raise NotApplicable(f"{self.dataset.name} has only one class.")
        return labels

    @property
    def scalar_columns(self) -> pl.DataFrame:
        """Every identifier and feature column that is not a document, whether or not the model sees it."""
        documents = self.dataset.kind.document_columns
        names = [name for name in self.dataset.columns("identifier", "feature") if name not in documents]
        # The reader leaves out columns that restate the label. One with an ordinary name may leak into another
        # tool's model, so it is included.
        leaks = [name for name in self.dataset.columns("label") if not is_named_as_label(name)]
        return self.dataset.table[[*names, *leaks]]

    def require_features(self) -> None:
        if not self.job.dataset.kind.has_features:
            raise NotApplicable("A file of scores holds neither the features nor the model.")

    def require_both_classes(self) -> None:
        """Raise NotApplicable unless there are both benign and attack test rows."""
        if self.evaluation.test.curve.has_both_classes:
            return
        if reason := self.evaluation.why_undefined():
            raise NotApplicable(f"{reason.capitalize()}.")

    def require_enough_test_rows(self) -> None:
        """Raise NotApplicable if too few test rows lie outside the largest class to compare two fits."""
        test_rows = self.sample.rows(Part.TEST)
        if not self.split_data.seen[test_rows].any():
            # Duplicates of an unseen row all get the same prediction, so they count once.
            first_of_group, _ = unique_first_seen(self.split_data.groups[test_rows])
            test_rows = test_rows[first_of_group]
        labels = targets(self.split_data.labels[test_rows], "binary" if self.split_data.has_benign else "multiclass")
        if len(labels) - np.bincount(labels, minlength=2).max() < _MIN_MINORITY_ROWS:
            raise NotApplicable(
                f"Under {_MIN_MINORITY_ROWS} distinct test rows lie outside the largest class: too few to compare fits."
            )

    def require_rows_that_can_repeat(self) -> None:
        if not self.dataset.kind.rows_can_repeat:
            raise NotApplicable("A packet's features depend on the traffic around it, so packets have no duplicates.")

    def require_supervised_model(self) -> None:
        self.require_features()
        if self.job.model.is_detector:
            raise NotApplicable("An anomaly detector trains on benign rows only.")

    def draw_sample(self, salt: int, max_rows: int = MAX_TRAINING_ROWS, without_label: int | None = None) -> SplitData:
        """Return a sample of `split_data` that is small enough to refit on.

        Training rows are sampled by class, with weights that restore each class's size. Validation and test rows are
        sampled uniformly, and do not depend on `salt`.
        """
        rows = self.split_data.rows(Part.TRAIN)
        if without_label is not None:
            rows = rows[self.split_data.labels[rows] != without_label]
        sample = with_training_rows(self.split_data, rows)
        if len(rows) > max_rows:
            picked, weights = sample_rows(sample.labels[rows], max_rows, self.rng(salt))
            sample = with_training_rows(sample, rows[picked], weights * sample.weights[picked])
        sample.parts[np.isin(sample.parts, _REPEAT_PARTS)] = Part.UNUSED  # no refit needs their scores
        for part, limit in _MAX_SCORED_ROWS.items():
            scored = sample.rows(part)
            sample.parts[scored] = Part.UNUSED
            sample.parts[sample_of(scored, limit, self.rng(part))] = part
        return sample

    @cached_property
    def sample(self) -> SplitData:
        """The sample that most slow checks refit on."""
        return self.draw_sample(0)

    @cached_property
    def is_sampled(self) -> bool:
        """Whether `sample` leaves out any training, validation or test row."""
        is_left_out = self.sample.parts != self.split_data.parts
        return bool((is_left_out & ~np.isin(self.split_data.parts, _REPEAT_PARTS)).any())

    @cached_property
    def encoder(self) -> FeatureEncoder:
        return self.training_set(self.sample).encoder

    def training_set(self, split_data: SplitData) -> TrainingSet:
        rows = split_data.rows(Part.TRAIN)
        return TrainingSet(split_data, rows, split_data.weights, self.job.scaler, self.job.model.merges_duplicates)

    def job_with(self, **changes: Any) -> Job:
        """Plan the audited job again, with these fields of its Experiment changed."""
        experiment = replace(self.experiment, **changes)
        return plan(experiment, self.dataset, self.job.test_dataset if experiment.test_on else None)

    def refit(self, split_data: SplitData, job: Job | None = None, training: TrainingSet | None = None) -> Refit:
        """Fit and score the audited model, or that of `job`, on `split_data`."""
        return Refit(*fit_and_score(job or self.job, split_data, training))

    @cached_property
    def reference(self) -> Refit:
        """The audited model refitted on `sample`. Other refits are compared with this, never with the full run."""
        return self.refit(self.sample)

    @cached_property
    def full_refit(self) -> Refit:
        """The audited model refitted on all its training rows."""
        return self.refit(self.split_data) if self.is_sampled else self.reference


_contexts: dict[tuple[str, str], AuditContext] = {}


def context_for(job: Job, result: Result) -> AuditContext:
    """Return the result's context. The latest one is cached, so that later requests reuse its fitted models."""
    key = result.id, result.finished
    if key not in _contexts:
        _contexts.clear()
        _contexts[key] = AuditContext(job, result)
    return _contexts[key]
