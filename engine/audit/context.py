"""What the checks share: the audited run, samples of its rows, and refits of its model, each made once."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.datasets.readers.tables.roles import is_named_as_label
from baserate.engine.audit.findings import NotApplicable
from baserate.engine.audit.sampling import (
    REPEAT_PARTS,
    with_mean_weight_one,
    with_sampled_scoring,
    with_sampled_training,
)
from baserate.engine.core.grouping import unique_first_seen
from baserate.engine.core.parts import Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.features.encoding import FeatureEncoder
from baserate.engine.features.registry import FeatureSet, experiment_features
from baserate.engine.models.registry import OTHER_TOOL
from baserate.engine.pipeline.execute import fit_and_score, training_set, with_curve
from baserate.engine.pipeline.fitting import FittedModel
from baserate.engine.pipeline.job import Job, plan
from baserate.engine.pipeline.prepare import prepare_split
from baserate.engine.pipeline.suitability import check_features, check_parts
from baserate.engine.pipeline.training_set import TrainingSet, targets
from baserate.engine.results.evaluation import Evaluation, evaluate
from baserate.engine.results.result import PartScores, Result
from baserate.engine.storage import results as store
from baserate.engine.storage.result_format import ResultEntry

WHOLE_UP_TO = 40_000  # training rows; a larger run is refitted on a sample
SAMPLE_ROWS = 20_000
# Checks that refit many times use a sixth of the training rows, so that a refit costs much less than the run did.
_SMALL_SAMPLE_DIVISOR, _MIN_SMALL_SAMPLE_ROWS = 6, 4_000
MIN_MINORITY_ROWS = 20  # distinct test rows outside the largest class, to compare two fits


@dataclass(frozen=True, eq=False)
class Refit:
    model: FittedModel
    result: Result

    @property
    def evaluation(self) -> Evaluation:
        return evaluate(self.result)


def subset_scores(part: PartScores, mask: np.ndarray, has_benign: bool = True) -> PartScores:
    """Return the scores and predictions of the selected rows, with their curve recomputed."""
    return with_curve(part.take(mask), has_benign)


def on_test_subset(evaluation: Evaluation, mask: np.ndarray) -> Evaluation:
    """Return the evaluation of the selected test rows alone."""
    return evaluation.with_test_rows(subset_scores(evaluation.test, mask, evaluation.predictions.has_benign))


def _require_times(dataset: Dataset) -> np.ndarray:
    times = dataset.times
    if times is None or np.isnat(times).all():
        raise NotApplicable(f"The rows of {dataset.name} have no times, and are not known to be in time order.")
    return times


class AuditContext:
    """What a fast or slow check is given. A property raises NotApplicable if the run lacks what it returns.

    Checks run on several threads at once, so they must not change what they get from here.
    """

    def __init__(self, job: Job, result: Result) -> None:
        self.result, self.evaluation = result, evaluate(result)
        # Refits reuse the tuned parameters. That leaks nothing, as tuning saw only training rows.
        self.experiment = replace(job.experiment, params=tuple(result.params.items()), tune=False)
        self.job = replace(job, experiment=self.experiment)
        self.stored_runs: Sequence[ResultEntry] = ()  # on the same test rows, this one included
        self._shared: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, Lock] = defaultdict(Lock)
        self._training_lock = Lock()

    def shared[Value](self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Compute a value once for all checks. A check that asks while it is being computed waits for it."""
        with self._locks[key]:
            if key not in self._shared:
                self._shared[key] = compute()
        value: Value = self._shared[key]
        return value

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

    @property
    def split_data(self) -> SplitData:
        return self.shared("split", lambda: prepare_split(replace(self.job, dataset=self.dataset)))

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
        if self.experiment.model == OTHER_TOOL:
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
        if len(labels) - np.bincount(labels, minlength=2).max() < MIN_MINORITY_ROWS:
            raise NotApplicable(
                f"Under {MIN_MINORITY_ROWS} distinct test rows lie outside the largest class: too few to compare fits."
            )

    def require_rows_that_can_repeat(self) -> None:
        if not self.dataset.kind.rows_can_repeat:
            raise NotApplicable("A packet's features depend on the traffic around it, so packets have no duplicates.")

    def require_supervised_model(self) -> None:
        self.require_features()
        if self.job.model.is_detector:
            raise NotApplicable("An anomaly detector trains on benign rows only.")

    def _sample_of(self, split_data: SplitData) -> SplitData:
        if len(split_data.weights) > WHOLE_UP_TO:
            split_data = with_sampled_training(split_data, SAMPLE_ROWS, self.rng())
        return with_sampled_scoring(split_data, self.rng)

    @property
    def sample(self) -> SplitData:
        """The rows that effects are measured on: all of them, unless the run is large."""
        return self.shared("sample", lambda: self._sample_of(self.split_data))

    @cached_property
    def is_sampled(self) -> bool:
        """Whether `sample` leaves out any training, validation or test row."""
        is_left_out = self.sample.parts != self.split_data.parts
        return bool((is_left_out & ~np.isin(self.split_data.parts, REPEAT_PARTS)).any())

    @property
    def small_sample(self) -> SplitData:
        """The rows for checks that refit many times. It has the same validation and test rows as `sample`."""

        def draw() -> SplitData:
            rows = max(len(self.split_data.weights) // _SMALL_SAMPLE_DIVISOR, _MIN_SMALL_SAMPLE_ROWS)
            if rows >= len(self.sample.weights):
                return self.sample
            return with_mean_weight_one(with_sampled_training(self.sample, rows, self.rng()))

        return self.shared("small sample", draw)

    @property
    def is_small_sampled(self) -> bool:
        return self.is_sampled or self.small_sample is not self.sample

    @property
    def encoder(self) -> FeatureEncoder:
        return self.shared("encoder", lambda: self.training_set(self.sample).encoder)

    def training_set(self, split_data: SplitData) -> TrainingSet:
        rows = split_data.rows(Part.TRAIN)
        return TrainingSet(split_data, rows, split_data.weights, self.job.scaler, self.job.model.merges_duplicates)

    def job_with(self, **changes: Any) -> Job:
        """Plan the audited job again, with these fields of its Experiment changed."""
        experiment = replace(self.experiment, **changes)
        return plan(experiment, self.dataset, self.job.test_dataset if experiment.test_on else None)

    def refit(self, split_data: SplitData, job: Job | None = None, training: TrainingSet | None = None) -> Refit:
        """Fit and score the audited model, or that of `job`, on `split_data`."""
        job = job or self.job
        if training is None:
            check_features(job)
            check_parts(job, split_data)
            with self._training_lock:  # the pipeline's cache of training sets is for one thread
                training = training_set(job, split_data)
        return Refit(*fit_and_score(job, split_data, training))

    def fit_only(self, split_data: SplitData, seed: int = 0) -> FittedModel:
        """Fit the audited model and return it. A refit always scores its test rows, so only one is left in."""
        parts = np.where(split_data.parts == Part.TRAIN, Part.TRAIN, Part.UNUSED).astype(np.int8)
        parts[split_data.rows(Part.TEST)[0]] = Part.TEST
        job = replace(self.job, experiment=replace(self.experiment, model_seed=self.experiment.fit_seed + seed))
        return self.refit(replace(split_data, parts=parts), job).model

    @property
    def reference(self) -> Refit:
        """The audited model refitted on `sample`."""
        return self.shared("reference", lambda: self.refit(self.sample))

    @property
    def baseline(self) -> Evaluation:
        """What a refit on `sample` is compared with. That is the run itself, unless rows are left out."""
        return self.reference.evaluation if self.is_sampled else self.evaluation

    @property
    def small_baseline(self) -> Refit:
        """What a refit on `small_sample` is compared with."""
        if self.small_sample is self.sample:
            return self.reference
        return self.shared("small baseline", lambda: self.refit(self.small_sample))

    @property
    def full_refit(self) -> Refit:
        """The audited model refitted on all its training rows."""
        return self.shared("full refit", lambda: self.refit(self.split_data)) if self.is_sampled else self.reference

    def run(self, job: Job) -> Evaluation:
        """Run a variant of the audited job on all its rows.

        A stored result is reused. A new one is not stored, so that the history lists only the user's own runs.
        """
        if job.experiment == self.experiment:
            return self.evaluation
        return evaluate(
            self.shared(job.id, lambda: store.load_cached(job) or self.refit(prepare_split(job), job).result)
        )

    def run_like_baseline(self, **changes: Any) -> Evaluation:
        """Run the audited job with these fields of its Experiment changed, on a sample if `baseline` is on one."""
        job = self.job_with(**changes)
        return self.refit(self._sample_of(prepare_split(job)), job).evaluation if self.is_sampled else self.run(job)


_contexts: dict[tuple[str, str], AuditContext] = {}


def context_for(job: Job, result: Result) -> AuditContext:
    """Return the result's context. The latest one is cached, so that later requests reuse its fitted models."""
    key = result.id, result.finished
    if key not in _contexts:
        _contexts.clear()
        _contexts[key] = AuditContext(job, result)
    return _contexts[key]
