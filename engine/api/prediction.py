"""What `predict` returns."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.datasets.source import Source
from baserate.engine.reports.export import check_rows_target, write_rows
from baserate.engine.reports.html import as_notebook_html
from baserate.engine.reports.prediction_summary import prediction_json, prediction_rows
from baserate.engine.reports.tables import as_frame
from baserate.engine.results import prediction
from baserate.engine.views.prediction import alert_views, prediction_summary, prediction_views


class Prediction:
    """A model's verdicts on new rows."""

    def __init__(self, verdicts: prediction.Prediction, new: Dataset, inputs: Sequence[Source]) -> None:
        self._verdicts, self._new, self._inputs = verdicts, new, inputs

    @cached_property
    def rows(self) -> pl.DataFrame:
        """Each row's number, time and addresses, with its `score`, what is `predicted`, and its `alert`."""
        return prediction_rows(self._verdicts, self._new)

    @cached_property
    def alerts(self) -> pl.DataFrame | None:
        """A row for each alert, or None if the new rows have no times."""
        views = alert_views(self._verdicts)
        return as_frame(views.alert_table(count=len(views.alerts))) if views else None

    def summary(self) -> dict[str, Any]:
        """Return what `baserate predict --json` prints."""
        return prediction_json(self._verdicts)

    def export(self, path: str | Path, *, force: bool = True) -> Path:
        """Write `rows` as .csv or .parquet. A file that exists is replaced unless `force` is False, or it is input."""
        path = Path(path).expanduser()
        check_rows_target(path, force, self._inputs)
        write_rows(self.rows, path)
        return path

    def __repr__(self) -> str:
        alerts = alert_views(self._verdicts)
        views = [prediction_summary(self._verdicts), *([alerts.summary()] if alerts else [])]
        return "\n".join(line for view in views for line in (view.heading, *view.notes))

    def _repr_html_(self) -> str:
        return as_notebook_html(prediction_views(self._verdicts))
