"""A prediction as strict JSON, and as a table of the new rows."""

from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from baserate.datasets.common.names import distinct_names, key
from baserate.datasets.dataset import Dataset
from baserate.datasets.readers.labels import LABEL_KEYS
from baserate.datasets.readers.tables.endpoints import endpoint_columns
from baserate.engine.metrics.operating import rates_to_json
from baserate.engine.reports.summary import finite, run_header
from baserate.engine.results.prediction import USUAL_SHARE_FAR, Prediction
from baserate.engine.views import formatting
from baserate.engine.views.prediction import prediction_warnings


def prediction_json(prediction: Prediction) -> dict[str, Any]:
    new, evaluation, alerts = prediction.new, prediction.evaluation, prediction.alerts
    flagged, shift = prediction.flagged_count, new.shift
    counts = np.bincount(prediction.predicted, minlength=len(evaluation.names)).tolist()
    on_test_rows = evaluation.counts if evaluation.predictions.has_benign else None
    return run_header(new.result, prediction.marks) | {
        "on": new.origin.name,
        "rows": len(new.scores),
        "flagged": flagged,
        "fpr": flagged / len(new.scores) if prediction.is_all_benign and flagged is not None else None,
        "predicted": dict(zip(evaluation.names, counts, strict=True)),
        "rule": formatting.rule(evaluation),
        "target_fpr": prediction.deployment.target_fpr,
        "alerts_per_day": prediction.deployment.alerts_per_day,
        "threshold": finite(evaluation.threshold_in_use),
        "on_test_rows": rates_to_json(on_test_rows, prediction.deployment),
        "alerts": None if alerts is None else alerts.to_json(),
        "shift": shift
        and {
            "share_far": shift.share_far,
            "usual_share_far": USUAL_SHARE_FAR,
            "sampled": shift.is_sampled,
            "columns": list(map(asdict, shift.columns)),
        },
        "warnings": prediction_warnings(prediction),
        "notes": list(new.result.notes),
    }


def prediction_rows(prediction: Prediction, new: Dataset) -> pl.DataFrame:
    """Return each new row's number, time, addresses and other identifiers, with its score, class and alert."""
    evaluation, predicted, alerts = prediction.evaluation, prediction.predicted, prediction.alerts
    alert_of_row = np.zeros(len(new), np.int64)
    if alerts:
        numbers = np.argsort(alerts.by_time) + 1
        alert_of_row[alerts.groups.rows] = np.repeat(numbers, alerts.groups.sizes)
    verdicts = [
        pl.Series("score", prediction.new.scores),
        pl.Series("predicted", predicted if evaluation.binary else pl.Series(evaluation.names).gather(predicted)),
        pl.Series("alert", alert_of_row).replace(0, None),
    ]
    labels = [name for name in new.table.columns if key(name) in LABEL_KEYS]
    wanted = (new.time_column, *endpoint_columns(new.table.columns), *new.columns("identifier", "metadata"), *labels)
    names = [name for name in dict.fromkeys(wanted) if name and name not in new.kind.document_columns]
    own = ["row", *(column.name for column in verdicts)]
    renamed = dict(zip(names, distinct_names([*own, *names])[len(own) :], strict=True))
    return pl.DataFrame([pl.Series("row", np.arange(len(new))), *new.table[names].rename(renamed), *verdicts])
