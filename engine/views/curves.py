"""ROC, precision-recall and reliability curves of several runs, and the histogram of one run's scores."""

from collections.abc import Iterator, Sequence

import numpy as np

from baserate.engine.core.deployment import Deployment
from baserate.engine.metrics.intervals import clopper_pearson_ends
from baserate.engine.metrics.reliability import reliability
from baserate.engine.results.comparison import Comparison
from baserate.engine.results.evaluation import Evaluation, evaluate
from baserate.engine.results.repeats import RepeatedRun
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.comparison import legend_labels
from baserate.engine.views.fpr_plots import POINTS, recall_within
from baserate.engine.views.style import Style
from baserate.engine.views.values import Axis, Plot, Series, empty_plot

_BINS = 40
_Line = tuple[np.ndarray, np.ndarray, np.ndarray]  # a curve, and the low and the high end of its band


def _without_curve(title: str, name: str, results: Sequence[Result]) -> Plot:
    finished = [result for result in results if result.predictions]
    why = f"No curve: {evaluate(finished[0]).why_undefined() if finished else 'no run has finished'}."
    return empty_plot(title, why, name=name, marks=formatting.marks_of(results))


def roc_plot(comparison: Comparison, style: Style | None = None, *, bands: int = 0) -> Plot:
    """Plot recall by FPR, averaged over the repeats. The legend has each ROC-AUC. The first `bands` runs get a band."""

    def recall_with_band(evaluation: Evaluation, fpr: np.ndarray, has_band: bool) -> _Line:
        curve = evaluation.test.curve
        recall = recall_within(curve, fpr)
        if not has_band:
            return recall, recall, recall
        counts = evaluation.counts
        low, high = clopper_pearson_ends(recall * curve.attacks, curve.attacks, counts.attack_effect)
        # A threshold's true FPR is uncertain too, which moves the curve sideways.
        fewer, more = clopper_pearson_ends(fpr * curve.benign, curve.benign, counts.benign_effect)
        below = np.hypot(recall - low, recall - recall_within(curve, fewer))
        return recall, recall - below, recall + np.hypot(high - recall, recall_within(curve, more) - recall)

    series: list[Series] = []
    for run, label in _with_curves(comparison, style):
        fpr = np.geomspace(1 / min(each.test.curve.benign for each in run.evaluations), 1, POINTS)
        has_band = len(series) < bands
        lines = [recall_with_band(each, fpr, has_band) for each in run.evaluations]
        series.append(_mean_series(_with_area(label, run, "roc_auc"), np.log10(fpr), lines, has_band))
    if not series:
        return _without_curve("ROC", "roc", comparison.results)
    x = formatting.decade_axis("FPR", min(line.x[0] for line in series), 0)
    y = formatting.fraction_axis("recall", can_zoom=True)
    return Plot("ROC", x, y, series, name="roc", marks=formatting.marks_of(comparison.results))


def precision_recall_plot(comparison: Comparison, style: Style | None = None, *, bands: int = 0) -> Plot:
    title, view = "Precision-recall: at the test rows' share of attacks", "precision-recall"
    recall = np.linspace(0, 1, POINTS)

    def precision_with_band(evaluation: Evaluation, has_band: bool) -> _Line:
        curve = evaluation.test.curve
        points = np.searchsorted(curve.tp, np.maximum(recall * curve.attacks, 1))
        precision = curve.precision(points)
        if not has_band:
            return precision, precision, precision
        effect = max(evaluation.counts.attack_effect, evaluation.counts.benign_effect)
        return precision, *clopper_pearson_ends(curve.tp[points], curve.tp[points] + curve.fp[points], effect)

    series = [
        _mean_series(
            _with_area(label, run, "average_precision"),
            recall,
            [precision_with_band(each, index < bands) for each in run.evaluations],
            index < bands,
        )
        for index, (run, label) in enumerate(_with_curves(comparison, style))
    ]
    if not series:
        return _without_curve(title, view, comparison.results)
    x, y = formatting.fraction_axis("recall"), formatting.fraction_axis("test precision", can_zoom=True)
    return Plot(title, x, y, series, name=view, marks=formatting.marks_of(comparison.results))


