"""Results as strict JSON, and predictions as a table."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from baserate.datasets.common.options import values_of
from baserate.engine.core.deployment import Deployment, Rule
from baserate.engine.core.experiment import model_name
from baserate.engine.core.parts import Part
from baserate.engine.metrics.decisions import Decisions
from baserate.engine.metrics.operating import OperatingPoint, rates_to_json
from baserate.engine.metrics.table import AUC_BOUND, METRICS, WITH_INTERVALS
from baserate.engine.results.alerts import alerts_of
from baserate.engine.results.evaluation import Evaluation, evaluate
from baserate.engine.results.result import Result
from baserate.engine.results.tuning import VOTING_METRICS, Tuning
from baserate.engine.views import formatting
from baserate.engine.views.warnings import warnings

_PART_NAMES = {
    Part.TRAIN: "train",
    Part.VALIDATION: "validation",
    Part.TEST: "test",
    Part.SPARE: "train",
    Part.UNUSED: "unused",
    Part.REPEAT: "repeat",
    Part.VALIDATION_REPEAT: "validation_repeat",
}


def run_header(result: Result, marks: list[str]) -> dict[str, Any]:
    """Return the keys that identify a run. Every summary starts with them."""
    experiment = result.experiment
    return {
        "id": result.id,
        "name": model_name(experiment),
        "dataset": result.origin.name,
        "test_on": result.test_origin and result.test_origin.name,
        "model": experiment.model,
        "scaler": experiment.scaler,
        "split": experiment.split,
        "task": experiment.task,
        "protocol": experiment.protocol,
        "seed": experiment.seed,
        "tune": experiment.tune,
        "group": experiment.group_column,
        "model_seed": experiment.fit_seed,
        "feature_set": experiment.features,
        "options": {name: value for name, value in values_of(experiment).items() if name not in ("test_on", "name")},
        "same_traffic": result.is_same_traffic,
        "status": result.status,
        "reason": result.reason or None,
        **{mark: mark in marks for mark in ("simulated", "partial", "sampled", "approximate")},
        "params": result.params or dict(experiment.params),
        "seconds": {name: result.seconds.get(name) for name in ("prepare", "tune", "fit", "predict")},
        "finished": result.finished or None,
    }


def result_summary(result: Result, deployment: Deployment) -> dict[str, Any]:
    summary = run_header(result, result.marks) | {
        "features": list(result.features),
        "notes": [*result.notes, *filter(None, [result.storage_problem])],
    }
    if result.predictions is None:
        return summary | _empty_figures(deployment)
    predictions, evaluation = result.predictions, evaluate(result, deployment.rule)
    alerts = alerts_of(result, deployment)
    has_features = bool(result.features)  # another tool's scores have none, so their duplicates are unknown
    return summary | {
        "rows": {
            "train": int(predictions.trained_by_class.sum()),
            "validation": len(predictions.validation),
            "test": len(predictions.test),
        },
        "repeats": {"validation": len(predictions.validation_repeats), "test": len(predictions.repeats)},
        "warnings": warnings(result, deployment),
        "metrics": evaluation.metrics,
        "all_rows": _secondary_figures(evaluation.all_rows, predictions.has_benign, deployment),
        "new_rows": _secondary_figures(evaluation.new_rows, predictions.has_benign, deployment),
        "tuning": result.tuning and _tuning(result.tuning),
        "auc_bound": AUC_BOUND,
        "intervals": evaluation.intervals,
        "undefined_because": evaluation.why_undefined(),
        "validation_metrics": evaluation.validation_metrics if len(predictions.validation) else None,
        "seen_in_training": evaluation.seen_fraction if has_features else None,
        "recall_on_unseen_rows": evaluation.novel_recall if has_features else None,
        "classes": _classes(evaluation, has_features),
        "confusion": {"labels": list(evaluation.names), "matrix": evaluation.matrix.tolist()},
        "base_rate": deployment.base_rate,
        "flows_per_day": deployment.flows_per_day,
        "thresholds_set_on": "validation" if len(predictions.validation) else "test",
        "decision": _decision(evaluation, deployment),
        "leading_point": _point(evaluation.leading_point, deployment) if predictions.has_benign else None,
        "operating_points": [_point(point, deployment) for point in evaluation.points],
        "alerts": None if alerts is None else alerts.to_json(),
    }


def _empty_figures(deployment: Deployment) -> dict[str, Any]:
    """Return placeholders for a finished run's keys, so that a script can read a failed run in the same way."""
    return {
        "rows": dict.fromkeys(("train", "validation", "test")),
        "repeats": dict.fromkeys(("validation", "test")),
        "warnings": [],
        "metrics": dict.fromkeys(METRICS),
        "all_rows": None,
        "new_rows": None,
        "tuning": None,
        "auc_bound": AUC_BOUND,
        "intervals": dict.fromkeys(WITH_INTERVALS),
        "undefined_because": "the run did not finish",
        "validation_metrics": None,
        "seen_in_training": None,
        "recall_on_unseen_rows": None,
        "classes": {},
        "confusion": {"labels": [], "matrix": []},
        "base_rate": deployment.base_rate,
        "flows_per_day": deployment.flows_per_day,
        "thresholds_set_on": None,
        "decision": {"rule": None, **_asked_rule(deployment)} | rates_to_json(None, deployment),
        "leading_point": None,
        "operating_points": [],
        "alerts": None,
    }


