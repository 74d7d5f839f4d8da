"""The rows and columns of an experiment, worked out once for all the models and scalers that share them."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import join_names
from baserate.engine.core.duplicates import table_row_ids
from baserate.engine.core.experiment import NO_GROUP, SPLITS_IN_TIME, Experiment
from baserate.engine.core.parts import SCORED_PARTS, Part, group_has_part
from baserate.engine.core.split_data import SplitData
from baserate.engine.core.stratify import sample_rows
from baserate.engine.features.registry import FEATURES
from baserate.engine.pipeline import leaks
from baserate.engine.pipeline.entities import entity_column, entity_ids
from baserate.engine.pipeline.job import PREVIEW_ROWS, Job
from baserate.engine.pipeline.near_duplicates import Duplicates, find_duplicates
from baserate.engine.pipeline.splits import SPLITTERS, Split, SplitContext
from baserate.engine.pipeline.validation import chosen_columns, shared_columns


def prepare_split(job: Job) -> SplitData:
    shared = replace(job.experiment.shared(), task="", model_seed=None, features=job.experiment.features)
    return _prepare(shared, job.dataset, job.test_dataset, job.model.is_detector)


def entities_of(experiment: Experiment, dataset: Dataset) -> np.ndarray | None:
    """Intervals allow for entities even where the split does not go by them."""
    name = None if experiment.group == NO_GROUP else experiment.group or entity_column(dataset)
    return entity_ids(dataset.table[name]) if name and name in dataset.table else None


def _duplicates(table: pl.DataFrame, dataset: Dataset) -> Duplicates:
    if not dataset.kind.rows_can_repeat:  # a packet is known by the traffic around it, so none repeats another
        rows = np.arange(len(table), dtype=np.int32)
        return Duplicates(rows, rows)
    return find_duplicates(table)


@lru_cache(maxsize=2)
def _default_duplicates(dataset: Dataset) -> Duplicates:
    return _duplicates(dataset.table[dataset.columns("feature")], dataset)


@lru_cache(maxsize=2)
def _prepare(experiment: Experiment, dataset: Dataset, other: Dataset | None, benign_only: bool) -> SplitData:
    rng = np.random.default_rng(experiment.seed)
    duplicates, entities = _default_duplicates(dataset), entities_of(experiment, dataset)
    split = _split(experiment, dataset, duplicates.near, entities, rng)
    parts, notes = split.parts, split.notes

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
        duplicates = _duplicates(table[features], dataset)
        entities = _joined_entities(experiment, dataset, other)
        # Thresholds are the source's: under the paper protocol, those of its own test rows.
        parts[parts == Part.TEST] = Part.VALIDATION if experiment.protocol == "paper" else Part.UNUSED
        parts = np.concatenate([parts, np.full(len(other), Part.TEST, np.int8)])
        lost = [name for name in wanted if name not in columns]
        without = f", without {join_names(lost)}" if lost else ""
        notes.append(f"Tested on {other.name}, on the {len(columns)} columns that both have{without}.")

    extra = [name for name in columns if name not in features]
    duplicate_ids = (
        table_row_ids(table[extra].with_columns(pl.Series("\0group", duplicates.exact))) if extra else duplicates.exact
    )
    if FEATURES[experiment.features or ""].is_temporal:
        duplicate_ids = np.arange(len(labels), dtype=np.int32)
    # Under the paper's protocol a flow's ID is a column, and would make every row look new.
    compared = columns if experiment.protocol == "sound" else [name for name in columns if name in features]
    if not (document or "columns" in (experiment.features or "")):
        model_groups = duplicate_ids  # the model gets counts over time, and none of the row's own columns
    elif compared and compared != features:
        model_groups = _duplicates(table[compared], dataset).near
    else:
        model_groups = duplicates.near

    if benign_only:
        parts[(parts == Part.TRAIN) & (labels > 0)] = Part.SPARE
    if experiment.sets_repeats_aside:
        own = slice(len(dataset))  # other data is scored whole
        before, after = parts[own], leaks.mark_repeats(parts[own], model_groups[own], labels[own], rng)
        if withheld := np.count_nonzero((after == Part.UNUSED) & (before != Part.UNUSED)):
            notes.append(f"Nearly all test rows repeat earlier ones, so {withheld:,} of those were left unused.")
        parts[own] = after
    weights = _sample(experiment, parts, labels, notes, rng)
    return SplitData(
        table=table[columns],
        identifiers=frozenset(extra),
        classes=classes,
        has_benign=bool(dataset.benign),
        labels=labels,
        parts=parts,
        groups=duplicates.near,
        model_groups=model_groups,
        duplicate_ids=duplicate_ids,
        entities=entities,
        weights=weights,
        notes=tuple(notes),
        experiment=experiment,
        datasets=(dataset, other) if other else (dataset,),
    )


def _split(
    experiment: Experiment, dataset: Dataset, groups: np.ndarray, entities: np.ndarray | None, rng: np.random.Generator
) -> Split:
    """The split of the dataset's own rows, with attacks held out and entities kept on one side."""
    entities = entities if experiment.group_column else None
    split = SPLITTERS[experiment.split or ""](
        SplitContext(dataset, experiment, groups if entities is None else entities, rng)
    )
    parts = split.parts
    if experiment.protocol == "paper":
        parts[parts == Part.VALIDATION] = Part.TEST if experiment.train_packets else Part.TRAIN
    is_held_out = np.isin(dataset.labels, [dataset.classes.index(name) for name in experiment.hold_out])
    parts[is_held_out] = Part.UNUSED
    if entities is not None:
        if experiment.split in SPLITS_IN_TIME:
            parts = leaks.separate_entities(parts, entities, dataset.labels, rng)
        elif experiment.split == "given":
            parts = leaks.keep_test_entities(parts, entities)
        is_held_out &= ~group_has_part(parts, entities, Part.TRAIN, Part.VALIDATION)
    parts[is_held_out] = Part.TEST
    if unused := np.count_nonzero(parts == Part.UNUSED):
        split.notes.append(f"{unused:,} rows are unused, so that each {experiment.group} is on one side.")
    return Split(parts, split.notes)


