"""Which views tell the story of one result, or of several."""

from collections.abc import Sequence
from dataclasses import replace

from baserate.engine.reading import Reading
from baserate.engine.result import Result
from baserate.engine.runs.comparison import Run
from baserate.engine.views import classes, curves, low_fpr
from baserate.engine.views.confusion import confusion_table
from baserate.engine.views.leaderboard import leaderboard
from baserate.engine.views.scaling import scaling_grid
from baserate.engine.views.values import View


def result_views(result: Result, reading: Reading, *, plots: bool = False, width: int = 80) -> list[View]:
    views: list[View] = []
    if result.done.has_benign:
        views += [low_fpr.alarms(result, reading), low_fpr.operating_table(result, reading)]
    views += [classes.metric_table(result, reading), classes.class_table(result, reading)]
    views.append(confusion_table(result, reading, width=width))
    if plots and result.done.test.curve.has_both_classes:
        views += [low_fpr.low_fpr_plot(result, reading), curves.roc_plot([result])]
        views += [curves.precision_recall_plot([result]), curves.score_histogram(result, reading)]
    return [*views, classes.run_notes(result)]


def set_up(result: Result) -> str:
    experiment, tested_on = result.experiment, f" → {result.test_origin.name}" if result.test_origin else ""
    return f"{result.origin.name}{tested_on} · {experiment.protocol} · {experiment.split} split · {experiment.task}"


def comparison_views(
    results: Sequence[Result], reading: Reading, *, plots: bool = False, width: int = 80
) -> list[View]:
    """The leaderboard, what scaling did, and the leading run in full."""
    runs = {result.id: Run(result.id, result.experiment, result) for result in results}
    board = leaderboard(list(runs.values()), reading)
    views: list[View] = [replace(board, title=f"{board.title}: {'; '.join(dict.fromkeys(map(set_up, results)))}")]
    scalers = list(dict.fromkeys(run.experiment.scaler for run in runs.values() if run.experiment.scaler != "any"))
    if len(scalers) > 1:
        views.append(scaling_grid(list(runs.values()), scalers, width))
    leading = next(filter(None, (runs[str(key)].shown for key in board.keys)), None)
    return views + (result_views(leading, reading, plots=plots, width=width) if leading else [])
