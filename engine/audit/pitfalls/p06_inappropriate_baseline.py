"""P6: a model that was never compared with a simple baseline."""

from dataclasses import replace
from typing import Any

import numpy as np

from baserate.engine.audit.context import AuditContext, Refit
from baserate.engine.audit.findings import Finding, NotApplicable, at_least, finding
from baserate.engine.audit.methods.effects import Outcomes, effect_between
from baserate.engine.audit.sampling import with_training_rows
from baserate.engine.audit.tables import mcc
from baserate.engine.core.parts import Part
from baserate.engine.pipeline.training_set import targets
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table

BASELINE_MARGIN = 0.01  # a baseline that is at most this far behind does as well
SEARCH_MARGIN = 0.02  # the search must be this far ahead to do better
_SEARCH_PARAMS = {"candidates": 4, "seconds": 20.0}
_MAX_DENSE_TERMS = 200  # for a baseline that cannot take a sparse matrix
# Each baseline's display name, simplest first. A model is judged only against those that are simpler than itself.
_BASELINES = {"majority": "majority", "stump": "one-feature rule", "boxplot": "boxplot", "binlr": "linear model"}
_AS_SIMPLE_AS = {"linsvc": "binlr", "ncentroid": "binlr"}


def baselines(context: AuditContext) -> Finding:
    """Compare the model with simpler ones that are fitted on the same rows."""
    context.require_enough_test_rows()
    model, is_detector = context.experiment.model, context.job.model.is_detector
    names = ["boxplot"] if is_detector else list(_BASELINES)
    names = [name for name in names if name != model and (name != "boxplot" or context.result.is_binary)]
    runs = {name: _fit_other_model(context, name) for name in names}
    scores = {name: _score(context, run) for name, run in runs.items() if _complexity(name) < _complexity(model)}
    if not scores:
        raise NotApplicable(f"{model} is itself the simplest baseline.")

    own_score = _score(context, context.small_baseline)
    as_good = [name for name, score in scores.items() if score - own_score >= -BASELINE_MARGIN]
    best = as_good[0] if as_good else max(scores, key=lambda name: scores[name])
    metric = "ROC-AUC" if is_detector else "MCC"
    comparison = f"{metric} {formatting.fraction(scores[best], 3)} against {formatting.fraction(own_score, 3)}"
    if as_good:
        summary = f"The {_BASELINES[best]} does as well: {comparison}."
    else:
        summary = f"The best baseline, the {_BASELINES[best]}, does worse: {comparison}."
    shown = {_BASELINES[name]: run for name, run in runs.items()} | {f"{model} (this run)": context.small_baseline}
    metrics = _metrics_by_model(shown)
    table = _models_table("Baselines", metrics, name="baselines")
    status = at_least(scores[best] - own_score, -BASELINE_MARGIN, margin=BASELINE_MARGIN / 2)
    return finding(status, summary, {"models": metrics}, table, sampled=context.is_small_sampled)


def search(context: AuditContext) -> Finding:
    """Compare the model with the result of a short automatic model search."""
    context.require_enough_test_rows()
    context.require_supervised_model()
    if context.experiment.model == "auto":
        raise NotApplicable("The model is itself the automatic search.")
    searched = _fit_other_model(context, "auto", **_SEARCH_PARAMS)
    own_mcc, search_mcc = mcc(context.small_baseline.evaluation), mcc(searched.evaluation)
    lead = effect_between(Outcomes.of(searched.evaluation), Outcomes.of(context.small_baseline.evaluation))
    status = lead.judged(SEARCH_MARGIN)
    verdict = "better" if status == "found" else "little or no better"
    summary = (
        f"An automatic search does {verdict}: MCC "
        f"{formatting.fraction(search_mcc, 3)} against {formatting.fraction(own_mcc, 3)}."
    )
    runs = {"automatic search": searched, f"{context.experiment.model} (this run)": context.small_baseline}
    metrics = _metrics_by_model(runs)
    table = _models_table("Automatic search", metrics, *searched.model.estimator.notes_, name="automatic-search")
    return finding(status, summary, {"models": metrics}, table, sampled=context.is_small_sampled)


def _complexity(model: str) -> int:
    """Return the model's rank among the baselines. Any other model ranks above them all."""
    order, model = list(_BASELINES), _AS_SIMPLE_AS.get(model, model)
    return order.index(model) if model in order else len(order)


def _fit_other_model(context: AuditContext, model: str, **params: Any) -> Refit:
    """Fit `model` on the audit's sample, with the audited run's features where it can take them."""
    if context.job.model.reads_sequence:
        features = None
    elif model == "boxplot" and context.dataset.kind.is_stream:
        features = "rate"
    else:
        features = context.experiment.features
    job = context.job_with(model=model, scaler="standard", params=tuple(params.items()), features=features)
    if job.is_sparse and not job.model.accepts_sparse:
        job = context.job_with(model=model, params=(), features=job.experiment.features, select=_MAX_DENSE_TERMS)

    sample = context.small_sample
    if job.model.is_detector:
        rows = sample.rows(Part.TRAIN)
        sample = with_training_rows(sample, rows[sample.labels[rows] == 0])
    experiment = replace(sample.experiment, features=job.experiment.features, select=job.experiment.select)
    sample = replace(sample, experiment=experiment, keeps_text=False)
    refit = context.refit(sample, job)
    if model == "stump" and refit.evaluation.metrics["mcc"] is None:
        # Both leaves predict the largest class, so fit it again with balanced class weights.
        y = targets(sample.labels[sample.rows(Part.TRAIN)], context.experiment.task)
        balanced_weights = sample.weights / np.bincount(y, sample.weights)[y]
        refit = context.refit(replace(sample, weights=balanced_weights), job)
    return refit


def _score(context: AuditContext, refit: Refit) -> float:
    """Return the MCC. When auditing an anomaly detector, whose own threshold is arbitrary, return the ROC-AUC."""
    if context.job.model.is_detector:
        return refit.evaluation.metrics["roc_auc"] or 0.0
    return mcc(refit.evaluation)


def _metrics_by_model(runs: dict[str, Refit]) -> dict[str, dict[str, Any]]:
    return {
        name: {metric: run.evaluation.metrics[metric] for metric in ("mcc", "roc_auc", "recall", "fpr")}
        | {"seconds": run.result.model_seconds, "bytes": run.model.size}
        for name, run in runs.items()
    }


def _models_table(title: str, metrics_by_model: dict[str, dict[str, Any]], *notes: str, name: str) -> Table:
    rows = [
        [
            Cell(model),
            *(formatting.fraction_cell(metrics[metric]) for metric in ("mcc", "roc_auc", "recall")),
            formatting.rate_cell(metrics["fpr"]),
            Cell(formatting.seconds(metrics["seconds"] or 0), metrics["seconds"]),
            formatting.size_cell(metrics["bytes"]),
        ]
        for model, metrics in metrics_by_model.items()
    ]
    columns = [Column("", left=True), *map(Column, ("MCC", "ROC-AUC", "recall", "FPR", "time", "size"))]
    return Table(title, columns, rows, notes=notes, name=name)
