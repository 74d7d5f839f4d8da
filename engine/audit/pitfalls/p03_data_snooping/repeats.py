"""Test rows that duplicate a training row."""

from dataclasses import replace
from typing import Any

from baserate.engine.audit.checks import TOO_LITTLE_DATA
from baserate.engine.audit.context import AuditContext, on_test_subset
from baserate.engine.audit.findings import REPEATS, Finding, at_least, finding
from baserate.engine.audit.methods.effects import Outcomes, effect_between
from baserate.engine.audit.remedies import use_options
from baserate.engine.audit.tables import comparison_table, describe_effect, describe_mcc_change, metrics_by_run
from baserate.engine.audit.what_ifs import measure_variant
from baserate.engine.core.experiment import SPLITS_IN_TIME
from baserate.engine.core.parts import Part, group_has_part
from baserate.engine.pipeline.execute import with_curve
from baserate.engine.results.evaluation import Evaluation
from baserate.engine.views import formatting
from baserate.engine.views.values import Table

MIN_SEEN_FRACTION = 0.05  # of the test rows or attacks; from here it is a finding if the effect cannot be measured


def seen(context: AuditContext) -> Finding:
    """Count the test rows that duplicate a training row, and measure the score without them."""
    context.require_rows_that_can_repeat()
    evaluation, test = context.evaluation, context.evaluation.test
    if len(context.result.done.repeats):
        return _repeats_already_excluded(evaluation)
    of_rows = evaluation.seen_fraction
    of_attacks = float(test.seen[test.labels > 0].mean()) if test.labels.any() else 0.0
    runs = {"all test rows": evaluation}
    evidence: dict[str, Any] = {"seen_share": of_rows, "seen_share_of_attacks": of_attacks}
    if not of_rows:
        evidence["scores"] = metrics_by_run(runs)
        return finding("clear", "No test row was seen in training.", evidence, _seen_table(runs))

    if of_attacks >= MIN_SEEN_FRACTION > of_rows:
        summary = f"{formatting.percent(of_attacks)} of the test attacks duplicate a training row"
    else:
        summary = f"{formatting.percent(of_rows)} of test rows duplicate a training row"
    if of_rows < 1:
        runs["unseen rows alone"] = on_test_subset(evaluation, ~test.seen)
    what_if, outcomes, effect, is_sampled = _changes_that_part_repeats(context), Outcomes.of(evaluation), None, False
    if outcomes.unseen.is_measurable:
        effect = effect_between(outcomes, outcomes.unseen)
        summary += f"; without them {describe_effect(effect)}."
    elif what_if and (variant := measure_variant(context, what_if)):
        effect = effect_between(Outcomes.of(context.baseline), Outcomes.of(variant).unseen)
        is_sampled = context.is_sampled
        runs["refitted with none seen"] = variant
        summary += f"; refitted with none seen, {describe_effect(effect)}."
    else:
        summary += ", and too few are new to score alone."
    return finding(
        effect.judged() if effect else at_least(max(of_rows, of_attacks), MIN_SEEN_FRACTION),
        summary,
        evidence | {"scores": metrics_by_run(runs)},
        _seen_table(runs),
        cause=REPEATS,
        what_if=what_if,
        effect=effect,
        own_kind=None if effect else TOO_LITTLE_DATA,
        own_remedy=use_options("Keep repeats out of the score", what_if, context.experiment),
        sampled=is_sampled,
    )


def _changes_that_part_repeats(context: AuditContext) -> dict[str, Any]:
    """Return the changes after which no scored row repeats a training row, or none if no option does that."""
    experiment, split_data = context.experiment, context.split_data
    if experiment.test_on or experiment.split == "leave-out":
        return {}
    if experiment.split in SPLITS_IN_TIME or experiment.group_column:
        # The sound protocol leaves repeats out of these splits' scores.
        return {"protocol": "sound"} if replace(experiment, protocol="sound").sets_repeats_aside else {}
    # The grouped split keeps together only the rows that are equal in all features, dropped ones too.
    is_seen = split_data.seen & (split_data.parts == Part.TEST)
    is_equal_in_all = group_has_part(split_data.parts, split_data.groups, Part.TRAIN)
    return {"split": "grouped"} if is_equal_in_all[is_seen].mean() > 0.9 else {}


def _repeats_already_excluded(evaluation: Evaluation) -> Finding:
    """Return the finding for a run that leaves repeats out of its score. It is clear, and shows their effect."""
    predictions = evaluation.predictions
    with_repeats = evaluation.with_test_rows(
        with_curve(predictions.test.joined(predictions.repeats), predictions.has_benign)
    )
    runs = {"new rows, as reported": evaluation, "with the repeats": with_repeats}
    summary = (
        f"{formatting.percent(evaluation.seen_fraction)} of test rows repeat a training row and are left out; "
        f"with them {describe_mcc_change(evaluation, with_repeats)}."
    )
    evidence = {"seen_share": evaluation.seen_fraction, "scores": metrics_by_run(runs)}
    return finding("clear", summary, evidence, _seen_table(runs))


def _seen_table(runs: dict[str, Evaluation]) -> Table:
    return comparison_table("Duplicates and new rows", runs, name="seen-and-unseen-rows")
