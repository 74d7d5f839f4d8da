"""Results as strict JSON, and predictions as a table."""

import math
import sys
from typing import Any

import numpy as np
import polars as pl

from baserate.engine.evaluation import Evaluation, evaluate
from baserate.engine.metrics.decisions import Decisions
from baserate.engine.metrics.operating import Counts, OperatingPoint
from baserate.engine.metrics.table import AUC_BOUND, METRICS, WITH_INTERVALS
from baserate.engine.reading import Reading
from baserate.engine.result import Part, Result
from baserate.engine.tuning.vote import VOTING_METRICS, Tuning
from baserate.engine.views import wording
from baserate.engine.views.warnings import warnings

_PART_NAMES = {
    Part.TRAIN: "train",
    Part.VALIDATION: "validation",
    Part.TEST: "test",
    Part.SPARE: "train",
    Part.UNUSED: "unused",
    Part.REPEAT: "repeat",
    Part.VALIDATION_REPEAT: "repeat",
}


def identity(result: Result, marks: list[str]) -> dict[str, Any]:
    experiment = result.experiment
    return {
        "id": result.id,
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
        "status": result.status,
        "reason": result.reason or None,
        **{mark: mark in marks for mark in ("simulated", "partial", "sampled", "approximate")},
        "params": result.params or dict(experiment.params),
        "seconds": {name: result.seconds.get(name) for name in ("prepare", "tune", "fit", "predict")},
        "finished": result.finished or None,
    }


def result_summary(result: Result, reading: Reading) -> dict[str, Any]:
    summary = identity(result, result.marks) | {
        "features": list(result.features),
        "notes": [*result.notes, *filter(None, [result.storage_problem])],
    }
    if result.outcome is None:
        return summary | _without_figures(reading)
    outcome, evaluation = result.outcome, evaluate(result, reading.target_fpr)
    knows_rows = bool(result.features)
    return summary | {
        "rows": {
            "train": int(outcome.trained_by_class.sum()),
            "validation": len(outcome.validation),
            "test": len(outcome.test),
        },
        "repeats": {"validation": len(outcome.validation_repeats), "test": len(outcome.repeats)},
        "warnings": warnings(result, reading),
        "metrics": evaluation.metrics,
        "all_rows": _second_figures(evaluation.all_rows, outcome.has_benign, reading),
        "new_rows": _second_figures(evaluation.new_rows, outcome.has_benign, reading),
        "tuning": result.tuning and _tuning(result.tuning),
        "auc_bound": AUC_BOUND,
        "intervals": evaluation.intervals,
        "undefined_because": evaluation.why_undefined(),
        "validation_metrics": evaluation.validation_metrics if len(outcome.validation) else None,
        "seen_in_training": evaluation.seen_share if knows_rows else None,
        "recall_on_unseen_rows": evaluation.novel_recall if knows_rows else None,
        "classes": _classes(evaluation, knows_rows),
        "confusion": {"labels": list(evaluation.names), "matrix": evaluation.matrix.tolist()},
        "base_rate": reading.base_rate,
        "flows_per_day": reading.flows_per_day,
        "thresholds_set_on": "validation" if len(outcome.validation) else "test",
        "decision": _decision(evaluation, reading),
        "leading_point": _point(evaluation.leading_point, reading) if outcome.has_benign else None,
        "operating_points": [_point(point, reading) for point in evaluation.points],
    }


def _without_figures(reading: Reading) -> dict[str, Any]:
    """Return the other keys of a finished run's summary, so that a script can read a failed run in the same way."""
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
        "base_rate": reading.base_rate,
        "flows_per_day": reading.flows_per_day,
        "thresholds_set_on": None,
        "decision": {"rule": None, "target_fpr": reading.target_fpr} | rates(None, reading),
        "leading_point": None,
        "operating_points": [],
    }


def _decision(evaluation: Evaluation, reading: Reading) -> dict[str, Any]:
    """The one rule behind `metrics`, `classes` and `confusion`."""
    point = {} if evaluation.target_fpr is None else _point(evaluation.leading_point, reading)
    counts = evaluation.counts if evaluation.outcome.has_benign else None
    return {"rule": wording.rule(evaluation), "target_fpr": reading.target_fpr} | point | rates(counts, reading)


