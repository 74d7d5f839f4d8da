"""Splits that give the model an advantage: the same entities on both sides, or training rows from the future."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from baserate.datasets.errors import join_names
from baserate.engine.audit.checks import TOO_LITTLE_DATA
from baserate.engine.audit.context import AuditContext
from baserate.engine.audit.findings import ENTITIES, FUTURE, MIN_EFFECT, Finding, NotApplicable, at_least, finding
from baserate.engine.audit.methods.effects import Outcomes, effect_between, recall_at
from baserate.engine.audit.methods.univariate import label_scorer
from baserate.engine.audit.remedies import use_options
from baserate.engine.audit.tables import comparison_table, describe_effect, metrics_by_run, untrained_classes
from baserate.engine.audit.what_ifs import measure_variant, with_split
from baserate.engine.core.grouping import indices_by_key
from baserate.engine.core.parts import Part, group_has_part
from baserate.engine.pipeline.entities import entity_column, entity_ids
from baserate.engine.results.evaluation import Evaluation
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table, view_name

# The fractions of test rows from which the model is refitted with a stricter split.
SHARED_THRESHOLD = FUTURE_THRESHOLD = 0.05
# Keeping entities apart can cost training rows. So where they say little about the label, only a large fall counts.
_MIN_ENTITY_SCORE, _LARGE_EFFECT = 0.55, 0.1
# A text feature with fewer values, or with a more common one, is a category such as a protocol.
_MIN_UNNAMED_ENTITIES, _MAX_ENTITY_FRACTION = 100, 0.05


def entities(context: AuditContext) -> Finding:
    """Count the test rows whose user or host is in training too, and measure the score with each on one side."""
    name = _entity_column(context)
    if context.job.test_dataset:
        raise NotApplicable("The test rows come from other data.")
    ids, parts = entity_ids(context.dataset.table[name]), context.split_data.parts
    shared = float(group_has_part(parts, ids, Part.TRAIN)[parts == Part.TEST].mean())
    evidence: dict[str, Any] = {"column": name, "shared_share": shared}
    summary = f"{formatting.percent(shared)} of test rows have a {name} that is in training too"
    if shared < SHARED_THRESHOLD:
        return finding("clear", f"{summary}." if shared else f"No {name} is in both training and test.", evidence)
    scorer = label_scorer(context)
    evidence["balanced_accuracy"] = scorer.score(pl.Series(ids[scorer.rows]).cast(pl.String))
    predicts_label = evidence["balanced_accuracy"] >= _MIN_ENTITY_SCORE
    what_if = {"group": name}
    variant = measure_variant(context, what_if)
    if not (variant or predicts_label):
        return finding("clear", f"{summary}, but it says little about the label.", evidence)
    minimum = MIN_EFFECT if predicts_label else _LARGE_EFFECT
    found = _stricter_split(context, variant, summary, f"with each {name} on one side", evidence, minimum)
    remedy = use_options("Keep each on one side", what_if, context.experiment) if variant else ""
    return replace(found, cause=ENTITIES, what_if=what_if if variant else {}, own_remedy=remedy)


def _entity_column(context: AuditContext) -> str:
    """Return the column of users or hosts: the one that the run groups by, or that has such a name or such values."""
    dataset = context.dataset
    named = context.experiment.group_column or entity_column(dataset)
    if named:
        return named
    for column in dataset.table[dataset.columns("feature")]:
        if dataset.kind.is_table and column.dtype == pl.String:
            sizes = column.unique_counts().to_numpy()
            if len(sizes) >= _MIN_UNNAMED_ENTITIES and sizes.max() <= _MAX_ENTITY_FRACTION * len(column):
                return column.name
    raise NotApplicable("No column names enough users or hosts. If one does, name it with --group.")


def _stricter_split(
    context: AuditContext,
    variant: Evaluation | None,
    cause: str,
    change: str,
    evidence: dict[str, Any],
    minimum: float = MIN_EFFECT,
) -> Finding:
    """Judge the fall from the run to its variant with a stricter split. `cause` and `change` are clauses."""
    # Repeats are left out on both sides, since P3.seen reports them.
    before = Outcomes.of(context.baseline).unseen if variant else None
    if not (variant and before and before.is_measurable):
        summary = f"{cause}, and the score cannot be measured {change}."
        return finding("found", summary, evidence, own_kind=TOO_LITTLE_DATA)
    effect = effect_between(before, Outcomes.of(variant).unseen)
    runs = {"as run": context.baseline, change: variant}
    return finding(
        effect.judged(minimum),
        f"{cause}; {change}, {describe_effect(effect)}.",
        evidence | {"scores": metrics_by_run(runs)},
        comparison_table("A stricter split", runs, name=view_name(change)),
        effect=effect,
        sampled=context.is_sampled,
    )


def future(context: AuditContext) -> Finding:
    """Count the test rows that are earlier than a training row, and measure the score with one cut in time."""
    within_attack, overall = _early_test_fractions(context)
    evidence: dict[str, Any] = {"within_attack": within_attack, "overall": overall}
    table, experiment = _future_table(within_attack, overall), context.experiment
    summary = f"{formatting.percent(overall)} of test rows come before some training row"
    if overall < FUTURE_THRESHOLD:
        summary = f"{summary}." if overall else "Test rows come after all training rows."
        return finding(at_least(overall, FUTURE_THRESHOLD), summary, evidence, table)
    if experiment.split == "forward" and not experiment.test_on:
        return finding("clear", f"{summary}, but only because their class is held out.", evidence, table)

    what_if = with_split(context, "forward")
    variant = None if experiment.test_on else measure_variant(context, what_if)
    found = _stricter_split(context, variant, summary, "with one cut in time", evidence)
    if variant and found.effect:
        found = replace(
            found,
            summary=found.summary + _describe_forward(context, variant, found.status),
            what_if=what_if,
            own_remedy=use_options("Train only on the past", what_if, experiment),
        )
    return replace(found, views=[*found.views, table], cause=FUTURE)


def _describe_forward(context: AuditContext, forward: Evaluation, status: str) -> str:
    """Return sentences on what a fall under the forward split is due to: new attacks, or the threshold."""
    if status == "clear" or not (context.baseline.test.curve.has_both_classes and forward.test.curve.has_both_classes):
        return ""
    fpr = context.evaluation.leading_target
    before, after = (formatting.fraction(recall_at(run.test.curve, fpr), 2) for run in (context.baseline, forward))
    text = f" At an FPR of {formatting.rate(fpr)} on the test rows, recall goes from {before} to {after}."
    unseen = [] if context.job.model.is_detector else untrained_classes(forward)
    return f"{text} Then not in training: {join_names(unseen, 3)}." if unseen else text


def _early_test_fractions(context: AuditContext) -> tuple[float, float]:
    """Return the fraction of test attacks before a training row of their class, and of test rows before any."""
    times, split_data = context.all_times, context.split_data
    rows = np.flatnonzero(np.isin(split_data.parts, (Part.TRAIN, Part.TEST)) & ~np.isnat(times))
    micros, is_test = times[rows].view(np.int64), split_data.parts[rows] == Part.TEST
    if is_test.all() or not is_test.any():
        raise NotApplicable("The training or the test rows have no times.")

    def is_early(keys: np.ndarray) -> np.ndarray:
        """Return, for each test row, whether a training row with the same key comes later."""
        early = np.zeros(len(rows), bool)
        for members in indices_by_key(keys):
            last_training_time = micros[members][~is_test[members]].max(initial=micros.min())
            early[members] = micros[members] < last_training_time
        return early[is_test]

    labels = split_data.labels[rows]
    # Benign rows occur at all hours, so the time split guarantees an order only within each attack.
    is_attack = (labels > 0)[is_test] | (not split_data.has_benign)
    overall = float(is_early(np.zeros_like(labels)).mean())
    within_attack = float(is_early(labels)[is_attack].mean()) if is_attack.any() else overall
    return within_attack, overall


def _future_table(within_attack: float, overall: float) -> Table:
    return Table(
        "Test rows before training rows",
        [Column("a later training row", left=True), Column("test rows")],
        [
            [Cell("of the same attack"), formatting.percent_cell(within_attack)],
            [Cell("of any class"), formatting.percent_cell(overall)],
        ],
        notes=["The first line counts only attack rows. Only the forward split rules out both."],
        name="test-rows-before-training-rows",
    )
