"""Assigning every row to training, validation or test. This is the code that prevents leakage."""

import math
from dataclasses import dataclass, field

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.engine.core.experiment import FIXED_SPLITS, LEFT_OUT_OF_REPEAT, SPLITS_IN_TIME, Experiment
from baserate.engine.core.grouping import indices_by_key
from baserate.engine.core.parts import SCORED_PARTS, Part, group_has_part
from baserate.engine.core.stratify import rarest_class, sample_rows
from baserate.engine.metrics.clusters import TIME_BLOCKS, time_blocks
from baserate.engine.pipeline import leaks
from baserate.engine.pipeline.job import PREVIEW_ROWS
from baserate.engine.pipeline.splits import SPLITTERS, SplitContext


@dataclass(frozen=True)
class RowIds:
    """For each row of the dataset, ids that say which rows belong together."""

    duplicates: np.ndarray  # rows that are equal or nearly so in the default features
    model_duplicates: np.ndarray  # likewise, in the columns that the model gets
    entities: np.ndarray | None  # rows of one user or host, if the split is to keep those apart


@dataclass
class Assignment:
    parts: np.ndarray  # a Part for each row
    notes: list[str]  # for the user
    weights: np.ndarray = field(default_factory=lambda: np.ones(0))  # of the training rows


def assign_parts(
    experiment: Experiment, dataset: Dataset, ids: RowIds, test_dataset: Dataset | None, *, benign_only: bool
) -> Assignment:
    """Give every row a part. The rows of `test_dataset` follow those of `dataset`.

    No step after the first puts a row into training, except that the paper's protocol trains on the validation
    rows. `benign_only` is for a detector.
    """
    rng = np.random.default_rng(experiment.split_seed)
    assignment = _split(experiment, dataset, ids, rng)
    if experiment.protocol == "paper":
        _remove_validation_part(assignment, experiment)

    is_held_out = np.isin(dataset.labels, [dataset.classes.index(name) for name in experiment.hold_out])
    if ids.entities is None:
        assignment.parts[is_held_out] = Part.TEST
    else:
        _keep_entities_apart(assignment, experiment, dataset, ids.entities, is_held_out, rng)

    if test_dataset:
        _release_test_rows(assignment, experiment)
    if benign_only:
        _remove_attacks_from_training(assignment, dataset.labels)
    if experiment.sets_repeats_aside:
        _set_repeats_aside(assignment, ids.model_duplicates, dataset.labels, rng)
    if test_dataset:
        _add_test_rows(assignment, len(test_dataset))

    all_training = np.flatnonzero(assignment.parts == Part.TRAIN)
    if experiment.repeat and experiment.split in FIXED_SPLITS:
        _vary_training_rows(assignment, experiment, dataset, ids, rng)
    if experiment.train_share < 1:
        _keep_training_share(assignment, experiment.train_share, all_training, dataset.labels, rng)
    _apply_row_budget(assignment, experiment.rows, dataset.labels, rng)
    if experiment.preview:
        _sample_scored_rows(assignment, rng)
    return assignment


def _split(experiment: Experiment, dataset: Dataset, ids: RowIds, rng: np.random.Generator) -> Assignment:
    groups = ids.duplicates if ids.entities is None else ids.entities
    split = SPLITTERS[experiment.split or ""](SplitContext(dataset, experiment, groups, rng))
    return Assignment(split.parts, split.notes)


def _remove_validation_part(assignment: Assignment, experiment: Experiment) -> None:
    """The papers have none. Its rows are trained on, unless the number of training packets is fixed."""
    new_part = Part.TEST if experiment.train_packets else Part.TRAIN
    assignment.parts[assignment.parts == Part.VALIDATION] = new_part


