"""Columns that predict the label on their own."""

from collections.abc import Collection
from dataclasses import replace
from itertools import islice

from baserate.datasets.errors import join_names
from baserate.datasets.readers.tables.roles import is_named_as_source_address
from baserate.engine.audit.checks import TOO_LITTLE_DATA
from baserate.engine.audit.context import AuditContext
from baserate.engine.audit.findings import IDENTIFIERS, Finding, NotApplicable, finding
from baserate.engine.audit.methods.ablation import refit_without
from baserate.engine.audit.methods.effects import Outcomes, effect_between
from baserate.engine.audit.methods.univariate import MARGIN, label_scorer, standing_out
from baserate.engine.audit.remedies import use_options
from baserate.engine.audit.tables import comparison_table, describe_effect, metrics_by_run, ranking_table
from baserate.engine.audit.what_ifs import without_columns
from baserate.engine.models.registry import OTHER_TOOL
from baserate.engine.views import formatting
from baserate.engine.views.values import View

IDENTIFIER_THRESHOLD, FEATURE_THRESHOLD = 0.9, 0.95  # univariate scores
PERFECT_AUC = 0.9999  # for a file of scores
_MIN_ROWS_PER_CLASS = 50  # with fewer, a perfect ROC-AUC may be luck


def column(context: AuditContext) -> Finding:
    """Score every column alone, and measure what the model gains from identifiers and giveaway features."""
    if context.experiment.model == OTHER_TOOL:
        return _check_for_perfect_scores(context)
    dataset, scorer = context.dataset, label_scorer(context)
    model_columns = {each.name: each for each in scorer.model_columns(context)}
    scores = scorer.scores((model_columns | context.scalar_columns[scorer.rows].to_dict()).values())
    identifiers = dataset.columns("identifier")
    given = {*model_columns, *context.split_data.table.columns}

    judged = [name for name in scores if name != dataset.time_column]  # P1.time reports on time
    strong = [name for name in judged if name in identifiers and scores[name] >= IDENTIFIER_THRESHOLD]
    strong += [name for name in judged if name not in identifiers and scores[name] >= FEATURE_THRESHOLD]
    features = {name: score for name, score in scores.items() if name in model_columns and name not in identifiers}
    suspects = [name for name in scores if name in given and name in identifiers]
    suspects += standing_out(features, FEATURE_THRESHOLD)
    if suspects and len(suspects) < len(given):
        found = _judge_suspects(context, suspects, scores)
    else:
        found = _describe_others(strong, given, features, {name: scores[name] for name in judged})
    return replace(
        found,
        evidence={"balanced_accuracy": dict(islice(scores.items(), 100)), "strong": strong, **found.evidence},
        views=[*found.views, *_score_tables(scores, identifiers)],
        sampled=found.sampled or len(scorer.rows) < len(dataset),
    )


def _listed(names: list[str], scores: dict[str, float]) -> str:
    return join_names((f"{name} {scores[name]:.3f}" for name in names), 4)


def _judge_suspects(context: AuditContext, suspects: list[str], scores: dict[str, float]) -> Finding:
    """Measure what the model gains from these columns, which it is given."""
    what_if, pronoun = without_columns(context, suspects), "it" if len(suspects) == 1 else "them"
    if set(suspects) <= context.split_data.identifiers:
        given, action = formatting.pluralize(len(suspects), "identifier"), "Leave identifiers out"
    else:
        given = formatting.pluralize(len(suspects), "suspect column")
        action = "Leave the suspect out, unless it is a real sign of attack"
    summary = f"The model is given {given}; the balanced accuracy of each alone is {_listed(suspects, scores)}"
    found = Finding(
        "found",
        f"{summary}. There are too few test rows to measure the effect.",
        {"suspects": suspects},
        cause=IDENTIFIERS if suspects[0] in context.split_data.identifiers else f"column {suspects[0]}",
        what_if=what_if,
        own_kind=TOO_LITTLE_DATA,
        own_remedy=use_options(action, what_if, context.experiment) or f"{action}.",
    )
    before = Outcomes.of(context.baseline)
    if not before.is_measurable:
        return found
    runs = {"as run": context.baseline, "without the suspects": refit_without(context, context.sample, suspects)}
    effect = effect_between(before, Outcomes.of(runs["without the suspects"]))
    return replace(
        found,
        status=effect.judged(),
        summary=f"{summary}. Without {pronoun}, {describe_effect(effect)}.",
        evidence=found.evidence | {"scores": metrics_by_run(runs)},
        views=[comparison_table("Without the suspect columns", runs, name="without-the-suspect-columns")],
        effect=effect,
        own_kind=None,
        sampled=context.is_sampled,
    )


def _describe_others(
    strong: list[str], given: set[str], features: dict[str, float], scores: dict[str, float]
) -> Finding:
    """Return the finding where no column that the model gets is suspect. None of these cases is inflation."""
    unused = [name for name in strong if name not in given]
    senders = [name for name in unused if is_named_as_source_address(name)]
    if senders:
        return Finding(
            "found",
            f"The label follows from {_listed(unused, scores)}, which the model is not given. But attacks and benign "
            "rows come from different hosts, so it may have learnt the hosts' habits.",
            cause=f"column {senders[0]}",
            own_kind=TOO_LITTLE_DATA,
            own_remedy="Collect attacks and benign rows from the same hosts.",
        )
    nearly = standing_out(features, FEATURE_THRESHOLD - MARGIN)
    if nearly:
        return Finding(
            "borderline",
            f"One column stands out: {_listed(nearly, scores)}, against a threshold of {FEATURE_THRESHOLD}.",
        )
    if unused:
        return Finding("clear", f"The label follows from {_listed(unused, scores)}, which the model is not given.")
    if strong:
        return Finding(
            "clear", f"The classes are easy to separate, and no column stands out: {_listed(strong, scores)}."
        )
    best = next(iter(scores))
    return Finding(
        "clear",
        f"No column alone predicts the label: the best, {best}, reaches a balanced accuracy of {scores[best]:.3f}.",
    )


def _score_tables(scores: dict[str, float], identifiers: Collection[str]) -> list[View]:
    of_all, of_identifiers = {}, {}
    for name, score in scores.items():
        if name in identifiers:
            of_all[f"{name} (identifier)"] = of_identifiers[f"{name} (identifier)"] = score
        else:
            of_all[name] = score
    headings = "column", "balanced accuracy"
    note = "Each column is scored on held-out rows."
    views: list[View] = [ranking_table("Each column alone", *headings, of_all, note, name="each-column-alone")]
    if of_identifiers:
        views.append(ranking_table("Each identifier alone", *headings, of_identifiers, name="each-identifier-alone"))
    return views


def _check_for_perfect_scores(context: AuditContext) -> Finding:
    """Judge a file of scores. It has no features to test, but a shortcut among them makes the scores too good."""
    context.require_both_classes()
    curve = context.evaluation.test.curve
    if (curve.roc_auc or 0) < PERFECT_AUC or min(curve.attacks, curve.benign) < _MIN_ROWS_PER_CLASS:
        raise NotApplicable("A file of scores does not show which columns the model had.")
    summary = (
        f"The scores separate the classes almost perfectly (ROC-AUC {formatting.fraction(curve.roc_auc)}), "
        "which usually means a leak."
    )
    return finding("found", summary, {"roc_auc": curve.roc_auc}, own_kind=TOO_LITTLE_DATA)