def _second_figures(decisions: Decisions | None, has_benign: bool, reading: Reading) -> dict[str, Any] | None:
    if decisions is None:
        return None
    return {
        "rows": len(decisions.rows),
        "metrics": decisions.metrics | {"fpr": decisions.counts.fpr if has_benign else None},
        "intervals": decisions.intervals,
        "confusion": decisions.matrix.tolist(),
        "decision": rates(decisions.counts if has_benign else None, reading),
    }


def _tuning(tuning: Tuning) -> dict[str, Any]:
    return {
        "folds": tuning.folds,
        "axes": tuning.axes,
        "means": dict(zip(VOTING_METRICS, tuning.means.T.tolist(), strict=True)),  # the last axis varies fastest
        "winners": {metric: tuning.points[place] for metric, place in tuning.winners.items()},
        "chosen": tuning.points[tuning.chosen],
    }


def _classes(evaluation: Evaluation, knows_rows: bool) -> dict[str, Any]:
    return {
        figures.name: {
            "support": figures.support,
            "distinct": figures.distinct if knows_rows else None,
            "recall": figures.recall,
            "recall_interval": figures.recall_interval,
            "repeats": figures.repeats,
            "precision": figures.precision,
            "f1": figures.f1,
            "unseen": not figures.trained if knows_rows else None,
        }
        for figures in evaluation.classes
        if figures.support or figures.trained
    }


def _point(point: OperatingPoint, reading: Reading) -> dict[str, Any]:
    threshold = point.threshold.value
    if threshold is not None and math.isinf(threshold):
        threshold = math.copysign(sys.float_info.max, threshold)
    return {
        "target_fpr": point.target_fpr,
        "resolvable": point.threshold.resolvable,
        "threshold": threshold,
        "above_target": point.is_above_target,
        "misses_target": point.misses_target,
        "lowest_reachable_fpr": point.threshold.lowest_fpr,
        **rates(point.counts, reading),
    }


def rates(counts: Counts | None, reading: Reading) -> dict[str, Any]:
    known = counts or Counts(0, 0, 0, 0)
    return {
        "fpr": known.fpr,
        "fpr_interval": known.fpr_interval if known.benign else None,
        "recall": known.recall,
        "recall_interval": known.recall_interval if known.attacks else None,
        "precision": known.precision,
        "precision_at_base_rate": known.precision_at(reading.base_rate),
        "precision_at_base_rate_interval": known.precision_interval(reading.base_rate),
        "precision_at_base_rate_is_lower_bound": False,
        "false_alarms_per_day": known.false_alarms_a_day(reading),
        "counts": counts
        and {"caught": counts.caught, "attacks": counts.attacks, "false": counts.false, "benign": counts.benign},
        "design_effects": counts and {"recall": counts.attack_effect, "fpr": counts.benign_effect},
    }


def predictions(result: Result, target_fpr: float | None = None) -> pl.DataFrame:
    """One row for each row read. With test data from elsewhere, its rows replace the source's test rows."""
    outcome, evaluation = result.done, evaluate(result, target_fpr)
    rows = np.arange(len(outcome.parts))
    scores, predicted = np.full(len(rows), np.nan), np.zeros(len(rows), np.int16)
    for part, scored in (
        (Part.VALIDATION, outcome.validation),
        (Part.TEST, outcome.test),
        (Part.REPEAT, outcome.repeats),
        (Part.VALIDATION_REPEAT, outcome.validation_repeats),
    ):
        scores[outcome.parts == part] = scored.scores
        predicted[outcome.parts == part] = evaluation.decisions(scored).predicted
    classes = pl.Series(outcome.classes)
    table = pl.DataFrame(
        {
            "row": np.where(rows < result.origin.rows, rows, rows - result.origin.rows),
            "part": pl.Series([_PART_NAMES[part] for part in Part]).gather(outcome.parts),
            "label": classes.gather(outcome.labels),
            "score": pl.Series(scores).fill_nan(None),
            "predicted": predicted if result.is_binary else classes.gather(predicted),
        }
    )
    if result.test_origin:
        table = table.filter(pl.col("part") != "unused")
    return table.with_columns(pl.when(pl.col("score").is_not_null()).then("predicted"))
