"""P6: a model that nothing simple was set beside."""

from dataclasses import replace
from typing import Any

import numpy as np

from baserate.engine.audit.context import AuditContext, Refit, trained_on
from baserate.engine.audit.findings import Finding, NotApplicable, finding
from baserate.engine.audit.tables import mcc
from baserate.engine.core.parts import Part
from baserate.engine.pipeline.fitting import targets
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table

MARGIN, SEARCH_MARGIN = 0.01, 0.02
_SEARCH = {"candidates": 4, "seconds": 20.0}
_STUMP_TERMS = 200
# From the simplest up. A model is only held against what is simpler than itself.
_BASELINES = {"majority": "majority", "stump": "one-feature rule", "boxplot": "boxplot", "binlr": "linear model"}
_AS_SIMPLE_AS = {"linsvc": "binlr", "ncentroid": "binlr"}


def _other(context: AuditContext, model: str, **params: Any) -> Refit:
    """Another model on the same rows."""
    split_data, experiment = context.sample, context.experiment
    features = "rate" if model == "boxplot" and context.dataset.kind.is_stream else experiment.features
    job = context.job_with(
        model=model,
        scaler="standard",
        params=tuple(params.items()),
        features=None if context.job.model.needs_its_features else features,
    )
    if job.is_sparse and not job.model.accepts_sparse:
        job = context.job_with(model=model, params=(), features=job.experiment.features, select=_STUMP_TERMS)
    if job.model.is_detector:
        rows = split_data.rows(Part.TRAIN)
        split_data = trained_on(split_data, rows[split_data.labels[rows] == 0])
    chosen = replace(split_data.experiment, features=job.experiment.features, select=job.experiment.select)
    refit = context.refit(split_data := replace(split_data, experiment=chosen), job)
    if model == "stump" and refit.evaluation.metrics["mcc"] is None:  # both its leaves went to the largest class
        classes = targets(split_data.labels[split_data.rows(Part.TRAIN)], experiment.task)
        refit = context.refit(
            replace(split_data, weights=split_data.weights / np.bincount(classes, split_data.weights)[classes]), job
        )
    return refit


def _quality(context: AuditContext, refit: Refit) -> float:
    """A detector's own threshold is a convention, so detectors are compared on their scores."""
    return refit.evaluation.metrics["roc_auc"] or 0.0 if context.job.model.is_detector else mcc(refit.evaluation)


def _evidence(runs: dict[str, Refit], title: str, *notes: str, view: str) -> tuple[dict[str, Any], Table]:
    figures = {
        name: {metric: each.evaluation.metrics[metric] for metric in ("mcc", "roc_auc", "recall", "fpr")}
        | {"seconds": each.result.model_seconds, "bytes": each.model.size}
        for name, each in runs.items()
    }
    rows = [
        [
            Cell(name),
            *(formatting.fraction_cell(each[metric]) for metric in ("mcc", "roc_auc", "recall")),
            formatting.rate_cell(each["fpr"]),
            Cell(formatting.seconds(each["seconds"] or 0), each["seconds"]),
            formatting.size_cell(each["bytes"]),
        ]
        for name, each in figures.items()
    ]
    columns = [Column("", left=True), *map(Column, ("MCC", "ROC-AUC", "recall", "FPR", "time", "size"))]
    return {"models": figures}, Table(title, columns, rows, notes=notes, name=view)


def baselines(context: AuditContext) -> Finding:
    context.need_a_fair_test()
    model, is_detector = context.experiment.model, context.job.model.is_detector
    order = list(_BASELINES)
    rank = order.index(like) if (like := _AS_SIMPLE_AS.get(model, model)) in order else len(order)
    names = [name for name in (["boxplot"] if is_detector else order) if name != model]
    names = [name for name in names if name != "boxplot" or context.result.is_binary]
    runs = {name: _other(context, name) for name in names}
    if not (simpler := [name for name in runs if order.index(name) < rank]):
        raise NotApplicable(f"{model} is itself the simplest baseline.")
    own, measure = _quality(context, context.reference), "ROC-AUC" if is_detector else "MCC"
    rivals = [name for name in simpler if _quality(context, runs[name]) >= own - MARGIN]
    best = rivals[0] if rivals else max(simpler, key=lambda name: _quality(context, runs[name]))
    figures = f"{measure} {formatting.fraction(_quality(context, runs[best]), 3)} against {formatting.fraction(own, 3)}"
    summary = (
        f"The {_BASELINES[best]} does as well: {figures}."
        if rivals
        else f"The best baseline, the {_BASELINES[best]}, does worse: {figures}."
    )
    shown = {_BASELINES[name]: refit for name, refit in runs.items()} | {f"{model} (this run)": context.reference}
    return finding(rivals, summary, *_evidence(shown, "Baselines", view="baselines"), sampled=context.is_sampled)


def search(context: AuditContext) -> Finding:
    context.need_a_fair_test()
    context.need_supervision()
    if context.experiment.model == "auto":
        raise NotApplicable("The model is the search.")
    found = _other(context, "auto", **_SEARCH)
    own, theirs = mcc(context.reference.evaluation), mcc(found.evaluation)
    is_beaten = theirs >= own + SEARCH_MARGIN
    summary = (
        f"An automatic search does {'' if is_beaten else 'little or no '}better: MCC "
        f"{formatting.fraction(theirs, 3)} against {formatting.fraction(own, 3)}."
    )
    runs = {"automatic search": found, f"{context.experiment.model} (this run)": context.reference}
    return finding(
        is_beaten,
        summary,
        *_evidence(runs, "Automatic search", *found.model.estimator.notes_, view="automatic-search"),
        sampled=context.is_sampled,
    )