def _sample(
    experiment: Experiment, parts: np.ndarray, labels: np.ndarray, notes: list[str], rng: np.random.Generator
) -> np.ndarray:
    """Apply the row budget and a preview's sample to `parts`. Returns the weights of the training rows."""
    training = np.flatnonzero(parts == Part.TRAIN)
    weights = np.ones(len(training))
    if experiment.rows and experiment.rows < len(training):
        picked, weights = sample_rows(labels[training], experiment.rows, rng)
        parts[training] = Part.SPARE
        parts[training[picked]] = Part.TRAIN
        notes.append(f"Sampled: trained on {len(picked):,} of {len(training):,} rows, weighted back by class.")
    if experiment.preview:
        scored = np.flatnonzero(np.isin(parts, SCORED_PARTS))
        parts[rng.permutation(scored)[2 * PREVIEW_ROWS :]] = Part.UNUSED
        notes.append("Preview: the validation and test rows are a sample too.")
    return weights


def _joined_entities(experiment: Experiment, dataset: Dataset, other: Dataset) -> np.ndarray | None:
    pieces = [entities_of(experiment, each) for each in (dataset, other)]
    if all(piece is None for piece in pieces):
        return None
    ours, theirs = (
        np.arange(len(each), dtype=np.int32) if piece is None else piece
        for each, piece in zip((dataset, other), pieces, strict=True)
    )
    return np.concatenate([ours, theirs + len(dataset)])


def _joined_labels(dataset: Dataset, other: Dataset) -> tuple[tuple[str, ...], np.ndarray]:
    ours = {name.casefold(): name for name in dataset.classes}
    names = [ours.get(name.casefold(), name) for name in other.classes]
    if dataset.benign:
        names[0] = dataset.benign
    classes = tuple(dict.fromkeys([*dataset.classes, *names]))
    codes = np.array([classes.index(name) for name in names], np.int16)
    return classes, np.concatenate([dataset.labels, codes[other.labels]])
