"""Turning a file of another tool's scores into the parts of a Result."""

from dataclasses import replace

import numpy as np
import polars as pl

from baserate.datasets.common.names import key
from baserate.datasets.errors import InputError
from baserate.engine.core.parts import SCORED_PARTS, Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.pipeline.job import Job
from baserate.engine.pipeline.prepare import entities_of
from baserate.engine.results.evaluation import threshold_for
from baserate.engine.results.result import Predictions

_FALLBACK_FPR = 0.01
_PARTS = {
    "train": Part.TRAIN,
    "validation": Part.VALIDATION,
    "test": Part.TEST,
    "repeat": Part.REPEAT,
    "validation_repeat": Part.VALIDATION_REPEAT,
}
_MANY_SCORES = 100  # with fewer distinct scores, as from a tree, a tie does not suggest duplicate rows
_GRID_STEPS = 10  # a score this many smallest gaps from its neighbours is not merely rounded onto a grid


def split_of_scores(job: Job) -> SplitData:
    dataset = job.dataset
    scores = dataset.table["score"].to_numpy()
    codes = {name: int(part) for name, part in _PARTS.items()}
    parts = dataset.table["part"].replace_strict(codes, default=int(Part.UNUSED), return_dtype=pl.Int8).to_numpy()
    notes = [f"Scores: {dataset.decisions['scores']}.", "The file holds no features, so leaks cannot be found."]
    if "approximate" in dataset.decisions:
        notes.append(f"Approximate: {dataset.decisions['approximate']}.")
    if len(np.unique(scores[np.isin(parts, SCORED_PARTS)])) <= 2:
        notes.append("These are decisions, not scores: each curve has one point, and ROC-AUC is balanced accuracy.")
    rows = np.arange(len(dataset), dtype=np.int32)
    return SplitData(
        table=pl.DataFrame(),
        identifiers=frozenset(),
        classes=dataset.classes,
        has_benign=True,
        labels=dataset.labels,
        parts=parts,
        groups=_likely_copies(scores),
        model_groups=rows,
        duplicate_ids=rows,
        entities=entities_of(job.experiment, dataset),
        weights=np.ones(0),
        notes=tuple(notes),
        experiment=job.experiment,
        datasets=(dataset,),
    )


def order_as_time(split_data: SplitData) -> np.ndarray | None:
    """Return row numbers as times, for a file that --predictions wrote from a split in time; otherwise None.

    Such a file holds no times, but its training rows lie in long runs.
    """
    is_training = split_data.parts == Part.TRAIN
    if split_data.times is not None or "row" not in split_data.datasets[0].table or not is_training.any():
        return None
    changes = np.count_nonzero(np.diff(is_training))
    return np.arange(len(is_training)).astype("datetime64[us]") if changes <= 1 + len(is_training) // 100 else None


def _likely_copies(scores: np.ndarray) -> np.ndarray:
    """Return ids that rows share if they have the same score, unless rounding or saturation explains the tie."""
    levels, level_of_row = np.unique(scores, return_inverse=True)
    is_copied = np.zeros(len(levels), bool)
    finite = np.flatnonzero(np.isfinite(levels))
    if len(finite) >= _MANY_SCORES:
        gaps = np.diff(levels[finite])
        is_copied[finite[1:-1]] = np.minimum(gaps[1:], gaps[:-1]) > _GRID_STEPS * gaps.min()
    return np.where(is_copied[level_of_row], level_of_row, len(levels) + np.arange(len(scores))).astype(np.int32)


def with_fallback_decision(predictions: Predictions) -> tuple[Predictions, str]:
    """Decide by the threshold for an FPR of 1%, for scores with no natural cut. Also return a note on it."""
    if predictions.validation.curve.benign:
        part, calibration = "validation", predictions.validation
    else:
        part, calibration = "test", predictions.test
    curve, threshold = calibration.curve, threshold_for(calibration, _FALLBACK_FPR, is_sound=True).value
    if threshold is None:
        threshold = float(curve.thresholds[0])
        rule, why = "a cut at the top score", f"No threshold reaches an FPR of {_FALLBACK_FPR:.0%}"
    else:
        rule, why = f"a cut set for FPR {_FALLBACK_FPR:.0%}", "The scores have no natural cut"
    flagged = f"{curve.flagged_at(threshold)[1]:,} of {int(curve.benign):,} benign {part} rows"
    note = f"{why}, so a row counts as flagged from {threshold:.4g}. That flags {flagged}."
    parts = {name: getattr(predictions, name) for name in ("validation", "test", "repeats")}
    decided = {
        name: replace(rows, predicted=(rows.scores >= threshold).astype(np.int16)) for name, rows in parts.items()
    }
    return replace(predictions, own_rule=rule, **decided), note


def on_our_split(job: Job, split_data: SplitData) -> tuple[SplitData, np.ndarray]:
    """Match the job's file of scores to its rows. Return the split, and each row's line in the file or -1.

    Raises InputError unless the file scores every test row, with the same labels, and trained on none of them.
    """
    assert job.scores
    name, table = job.scores.name, job.scores.table
    rows = _rows_of_lines(job, split_data)
    if not np.array_equal(job.scores.labels > 0, split_data.labels[rows] > 0):
        raise InputError(f"The labels in {name} are not those of the same rows in {job.dataset.name}.")
    was_trained_on = (table["part"] == "train").to_numpy()
    if leaked := np.count_nonzero(was_trained_on & (split_data.parts[rows] == Part.TEST)):
        raise InputError(f"{name} comes from another split: it trained on {leaked:,} of this split's test rows.")
    line_of_row = np.full(len(split_data.parts), -1)
    is_scored = ~was_trained_on & ~np.isnan(table["score"].to_numpy())
    line_of_row[rows[is_scored]] = np.flatnonzero(is_scored)

    parts, notes = split_data.parts.copy(), [f"Scores: {job.scores.decisions['scores']} of {name}."]
    if missing := np.count_nonzero(line_of_row[parts == Part.TEST] < 0):
        raise InputError(f"{name} has no score for {missing:,} of this split's test rows. Is it from another split?")
    for part in SCORED_PARTS:
        if (line_of_row[parts == part] < 0).any():
            parts[parts == part] = Part.UNUSED
    if not was_trained_on.any():
        notes.append("The file does not say which rows were trained on, so that was not checked.")
    return replace(split_data, parts=parts, notes=(*split_data.notes, *notes)), line_of_row


def _rows_of_lines(job: Job, split_data: SplitData) -> np.ndarray:
    """Return the row that each line of the file scores: by its `row` column, or else by its position."""
    assert job.scores
    table, count, test_rows = job.scores.table, len(split_data.parts), split_data.rows(Part.TEST)
    column = next((each for each in table if key(each.name) == "row" and each.dtype.is_integer()), None)
    if column is None:
        if len(table) not in (count, len(test_rows)):
            raise InputError(
                f"{job.scores.name} has {len(table):,} rows, but the data has {count:,} and its test part "
                f"{len(test_rows):,}. Add a `row` column, as --predictions writes."
            )
        return np.arange(count) if len(table) == count else test_rows
    rows = column.to_numpy().astype(np.int64)
    if job.test_dataset:  # its rows are numbered from 0 too
        rows = rows + len(job.dataset) * (table["part"] == "test").to_numpy()
    if rows.min() < 0 or rows.max() >= count or len(np.unique(rows)) < len(rows):
        raise InputError(f"The `row` column of {job.scores.name} must hold distinct rows of the data, from 0.")
    return rows
