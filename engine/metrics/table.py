"""The table of metrics. JSON, the views and the help all read it. Light to import."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from baserate.engine.core.imports import import_object

if TYPE_CHECKING:
    from baserate.engine.metrics.curve import Curve

AUC_BOUND = 0.01  # the FPR up to which the bounded AUC is computed


@dataclass(frozen=True)
class Metric:
    """One metric. It is computed by `from_curve` if that is set, and otherwise from the confusion matrix."""

    key: str  # in JSON and in stored results; never change it
    title: str
    help: str
    short_title: str = ""  # for a narrow column
    higher_is_better: bool = True
    is_small: bool = False  # shown as 1e-4 and not as 0.0001
    from_curve: Callable[[Curve], float | None] | None = None
    needs_probabilities: bool = False  # its curve's thresholds must be probabilities
    is_averaged: bool = False  # the attack class's in a binary task, and otherwise a macro average
    is_listed: bool = True  # shown in the Metrics view

    @property
    def heading(self) -> str:
        return self.short_title or self.title

    def title_for(self, is_binary: bool) -> str:
        return f"macro {self.title}" if self.is_averaged and not is_binary else self.title


_METRICS = (
    Metric("accuracy", "accuracy", "the fraction of rows that are classified correctly"),
    Metric("balanced_accuracy", "balanced accuracy", "the mean of the classes' recalls"),
    Metric("precision", "precision", "the fraction of alarms on the test rows that are real", is_averaged=True),
    Metric("recall", "recall", "the fraction of attacks that are flagged", is_averaged=True),
    Metric("f1", "F1", "the harmonic mean of precision and recall", is_averaged=True),
    Metric("mcc", "MCC", "the correlation of predictions and labels; chance is 0"),
    Metric("macro_precision", "macro precision", "the mean of the classes' precisions", is_listed=False),
    Metric("macro_recall", "macro recall", "the same as balanced accuracy", is_listed=False),
    Metric("macro_f1", "macro F1", "the mean of the classes' F1"),
    Metric("micro_precision", "micro precision", "the same as accuracy", is_listed=False),
    Metric("micro_recall", "micro recall", "the same as accuracy", is_listed=False),
    Metric("micro_f1", "micro F1", "F1 over all rows, which is the same as accuracy"),
    Metric(
        "fpr",
        "FPR",
        "the fraction of benign rows that are flagged",
        higher_is_better=False,
        is_small=True,
        is_listed=False,
    ),
    Metric(
        "roc_auc", "ROC-AUC", "how often an attack scores above a benign row", from_curve=lambda curve: curve.roc_auc
    ),
    Metric(
        "bounded_auc",
        f"AUC to FPR {AUC_BOUND}",
        f"the mean recall up to an FPR of {AUC_BOUND}",
        short_title="bAUC",
        from_curve=lambda curve: curve.bounded_auc(AUC_BOUND),
    ),
    Metric(
        "average_precision",
        "average precision",
        "the area under the precision-recall curve",
        short_title="AP",
        from_curve=lambda curve: curve.average_precision,
    ),
    Metric(
        "brier",
        "Brier score",
        "the mean squared error of the probability of an attack",
        short_title="Brier",
        higher_is_better=False,
        from_curve=lambda curve: import_object("baserate.engine.metrics.reliability:brier_score")(curve),
        needs_probabilities=True,
    ),
    Metric(
        "ece",
        "ECE",
        "expected calibration error: the gap between probability and outcome, over ten bins",
        higher_is_better=False,
        from_curve=lambda curve: import_object("baserate.engine.metrics.reliability:calibration_error")(curve),
        needs_probabilities=True,
    ),
)
METRICS = {metric.key: metric for metric in _METRICS}
# This one depends on the deployment too, so only a comparison treats it as a metric.
PRECISION_AT_BASE_RATE = Metric(
    "precision_at_base_rate", "precision at the base rate", "the fraction of alarms that would be real"
)
COMPARED_METRICS = METRICS | {PRECISION_AT_BASE_RATE.key: PRECISION_AT_BASE_RATE}
WITH_INTERVALS = tuple(metric.key for metric in _METRICS if metric.is_listed and not metric.from_curve)
