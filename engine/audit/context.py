"""What the checks share: the audited run, a sample of its rows, and the means to fit it again."""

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
from baserate.engine.features.registry import FEATURES, FeatureSet
from baserate.engine.pipeline.execute import fit_and_score, with_curve
from baserate.engine.pipeline.fitting import FittedModel, TrainingSet, targets
from baserate.engine.pipeline.job import Job, plan
from baserate.engine.pipeline.prepare import prepare_split
from baserate.engine.results.evaluation import Evaluation, evaluate
from baserate.engine.results.result import PartScores, Result
from baserate.engine.storage.result_format import ResultEntry

TRAINING_ROWS = 20_000  # a what-if is fitted on no more
_FEWEST_TO_COMPARE = 20
_REPEATS = (Part.REPEAT, Part.VALIDATION_REPEAT)
_SCORED_ROWS = {Part.VALIDATION: 8_000, Part.TEST: 20_000}


@dataclass(frozen=True, eq=False)
class Refit:
    model: FittedModel
    result: Result

    @property
    def evaluation(self) -> Evaluation:
        return evaluate(self.result)


def trained_on(split_data: SplitData, rows: np.ndarray, weights: np.ndarray | None = None) -> SplitData:
    """The trial with these as its only training rows. They keep their weights unless given new ones."""
    parts = np.where(split_data.parts == Part.TRAIN, Part.SPARE, split_data.parts).astype(np.int8)
    parts[rows] = Part.TRAIN
    kept = split_data.weights[np.searchsorted(split_data.rows(Part.TRAIN), rows)] if weights is None else weights
    return replace(split_data, parts=parts, weights=kept)


def relabelled(split_data: SplitData, rows: np.ndarray, labels: np.ndarray | int) -> SplitData:
    changed = split_data.labels.copy()
    changed[rows] = labels
    return replace(split_data, labels=changed)