def _keep_entities_apart(
    assignment: Assignment,
    experiment: Experiment,
    dataset: Dataset,
    entities: np.ndarray,
    is_held_out: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Leave rows unused so that no entity is in two parts. A held-out attack is tested only on unseen entities."""
    parts = assignment.parts
    parts[is_held_out] = Part.UNUSED
    # The other splits assign whole entities already.
    if experiment.split in SPLITS_IN_TIME:
        parts = leaks.separate_entities(parts, entities, dataset.labels, rng)
    elif experiment.split == "given":
        parts = leaks.keep_test_entities(parts, entities)
    is_known_entity = group_has_part(parts, entities, Part.TRAIN, Part.VALIDATION)
    parts[is_held_out & ~is_known_entity] = Part.TEST
    assignment.parts = parts

    unused = np.count_nonzero(parts == Part.UNUSED)
    if unused:
        assignment.notes.append(f"{unused:,} rows are unused, so that each {experiment.group} is on one side.")


def _release_test_rows(assignment: Assignment, experiment: Experiment) -> None:
    """Other data takes their place. Under the paper's protocol they still set the thresholds."""
    new_part = Part.VALIDATION if experiment.protocol == "paper" else Part.UNUSED
    assignment.parts[assignment.parts == Part.TEST] = new_part


def _remove_attacks_from_training(assignment: Assignment, labels: np.ndarray) -> None:
    assignment.parts[(assignment.parts == Part.TRAIN) & (labels > 0)] = Part.SPARE


def _set_repeats_aside(
    assignment: Assignment, duplicates: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> None:
    """Validation and test rows that duplicate a training row get parts of their own, outside the headline."""
    before = assignment.parts
    assignment.parts = leaks.mark_repeats(before, duplicates, labels, rng)

    withheld = np.count_nonzero((assignment.parts == Part.UNUSED) & (before != Part.UNUSED))
    if withheld:
        note = f"Nearly all test rows repeat earlier ones, so {withheld:,} of the earlier rows were left unused."
        assignment.notes.append(note)


def _add_test_rows(assignment: Assignment, count: int) -> None:
    """Every row of the other data is a test row, even if it repeats a training row."""
    assignment.parts = np.concatenate([assignment.parts, np.full(count, Part.TEST, np.int8)])


def _vary_training_rows(
    assignment: Assignment, experiment: Experiment, dataset: Dataset, ids: RowIds, rng: np.random.Generator
) -> None:
    """Leave out a random fifth of each class's training rows, as a seed alone changes little under a fixed split.

    Rows that depend on each other go together: an entity's, those of one stretch of time, or duplicates.
    """
    training = np.flatnonzero(assignment.parts == Part.TRAIN)
    if not len(training):
        return
    labels = dataset.labels[training]
    if ids.entities is not None:
        clusters = ids.entities[training]
    elif experiment.split in SPLITS_IN_TIME and dataset.times is not None:
        clusters = np.empty(len(training), np.int64)
        for label, members in enumerate(indices_by_key(labels)):
            clusters[members] = label * TIME_BLOCKS + time_blocks(dataset.times[training[members]], TIME_BLOCKS)
    else:
        clusters = ids.duplicates[training]
    present = np.unique(clusters)
    for members in indices_by_key(rarest_class(labels, clusters)[present]):
        left_out = rng.choice(present[members], round(LEFT_OUT_OF_REPEAT * len(members)), replace=False)
        assignment.parts[training[np.isin(clusters, left_out)]] = Part.SPARE


def _keep_training_share(
    assignment: Assignment, share: float, all_training: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> None:
    """Keep this fraction of each class, without weights. A smaller share keeps a subset of a larger one's rows."""
    for members in indices_by_key(labels[all_training]):
        rows = rng.permutation(all_training[members])
        rows = rows[assignment.parts[rows] == Part.TRAIN]
        assignment.parts[rows[math.ceil(share * len(rows) - 1e-9) :]] = Part.SPARE
    kept = np.count_nonzero(assignment.parts == Part.TRAIN)
    assignment.notes.append(f"Sampled: trained on {kept:,} of {len(all_training):,} rows, in their class proportions.")


def _apply_row_budget(assignment: Assignment, budget: int | None, labels: np.ndarray, rng: np.random.Generator) -> None:
    """Sample the training rows if there are more than the budget, and set their weights."""
    training = np.flatnonzero(assignment.parts == Part.TRAIN)
    if budget is None or len(training) <= budget:
        assignment.weights = np.ones(len(training))
        return
    sample, assignment.weights = sample_rows(labels[training], budget, rng)
    assignment.parts[training] = Part.SPARE
    assignment.parts[training[sample]] = Part.TRAIN
    assignment.notes.append(f"Sampled: trained on {len(sample):,} of {len(training):,} rows, weighted back by class.")


def _sample_scored_rows(assignment: Assignment, rng: np.random.Generator) -> None:
    scored = np.flatnonzero(np.isin(assignment.parts, SCORED_PARTS))
    assignment.parts[rng.permutation(scored)[2 * PREVIEW_ROWS :]] = Part.UNUSED
    assignment.notes.append("Preview: the validation and test rows are a sample too.")
