"""P4: shortcuts that correlate with the label but are unrelated to the attack."""

from collections.abc import Collection
from itertools import islice
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from baserate.datasets.errors import join_names
from baserate.engine.audit.context import AuditContext, Refit, sample_of
from baserate.engine.audit.findings import Finding, NotApplicable, finding
from baserate.engine.audit.methods.shapley import explanation_table
from baserate.engine.audit.methods.univariate import label_scorer
from baserate.engine.audit.tables import (
    MAX_LISTED,
    comparison_table,
    mcc_change,
    metrics_by_run,
    ranking_table,
    sorted_by_value,
)
from baserate.engine.core.grouping import indices_by_key
from baserate.engine.core.parts import Part
from baserate.engine.features.encoding import FeatureEncoder, TableEncoder
from baserate.engine.features.vocabulary import most_informative
from baserate.engine.metrics.confusion import ClassCounts, confusion_matrix
from baserate.engine.pipeline.fitting import targets
from baserate.engine.results.evaluation import Evaluation
from baserate.engine.views.formatting import fraction
from baserate.engine.views.values import View

# The thresholds for a finding.
IDENTIFIER_THRESHOLD, FEATURE_THRESHOLD = 0.9, 0.95  # univariate scores
IDENTIFIER_IMPORTANCE_THRESHOLD = 0.01  # balanced accuracy lost by shuffling an identifier
MCC_LOSS_THRESHOLD = 0.2  # MCC lost by refitting without the most important features
PERFECT_AUC = 0.9999  # for a file of scores

_MIN_ROWS_PER_CLASS = 50  # with fewer, a perfect ROC-AUC may be luck
_SHUFFLED_ROWS = 2_000
_MAX_SHUFFLED_TERMS = 120


def column(context: AuditContext) -> Finding:
    """Find columns that predict the label on their own, whether or not the model uses them."""
    if not context.job.dataset.kind.has_features:
        return _check_for_perfect_scores(context)
    dataset, scorer = context.dataset, label_scorer(context)
    columns = {each.name: each for each in (*scorer.model_columns(context), *context.scalar_columns[scorer.rows])}
    scores = scorer.scores(columns.values())
    identifiers, model_table = dataset.columns("identifier"), context.split_data.table

    judged = [name for name in scores if name != dataset.time_column]  # P1.time reports on time
    strong = [name for name in judged if name in identifiers and scores[name] >= IDENTIFIER_THRESHOLD]
    strong += [name for name in judged if name not in identifiers and scores[name] >= FEATURE_THRESHOLD]
    if strong:
        # A name that is not one of the dataset's columns is a derived feature, which the model does use.
        used = [name for name in strong if name in model_table or name not in dataset.roles]
        listed = join_names((f"{name} {scores[name]:.3f}" for name in strong), 4)
        summary = f"One column alone predicts the label: {listed}; the model is given {len(used) or 'none'} of these."
        # P1.source reports on the source column, so name another as the cause if there is one.
        others = [name for name in strong if name != dataset.source_column]
        cause = f"column {(others or strong)[0]}"
    else:
        summary = (
            f"No column alone predicts the label: the best, {judged[0]}, reaches a balanced "
            f"accuracy of {scores[judged[0]]:.3f}."
        )
        cause = ""
    return finding(
        strong,
        summary,
        {"balanced_accuracy": dict(islice(scores.items(), 100)), "strong": strong},
        *_score_tables(scores, identifiers),
        cause=cause,
        what_if=_what_if_dropped(context, strong) if len(strong) < model_table.width else {},
        sampled=len(scorer.rows) < len(dataset),
    )


def _what_if_dropped(context: AuditContext, names: list[str]) -> dict[str, Any]:
    """Return the changes to the experiment that drop those of `names` that are the model's columns."""
    dropped = [name for name in names if name in context.split_data.table]
    return {"drop": [*context.experiment.drop, *dropped], "keep": []} if dropped else {}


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
        f"The scores separate the classes almost perfectly (ROC-AUC {fraction(curve.roc_auc)}), "
        "which usually means a leak."
    )
    return finding(True, summary, {"roc_auc": curve.roc_auc})


