"""P4: shortcuts that go with the label and have nothing to do with the attack."""

from itertools import islice
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from baserate.datasets.errors import join_names
from baserate.engine.audit.context import AuditContext, Refit, some
from baserate.engine.audit.findings import Finding, NotApplicable, finding
from baserate.engine.audit.methods.shapley import explanation
from baserate.engine.audit.methods.univariate import label_probe
from baserate.engine.audit.tables import MOST_LISTED, change, comparison, ranking, scores_of
from baserate.engine.core.grouping import indices_by_key
from baserate.engine.core.parts import Part
from baserate.engine.features.encoding import FeatureEncoder, TableEncoder
from baserate.engine.features.vocabulary import most_informative
from baserate.engine.metrics.confusion import ClassCounts, confusion_matrix
from baserate.engine.pipeline.fitting import targets
from baserate.engine.views.formatting import fraction
from baserate.engine.views.values import View

IDENTIFIER_POWER, FEATURE_POWER = 0.9, 0.95
IDENTIFIER_WEIGHT, LOSS = 0.01, 0.2
PERFECT_AUC, _FEWEST_TO_DOUBT = 0.9999, 50
_SHUFFLED_ROWS = 2_000
_MOST_SHUFFLED = 120


def column(context: AuditContext) -> Finding:
    if not context.job.dataset.kind.has_features:
        return _of_scores(context)
    dataset, probe = context.dataset, label_probe(context)
    columns = {each.name: each for each in (*probe.model_columns(context), *context.descriptors[probe.rows])}
    univariate_scores = probe.univariate_scores(columns.values())
    identifiers = dataset.columns("identifier")
    judged = [name for name in univariate_scores if name != dataset.time_column]  # time is P1.time's to report
    strong = [
        name
        for name in judged
        if univariate_scores[name] >= (IDENTIFIER_POWER if name in identifiers else FEATURE_POWER)
    ]
    strong.sort(key=lambda name: name not in identifiers)
    summary = (
        f"No column gives the label alone: the best, {judged[0]}, reaches a balanced "
        f"accuracy of {univariate_scores[judged[0]]:.3f}."
    )
    if strong:
        used = [name for name in strong if name in context.split_data.table or name not in dataset.roles]
        summary = (
            "One column alone gives the label: "
            f"{join_names((f'{name} {univariate_scores[name]:.3f}' for name in strong), 4)}; "
            f"the model is given {len(used) or 'none'} of these."
        )
    marked = {
        name + (" (identifier)" if name in identifiers else ""): univariate_score
        for name, univariate_score in univariate_scores.items()
    }
    shown = {
        f"{name} (identifier)": univariate_score
        for name, univariate_score in univariate_scores.items()
        if name in identifiers
    }
    views = [
        ranking(
            "Each column alone",
            "column",
            "balanced accuracy",
            marked,
            "On rows that its rule was not learnt from.",
            name="each-column-alone",
        )
    ]
    if shown:
        views.append(
            ranking("Each identifier alone", "column", "balanced accuracy", shown, name="each-identifier-alone")
        )
    evidence = {"balanced_accuracy": dict(islice(univariate_scores.items(), 100)), "strong": strong}
    dropped = [
        name for name in strong if name in context.split_data.table and context.split_data.table.width > len(strong)
    ]
    what_if = {"drop": [*context.experiment.drop, *dropped], "keep": []} if dropped else {}
    cause = f"column {min(strong, key=lambda name: name == dataset.source_column)}" if strong else ""
    return finding(
        strong, summary, evidence, *views, cause=cause, what_if=what_if, sampled=len(probe.rows) < len(dataset)
    )


def _of_scores(context: AuditContext) -> Finding:
    """The features cannot be seen, but a shortcut among them shows in scores that are too good."""
    context.need_attacks()
    curve = context.evaluation.test.curve
    if (curve.roc_auc or 0) < PERFECT_AUC or min(curve.attacks, curve.benign) < _FEWEST_TO_DOUBT:
        raise NotApplicable("A file of scores does not show which columns the model had.")
    summary = (
        f"The scores part the classes all but perfectly (ROC-AUC {fraction(curve.roc_auc)}), which a "
        "leak more often does than a detector."
    )
    return finding(True, summary, {"roc_auc": curve.roc_auc})


