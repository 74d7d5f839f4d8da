"""The splits. Each divides a dataset's rows into training, validation and test rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import join_names
from baserate.engine.core.experiment import Experiment
from baserate.engine.core.parts import MIN_DISTINCT_TEST_ROWS, Part
from baserate.engine.core.stratify import assign_groups, part_fractions
from baserate.engine.pipeline.time_splits import UNASSIGNED, split_by_time, split_within_attacks


@dataclass
class Split:
    parts: np.ndarray
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SplitContext:
    """Everything that a split may use."""

    dataset: Dataset
    experiment: Experiment
    groups: np.ndarray  # rows with one id stay in one part: entities under --group, and otherwise duplicates
    rng: np.random.Generator

    @property
    def fractions(self) -> np.ndarray:
        return part_fractions(self.experiment.test_share)

    def assign_at_random(self, rows: np.ndarray, parts: int = 3) -> np.ndarray:
        """Assign these rows to the first so many parts, stratified by class and with groups kept whole."""
        fractions = self.fractions[:parts]
        return assign_groups(self.dataset.labels[rows], self.groups[rows], fractions / fractions.sum(), self.rng)


def _with_rest_grouped(context: SplitContext, parts: np.ndarray) -> Split:
    """Finish a split in time: the rows that it could not place are assigned at random."""
    rest = np.flatnonzero(parts == UNASSIGNED)
    if not len(rest):
        return Split(parts)
    parts[rest] = context.assign_at_random(rest)
    names = join_names(context.dataset.classes[code] for code in np.unique(context.dataset.labels[rest]))
    why = "have no time, or fewer than three distinct times"
    return Split(
        parts, [f"{len(rest):,} rows of {names} {why}, so they were split at random with duplicates together."]
    )


def _within_attacks(context: SplitContext) -> Split:
    dataset, times = context.dataset, context.dataset.times
    assert times is not None
    return _with_rest_grouped(
        context, split_within_attacks(times, dataset.labels, bool(dataset.benign), context.fractions)
    )


def _forward(context: SplitContext) -> Split:
    assert context.dataset.times is not None
    return _with_rest_grouped(context, split_by_time(context.dataset.times, context.fractions))


def _prefix(context: SplitContext) -> Split:
    """Train on early benign rows, for a detector. Every attack is a test row."""
    labels, wanted = context.dataset.labels, context.experiment.train_packets
    clean = labels == 0
    if context.dataset.kind.is_stream:  # after the first attack, a benign packet's features reflect the attack too
        clean = np.logical_and.accumulate(clean)
    if wanted is None:
        parts, times = np.full(len(labels), Part.TEST, np.int8), context.dataset.times
        parts[clean] = UNASSIGNED if times is None else split_by_time(times[clean], context.fractions)
        return _with_rest_grouped(context, parts)
    validation = min(wanted // 4, (int(clean.sum()) - wanted) // 3)
    return Split(np.searchsorted([wanted, wanted + validation], np.arange(len(labels)), side="right").astype(np.int8))


def _grouped(context: SplitContext) -> Split:
    split = Split(context.assign_at_random(np.arange(len(context.dataset))))
    tested, by_entity = context.groups[split.parts == Part.TEST], context.experiment.group_column
    count = np.count_nonzero(np.bincount(tested))
    if not by_entity and count < MIN_DISTINCT_TEST_ROWS < len(tested) / 2:
        split.notes.append(
            f"The {len(tested):,} test rows are copies of only {count} rows, none seen in training. "
            "If real traffic has so few distinct rows too, use the random split."
        )
    return split


def _random(context: SplitContext) -> Split:
    if context.experiment.group_column:
        return _grouped(context)
    return _grouped(replace(context, groups=np.arange(len(context.dataset))))


def _given(context: SplitContext) -> Split:
    """Use the data's own parts. If it has no validation rows, take them from its training rows."""
    parts = context.dataset.given_parts.copy()
    if not (parts == Part.VALIDATION).any():
        training = np.flatnonzero(parts == Part.TRAIN)
        parts[training] = context.assign_at_random(training, parts=2)
    return Split(parts)


def _leave_out(context: SplitContext) -> Split:
    name = context.experiment.group_column or context.dataset.group_column
    values, column = context.dataset.values_of(name), context.dataset.table[name or ""]
    fold = (context.experiment.fold + context.experiment.repeat) % len(values)
    parts = np.full(len(column), Part.TRAIN, np.int8)
    if len(values) > 2:  # with two groups, none is left for validation
        parts[column.eq_missing(values[fold - 1]).to_numpy()] = Part.VALIDATION
    parts[column.eq_missing(values[fold]).to_numpy()] = Part.TEST
    return Split(parts, [f"Tested on {name} {values[fold]}: fold {fold}, of 0 to {len(values) - 1}."])


SPLITTERS: dict[str, Callable[[SplitContext], Split]] = {
    "time": _within_attacks,
    "forward": _forward,
    "grouped": _grouped,
    "random": _random,
    "given": _given,
    "prefix": _prefix,
    "leave-out": _leave_out,
}
