"""The rows and columns of an experiment, worked out once for all the models and scalers that share them."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import listing
from baserate.engine.experiment import Experiment
from baserate.engine.features.registry import FEATURES
from baserate.engine.groups import distinct, table_groups
from baserate.engine.job import PREVIEW_ROWS, Job
from baserate.engine.resolving import chosen_columns, shared_columns
from baserate.engine.result import Part
from baserate.engine.splits import SPLITTERS, Cut, sample_rows


@dataclass(frozen=True, eq=False)
class Trial:
    table: pl.DataFrame  # the columns that the model sees
    identifiers: frozenset[str]
    classes: tuple[str, ...]
    has_benign: bool
    labels: np.ndarray
    parts: np.ndarray
    groups: np.ndarray  # by the default features, whatever is kept or dropped
    twins: np.ndarray  # rows that share a number are the same to the model
    weights: np.ndarray  # of the training rows; above 1 where a budget sampled them
    notes: tuple[str, ...]
    experiment: Experiment  # without a model or a scaler
    datasets: tuple[Dataset, ...]  # whose rows these are, one after the other; for features that look at other columns

    def rows(self, part: Part) -> np.ndarray:
        return np.flatnonzero(self.parts == part)

    @cached_property
    def seen(self) -> np.ndarray:
        trained = np.zeros(self.groups.max() + 1, bool)
        trained[self.groups[self.parts == Part.TRAIN]] = True
        return trained[self.groups]

    def split_as(self, parts: np.ndarray) -> Self:
        return replace(self, parts=parts, weights=np.ones(np.count_nonzero(parts == Part.TRAIN)))

    def collapsed(self, rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One of each set of equal rows of a class, weighing as much as the set."""
        _, keys = np.unique(self.twins[rows].astype(np.int64) << 16 | self.labels[rows], return_inverse=True)
        first, place = distinct(keys)
        return rows[first], np.bincount(place, weights)


def trial_of(job: Job) -> Trial:
    shared = replace(job.experiment.shared(), task="", features=job.experiment.features)
    return _trial(shared, job.dataset, job.test_dataset, job.model.is_detector)


@lru_cache(maxsize=2)
def _default_groups(dataset: Dataset) -> np.ndarray:
    if dataset.content == "packets":  # a packet is known by the traffic around it, so none repeats another
        return np.arange(len(dataset), dtype=np.int32)
    return table_groups(dataset.table[dataset.columns("feature")])


@lru_cache(maxsize=2)
def _trial(experiment: Experiment, dataset: Dataset, other: Dataset | None, benign_only: bool) -> Trial:
    rng = np.random.default_rng(experiment.seed)
    groups = _default_groups(dataset)
    split = SPLITTERS[experiment.split or ""](Cut(dataset, experiment, groups, rng))
    parts, notes = split.parts, split.notes
    if experiment.protocol == "paper":
        parts[parts == Part.VALIDATION] = Part.TEST if experiment.train_packets else Part.TRAIN
    held_out = np.isin(dataset.labels, [dataset.classes.index(name) for name in experiment.hold_out])
    parts[held_out] = Part.UNUSED if other else Part.TEST

    columns, features = chosen_columns(experiment, dataset), dataset.columns("feature")
    if document := FEATURES[experiment.features or ""].column:
        columns = [document]
    table, classes, labels = dataset.table, dataset.classes, dataset.labels
    if other:
        wanted, columns = columns, shared_columns(columns, dataset, other)
        features = shared_columns(features, dataset, other)
        both = list(dict.fromkeys([*features, *columns]))
        table = pl.concat([table[both], other.table[both]], how="vertical_relaxed")
        classes, labels = _joined_labels(dataset, other)
        groups = (
            np.arange(len(table), dtype=np.int32) if dataset.content == "packets" else table_groups(table[features])
        )
        # Thresholds are the source's: under the paper protocol, those of its own test rows.
        parts[parts == Part.TEST] = Part.VALIDATION if experiment.protocol == "paper" else Part.UNUSED
        parts = np.concatenate([parts, np.full(len(other), Part.TEST, np.int8)])
        lost = [name for name in wanted if name not in columns]
        without = f", without {listing(lost)}" if lost else ""
        notes.append(f"Tested on {other.name}, on the {len(columns)} columns that both have{without}.")

    if benign_only:
        parts[(parts == Part.TRAIN) & (labels > 0)] = Part.SPARE
    training = np.flatnonzero(parts == Part.TRAIN)
    weights = np.ones(len(training))
    if experiment.rows and experiment.rows < len(training):
        picked, weights = sample_rows(labels[training], experiment.rows, rng)
        parts[training] = Part.SPARE
        parts[training[picked]] = Part.TRAIN
        notes.append(f"Sampled: trained on {len(picked):,} of {len(training):,} rows, weighted back by class.")
    if experiment.preview:
        scored = np.flatnonzero((parts == Part.VALIDATION) | (parts == Part.TEST))
        parts[rng.permutation(scored)[2 * PREVIEW_ROWS :]] = Part.UNUSED
        notes.append("Preview: the validation and test rows are a sample too.")

    twins = groups
    if extra := [name for name in columns if name not in features]:
        twins = table_groups(table[extra].with_columns(pl.Series("\0group", groups)))
    if FEATURES[experiment.features or ""].looks_back:
        twins = np.arange(len(groups), dtype=np.int32)
    return Trial(
        table=table[columns],
        identifiers=frozenset(extra),
        classes=classes,
        has_benign=bool(dataset.benign),
        labels=labels,
        parts=parts,
        groups=groups,
        twins=twins,
        weights=weights,
        notes=tuple(notes),
        experiment=experiment,
        datasets=(dataset, other) if other else (dataset,),
    )


def _joined_labels(dataset: Dataset, other: Dataset) -> tuple[tuple[str, ...], np.ndarray]:
    ours = {name.casefold(): name for name in dataset.classes}
    names = [ours.get(name.casefold(), name) for name in other.classes]
    if dataset.benign:
        names[0] = dataset.benign
    classes = tuple(dict.fromkeys([*dataset.classes, *names]))
    codes = np.array([classes.index(name) for name in names], np.int16)
    return classes, np.concatenate([dataset.labels, codes[other.labels]])
