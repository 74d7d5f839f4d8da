"""P6: the simplest baseline, guessing. It is apart from the others, since the app runs it without scikit-learn."""

from dataclasses import replace

from baserate.engine.audit.checks import TOO_LITTLE_DATA
from baserate.engine.audit.findings import Finding, Judgement, NotApplicable, finding, under
from baserate.engine.core.deployment import Deployment
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.result import Result
from baserate.engine.views import formatting

MIN_MCC = 0.1  # a detector under this is little better than chance
_UNKNOWN_FROM = 0.3  # an interval from under 0 to above this says nothing about the detector
_USEFUL_AUC = 0.7  # from here, the threshold is at fault and not the scores


def chance(result: Result, deployment: Deployment) -> Finding:
    """Compare the MCC and its interval with 0, which is what guessing gives."""
    evaluation = evaluate(result, deployment.rule)
    if evaluation.metrics["balanced_accuracy"] is None:
        raise NotApplicable("The test rows have only one class.")
    value, interval, auc = evaluation.metrics["mcc"], evaluation.intervals["mcc"], evaluation.metrics["roc_auc"]
    evidence = {"mcc": value, "mcc_interval": interval and list(interval), "roc_auc": auc}
    status: Judgement = "found"
    if value is None or interval is None:
        summary = "every row gets the same class"
    else:
        summary = f"MCC is {formatting.fraction(value, 3)} (95% interval {formatting.format_interval(interval)})"
        if interval[0] > 0:
            status = under(value, MIN_MCC)
    ranking = "" if auc is None else f"; ROC-AUC is {formatting.fraction(auc, 3)}"
    summary = f"By {formatting.rule(evaluation)}, {summary}{ranking}."
    found = finding(status, summary, evidence)
    if value is not None and interval and interval[0] <= 0 and interval[1] > _UNKNOWN_FROM:
        return replace(found, own_kind=TOO_LITTLE_DATA, own_remedy="Test on more independent rows.")
    if (auc or 0) >= _USEFUL_AUC:
        return replace(found, own_remedy="Move the threshold with --target-fpr, since the scores do rank the rows.")
    return found
