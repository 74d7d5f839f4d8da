"""Plots against the false-positive rate, on a logarithmic axis: the share of alarms that are real, and recall."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from baserate.engine.core.deployment import TARGET_STEPS, Deployment
from baserate.engine.metrics.curve import Curve
from baserate.engine.metrics.intervals import clopper_pearson_ends
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.formatting import percent, rate
from baserate.engine.views.values import Axis, Plot, Series, Shaded, empty_plot

POINTS = 120
_AXIS_TOPS = (0.04, 0.2, 1.0)  # a weak detector would lie flat on an axis that goes to 100%
_HIGHEST_USEFUL_FPR = 0.1


def recall_within(curve: Curve, fpr: np.ndarray) -> np.ndarray:
    last = np.searchsorted(curve.fp, fpr * curve.benign * (1 + 1e-9), side="right") - 1
    return np.where(last >= 0, curve.tp[last], 0) / curve.attacks


def _recall_and_precision(
    result: Result, deployment: Deployment, highest_fpr: float, *, has_bands: bool = True
) -> tuple[Series, Series]:
    """Return both by the log of the test FPR, from one false alarm up."""
    curve = result.done.test.curve
    fpr = np.geomspace(min(1 / curve.benign, highest_fpr), highest_fpr, POINTS)
    x, recall = np.log10(fpr).tolist(), recall_within(curve, fpr)

    def precision(recall: np.ndarray, fpr: np.ndarray) -> list[float]:
        true_alarms = deployment.base_rate * recall
        return (true_alarms / (true_alarms + (1 - deployment.base_rate) * fpr)).tolist()

    recall_band = precision_band = None
    if has_bands:
        counts = evaluate(result, deployment.rule).counts
        recalls = clopper_pearson_ends(recall * curve.attacks, curve.attacks, counts.attack_effect)
        fprs = clopper_pearson_ends(fpr * curve.benign, curve.benign, counts.benign_effect)
        recall_band = recalls[0].tolist(), recalls[1].tolist()
        precision_band = precision(recalls[0], fprs[1]), precision(recalls[1], fprs[0])
    return (
        Series("recall", x, recall.tolist(), recall_band),
        Series(f"precision at {formatting.one_in(deployment.base_rate)}", x, precision(recall, fpr), precision_band),
    )


def _without_curve(title: str, name: str, result: Result) -> Plot:
    return empty_plot(title, f"No curve: {evaluate(result).why_undefined()}.", name=name, marks=result.marks)


def low_fpr_plot(result: Result, deployment: Deployment) -> Plot:
    """Plot one run's recall and precision together."""
    title = formatting.titled("Low FPR", result)
    if not result.done.test.curve.has_both_classes:
        return _without_curve(title, "low-fpr", result)
    series = _recall_and_precision(result, deployment, 1)
    x, y = formatting.decade_axis("test FPR", series[0].x[0], 0), formatting.fraction_axis("")
    return with_threshold(Plot(title, x, y, series, name="low-fpr", marks=result.marks), result, deployment)


def overlaid_plots(results: Sequence[Result], labels: Sequence[str], deployment: Deployment) -> tuple[Plot, Plot]:
    """Plot the real alarms, and the recall, of several runs. The first has the band and the threshold."""
    first, titles = results[0], (f"Real alarms at {formatting.one_in(deployment.base_rate)}", "Recall at low FPRs")
    if not first.done.test.curve.has_both_classes:
        return _without_curve(titles[0], "real-alarms", first), _without_curve(titles[1], "recall-by-fpr", first)
    counts = evaluate(first, deployment.rule).counts
    highest = 1.0 if max(counts.fp, 10) / counts.benign > _HIGHEST_USEFUL_FPR else _HIGHEST_USEFUL_FPR
    recalls, precisions = [], []
    for result, label in zip(results, labels, strict=True):
        if result.done.test.curve.has_both_classes:
            recall, precision = _recall_and_precision(result, deployment, highest, has_bands=result is first)
            recalls.append(replace(recall, name=label))
            precisions.append(replace(precision, name=label))
    x = formatting.decade_axis("test FPR", min(series.x[0] for series in recalls), math.log10(highest))
    marks = formatting.marks_of(results)
    top = next(top for top in _AXIS_TOPS if all(max(series.y) <= top for series in precisions))
    ticks = {top * quarter / 4: f"{top * quarter / 4:.0%}" for quarter in range(5)}
    real = Plot(titles[0], x, Axis("real alarms", (0, top), ticks), precisions, name="real-alarms", marks=marks)
    y = formatting.fraction_axis("recall", can_zoom=True)
    caught = Plot(titles[1], x, y, recalls, name="recall-by-fpr", marks=marks)
    return with_threshold(real, first, deployment), with_threshold(caught, first, deployment, shows_recall=True)


def with_threshold(plot: Plot, result: Result, deployment: Deployment, *, shows_recall: bool = False) -> Plot:
    """Mark the run's threshold on a plot against the log of the FPR, and shade the FPRs that it cannot resolve."""
    if not (plot.series and result.done.test.curve.has_both_classes):
        return plot
    counts, (low, high) = evaluate(result, deployment.rule).counts, plot.x.limits
    real = formatting.precision_cell(counts, deployment.base_rate).text
    value = f"recall {percent(counts.recall)}" if shows_recall else f"{real} real"
    resolved = min(math.log10(_lowest_resolved_fpr(result)), high)
    return replace(
        plot,
        cursor=min(max(math.log10(max(counts.fp, 1) / counts.benign), low), high),
        cursor_label=f"FPR {rate(counts.fpr)}: {value}",
        shaded=Shaded(low, resolved, "too few benign rows") if resolved > low else None,
        notes=[*plot.notes, *(["Shaded: too few benign rows to resolve."] if resolved > low else [])],
    )


def _lowest_resolved_fpr(result: Result) -> float:
    evaluation = evaluate(result)
    leading = evaluation.leading_target
    targets = (target for target in TARGET_STEPS if target > leading / 10)
    return next((target for target in targets if evaluation.threshold(target).resolvable), 1.0)
