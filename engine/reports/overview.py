"""The lists of views that make up the report of one run, or of several."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from baserate.datasets.errors import InputError
from baserate.engine.audit.audit import Audit
from baserate.engine.audit.views import audit_views
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import SCALERS
from baserate.engine.results.comparison import Comparison
from baserate.engine.results.repeats import RepeatedRun
from baserate.engine.results.result import Result
from baserate.engine.views import classes, curves, low_fpr
from baserate.engine.views.alerts import AlertViews
from baserate.engine.views.comparison import comparison_table
from baserate.engine.views.confusion import confusion_table
from baserate.engine.views.difference import difference_table
from baserate.engine.views.leaderboard import leaderboard
from baserate.engine.views.methods import methods
from baserate.engine.views.reproduce import describe_setup
from baserate.engine.views.scaling import scaling_grid, scaling_plot
from baserate.engine.views.style import Style
from baserate.engine.views.sweeps import sweep_views
from baserate.engine.views.tuning import grid_table, vote_table
from baserate.engine.views.values import Cell, Column, Table, View
from baserate.engine.views.varied import run_labels, varied_options
from baserate.engine.workers.live_runs import Run


def result_views(result: Result, deployment: Deployment, *, plots: bool = False, width: int = 80) -> list[View]:
    views: list[View] = []
    if result.done.has_benign:
        views += [low_fpr.alarms(result, deployment), low_fpr.operating_table(result, deployment)]
    if alerts := AlertViews.of(result, deployment):
        views += alerts.overview(min(width, 100))
    views += [classes.metric_table(result, deployment), classes.class_table(result, deployment)]
    views.append(confusion_table(result, deployment, width=width))
    if result.tuning:
        views += [vote_table(result, result.tuning), grid_table(result, result.tuning, width)]
    if plots and result.done.test.curve.has_both_classes:
        views += [low_fpr.low_fpr_plot(result, deployment), curves.score_histogram(result, deployment)]
    if plots and alerts and len(alerts.alerts.episodes):
        views.append(alerts.budget_plot())
    return [*views, classes.run_notes(result)]


def curve_views(comparison: Comparison, style: Style, *, with_bands: bool = True) -> list[View]:
    """Return the plots that overlay every run, less those with nothing to draw."""
    plots = (
        curves.roc_plot(comparison, style, with_bands=with_bands),
        curves.precision_recall_plot(comparison, style, with_bands=with_bands),
        curves.reliability_plot(comparison, style),
    )
    return [plot for plot in plots if plot.series]


def is_more_than_a_leaderboard(comparison: Comparison, style: Style) -> bool:
    """Whether the runs need the comparison's table: for their repeats, their deployments, or the user's columns."""
    deployments = {run.deployment for run in comparison.runs}
    return bool(comparison.repeats > 1 or len(deployments) > 1 or comparison.rank_by or style.metrics or style.rename)


def leaderboard_views(comparison: Comparison, *, plots: bool = False, width: int = 80) -> list[View]:
    """Return the leaderboard of the first repeats, and the effect of scaling."""
    results = list({result.id: result for result in comparison.results}.values())
    runs = [Run(result.id, result.experiment, result) for result in results]
    board, set_ups = leaderboard(runs, comparison.runs[0].deployment), set(map(describe_setup, results))
    views: list[View] = [replace(board, title=f"{board.title}: {set_ups.pop()}") if len(set_ups) == 1 else board]
    experiments = [result.experiment for result in results]
    varied = varied_options(experiments)
    if len(set(map(tuple, run_labels(experiments, varied)))) < len(results):  # only their ids tell them apart
        rows = [[Cell(str(key)), *row] for key, row in zip(board.keys, board.rows, strict=True)]
        notes = [*board.notes, *(f"{result.id}: {describe_setup(result)}" for result in results)]
        return [replace(board, columns=[Column("id", left=True), *board.columns], rows=rows, notes=notes)]
    if [each.name for each in varied] == ["scaler"]:
        scalers = [name for name in SCALERS if any(each.scaler == name for each in experiments)]
        views.append(scaling_grid(runs, scalers, width))
        if plots:
            views.append(scaling_plot(results, scalers))
    return views


def printed_views(comparison: Comparison, style: Style | None = None) -> list[View]:
    """Return what a command prints: the table of runs, any sweep, and the best run in full."""
    style = style or Style()
    if is_more_than_a_leaderboard(comparison, style):
        views: list[View] = [comparison_table(comparison, style)]
    else:
        views = leaderboard_views(comparison)
    views += sweep_views(comparison, style)
    if any(result.experiment.calibrate != "none" for result in comparison.results):
        views.append(curves.reliability_plot(comparison, style))
    return views + list(map(_first_rows, _best_run_views(comparison, None, plots=False, width=80)))


def _first_rows(view: View) -> View:
    """Cut a table that would scroll the rest off the screen, as one of 484 families does."""
    if not isinstance(view, Table) or len(view.rows) <= 2 * classes.MANY_CLASSES:
        return view
    note = f"The first {classes.MANY_CLASSES} of {len(view.rows):,} rows. For all: --out FILE.csv --view {view.name}"
    return replace(view, rows=view.rows[: classes.MANY_CLASSES], notes=[*view.notes, note])


def _best_run_views(comparison: Comparison, lead: Result | None, *, plots: bool, width: int) -> list[View]:
    if not comparison.finished:
        return []
    run = next((each for each in comparison.finished if each.first is lead), None) or best_run(comparison)
    views = result_views(run.first, run.deployment, plots=plots, width=width)
    if plots and (alerts := AlertViews.of(run.first, run.deployment)):  # too long to print, but not to export
        views[-1:-1] = alerts.tables()
    if len(run.results) == 1:
        return views
    return [replace(view, title=f"{view.title}, first repeat") for view in views]


def best_run(comparison: Comparison) -> RepeatedRun:
    """Return the finished run that a report shows in full: the best of the first group, or the leaderboard's top."""
    if is_more_than_a_leaderboard(comparison, Style()):
        return comparison.groups[0][0]
    top = best_first(comparison.results, comparison.runs[0].deployment)[0]
    return next(run for run in comparison.runs if run.first is top)


def best_first(results: Sequence[Result], deployment: Deployment) -> list[Result]:
    """Return the finished results in leaderboard order."""
    runs = {result.id: Run(result.id, result.experiment, result) for result in results}
    ranked = [runs[str(key)] for key in leaderboard(list(runs.values()), deployment).keys]
    return [run.shown for run in ranked if run.shown]


def report_views(
    comparison: Comparison, style: Style | None = None, lead: Result | None = None, audits: Sequence[Audit] = ()
) -> list[View]:
    """Return every view that can be exported. `lead` is the run to show in full, if not the best."""
    style, deployment = style or Style(), comparison.runs[0].deployment
    board, table = leaderboard_views(comparison, plots=True, width=1_000), comparison_table(comparison, style)
    views = [table, *board] if is_more_than_a_leaderboard(comparison, style) else [board[0], table, *board[1:]]
    if len(comparison.finished) == 2:
        with suppress(InputError):  # only runs on the same test rows can be paired
            views.insert(2, difference_table(comparison.finished[0], comparison.finished[1]))
    views += sweep_views(comparison, style)
    views += _best_run_views(comparison, lead, plots=True, width=1_000) + curve_views(comparison, style)
    for audit in audits:
        if audit.has_results:
            views += audit_views(audit, deployment, in_full=True)
    return [*views, *methods(comparison.results, deployment, comparison.repeats)]
