"""Warnings about a result. The text output and the JSON both use them."""

from baserate.datasets.readers.scores.predictions import REVERSED_AUC
from baserate.engine.core.deployment import NO_BUDGET, Deployment
from baserate.engine.core.parts import MIN_DISTINCT_TEST_ROWS
from baserate.engine.results.evaluation import Evaluation, evaluate
from baserate.engine.results.result import Result
from baserate.engine.views.formatting import amount, duration, fraction, percent, rate

FEW_ROWS = f"Under {MIN_DISTINCT_TEST_ROWS} test rows are distinct, so the figures are mostly luck."


def looks_reversed(result: Result) -> bool:
    """Check whether another tool's scores seem to be lower for attacks. Our own scores are not checked."""
    area = result.done.test.curve.roc_auc
    return not result.features and area is not None and area < REVERSED_AUC


def warnings(result: Result, deployment: Deployment) -> list[str]:
    messages = []
    if not result.has_test_labels:
        messages.append(
            f"{(result.test_origin or result.origin).name} has no labels, so every row counts as benign, and an FPR is "
            "only the share that is flagged. Label it with --attacks, or see `baserate predict`."
        )
    evaluation = evaluate(result, deployment.rule)
    messages += rule_warnings(result, deployment)
    if result.done.has_benign:
        messages += _repeat_warnings(evaluation, deployment)
    if result.done.test.has_too_few_rows:
        messages.append(FEW_ROWS)
    if looks_reversed(result):
        messages.append(f"The scores may be reversed: ROC-AUC is {fraction(evaluation.metrics['roc_auc'], 3)}.")
    return messages


def rule_warnings(result: Result, deployment: Deployment) -> list[str]:
    """Return the reasons why the threshold may not do what it was set for."""
    evaluation = evaluate(result, deployment.rule)
    messages = [] if deployment.alerts_per_day is None else _budget_warnings(evaluation)
    return (
        messages + _threshold_warnings(evaluation)
        if result.done.has_benign and result.done.test.curve.benign
        else messages
    )


def _budget_warnings(evaluation: Evaluation) -> list[str]:
    if evaluation.budget is None:
        return [f"{NO_BUDGET} This run uses {evaluation.predictions.own_rule}."]
    timeline = evaluation.predictions.calibration_timeline
    if timeline.allowed_alerts(evaluation.budget) or not evaluation.budget.per_day:
        return []
    return [f"The threshold was set on {duration(timeline.seconds)} of traffic, too little to resolve this budget."]


def _repeat_warnings(evaluation: Evaluation, deployment: Deployment) -> list[str]:
    """Warn if counting the repeats moves the FPR outside its interval, since an analyst gets their alarms too."""
    if evaluation.all_rows is None:
        return []
    counts = evaluation.all_rows.counts
    if counts.fpr is None:
        return []
    low, high = evaluation.counts.fpr_interval
    if evaluation.counts.benign and low <= counts.fpr <= high:
        return []
    false_alarms, precision = counts.false_alarms_per_day(deployment), counts.precision_at(deployment.base_rate)
    real = "" if precision is None else f"; {percent(precision)} of alarms are real"
    return [f"Counting duplicates too: {amount(false_alarms)} false alarms a day{real}."]


def _threshold_warnings(evaluation: Evaluation) -> list[str]:
    point, is_validated = evaluation.leading_point, len(evaluation.predictions.validation) > 0
    target, messages = rate(point.target_fpr), []
    if not is_validated:
        messages.append("There are no validation rows, so thresholds are set on the test rows, which is optimistic.")
    if evaluation.budget:
        return messages
    if point.counts is None:
        if not evaluation.predictions.calibration.curve.benign:
            messages.append("The validation rows hold no benign row, so no threshold can be set.")
        elif evaluation.target_fpr is not None and point.threshold.lowest_fpr:
            tied = rate(point.threshold.lowest_fpr)
            messages.append(f"Benign rows share the model's top score (FPR {tied}), too many to guarantee {target}.")
    elif not point.threshold.resolvable:
        missed = f"; the test FPR is {rate(point.counts.fpr)}" if point.is_above_target else ""
        messages.append(f"There are too few independent benign rows to guarantee FPR {target}{missed}.")
    elif point.misses_target:
        cause = ", since they differ from the validation rows" if evaluation.is_sound else ""
        messages.append(f"The threshold for FPR {target} gives {rate(point.counts.fpr)} on the test rows{cause}.")
    return messages
