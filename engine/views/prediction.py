"""Views of a model's verdicts on new rows. Without labels, nothing here is called false."""

from collections.abc import Iterator

import numpy as np

from baserate.datasets.errors import join_names
from baserate.engine.results.prediction import USUAL_SHARE_FAR, Prediction
from baserate.engine.views import formatting
from baserate.engine.views.alerts import AlertViews
from baserate.engine.views.formatting import percent
from baserate.engine.views.values import Cell, Column, Prose, Table, View
from baserate.engine.views.warnings import rule_warnings

_PRINTED_ALERTS = 10
_FAR_ENOUGH_TO_WARN = 4 * USUAL_SHARE_FAR


def subject(prediction: Prediction) -> str:
    return f"{formatting.run_name(prediction.new.result)} on {prediction.new.origin.name}"


def alert_views(prediction: Prediction) -> AlertViews | None:
    if prediction.alerts is None:
        return None
    rule = "that rule"  # the summary before them names it
    return AlertViews(prediction.alerts, subject(prediction), rule, prediction.new.origin.noun, prediction.marks)


def prediction_summary(prediction: Prediction) -> Prose:
    sentences = [*_describe_verdicts(prediction), *_describe_shift(prediction), *prediction_warnings(prediction)]
    return Prose(f"Predictions: {subject(prediction)}", sentences, name="predictions", marks=prediction.marks)


def prediction_warnings(prediction: Prediction) -> list[str]:
    """Return what the run's own test says against its threshold."""
    result = prediction.new.result
    return [f"On {result.origin.name}: {each}" for each in rule_warnings(result, prediction.deployment)]


def _describe_verdicts(prediction: Prediction) -> Iterator[str]:
    new, evaluation, flagged = prediction.new, prediction.evaluation, prediction.flagged_count
    rows = f"{len(new.scores):,} {new.origin.noun}"
    if flagged is not None:
        are = "raise a false alarm" if prediction.is_all_benign else "are flagged"
        yield f"By {formatting.rule(evaluation)}: {flagged:,} of {rows} {are} ({percent(flagged / len(new.scores))})."
        if evaluation.counts.fpr is not None:
            tested_on = (new.result.test_origin or new.result.origin).name
            yield f"It flags {percent(evaluation.counts.fpr)} of the benign test rows of {tested_on}."
    if not evaluation.binary:
        counts = np.bincount(prediction.predicted, minlength=len(evaluation.names))
        order = [label for label in np.argsort(-counts, kind="stable") if counts[label]]
        yield f"Of {rows}: {join_names((f'{counts[label]:,} {evaluation.names[label]}' for label in order), 8)}."


def _describe_shift(prediction: Prediction) -> Iterator[str]:
    shift = prediction.new.shift
    if shift is None:
        yield "The distance from the training rows cannot be measured for this run."
        return
    sampled = " (sampled)" if shift.is_sampled else ""
    usual = "benign held-out rows" if prediction.evaluation.predictions.has_benign else "held-out rows"
    sentence = f"{percent(shift.share_far)} of the new rows lie far from every training row{sampled}, "
    sentence += f"against {USUAL_SHARE_FAR:.0%} of {usual}."
    is_far = shift.share_far >= _FAR_ENOUGH_TO_WARN
    yield f"{sentence} The validated error rates may not hold here." if is_far else sentence


def shift_table(prediction: Prediction) -> Table:
    shift = prediction.new.shift
    rows = [
        [
            Cell(each.name),
            Cell(formatting.fraction(each.distance, 2), each.distance),
            *(Cell(formatting.number(median), median) for median in (each.training_median, each.new_median)),
        ]
        for each in (shift.columns if shift else ())
    ]
    columns = [Column("column", left=True), *map(Column, ("KS distance", "training median", "new median"))]
    training = "benign training rows" if prediction.evaluation.predictions.has_benign else "training rows"
    marks = list(dict.fromkeys([*prediction.marks, *(["sampled"] if shift and shift.is_sampled else [])]))
    notes = [f"Against the {training}. KS distance: 0 is the same distribution, and 1 is no overlap."]
    return Table("Columns that differ most", columns, rows, notes=notes, name="shift", marks=marks)


def prediction_views(prediction: Prediction, width: int = 80, listed: int = _PRINTED_ALERTS) -> list[View]:
    views: list[View] = [prediction_summary(prediction)]
    if alerts := alert_views(prediction):
        views += alerts.overview(width)
        views += [alerts.alert_table(count=listed)] if len(alerts.alerts) else []
    table = shift_table(prediction)
    return [*views, table] if table.rows else views
