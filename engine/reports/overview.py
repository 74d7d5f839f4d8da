"""The lists of views that make up the report of one run, or of several."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from baserate.datasets.errors import InputError
from baserate.engine.analysis.disagreement import Disagreement
from baserate.engine.analysis.rows import datasets_of, tested_dataset_of
from baserate.engine.analysis.slices import error_kinds
from baserate.engine.audit.audit import Audit
from baserate.engine.audit.storage import load_audit
from baserate.engine.audit.views import audit_views
from baserate.engine.core.deployment import Deployment
from baserate.engine.models.registry import OWN_SOLVER, SCIKIT_LEARN_SOLVERS
from baserate.engine.reports.answer import answer_table, describe_inflation, describe_noise, rivals_of
from baserate.engine.results.comparison import Comparison
from baserate.engine.results.repeats import RepeatedRun
from baserate.engine.results.result import Result
from baserate.engine.views import classes, curves, fpr_plots, low_fpr
from baserate.engine.views.alerts import AlertViews
from baserate.engine.views.comparison import comparison_table, legend_labels, varied_in
from baserate.engine.views.confusion import confusion_table
from baserate.engine.views.difference import difference_table
from baserate.engine.views.errors import disagreement_table, slices_table
from baserate.engine.views.leaderboard import leaderboard
from baserate.engine.views.methods import methods
from baserate.engine.views.reproduce import describe_setup
from baserate.engine.views.scaled_columns import distances_table, has_distances
from baserate.engine.views.scaling import SOLVER_NOTE, ScalingWhatIf
from baserate.engine.views.style import Style
from baserate.engine.views.sweeps import sweep_views
from baserate.engine.views.tuning import grid_table, vote_table
from baserate.engine.views.values import MAX_OVERLAID, Cell, Column, Table, View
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
        views += [fpr_plots.low_fpr_plot(result, deployment), curves.score_histogram(result, deployment)]
    if plots and alerts and len(alerts.alerts.episodes):
        views.append(alerts.budget_plot())
    return [*views, classes.run_notes(result)]


def curve_views(comparison: Comparison, style: Style) -> list[View]:
    """Return the plots that overlay every run, less those with nothing to draw."""
    plots = (
        curves.roc_plot(comparison, style, bands=len(comparison.runs)),
        curves.precision_recall_plot(comparison, style, bands=len(comparison.runs)),
        curves.reliability_plot(comparison, style),
    )
    return [plot for plot in plots if plot.series]


def is_more_than_a_leaderboard(comparison: Comparison, style: Style) -> bool:
    """Whether the runs need the comparison's table: for their repeats, their deployments, or the user's columns."""
    deployments = {run.deployment for run in comparison.runs}
    return bool(comparison.repeats > 1 or len(deployments) > 1 or comparison.rank_by or style.metrics or style.rename)


def leaderboard_views(comparison: Comparison) -> list[View]:
    """Return the leaderboard of the first repeats."""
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
    return views


def scaling_views(comparison: Comparison, style: Style, *, plots: bool) -> list[View]:
    """Return the scaling what-if, if the runs differ in their scaler and otherwise at most in model and solver."""
    varied = {each.name for each in varied_in(comparison)}
    if "scaler" not in varied or varied - {"scaler", "param solver"}:
        return []
    what_if = ScalingWhatIf(comparison.runs, style.first_metric or comparison.rank_by)
    if sum(len(row.runs) for row in what_if.rows) < len(comparison.runs):
        return []  # two runs would share a cell
    table = what_if.table()
    advice = [f"--param {model}.solver={OWN_SOLVER},{SCIKIT_LEARN_SOLVERS[model]}" for model in what_if.lacks_solver]
    notes = [f"{SOLVER_NOTE} To see both: {' '.join(advice)}"] if advice else []
    views: list[View] = [replace(table, notes=[*table.notes, *notes])]
    return [*views, what_if.plot()] if plots else views


def answer_view(comparison: Comparison, lead: Result | None = None, audits: Sequence[Audit] = ()) -> Table:
    """Answer the five questions, about `lead` or else the best run. At least one run must have finished."""
    best = best_run(comparison)
    by_first = {run.first: run for run in comparison.finished}
    if is_more_than_a_leaderboard(comparison, Style()):
        ranked = [run.first for group in comparison.groups for run in group]
    else:
        ranked = best_first(list(by_first), best.deployment)
    shown = lead if lead in by_first and lead else best.first
    rivals = [by_first[result] for result in rivals_of(ranked) if by_first[result].deployment == best.deployment]
    noise = describe_noise(best, rivals, comparison.rank_by, "Add --repeats 5.")
    audit = next((each for each in audits if each.result.id == shown.id), None) or load_audit(shown)
    inflation = describe_inflation(audit, "Not known until it is audited: `baserate audit`, with the same options.")
    table = answer_table(ranked, shown, by_first[shown].deployment, noise, inflation)
    notes = ["Its counts are those of the first repeat."] if len(by_first[shown].results) > 1 else []
    return replace(table, notes=[*table.notes, *notes])


def data_views(result: Result, deployment: Deployment, other: Result | None) -> list[View]:
    """Return the views that look at the run's rows, less those whose data has gone."""
    views: list[View] = []
    with suppress(InputError):
        if other:
            views.append(disagreement_table(Disagreement.between(result, other, deployment.rule)))
    with suppress(InputError):
        views.append(slices_table(result, deployment, error_kinds(result, deployment.rule, tested_dataset_of(result))))
    return views + distance_views(result)


