"""P7: figures that look better than the detector is."""

from baserate.datasets.errors import join_names
from baserate.engine.audit.findings import Finding, NotApplicable, finding
from baserate.engine.audit.tables import MOST_LISTED
from baserate.engine.core.deployment import Deployment
from baserate.engine.metrics.table import METRICS
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table
from baserate.engine.views.warnings import looks_reversed

GAP, HIDDEN_GAP = 0.1, 0.2
GOOD_AUC, POOR_BOUNDED_AUC = 0.95, 0.5
_PAIRS = (("accuracy", "mcc"), ("roc_auc", "average_precision"), ("roc_auc", "bounded_auc"), ("micro_f1", "macro_f1"))


def measures(result: Result, deployment: Deployment) -> Finding:
    evaluation = evaluate(result, deployment.target_fpr)
    metrics = evaluation.metrics
    if metrics["balanced_accuracy"] is None:
        raise NotApplicable("The test rows hold one class.")

    def flatters(kind: str, strict: str) -> bool:
        if (high := metrics[kind]) is None:
            return False
        low = metrics[strict] or 0.0
        if strict == "bounded_auc":
            return high >= GOOD_AUC and low < POOR_BOUNDED_AUC
        # Accuracy and ROC-AUC start from a half, so they are stretched to start from 0 as the others do.
        return (high if kind == "micro_f1" else 2 * high - 1) - low >= GAP

    def both(kind: str, strict: str) -> str:
        return (
            f"{METRICS[kind].title} is {formatting.fraction(metrics[kind], 3)}, {{}} "
            f"{METRICS[strict].title} is "
            f"{'undefined' if metrics[strict] is None else formatting.fraction(metrics[strict], 3)}"
        )

    flattering = [pair for pair in _PAIRS if flatters(*pair)]
    summary = (
        f"The usual measure flatters it: {both(*flattering[0]).format('but')}."
        if flattering
        else f"The measures agree: {both(*_PAIRS[0]).format('and')}."
    )
    if is_reversed := looks_reversed(result):
        summary = (
            f"The scores look reversed: ROC-AUC is {formatting.fraction(metrics['roc_auc'], 3)}, and a coin has 0.5."
        )
    rows = [
        [
            Cell(METRICS[kind].title),
            formatting.fraction_cell(metrics[kind]),
            Cell(METRICS[strict].title),
            formatting.alerted(formatting.fraction_cell(metrics[strict], "strong"), (kind, strict) in flattering),
        ]
        for kind, strict in _PAIRS
    ]
    table = Table(
        "Usual and stricter measures",
        [Column("usual", left=True), Column("value"), Column("stricter", left=True), Column("value")],
        rows,
        name="usual-and-stricter-measures",
    )
    # Where only the two averages part, it is the hidden classes over again.
    cause = "hidden classes" if flattering == [_PAIRS[-1]] else ""
    evidence = {name: metrics[name] for pair in _PAIRS for name in pair}
    return finding(flattering or is_reversed, summary, evidence, table, cause=cause)


def hidden(result: Result, deployment: Deployment) -> Finding:
    evaluation = evaluate(result, deployment.target_fpr)
    classes = [figures for figures in evaluation.classes[result.done.has_benign :] if figures.support]
    if len(classes) < 2:
        raise NotApplicable("The test rows hold no two kinds of attack to average over.")
    classes.sort(key=lambda figures: figures.recall or 0)
    micro = sum(figures.correct for figures in classes) / sum(figures.support for figures in classes)
    macro = sum(figures.recall or 0 for figures in classes) / len(classes)
    bounds = {figures.name: figures.recall_interval or (0, 1) for figures in classes}
    weak = [figures for figures in classes if bounds[figures.name][1] < micro - HIDDEN_GAP]
    names = join_names(
        (f"{figures.name} {formatting.fraction(figures.recall, 2)}" for figures in weak or classes[:1]), 3
    )
    pooled = f"The pooled recall of {formatting.fraction(micro, 3)}"
    summary = f"{pooled} hides {names}." if weak else f"{pooled} hides no class beyond doubt; the lowest is {names}."
    rows = [
        [
            Cell(figures.name),
            formatting.count_cell(figures.support),
            formatting.alerted(formatting.fraction_cell(figures.recall), figures in weak),
            Cell(formatting.between(bounds[figures.name])),
        ]
        for figures in classes[:MOST_LISTED]
    ]
    note = (
        f"Recall is {formatting.fraction(micro)} over rows (micro) and {formatting.fraction(macro)} "
        "over classes (macro)."
    )
    table = Table(
        "The weakest classes",
        [Column("class", left=True), *map(Column, ("test", "recall", "95%"))],
        rows,
        notes=[note],
        name="the-weakest-classes",
    )
    evidence = {
        "micro_recall": micro,
        "macro_recall": macro,
        "hidden": {figures.name: figures.recall for figures in weak},
    }
    return finding(weak, summary, evidence, table, cause="hidden classes")
