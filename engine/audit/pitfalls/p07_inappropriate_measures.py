"""P7: metrics that make a detector look better than it is."""

from baserate.datasets.errors import join_names
from baserate.engine.audit.findings import Finding, Judgement, NotApplicable, at_least, finding, under, worst
from baserate.engine.audit.tables import MAX_LISTED
from baserate.engine.core.deployment import Deployment
from baserate.engine.metrics.intervals import Interval
from baserate.engine.metrics.table import METRICS
from baserate.engine.results.evaluation import ClassMetrics, evaluate
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table
from baserate.engine.views.warnings import looks_reversed

# The thresholds for a finding.
METRIC_GAP_THRESHOLD = 0.1  # between a usual metric and its stricter counterpart
RECALL_GAP_THRESHOLD = 0.2  # between the pooled recall and the top of one class's interval
GOOD_AUC, POOR_BOUNDED_AUC = 0.95, 0.5

# Each pair is a usual metric and a stricter one.
_F1_PAIR = ("micro_f1", "macro_f1")
_PAIRS = (("accuracy", "mcc"), ("roc_auc", "average_precision"), ("roc_auc", "bounded_auc"), _F1_PAIR)

Metrics = dict[str, float | None]


def measures(result: Result, deployment: Deployment) -> Finding:
    """Compare accuracy, ROC-AUC and micro F1 with stricter metrics."""
    metrics = evaluate(result, deployment.rule).metrics
    if metrics["balanced_accuracy"] is None:
        raise NotApplicable("The test rows have only one class.")
    judged = {pair: _judge_pair(metrics, *pair) for pair in _PAIRS}
    status = worst(*judged.values())
    misleading = [pair for pair in _PAIRS if judged[pair] == status != "clear"]
    is_reversed = looks_reversed(result)
    if is_reversed:
        status = "found"
        summary = f"The scores look reversed: {_describe(metrics, 'roc_auc')}; chance is 0.5."
    elif misleading:
        usual, strict = misleading[0]
        summary = f"The usual metric is misleading: {_describe(metrics, usual)}, but {_describe(metrics, strict)}."
    else:
        summary = f"The metrics agree: {_describe(metrics, 'accuracy')}, and {_describe(metrics, 'mcc')}."
    # A gap between micro and macro F1 alone has the same cause as P7.hidden.
    cause = "hidden classes" if misleading == [_F1_PAIR] else ""
    evidence = {name: metrics[name] for pair in _PAIRS for name in pair}
    return finding(status, summary, evidence, _pairs_table(metrics, misleading), cause=cause)


def _judge_pair(metrics: Metrics, usual: str, strict: str) -> Judgement:
    usual_value, strict_value = metrics[usual], metrics[strict] or 0.0
    if usual_value is None:
        return "clear"
    if strict == "bounded_auc":
        return under(strict_value, POOR_BOUNDED_AUC) if usual_value >= GOOD_AUC else "clear"
    if usual in ("accuracy", "roc_auc"):
        usual_value = 2 * usual_value - 1  # chance is 0.5, so rescale it to 0 as for the stricter metrics
    return at_least(usual_value - strict_value, METRIC_GAP_THRESHOLD)


def _describe(metrics: Metrics, name: str) -> str:
    value = "undefined" if metrics[name] is None else formatting.fraction(metrics[name], 3)
    return f"{METRICS[name].title} is {value}"


def _pairs_table(metrics: Metrics, misleading: list[tuple[str, str]]) -> Table:
    rows = [
        [
            Cell(METRICS[usual].title),
            formatting.fraction_cell(metrics[usual]),
            Cell(METRICS[strict].title),
            formatting.with_warning(formatting.fraction_cell(metrics[strict], "strong"), (usual, strict) in misleading),
        ]
        for usual, strict in _PAIRS
    ]
    columns = [Column("usual", left=True), Column("value"), Column("stricter", left=True), Column("value")]
    return Table("Usual and stricter metrics", columns, rows, name="usual-and-stricter-measures")


def hidden(result: Result, deployment: Deployment) -> Finding:
    """Find attack classes whose recall is far below the pooled recall."""
    classes = evaluate(result, deployment.rule).classes
    if result.done.has_benign:
        classes = classes[1:]
    classes = sorted((figures for figures in classes if figures.support), key=lambda figures: figures.recall or 0)
    if len(classes) < 2:
        raise NotApplicable("The test rows have fewer than two attack classes.")
    micro = sum(figures.correct for figures in classes) / sum(figures.support for figures in classes)
    macro = sum(figures.recall or 0 for figures in classes) / len(classes)

    judged = [at_least(micro - _recall_interval(figures)[1], RECALL_GAP_THRESHOLD) for figures in classes]
    weak = [figures for figures, status in zip(classes, judged, strict=True) if status == "found"]
    pooled = f"The pooled recall of {formatting.fraction(micro, 3)}"
    if weak:
        summary = f"{pooled} hides {_list_recalls(weak)}."
    else:
        summary = f"{pooled} hides no clearly weaker class; the lowest is {_list_recalls(classes[:1])}."
    evidence = {
        "micro_recall": micro,
        "macro_recall": macro,
        "hidden": {figures.name: figures.recall for figures in weak},
    }
    return finding(
        worst(*judged), summary, evidence, _weakest_table(classes, weak, micro, macro), cause="hidden classes"
    )


def _recall_interval(figures: ClassMetrics) -> Interval:
    return figures.recall_interval or (0, 1)


def _list_recalls(classes: list[ClassMetrics]) -> str:
    return join_names((f"{figures.name} {formatting.fraction(figures.recall, 2)}" for figures in classes), 3)


def _weakest_table(classes: list[ClassMetrics], weak: list[ClassMetrics], micro: float, macro: float) -> Table:
    rows = [
        [
            Cell(figures.name),
            formatting.count_cell(figures.support),
            formatting.with_warning(formatting.fraction_cell(figures.recall), figures in weak),
            Cell(formatting.format_interval(_recall_interval(figures))),
        ]
        for figures in classes[:MAX_LISTED]
    ]
    columns = [Column("class", left=True), *map(Column, ("test", "recall", "95%"))]
    note = (
        f"Recall is {formatting.fraction(micro)} over rows (micro) and {formatting.fraction(macro)} "
        "over classes (macro)."
    )
    return Table("The weakest classes", columns, rows, notes=[note], name="the-weakest-classes")