def distance_views(result: Result) -> list[View]:
    with suppress(InputError):
        dataset, _ = datasets_of(result)
        if has_distances(result, dataset):
            return [distances_table(result, dataset)]
    return []


def printed_views(comparison: Comparison, style: Style | None = None) -> list[View]:
    """Return what a command prints: the table of runs, any sweep, and the best run in full."""
    style = style or Style()
    if is_more_than_a_leaderboard(comparison, style):
        views: list[View] = [comparison_table(comparison, style)]
    else:
        views = leaderboard_views(comparison)
    scaling = scaling_views(comparison, style, plots=False)
    views += scaling or sweep_views(comparison, style)
    if scaling and comparison.finished:
        views += distance_views(best_run(comparison).first)
    if any(result.experiment.calibrate != "none" for result in comparison.results):
        views.append(curves.reliability_plot(comparison, style))
    views += map(_first_rows, _best_run_views(comparison, None, plots=False, width=80))
    # Last, so that it stays on the screen. The warnings are above, with the alarms.
    return [*views, replace(answer_view(comparison), notes=[])] if comparison.finished else views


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
    board, table = leaderboard_views(comparison), comparison_table(comparison, style)
    views = [table, *board] if is_more_than_a_leaderboard(comparison, style) else [board[0], table, *board[1:]]
    if len(comparison.finished) == 2:
        with suppress(InputError):  # only runs on the same test rows can be paired
            views.insert(2, difference_table(comparison.finished[0], comparison.finished[1]))
    views += scaling_views(comparison, style, plots=True) + sweep_views(comparison, style)
    views += _best_run_views(comparison, lead, plots=True, width=1_000) + curve_views(comparison, style)
    if comparison.finished:
        shown = lead or best_run(comparison).first
        ranked = [shown, *(each for each in best_first(comparison.results, deployment) if each is not shown)][
            :MAX_OVERLAID
        ]
        views += fpr_plots.overlaid_plots(ranked, legend_labels(Comparison.of(ranked, deployment), style), deployment)
        views += data_views(shown, deployment, ranked[1] if len(ranked) > 1 else None)
        views.append(answer_view(comparison, lead, audits))
    for audit in audits:
        if audit.has_results:
            views += audit_views(audit, deployment, in_full=True)
    return [*views, *methods(comparison.results, deployment, comparison.repeats)]