def _asked_rule(deployment: Deployment) -> dict[str, float | None]:
    return {"target_fpr": deployment.target_fpr, "alerts_per_day": deployment.alerts_per_day}


def _decision(evaluation: Evaluation, deployment: Deployment) -> dict[str, Any]:
    """Describe the decision rule behind `metrics`, `classes` and `confusion`."""
    point = {} if evaluation.target_fpr is None else _point(evaluation.leading_point, deployment)
    if evaluation.budget:
        point = {"threshold": finite(evaluation.threshold_in_use)}
    counts = evaluation.counts if evaluation.predictions.has_benign else None
    return {"rule": formatting.rule(evaluation), **_asked_rule(deployment)} | point | rates_to_json(counts, deployment)


def _secondary_figures(decisions: Decisions | None, has_benign: bool, deployment: Deployment) -> dict[str, Any] | None:
    """Summarise the decisions on another set of rows: `all_rows` or `new_rows`."""
    if decisions is None:
        return None
    return {
        "rows": len(decisions.rows),
        "metrics": decisions.metrics | {"fpr": decisions.counts.fpr if has_benign else None},
        "intervals": decisions.intervals,
        "confusion": decisions.matrix.tolist(),
        "decision": rates_to_json(decisions.counts if has_benign else None, deployment),
    }


def _tuning(tuning: Tuning) -> dict[str, Any]:
    return {
        "folds": tuning.folds,
        "axes": tuning.axes,
        "means": dict(zip(VOTING_METRICS, tuning.means.T.tolist(), strict=True)),  # the last axis varies fastest
        "winners": {metric: tuning.points[index] for metric, index in tuning.winners.items()},
        "chosen": tuning.points[tuning.chosen],
    }


def _classes(evaluation: Evaluation, has_features: bool) -> dict[str, Any]:
    return {
        figures.name: {
            "support": figures.support,
            "distinct": figures.distinct if has_features else None,
            "recall": figures.recall,
            "recall_interval": figures.recall_interval,
            "repeats": figures.repeats,
            "precision": figures.precision,
            "f1": figures.f1,
            "unseen": not figures.trained if has_features else None,
        }
        for figures in evaluation.classes
        if figures.support or figures.trained
    }


def finite(threshold: float | None) -> float | None:
    """Strict JSON has no infinity."""
    return math.copysign(sys.float_info.max, threshold) if threshold and math.isinf(threshold) else threshold


def _point(point: OperatingPoint, deployment: Deployment) -> dict[str, Any]:
    return {
        "target_fpr": point.target_fpr,
        "resolvable": point.threshold.resolvable,
        "threshold": finite(point.threshold.value),
        "above_target": point.is_above_target,
        "misses_target": point.misses_target,
        "lowest_reachable_fpr": point.threshold.lowest_fpr,
        **rates_to_json(point.counts, deployment),
    }


def predictions_table(result: Result, rule: Rule = None) -> pl.DataFrame:
    """Return one row for each input row. The rows of a separate test dataset replace the source's test rows."""
    predictions, evaluation = result.done, evaluate(result, rule)
    scores, predicted = np.full(len(predictions.parts), np.nan), np.zeros(len(predictions.parts), np.int16)
    for part, scored in (
        (Part.VALIDATION, predictions.validation),
        (Part.TEST, predictions.test),
        (Part.REPEAT, predictions.repeats),
        (Part.VALIDATION_REPEAT, predictions.validation_repeats),
    ):
        scores[predictions.parts == part] = scored.scores
        predicted[predictions.parts == part] = evaluation.decisions(scored).predicted
    table = parts_table(predictions.parts, predictions.labels, predictions.classes, result.origin.rows)
    table = table.with_columns(
        score=pl.Series(scores).fill_nan(None),
        predicted=predicted if result.is_binary else pl.Series(predictions.classes).gather(predicted),
    )
    if result.test_origin:
        table = table.filter(pl.col("part") != "unused")
    return table.with_columns(pl.when(pl.col("score").is_not_null()).then("predicted"))


def parts_table(parts: np.ndarray, labels: np.ndarray, classes: Sequence[str], own_rows: int) -> pl.DataFrame:
    """Return each row's number, part and label. After `own_rows`, a test dataset's rows are numbered from 0 again."""
    rows = np.arange(len(parts))
    return pl.DataFrame(
        {
            "row": np.where(rows < own_rows, rows, rows - own_rows),
            "part": pl.Series([_PART_NAMES[part] for part in Part]).gather(parts),
            "label": pl.Series(classes).gather(labels),
        }
    )