def reliance(context: AuditContext) -> Finding:
    context.need_a_fair_test()
    reference, split_data = context.reference, context.sample
    encoder = reference.model.training.encoder
    spans = _spans(reference)
    importance = _permutation_importance(context, reference, spans)
    leaned_on = [
        name for name in importance if name in split_data.identifiers and importance[name] >= IDENTIFIER_WEIGHT
    ]
    count = 10 if context.features.column else min(3, max(1, len(spans) // 8))
    top = list(dict.fromkeys([*leaned_on, *(name for name in islice(importance, count) if importance[name] > 0)]))
    runs = {"as run": reference.evaluation}
    summary, loss = "Shuffling any one column costs the model nothing.", 0.0
    if top and len(top) < len(spans):
        training = context.training_set(split_data)
        training.encoder = _Without(training.encoder, np.concatenate([spans[name] for name in top]))
        runs[f"without the top {len(top)}"] = context.refit(split_data, training=training).evaluation
        loss = -change(*reversed(runs.values()))
        summary = f"The model leans most on {join_names(top, 3)}; fitted again without, MCC changes by {-loss:+z.3f}."
    elif top:
        summary = f"The model has nothing to lean on but {join_names(top, 3)}."
    views: list[View] = [
        ranking(
            "Permutation importance",
            "column",
            "accuracy lost",
            importance,
            "Balanced accuracy lost by shuffling it.",
            name="permutation-importance",
        ),
        *_weights(reference, encoder),
        comparison(
            "Without the top suspects",
            runs,
            f"Left out: {join_names(top) or 'nothing'}.",
            name="without-the-top-suspects",
        ),
    ]
    if reference.evaluation.predictions.has_benign:
        test = reference.evaluation.test
        is_false_alarm = (test.predicted > 0) & (test.labels == 0)
        surest = np.lexsort((test.scores, is_false_alarm))[-1]
        views.append(explanation(context, reference, int(split_data.rows(Part.TEST)[surest])))
    evidence = {"importance": dict(islice(importance.items(), 30)), "suspects": top, "scores": scores_of(runs)}
    dropped = [name for name in top if name in split_data.table and len(top) < len(spans)]
    what_if = {"drop": [*context.experiment.drop, *dropped], "keep": []} if dropped else {}
    is_found = leaned_on or (loss >= LOSS and len(spans) >= 4)
    return finding(
        is_found,
        summary,
        evidence,
        *views,
        cause=f"column {top[0]}" if top else "",
        what_if=what_if,
        sampled=context.is_sampled,
    )


class _Without:
    """An encoding with some of its columns blanked."""

    def __init__(self, whole: FeatureEncoder, blanked: np.ndarray) -> None:
        self.width, self.name, self._whole = whole.width, whole.name, whole
        self._kept = ~np.isin(np.arange(whole.width), blanked)

    def matrix(self, rows: np.ndarray) -> Any:
        matrix = self._whole.matrix(rows) * self._kept
        return matrix.tocsr() if issparse(matrix) else matrix


def _spans(refit: Refit) -> dict[str, np.ndarray]:
    """The matrix's columns under each name. Of thousands of terms, those that say most about the label."""
    training = refit.model.training
    encoder = training.encoder
    if isinstance(encoder, TableEncoder):
        return {name: np.arange(span.start, span.stop) for name, span in encoder.spans.items()}
    columns = np.arange(encoder.width)
    if encoder.width > _MOST_SHUFFLED:
        columns = most_informative(csr_array(training.matrix), training.labels, _MOST_SHUFFLED)
    return {encoder.name(int(place)): np.array([place]) for place in columns}


def _permutation_importance(context: AuditContext, refit: Refit, spans: dict[str, np.ndarray]) -> dict[str, float]:
    split_data, rng, tested = context.sample, context.rng(), context.sample.rows(Part.TEST)
    classes = list(indices_by_key(targets(split_data.labels[tested], context.experiment.task)))
    rows = np.sort(
        np.concatenate([some(tested[each], max(_SHUFFLED_ROWS // len(classes), 2), rng) for each in classes])
    )
    matrix, truth = refit.model.training.encoder.matrix(rows), targets(split_data.labels[rows], context.experiment.task)
    others, width = matrix[rng.permutation(len(rows))], len(refit.evaluation.names)

    def accuracy(columns: np.ndarray) -> float:
        swapped = np.isin(np.arange(matrix.shape[1]), columns)
        mixed = (
            (matrix * ~swapped + others * swapped).tocsr() if issparse(matrix) else np.where(swapped, others, matrix)
        )
        tally = ClassCounts.of_matrix(confusion_matrix(truth, refit.model.predict_scores(mixed).predicted, width))
        return float(np.nanmean(tally.recall))

    whole = accuracy(np.arange(0))
    return dict(
        sorted(((name, whole - accuracy(columns)) for name, columns in spans.items()), key=lambda pair: -pair[1])
    )


def _weights(refit: Refit, encoder: FeatureEncoder) -> list[View]:
    coef = getattr(refit.model.estimator, "coef_", np.zeros((0, 0)))
    if len(coef) != 1:
        return []
    matrix = refit.model.training.matrix
    weights = coef[0] * (1 if issparse(matrix) else matrix.std(axis=0))
    strongest = np.argsort(-np.abs(weights), kind="stable")[:MOST_LISTED]
    named = {encoder.name(int(place)): float(weights[place]) for place in strongest}
    note = "Positive speaks for an attack." + (" Each is for one standard deviation." if not issparse(matrix) else "")
    return [ranking("Weights", "column", "weight", named, note, name="weights")]
