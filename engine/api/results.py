"""What `run` and `compare` return: objects that give tables and plots, export, and show in a notebook."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Unpack

import polars as pl
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from baserate.datasets.common.names import match_name
from baserate.datasets.common.options import options_of, refuse_unknown
from baserate.datasets.errors import InputError, unknown_name_error
from baserate.engine.api.options import StyleOptions, lists_options
from baserate.engine.reports import comparison_summary
from baserate.engine.reports.experiment_file import style_value
from baserate.engine.reports.export import check_target, export_comparison
from baserate.engine.reports.html import as_notebook_html
from baserate.engine.reports.overview import report_views
from baserate.engine.reports.plots import as_figure
from baserate.engine.reports.tables import as_frame, as_plain_text
from baserate.engine.results import comparison, result
from baserate.engine.results.repeats import RepeatedRun
from baserate.engine.views.comparison import comparison_table, legend_labels, renamable
from baserate.engine.views.style import Style
from baserate.engine.views.sweeps import sweep_views
from baserate.engine.views.values import Plot, Table


class _Reportable:
    """The methods that one result and a comparison of several share."""

    @property
    def _comparison(self) -> comparison.Comparison:
        raise NotImplementedError

    def table(self, view: str | None = None) -> pl.DataFrame:
        """Return a row for each run: its name, what varies, `differs_from_best`, and each metric with its interval.

        `view` gives another table instead: "repeats", or any that `--view` takes, such as "classes" or "matrix".
        """
        if view in (None, "comparison"):
            return comparison_summary.comparison_frame(self._comparison)
        if view == "repeats":
            return comparison_summary.repeats_frame(self._comparison)
        return as_frame(self._view(Table, str(view), Style()))

    @lists_options
    def plot(self, view: str | None = None, ax: Axes | None = None, **options: Unpack[StyleOptions]) -> Figure:
        """Draw a matplotlib figure, or draw on `ax`. By default it is the sweep if there is one, or else the ROC.

        `view` is "roc", "precision-recall", "reliability", "low-fpr", "scores", "scaling" or "sweep".
        """
        style = self._style(options)
        sweeps = [each for each in sweep_views(self._comparison, style) if isinstance(each, Plot)]
        return as_figure(sweeps[0] if sweeps and not view else self._view(Plot, view or "roc", style), ax)

    @lists_options
    def export(
        self, path: str | Path, view: str | None = None, *, force: bool = True, **options: Unpack[StyleOptions]
    ) -> Path:
        """Write a table (.tex, .md, .csv), a plot (.pdf, .svg, .png) or the whole report (.html), and return its path.

        As in polars and matplotlib, a file that exists is replaced, unless `force` is False. Input data never is.
        """
        path, results = Path(path).expanduser(), self._finished.results
        check_target(path, force, [source for each in results for source in each.experiment.sources])
        view = view or ("comparison" if path.suffix.lower() == ".csv" else None)
        export_comparison(self._finished, path, view, self._style(options))
        return path

    @property
    def _finished(self) -> comparison.Comparison:
        if not self._comparison.finished:
            unfinished = self._comparison.runs[0].unfinished
            assert unfinished
            raise InputError(f"There is nothing to show. The run is {unfinished.status}: {unfinished.reason}")
        return self._comparison

    def _style(self, options: Mapping[str, Any]) -> Style:
        refuse_unknown(options, [each.name for each in options_of(Style)])
        style = Style(**{key: style_value(key, value) for key, value in options.items()})
        style.check_names(renamable(self._comparison))
        return style

    def _view(self, kind: type[Any], name: str, style: Style) -> Any:
        views = {view.name: view for view in report_views(self._finished, style) if isinstance(view, kind)}
        return views[match_name(f"{kind.__name__.lower()} called", name, views)]

    def __repr__(self) -> str:
        return as_plain_text(comparison_table(self._comparison))

    def _repr_html_(self) -> str:
        tables = [view for view in sweep_views(self._comparison, Style()) if isinstance(view, Table)]
        return as_notebook_html([comparison_table(self._comparison), *tables])


@dataclass(frozen=True, eq=False, repr=False)
class Result(_Reportable, result.Result):
    """One run. Its fields, such as `id`, `status` and `reason`, are those of its first repeat."""

    _alone: comparison.Comparison | None = None

    @classmethod
    def of(cls, run: RepeatedRun) -> Result:
        first = run.unfinished or run.first
        return cls(
            **{each.name: getattr(first, each.name) for each in fields(first)}, _alone=comparison.Comparison([run])
        )

    @property
    def run(self) -> RepeatedRun:
        return self._comparison.runs[0]

    @property
    def _comparison(self) -> comparison.Comparison:
        assert self._alone
        return self._alone


class Comparison(_Reportable):
    """Several runs. Index it by position or by name to get one as a Result."""

    def __init__(self, runs: comparison.Comparison) -> None:
        self._runs = runs

    @property
    def _comparison(self) -> comparison.Comparison:
        return self._runs

    @property
    def names(self) -> list[str]:
        """Each run's name, followed by the values of whatever varies."""
        return legend_labels(self._runs, Style())

    def summary(self) -> Sequence[dict[str, Any]]:
        """Return what `baserate run --json` prints."""
        return comparison_summary.run_summaries(self._runs)

    def __len__(self) -> int:
        return len(self._runs.runs)

    def __iter__(self) -> Iterator[Result]:
        return map(Result.of, self._runs.runs)

    def __getitem__(self, key: int | str) -> Result:
        if isinstance(key, str) and key not in self.names:
            raise unknown_name_error("run called", key, self.names)
        return Result.of(self._runs.runs[self.names.index(key) if isinstance(key, str) else key])
