"""What a reader must know before trusting a result. The text and the JSON both take it from here."""

from baserate.datasets.readers.scores.predictions import REVERSED_AUC
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.parts import FEWEST_DISTINCT
from baserate.engine.results.evaluation import Evaluation, evaluate
from baserate.engine.results.result import Result
from baserate.engine.views.formatting import amount, fraction, percent, rate

FEW_ROWS = f"Under {FEWEST_DISTINCT} test rows are distinct, so the figures are mostly luck."


def looks_reversed(result: Result) -> bool:
    """Only another tool's scores can be."""
    area = result.done.test.curve.roc_auc
    return not result.features and area is not None and area < REVERSED_AUC


def warnings(result: Result, deployment: Deployment) -> list[str]:
    evaluation = evaluate(result, deployment.target_fpr)
    found = _of_threshold(evaluation) if result.done.has_benign and result.done.test.curve.benign else []
    found += _of_repeats(evaluation, deployment) if result.done.has_benign else []
    if result.done.test.is_too_few:
        found.append(FEW_ROWS)
    if looks_reversed(result):
        found.append(f"The scores may be reversed: ROC-AUC is {fraction(evaluation.metrics['roc_auc'], 3)}.")
    return found


def _of_repeats(evaluation: Evaluation, deployment: Deployment) -> list[str]:
    """An analyst gets the alarms of repeats too. That is said where it changes the picture."""
    if evaluation.all_rows is None or (counts := evaluation.all_rows.counts).fpr is None:
        return []
    low, high = evaluation.counts.fpr_interval
    if evaluation.counts.benign and low <= counts.fpr <= high:
        return []
    fp, precision = counts.false_alarms_a_day(deployment), counts.precision_at(deployment.base_rate)
    real = "" if precision is None else f"; {percent(precision)} of alarms are real"
    return [f"Counting repeats too: {amount(fp)} false alarms a day{real}."]


def _of_threshold(evaluation: Evaluation) -> list[str]:
    point, is_validated = evaluation.leading_point, len(evaluation.predictions.validation) > 0
    target, found = rate(point.target_fpr), []
    if not is_validated:
        found.append("There are no validation rows, so thresholds are set on the test rows, which flatters them.")
    if point.counts is None:
        if not evaluation.predictions.calibration.curve.benign:
            found.append("The validation rows hold no benign row, so no threshold can be set.")
        elif evaluation.target_fpr is not None and point.threshold.lowest_fpr:
            tied = rate(point.threshold.lowest_fpr)
            found.append(f"Benign rows share the model's top score (FPR {tied}), too many to promise {target}.")
    elif not point.threshold.resolvable:
        missed = f", and the test rows break it with {rate(point.counts.fpr)}" if point.is_above_target else ""
        found.append(f"There are too few independent benign rows to promise FPR {target}{missed}.")
    elif point.misses_target:
        cause = ": they differ from the validation rows" if evaluation.is_sound else ""
        found.append(f"The test rows break the target FPR of {target} with {rate(point.counts.fpr)}{cause}.")
    return found
