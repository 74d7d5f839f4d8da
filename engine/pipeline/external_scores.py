"""Turning a file of another tool's scores into the parts of a Result."""

from dataclasses import replace

import numpy as np
import polars as pl

from baserate.engine.core.parts import SCORED_PARTS, Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.pipeline.job import Job
from baserate.engine.pipeline.prepare import entities_of
from baserate.engine.results.evaluation import threshold_for
from baserate.engine.results.result import Predictions

_FALLBACK_FPR = 0.01
_PARTS = {"train": Part.TRAIN, "validation": Part.VALIDATION, "test": Part.TEST, "repeat": Part.REPEAT}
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