def some(rows: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def some_of(part: PartScores, kept: np.ndarray, has_benign: bool = True) -> PartScores:
    """The same verdicts, on fewer rows."""
    return with_curve(part.take(kept), has_benign)


def _times(dataset: Dataset) -> np.ndarray:
    if (times := dataset.times) is None or np.isnat(times).all():
        raise NotApplicable(f"The rows of {dataset.name} have no times, and their order is not time.")
    return times


class AuditContext:
    def __init__(self, job: Job, result: Result) -> None:
        self.result, self.evaluation = result, evaluate(result)
        # What tuning chose stands: it saw training rows only.
        self.experiment = replace(job.experiment, params=tuple(result.params.items()), tune=False)
        self.job = replace(job, experiment=self.experiment)
        self.stored_runs: Sequence[ResultEntry] = ()  # on the same test rows, this one included

    def rng(self, salt: int = 0) -> np.random.Generator:
        """A fresh one, so that no check's answer hangs on which ran before it."""
        return np.random.default_rng([self.experiment.seed, salt])

    @property
    def dataset(self) -> Dataset:
        if not self.job.dataset.kind.has_features:
            raise NotApplicable("A file of scores holds neither the features nor the model.")
        return self.job.dataset

    @property
    def features(self) -> FeatureSet:
        return FEATURES[self.split_data.experiment.features or ""]

    @cached_property
    def split_data(self) -> SplitData:
        return prepare_split(replace(self.job, dataset=self.dataset))

    @property
    def own_times(self) -> np.ndarray:
        """Of the dataset's rows, without any other that it is tested on."""
        return _times(self.dataset)

    @cached_property
    def times(self) -> np.ndarray:
        """Of every row of the trial."""
        return np.concatenate(list(map(_times, self.split_data.datasets)))

    @cached_property
    def sides(self) -> np.ndarray:
        """The dataset's rows as benign or attack; or by class, where none is benign."""
        sides = targets(self.dataset.labels, "binary" if self.dataset.benign else "multiclass")
        if sides.min() == sides.max():
            raise NotApplicable(f"{self.dataset.name} holds one class.")
        return sides

    @property
    def descriptors(self) -> pl.DataFrame:
        """Every column that holds one value a row, whether or not the model sees it."""
        documents = self.dataset.kind.document_columns
        names = [name for name in self.dataset.columns("identifier", "feature") if name not in documents]
        # A second label is no leak, but a column that the reader took for one may be in someone else's model.
        leaks = [name for name in self.dataset.columns("label") if not is_named_as_label(name)]
        return self.dataset.table[[*names, *leaks]]

    def need_attacks(self) -> None:
        if why := None if self.evaluation.test.curve.has_both_classes else self.evaluation.why_undefined():
            raise NotApplicable(f"{why.capitalize()}.")

    def need_a_fair_test(self) -> None:
        """Two models cannot be told apart on a handful of rows, or on one class."""
        tested = self.sample.rows(Part.TEST)
        if not self.split_data.seen[tested].any():  # then copies of a row are right or wrong together, by one guess
            tested = tested[unique_first_seen(self.split_data.groups[tested])[0]]
        sides = targets(self.split_data.labels[tested], "binary" if self.split_data.has_benign else "multiclass")
        if len(sides) - np.bincount(sides, minlength=2).max() < _FEWEST_TO_COMPARE:
            raise NotApplicable(
                f"Under {_FEWEST_TO_COMPARE} distinct test rows lie outside the largest class: too few to compare fits."
            )

    def need_rows_that_can_repeat(self) -> None:
        if not self.dataset.kind.rows_can_repeat:
            raise NotApplicable("A packet is known by the traffic around it, so none repeats another.")

    def need_supervision(self) -> None:
        if self.dataset is not None and self.job.model.is_detector:  # for a file of scores, asking raises
            raise NotApplicable("A detector learns from benign rows alone.")

    def resampled(self, salt: int, most: int = TRAINING_ROWS, without: int | None = None) -> SplitData:
        """The trial on a sample: training rows weighted back by class, and the others drawn evenly."""
        split_data, rng = self.split_data, self.rng(salt)
        rows = split_data.rows(Part.TRAIN)
        split_data = trained_on(split_data, rows := rows[split_data.labels[rows] != without])
        if len(rows) > most:
            picked, weights = sample_rows(split_data.labels[rows], most, rng)
            split_data = trained_on(split_data, rows[picked], weights * split_data.weights[picked])
        split_data.parts[np.isin(split_data.parts, _REPEATS)] = Part.UNUSED  # no what-if reads them
        for part, limit in _SCORED_ROWS.items():
            scored = split_data.rows(part)
            split_data.parts[scored] = Part.UNUSED
            split_data.parts[some(scored, limit, self.rng(part))] = part
        return split_data

    @cached_property
    def sample(self) -> SplitData:
        return self.resampled(0)

    @cached_property
    def is_sampled(self) -> bool:
        return bool(((self.sample.parts != self.split_data.parts) & ~np.isin(self.split_data.parts, _REPEATS)).any())

    @cached_property
    def encoder(self) -> FeatureEncoder:
        return self.training_set(self.sample).encoder

    def training_set(self, split_data: SplitData) -> TrainingSet:
        return TrainingSet(
            split_data, split_data.rows(Part.TRAIN), split_data.weights, self.job.scaler, not self.job.model.is_external
        )

    def job_with(self, **changes: Any) -> Job:
        experiment = replace(self.experiment, **changes)
        return plan(experiment, self.dataset, self.job.test_dataset if experiment.test_on else None)

    def refit(self, split_data: SplitData, job: Job | None = None, training: TrainingSet | None = None) -> Refit:
        return Refit(*fit_and_score(job or self.job, split_data, training))

    @cached_property
    def reference(self) -> Refit:
        """The audited model on the sample. What-ifs are set beside this, never beside the full run."""
        return self.refit(self.sample)

    @cached_property
    def whole(self) -> Refit:
        return self.refit(self.split_data) if self.is_sampled else self.reference


_contexts: dict[tuple[str, str], AuditContext] = {}


def context_for(job: Job, result: Result) -> AuditContext:
    """The last one is kept, so that later requests share its models."""
    if (key := (result.id, result.finished)) not in _contexts:
        _contexts.clear()
        _contexts[key] = AuditContext(job, result)
    return _contexts[key]
