"""The lists of views that make up the report of one run, or of several."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from baserate.datasets.errors import InputError
from baserate.engine.audit.audit import Audit
from baserate.engine.audit.views import audit_views
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import SCALERS
from baserate.engine.results.result import Result
from baserate.engine.views import classes, curves, low_fpr
from baserate.engine.views.confusion import confusion_table
from baserate.engine.views.difference import difference_table
from baserate.engine.views.formatting import run_name
from baserate.engine.views.leaderboard import leaderboard
from baserate.engine.views.methods import methods
from baserate.engine.views.reproduce import describe_setup
from baserate.engine.views.scaling import scaling_grid, scaling_plot
from baserate.engine.views.tuning import grid_table, vote_table
from baserate.engine.views.values import Cell, Column, View
from baserate.engine.workers.comparison import Run


def result_views(
    result: Result, deployment: Deployment, *, plots: bool = False, width: int = 80, overlaid: Sequence[Result] = ()
) -> list[View]:
    views: list[View] = []
    if result.done.has_benign:
        views += [low_fpr.alarms(result, deployment), low_fpr.operating_table(result, deployment)]
    views += [classes.metric_table(result, deployment), classes.class_table(result, deployment)]
    views.append(confusion_table(result, deployment, width=width))
    if result.tuning:
        views += [vote_table(result, result.tuning), grid_table(result, result.tuning, width)]
    if plots and result.done.test.curve.has_both_classes:
        views += [low_fpr.low_fpr_plot(result, deployment), curves.roc_plot([result, *overlaid])]
        views += [curves.precision_recall_plot([result, *overlaid]), curves.score_histogram(result, deployment)]
    return [*views, classes.run_notes(result)]


def comparison_views(
    results: Sequence[Result],
    deployment: Deployment,
    *,
    plots: bool = False,
    width: int = 80,
    lead: Result | None = None,
) -> list[View]:
    """Return the leaderboard, the effect of scaling, and the full views of one run: `lead`, or else the best."""
    runs = {result.id: Run(result.id, result.experiment, result) for result in results}
    board, set_ups = leaderboard(list(runs.values()), deployment), list(dict.fromkeys(map(describe_setup, results)))
    has_unique_names = len(set(map(run_name, results))) == len(runs)
    if len(set_ups) > 1 or not has_unique_names:
        rows = [[Cell(str(key)), *row] for key, row in zip(board.keys, board.rows, strict=True)]
        notes = [*board.notes, *(f"{result.id}: {describe_setup(result)}" for result in results)]
        views: list[View] = [replace(board, columns=[Column("id", left=True), *board.columns], rows=rows, notes=notes)]
    else:
        views = [replace(board, title=f"{board.title}: {set_ups[0]}")]
    scalers = [name for name in SCALERS if any(result.experiment.scaler == name for result in results)]
    scaled = [result for result in results if result.experiment.scaler in scalers]
    if len(scalers) > 1 and len(set(map(describe_setup, scaled))) == 1 and has_unique_names:
        views.append(scaling_grid(list(runs.values()), scalers, width))
        if plots:
            views.append(scaling_plot(results, scalers))
    if ranked := best_first(results, deployment):
        lead = lead or ranked[0]
        others = [result for result in ranked if result is not lead][:3]
        views += result_views(lead, deployment, plots=plots, width=width, overlaid=others)
    return views


def best_first(results: Sequence[Result], deployment: Deployment) -> list[Result]:
    """Return the finished results in leaderboard order."""
    runs = {result.id: Run(result.id, result.experiment, result) for result in results}
    ranked = [runs[str(key)] for key in leaderboard(list(runs.values()), deployment).keys]
    return [run.shown for run in ranked if run.shown]


def report_views(
    results: Sequence[Result], deployment: Deployment, lead: Result | None = None, audits: Sequence[Audit] = ()
) -> list[View]:
    views = comparison_views(results, deployment, plots=True, width=1_000, lead=lead)
    if len(results) == 2:
        with suppress(InputError):  # only runs on the same test rows can be paired
            views.insert(1, difference_table(results[0], results[1], deployment))
    for audit in audits:
        if audit.has_results:
            views += audit_views(audit, deployment, in_full=True)
    return [*views, *methods(results, deployment)]
