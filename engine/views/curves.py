"""ROC and precision-recall curves of several runs, and the histogram of one run's scores."""

from collections.abc import Sequence

import numpy as np

from baserate.engine.core.deployment import Deployment
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.low_fpr import recall_by_fpr
from baserate.engine.views.values import Axis, Plot, Series, empty_plot

_POINTS = 120
_BINS = 40


def _without_curve(title: str, name: str, results: Sequence[Result]) -> Plot:
    why = f"No curve: {evaluate(results[0]).why_undefined()}."
    return empty_plot(title, why, name=name, marks=formatting.marks_of(results))


def roc_plot(results: Sequence[Result]) -> Plot:
    title, view = "ROC", "roc"
    series = []
    for result in results:
        curve = result.done.test.curve
        if curve.has_both_classes:
            fpr, recall = recall_by_fpr(curve)
            name = f"{formatting.run_name(result)} {formatting.fraction(curve.roc_auc, 3)}"
            series.append(Series(name, np.log10(fpr).tolist(), recall.tolist()))
    if not series:
        return _without_curve(title, view, results)
    x = formatting.decade_axis("FPR", min(line.x[0] for line in series), 0)
    return Plot(
        title, x, formatting.fraction_axis("ROC: recall"), series, name=view, marks=formatting.marks_of(results)
    )


def precision_recall_plot(results: Sequence[Result]) -> Plot:
    title, view = "Precision-recall: at the test rows' share of attacks", "precision-recall"
    recall = np.linspace(0, 1, _POINTS)
    series = []
    for result in results:
        curve = result.done.test.curve
        if curve.has_both_classes:
            first_reaching = np.searchsorted(curve.tp, np.maximum(recall * curve.attacks, 1))
            name = f"{formatting.run_name(result)} {formatting.fraction(curve.average_precision, 3)}"
            series.append(Series(name, recall.tolist(), curve.precision(first_reaching).tolist()))
    if not series:
        return _without_curve(title, view, results)
    return Plot(
        title,
        formatting.fraction_axis("recall"),
        formatting.fraction_axis("test precision"),
        series,
        name=view,
        marks=formatting.marks_of(results),
    )


def score_histogram(result: Result, deployment: Deployment) -> Plot:
    title, test = formatting.titled("Scores", result), result.done.test
    finite = test.scores[np.isfinite(test.scores)]
    if not result.done.has_benign or not len(finite):
        return _without_curve(title, "scores", [result])
    # Probabilities get a linear axis. Margins get arcsinh, or their outliers would push all other scores into one bin.
    is_proba = finite.min() >= 0 and finite.max() <= 1
    transform, inverse = (np.positive, np.positive) if is_proba else (np.arcsinh, np.sinh)
    sample = finite[:: 1 + len(finite) // 20_000]
    ends = (0, 1) if is_proba else transform(np.quantile(sample, [0.001, 0.999]))
    low, high = float(ends[0]), float(max(ends[1], ends[0] + 1e-6))
    bins = ((transform(test.scores).clip(low, high) - low) / (high - low) * _BINS).astype(int).clip(0, _BINS - 1)
    counts = np.bincount(bins + _BINS * (test.labels > 0), minlength=2 * _BINS).reshape(2, _BINS)
    steps = np.repeat(np.linspace(low, high, _BINS + 1), 2)[1:-1].tolist()
    flagged = test.scores[evaluate(result, deployment.target_fpr).predicted > 0]
    threshold = flagged.min() if len(flagged) else None
    return Plot(
        title,
        Axis("score", (low, high), {tick: f"{inverse(tick):.3g}" for tick in np.linspace(low, high, 9).tolist()}),
        formatting.count_axis("rows", counts.max()),
        [
            Series(name, steps, formatting.count_heights(np.repeat(class_counts, 2)))
            for name, class_counts in zip((result.done.classes[0], "attacks"), counts, strict=True)
        ],
        cursor=None if threshold is None else float(np.clip(transform(threshold), low, high)),
        name="scores",
        marks=result.marks,
    )
