"""Recall on attacks that the model was not trained on."""

from statistics import fmean

import numpy as np

from baserate.datasets.errors import join_names
from baserate.engine.audit.context import AuditContext
from baserate.engine.audit.findings import Finding, NotApplicable, finding, under
from baserate.engine.audit.sampling import sample_of, with_mean_weight_one, with_sampled_training, with_training_rows
from baserate.engine.core.parts import Part
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table

MIN_UNSEEN_RECALL = 0.5  # on an attack that is left out of training; less is a finding

SEEDS = 3
_UNDECIDED = (0.3, 0.7)  # a first recall in this range is measured again with the other seeds
_MAX_ATTACKS = 16
_MAX_TRAINING_ROWS, _MAX_SCORED_ROWS = 10_000, 2_000


def unseen(context: AuditContext) -> Finding:
    """Measure the recall on each attack class when it is left out of training."""
    context.require_supervised_model()
    context.require_both_classes()
    classes, trained = context.split_data.classes, context.result.done.trained_by_class
    recalls = _unseen_recalls(context)
    if not recalls:
        raise NotApplicable("Leaving one attack class out needs at least two in training.")
    means = {label: fmean(by_seed) for label, by_seed in recalls.items()}
    worst_first = sorted(means, key=lambda label: means[label])
    missed = [label for label in worst_first if means[label] < MIN_UNSEEN_RECALL]
    weakest = worst_first[0]
    listed = join_names((f"{classes[label]} {formatting.percent(means[label])}" for label in missed or [weakest]), 4)
    if missed:
        summary = f"When left out of training, {len(missed)} of {len(means)} attacks are mostly missed: {listed}."
    else:
        summary = f"Each attack is mostly caught even when left out of training; the lowest recall is {listed}."
    return finding(
        under(means[weakest], MIN_UNSEEN_RECALL),
        summary,
        {"recall": {classes[label]: {"mean": means[label], "seeds": recalls[label]} for label in worst_first}},
        _unseen_table(context, {label: recalls[label] for label in worst_first}, missed),
        cause="unseen attacks",
        what_if={"hold_out": [classes[weakest]]} if trained[weakest] else {},
        sampled=True,
    )


def _run_recalls(context: AuditContext) -> dict[int, float]:
    """Return the fraction of each attack class's test rows that the audited run flags."""
    by_class = context.evaluation.by_class
    tested, flagged = by_class.sum(axis=1), by_class[:, 1:].sum(axis=1)
    return {label: float(flagged[label] / tested[label]) for label in range(1, len(tested)) if tested[label]}


def _unseen_recalls(context: AuditContext) -> dict[int, list[float]]:
    """Return each attack class's recall, by seed, from models that were not trained on it."""
    trained = context.result.done.trained_by_class
    # An attack that the audited run was not trained on needs no refit.
    recalls = {label: [recall] for label, recall in _run_recalls(context).items() if not trained[label]}
    attacks = [label for label in np.argsort(-trained, kind="stable").tolist() if label and trained[label]]
    if len(attacks) < 2:
        return recalls
    return recalls | {label: _recalls_when_left_out(context, label) for label in attacks[:_MAX_ATTACKS]}


def _recalls_when_left_out(context: AuditContext, label: int) -> list[float]:
    """Return the recall on one class, by seed, after training without it.

    Each seed draws its own training sample. Otherwise a time split and a deterministic model would give no variation.
    """
    split_data = context.split_data
    training = split_data.rows(Part.TRAIN)
    others = with_training_rows(split_data, training[split_data.labels[training] != label])
    max_rows = min(_MAX_TRAINING_ROWS, len(context.small_sample.weights) * 4 // 5, len(others.weights) * 4 // 5)
    max_rows = max(max_rows, len(others.classes_in(Part.TRAIN)))
    rows = sample_of(np.flatnonzero(split_data.labels == label), _MAX_SCORED_ROWS, context.rng())
    recalls = []
    for seed in range(SEEDS):
        sample = with_sampled_training(others, max_rows, context.rng(seed))
        if context.small_sample is not context.sample:
            sample = with_mean_weight_one(sample)
        predicted = context.fit_only(sample, seed).predict_rows(rows, split_data.duplicate_ids).predicted
        recalls.append(float((predicted > 0).mean()))
        if not _UNDECIDED[0] < recalls[0] < _UNDECIDED[1]:
            break
    return recalls


def _unseen_table(context: AuditContext, recalls: dict[int, list[float]], missed: list[int]) -> Table:
    trained, run_recalls = context.result.done.trained_by_class, _run_recalls(context)
    rows = [
        [
            Cell(context.split_data.classes[label]),
            formatting.fraction_cell(run_recalls.get(label) if trained[label] else None),
            formatting.with_warning(formatting.fraction_cell(fmean(by_seed), "strong"), label in missed),
            Cell(_describe_seeds(by_seed) if trained[label] else "this run"),
        ]
        for label, by_seed in recalls.items()
    ]
    columns = [Column("attack", left=True), *map(Column, ("when seen", "when left out", f"over {SEEDS} seeds"))]
    low, high = _UNDECIDED
    notes = [f"A recall from {low} to {high} is measured with {SEEDS} seeds, each on its own sample of training rows."]
    if np.count_nonzero(trained[1:]) > _MAX_ATTACKS:
        notes.append(f"Only the {_MAX_ATTACKS} largest attacks are tested.")
    title = "Recall on attacks left out of training"
    return Table(title, columns, rows, notes=notes, name="recall-on-attacks-left-out-of-training")


def _describe_seeds(by_seed: list[float]) -> str:
    return formatting.format_interval((min(by_seed), max(by_seed))) if len(by_seed) > 1 else "one seed"
