"""What the model relies on: permutation importance, weights, and a refit without the top features."""

from itertools import islice

import numpy as np
from scipy.sparse import csr_array, issparse

from baserate.datasets.errors import join_names
from baserate.engine.audit.context import AuditContext, Refit
from baserate.engine.audit.findings import IDENTIFIERS, Finding, at_least, finding
from baserate.engine.audit.methods.ablation import refit_without
from baserate.engine.audit.methods.shapley import explanation_table
from baserate.engine.audit.sampling import sample_of
from baserate.engine.audit.tables import (
    MAX_LISTED,
    comparison_table,
    mcc_change,
    metrics_by_run,
    ranking_table,
    sorted_by_value,
)
from baserate.engine.audit.what_ifs import without_columns
from baserate.engine.core.grouping import indices_by_key
from baserate.engine.core.parts import Part
from baserate.engine.features.encoding import TableEncoder
from baserate.engine.features.vocabulary import most_informative
from baserate.engine.metrics.confusion import ClassCounts, confusion_matrix
from baserate.engine.pipeline.training_set import targets
from baserate.engine.results.evaluation import Evaluation
from baserate.engine.views.values import View

# The thresholds for a finding.
IDENTIFIER_IMPORTANCE_THRESHOLD = 0.01  # balanced accuracy lost by shuffling an identifier
MCC_LOSS_THRESHOLD = 0.2  # MCC lost by refitting without the most important features

_SHUFFLED_ROWS = 2_000
_MAX_SHUFFLED_TERMS = 120


def reliance(context: AuditContext) -> Finding:
    """Rank the features by permutation importance, and measure the loss from refitting without the top ones."""
    context.require_enough_test_rows()
    reference = context.small_baseline.evaluation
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
        refitted = refit_without(context, context.small_sample, top)
        runs[f"without the top {len(top)}"] = refitted
        change, what_if = mcc_change(reference, refitted), without_columns(context, top)
        summary = (
            f"The model relies most on {join_names(top, 3)}; refitted without these, MCC changes by {change:+z.3f}."
        )
    # With very few features, any model loses much without its best one.
    status = at_least(-change, MCC_LOSS_THRESHOLD) if len(spans) >= 4 else "clear"
    cause = f"column {top[0]}" if top else ""
    if important_identifiers:
        status, cause = "found", IDENTIFIERS
    return finding(
        status,
        summary,
        {"importance": dict(islice(importance.items(), 30)), "suspects": top, "scores": metrics_by_run(runs)},
        *_reliance_views(context, importance, top, runs),
        cause=cause,
        what_if=what_if,
        sampled=context.is_small_sampled,
    )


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

    unshuffled = refit.model.predict_scores(matrix).predicted

    def balanced_accuracy(predicted: np.ndarray) -> float:
        confusion = confusion_matrix(y, predicted, len(refit.evaluation.names))
        return float(np.nanmean(ClassCounts.of_matrix(confusion).recall))

    def predict_shuffled(columns: np.ndarray) -> np.ndarray:
        """Predict again only the rows that the shuffle changes, which for a flag or a term are few."""
        changed = np.flatnonzero((matrix[:, columns] != shuffled[:, columns]).sum(axis=1))
        predicted = unshuffled.copy()
        if len(changed):
            if issparse(matrix):
                is_shuffled = np.isin(np.arange(matrix.shape[1]), columns)
                mixed = (matrix[changed] * ~is_shuffled + shuffled[changed] * is_shuffled).tocsr()
            else:
                mixed = matrix[changed]
                mixed[:, columns] = shuffled[np.ix_(changed, columns)]
            predicted[changed] = refit.model.predict_scores(mixed).predicted
        return predicted

    before = balanced_accuracy(unshuffled)
    return sorted_by_value({name: before - balanced_accuracy(predict_shuffled(each)) for name, each in spans.items()})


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