def reliance(context: AuditContext) -> Finding:
    """Rank the features by permutation importance, and measure the loss from refitting without the top ones."""
    context.require_enough_test_rows()
    reference = context.reference.evaluation
    spans = _columns_by_feature(context.reference)
    importance = _permutation_importance(context, context.reference, spans)
    important_identifiers = [
        name
        for name in importance
        if name in context.sample.identifiers and importance[name] >= IDENTIFIER_IMPORTANCE_THRESHOLD
    ]
    count = 10 if context.features.column else min(3, max(1, len(spans) // 8))
    most_important = [name for name in islice(importance, count) if importance[name] > 0]
    top = list(dict.fromkeys([*important_identifiers, *most_important]))

    runs, change, what_if = {"as run": reference}, 0.0, {}
    if not top:
        summary = "Shuffling any one column costs the model nothing."
    elif len(top) == len(spans):
        summary = f"The model has no features other than {join_names(top, 3)}."
    else:
        refitted = _refit_without(context, np.concatenate([spans[name] for name in top]))
        runs[f"without the top {len(top)}"] = refitted
        change, what_if = mcc_change(reference, refitted), _what_if_dropped(context, top)
        summary = (
            f"The model relies most on {join_names(top, 3)}; refitted without these, MCC changes by {change:+z.3f}."
        )
    # With very few features, any model loses much without its best one.
    is_found = important_identifiers or (-change >= MCC_LOSS_THRESHOLD and len(spans) >= 4)
    return finding(
        is_found,
        summary,
        {"importance": dict(islice(importance.items(), 30)), "suspects": top, "scores": metrics_by_run(runs)},
        *_reliance_views(context, importance, top, runs),
        cause=f"column {top[0]}" if top else "",
        what_if=what_if,
        sampled=context.is_sampled,
    )


class _MaskedEncoder:
    """Wraps an encoder, and sets some of its columns to zero."""

    def __init__(self, encoder: FeatureEncoder, masked: np.ndarray) -> None:
        self.width, self.name, self._encoder = encoder.width, encoder.name, encoder
        self._is_kept = ~np.isin(np.arange(encoder.width), masked)

    def matrix(self, rows: np.ndarray) -> Any:
        matrix = self._encoder.matrix(rows) * self._is_kept
        return matrix.tocsr() if issparse(matrix) else matrix


def _refit_without(context: AuditContext, columns: np.ndarray) -> Evaluation:
    training = context.training_set(context.sample)
    training.encoder = _MaskedEncoder(training.encoder, columns)
    return context.refit(context.sample, training=training).evaluation


def _columns_by_feature(refit: Refit) -> dict[str, np.ndarray]:
    """Return each feature's columns in the matrix. Of many terms, return only the most informative."""
    training = refit.model.training
    encoder = training.encoder
    if isinstance(encoder, TableEncoder):
        return {name: np.arange(span.start, span.stop) for name, span in encoder.spans.items()}
    columns = np.arange(encoder.width)
    if encoder.width > _MAX_SHUFFLED_TERMS:
        columns = most_informative(csr_array(training.matrix), training.labels, _MAX_SHUFFLED_TERMS)
    return {encoder.name(int(index)): np.array([index]) for index in columns}


def _permutation_importance(context: AuditContext, refit: Refit, spans: dict[str, np.ndarray]) -> dict[str, float]:
    """Return the balanced accuracy lost by shuffling each feature, highest first, on a sample of the test rows."""
    labels, task, rng = context.sample.labels, context.experiment.task, context.rng()
    test_rows = context.sample.rows(Part.TEST)
    classes = list(indices_by_key(targets(labels[test_rows], task)))
    rows_per_class = max(_SHUFFLED_ROWS // len(classes), 2)
    rows = np.sort(np.concatenate([sample_of(test_rows[members], rows_per_class, rng) for members in classes]))
    matrix, y = refit.model.training.encoder.matrix(rows), targets(labels[rows], task)
    shuffled = matrix[rng.permutation(len(rows))]

    def balanced_accuracy(shuffled_columns: np.ndarray) -> float:
        is_shuffled = np.isin(np.arange(matrix.shape[1]), shuffled_columns)
        if issparse(matrix):
            mixed = (matrix * ~is_shuffled + shuffled * is_shuffled).tocsr()
        else:
            mixed = np.where(is_shuffled, shuffled, matrix)
        confusion = confusion_matrix(y, refit.model.predict_scores(mixed).predicted, len(refit.evaluation.names))
        return float(np.nanmean(ClassCounts.of_matrix(confusion).recall))

    unshuffled = balanced_accuracy(np.arange(0))
    return sorted_by_value({name: unshuffled - balanced_accuracy(columns) for name, columns in spans.items()})


def _reliance_views(
    context: AuditContext, importance: dict[str, float], top: list[str], runs: dict[str, Evaluation]
) -> list[View]:
    reference = context.reference
    note = "Balanced accuracy lost by shuffling the column."
    left_out = f"Left out: {join_names(top) or 'nothing'}."
    views: list[View] = [
        ranking_table(
            "Permutation importance", "column", "accuracy lost", importance, note, name="permutation-importance"
        ),
        *_weight_tables(reference),
        comparison_table("Without the top features", runs, left_out, name="without-the-top-suspects"),
    ]
    if reference.evaluation.predictions.has_benign:
        # Explain the false alarm with the highest score or, if there is none, the row with the highest score.
        test = reference.evaluation.test
        is_false_alarm = (test.predicted > 0) & (test.labels == 0)
        index = np.lexsort((test.scores, is_false_alarm))[-1]
        views.append(explanation_table(context, reference, int(context.sample.rows(Part.TEST)[index])))
    return views


def _weight_tables(refit: Refit) -> list[View]:
    """Return a table of the largest weights for a binary linear model, and no table for any other."""
    coef = getattr(refit.model.estimator, "coef_", np.zeros((0, 0)))
    if len(coef) != 1:
        return []
    training = refit.model.training
    weights, note = coef[0], "A positive weight points to an attack."
    if not issparse(training.matrix):
        weights = weights * training.matrix.std(axis=0)
        note += " Weights are per standard deviation."
    largest = np.argsort(-np.abs(weights), kind="stable")[:MAX_LISTED]
    by_name = {training.encoder.name(int(index)): float(weights[index]) for index in largest}
    return [ranking_table("Weights", "column", "weight", by_name, note, name="weights")]
