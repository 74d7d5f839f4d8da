"""Test rows that are near-duplicates of a training row, as after jittering or oversampling before the split."""

from dataclasses import replace
from typing import Any

import numpy as np

from baserate.engine.audit.checks import TOO_LITTLE_DATA
from baserate.engine.audit.context import AuditContext
from baserate.engine.audit.findings import Finding, NotApplicable, finding
from baserate.engine.audit.methods.effects import Outcomes, effect_between, in_proportions_of
from baserate.engine.audit.methods.neighbours import MIN_CLASS_ROWS, NEAR, Neighbours, find_neighbours, separate
from baserate.engine.audit.sampling import sample_of, with_training_rows
from baserate.engine.audit.tables import describe_effect
from baserate.engine.core.grouping import indices_by_key
from baserate.engine.core.parts import Part
from baserate.engine.metrics.intervals import clopper_pearson
from baserate.engine.metrics.operating import Counts
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table

# The effect is measured if this fraction of the benign test rows or of the attacks is near: twice what chance gives.
NEAR_THRESHOLD = 2 * NEAR
_MAX_ROWS_PER_SIDE = 1_500  # benign test rows, and attacks
_MIN_FAR_FRACTION = 0.25  # of each side, to be scored alone


def near(context: AuditContext) -> Finding:
    """Score the test rows by their distance to the nearest training row, and measure the score without the nearest."""
    context.require_rows_that_can_repeat()
    if context.job.model.reads_sequence or context.features.is_temporal:
        raise NotApplicable("The features are sequences or counts over time, which have no distance between rows.")
    indices, outcomes = _sample_of_new_rows(context)
    sample = replace(context.sample, keeps_text=False)
    if len(sample.identifiers) < sample.table.width:  # a flow's ID would make every row look far from the others
        sample = replace(
            sample, table=sample.table[[name for name in sample.table.columns if name not in sample.identifiers]]
        )
    neighbours = find_neighbours(sample, sample.rows(Part.TEST)[indices], context.rng())
    if np.isnan(neighbours.distance).all():
        raise NotApplicable(f"No class with new test rows has {MIN_CLASS_ROWS} distinct training rows.")

    of_rows = float(np.average(neighbours.is_near, weights=outcomes.weights))
    by_side = [neighbours.is_near[side] for side in _sides(outcomes)]
    bands = _score_by_distance(outcomes, neighbours)
    evidence = {"near_share": of_rows, "by_distance": bands}
    is_sampled = context.is_sampled or bool((outcomes.weights > 1).any())
    summary = f"{formatting.percent(of_rows)} of new test rows lie unusually close to a training row"
    if max(clopper_pearson(int(side.sum()), len(side))[0] for side in by_side) < NEAR_THRESHOLD:
        summary += f"; chance gives up to {NEAR:.0%}."
        return finding("clear", summary, evidence, _distance_table(bands), sampled=is_sampled)

    far = outcomes.take(~neighbours.is_near)
    if far.is_measurable and max(side.mean() for side in by_side) <= 1 - _MIN_FAR_FRACTION:
        change = "without them"
    else:
        far, change = _refit_apart(context, indices, outcomes, neighbours), "refitted without those training rows,"
    if not far.is_measurable:
        summary += ", and too few are far from one to score alone."
        return finding("found", summary, evidence, _distance_table(bands), own_kind=TOO_LITTLE_DATA, sampled=is_sampled)
    far = in_proportions_of(far, outcomes)
    effect = effect_between(outcomes, far)
    summary += f"; {change} {describe_effect(effect)}."
    return finding(effect.judged(), summary, evidence, _distance_table(bands), effect=effect, sampled=is_sampled)


def _sides(outcomes: Outcomes) -> list[np.ndarray]:
    """Return the indices of the benign rows and of the attacks, where there are any."""
    return list(indices_by_key(np.minimum(outcomes.rows.labels, 1)))


def _sample_of_new_rows(context: AuditContext) -> tuple[np.ndarray, Outcomes]:
    """Sample the test rows that are no exact repeat. Return their indices, and their outcomes weighted back."""
    outcomes = Outcomes.of(context.baseline)
    weights = np.zeros(len(outcomes.truth))
    for side in _sides(outcomes):
        new = side[~outcomes.rows.seen[side]]
        picked = sample_of(new, _MAX_ROWS_PER_SIDE, context.rng())
        weights[picked] = len(new) / max(len(picked), 1)
    if not weights.any():
        raise NotApplicable("Every test row is an exact repeat, which P3.seen reports.")
    return np.flatnonzero(weights), outcomes.weighted(weights)


def _refit_apart(context: AuditContext, indices: np.ndarray, outcomes: Outcomes, neighbours: Neighbours) -> Outcomes:
    """Where few test rows are far from all training rows, remove training rows until some are, and score those."""
    training_rows, is_apart = separate(neighbours, outcomes.rows.labels, context.sample, context.rng())
    refitted = context.refit(with_training_rows(context.sample, training_rows)).evaluation
    return replace(outcomes, predicted=refitted.predicted[indices]).take(is_apart)


def _score_by_distance(outcomes: Outcomes, neighbours: Neighbours) -> dict[str, dict[str, Any]]:
    """Score the near-duplicates, and the other rows in thirds by their distance."""
    others = np.flatnonzero(~neighbours.is_near & ~np.isnan(neighbours.distance))
    thirds = np.array_split(others[np.argsort(neighbours.distance[others], kind="stable")], 3)
    names = "near-duplicates", "others: nearest third", "middle third", "farthest third"
    bands = {}
    for name, rows in zip(names, [np.flatnonzero(neighbours.is_near), *thirds], strict=True):
        if len(rows):
            band = outcomes.take(rows)
            counts = Counts.of(band.predicted > 0, band.rows.labels > 0)
            bands[name] = {
                "rows": len(rows),
                "distance": float(np.median(neighbours.distance[rows])),
                "recall": counts.recall,
                "fpr": counts.fpr,
                "mcc": band.mcc if len(np.unique(band.truth)) > 1 else None,
            }
    return bands


def _distance_table(bands: dict[str, dict[str, Any]]) -> Table:
    rows = [
        [
            Cell(name),
            formatting.count_cell(band["rows"]),
            Cell(f"{band['distance']:.2g}", band["distance"]),
            formatting.fraction_cell(band["recall"]),
            formatting.rate_cell(band["fpr"]),
            formatting.fraction_cell(band["mcc"], "strong"),
        ]
        for name, band in bands.items()
    ]
    columns = [Column("test rows", left=True), *map(Column, ("rows", "distance", "recall", "FPR", "MCC"))]
    note = "The median distance to the nearest training row of the same class. Exact repeats are left out."
    return Table("Score by distance to the training rows", columns, rows, notes=[note], name="score-by-distance")