def reliability_plot(comparison: Comparison, style: Style | None = None) -> Plot:
    """Plot the share of attacks against the predicted probability, in ten bins, for runs that give probabilities."""
    series = []
    for run, label in _with_curves(comparison, style):
        if not run.first.done.has_probabilities:
            continue
        by_repeat = [reliability(each.predictions.as_probabilities(each.test.curve)) for each in run.evaluations]
        rows, attacks, expected = np.mean(by_repeat, axis=0)  # the repeats share rows, so they are not added
        rows, attacks, expected = rows[rows > 0], attacks[rows > 0], expected[rows > 0]
        counts = run.evaluations[0].counts
        low, high = clopper_pearson_ends(attacks, rows, min(counts.attack_effect, counts.benign_effect))
        x, y = (expected / rows).tolist(), (attacks / rows).tolist()
        series.append(Series(_with_area(label, run, "ece"), x, y, (low.tolist(), high.tolist())))
    title, marks = "Reliability", formatting.marks_of(comparison.results)
    if not series:
        why = "No reliability plot: these scores are not probabilities. Calibrate them first."
        return empty_plot(title, why, name="reliability", marks=marks)
    x_axis, y_axis = formatting.fraction_axis("probability"), formatting.fraction_axis("share of attacks")
    return Plot(title, x_axis, y_axis, series, name="reliability", marks=marks, has_diagonal=True)


def _with_curves(comparison: Comparison, style: Style | None) -> Iterator[tuple[RepeatedRun, str]]:
    for run, label in zip(comparison.runs, legend_labels(comparison, style or Style()), strict=True):
        if not run.unfinished and all(result.done.test.curve.has_both_classes for result in run.results):
            yield run, label


def _with_area(label: str, run: RepeatedRun, key: str) -> str:
    figure = formatting.fraction(float(np.array(run.values(key), np.float64).mean()), 3)
    return f"{label} (ECE {figure})" if key == "ece" else f"{label} {figure}"


def _mean_series(name: str, x: np.ndarray, lines: Sequence[_Line], with_band: bool) -> Series:
    """Average the repeats' curves and bands, and widen the band to hold every repeat's curve."""
    y, low, high = np.mean(lines, axis=0)
    if not with_band:
        return Series(name, x.tolist(), y.tolist())
    curves = [line[0] for line in lines]
    low, high = np.min([low, *curves], axis=0), np.max([high, *curves], axis=0)
    return Series(name, x.tolist(), y.tolist(), (low.clip(0, 1).tolist(), high.clip(0, 1).tolist()))


def score_histogram(result: Result, deployment: Deployment) -> Plot:
    title, test = formatting.titled("Scores", result), result.done.test
    finite = test.scores[np.isfinite(test.scores)]
    if not result.done.has_benign or not len(finite):
        return _without_curve(title, "scores", [result])
    is_proba = _are_probabilities(test.scores)
    transform, inverse = (np.positive, np.positive) if is_proba else (np.arcsinh, np.sinh)
    sample = finite[:: 1 + len(finite) // 20_000]
    ends = (0, 1) if is_proba else transform(np.quantile(sample, [0.001, 0.999]))
    low, high = float(ends[0]), float(max(ends[1], ends[0] + 1e-6))
    bins = ((transform(test.scores).clip(low, high) - low) / (high - low) * _BINS).astype(int).clip(0, _BINS - 1)
    counts = np.bincount(bins + _BINS * (test.labels > 0), minlength=2 * _BINS).reshape(2, _BINS)
    steps = np.repeat(np.linspace(low, high, _BINS + 1), 2)[1:-1].tolist()
    flagged = test.scores[evaluate(result, deployment.rule).predicted > 0]
    threshold = flagged.min() if len(flagged) else None
    return Plot(
        title,
        Axis("score", (low, high), {tick: f"{inverse(tick):.3g}" for tick in np.linspace(low, high, 9).tolist()}),
        formatting.count_axis("rows", int(counts.max())),
        [
            Series(name, steps, formatting.count_heights(np.repeat(class_counts, 2)))
            for name, class_counts in zip((result.done.classes[0], "attacks"), counts, strict=True)
        ],
        cursor=None if threshold is None else float(np.clip(transform(threshold), low, high)),
        name="scores",
        marks=result.marks,
        cursor_label="" if threshold is None else f"flagged from {threshold:.3g}",
    )


def _are_probabilities(scores: np.ndarray) -> bool:
    """Those get a linear axis. Margins get arcsinh, or their outliers would push all other scores into one bin."""
    finite = scores[np.isfinite(scores)]
    return bool(finite.min() >= 0 and finite.max() <= 1)


def fpr_at_position(result: Result, position: float) -> float:
    """Return the test FPR of a threshold at this position on the histogram's axis."""
    test = result.done.test
    threshold = position if _are_probabilities(test.scores) else float(np.sinh(position))
    return test.curve.flagged_at(threshold)[1] / max(test.curve.benign, 1)
