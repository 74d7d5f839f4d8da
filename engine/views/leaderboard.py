"""The leaderboard: one row for each run of a comparison, finished or not."""

from collections.abc import Sequence
from dataclasses import replace

from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import ANY_SCALER, model_name
from baserate.engine.metrics.operating import Counts
from baserate.engine.metrics.table import AUC_BOUND, METRICS
from baserate.engine.models.registry import model_title
from baserate.engine.results.evaluation import Evaluation, evaluate
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table
from baserate.engine.views.varied import Varied, varied_options
from baserate.engine.views.warnings import FEW_ROWS
from baserate.engine.workers.live_runs import Run

_SORTED_ASCENDING = (
    "model",
    "scaler",
    "threshold",
    "time",
    *(key for key in METRICS if not METRICS[key].higher_is_better),
)
# The metrics that get a column, each with its `Column.optional`: a narrow screen drops the highest first.
_DECISION_METRICS = {"f1": 0, "mcc": 6, "recall": 3, "fpr": 0}
_SCORE_METRICS = {"roc_auc": 7, "average_precision": 8}
_NEED_A_BENIGN_CLASS = ("threshold", "recall", "fpr", "precision")


def leaderboard(
    runs: Sequence[Run], deployment: Deployment, sort_by: int | None = None, reverse: bool = False
) -> Table:
    """Build the leaderboard. `sort_by` is a column index.

    The default order is by validation score, so that the test rows play no part in choosing a winner.
    """
    varied = [each for each in varied_options([run.experiment for run in runs]) if each.name != "scaler"]
    columns, hidden = _columns(runs, deployment, varied), _hidden_columns(runs)
    names = list(columns)
    sort_column = "rank" if _has_validation_rows(runs) else "f1"
    if sort_by is not None and sort_by < len(names) and names[sort_by] not in hidden:
        sort_column = names[sort_by]
    descending = (sort_column not in _SORTED_ASCENDING) != reverse
    column, arrow = columns[sort_column], "▼" if descending else "▲"
    short_title = column.short_title and column.short_title + arrow
    columns[sort_column] = replace(column, title=column.title + arrow, short_title=short_title, optional=0)
    # A hidden column stays, empty, so that the others keep their positions.
    columns |= {name: replace(columns[name], title="", short_title="") for name in hidden}

    def sort_key(entry: tuple[Run, dict[str, Cell]]) -> tuple[bool, object]:
        run, cell = entry[0], entry[1].get(sort_column, Cell(""))
        if columns[sort_column].left:
            return True, cell.text
        key = (cell.value or 0.0, 0.0)
        if sort_column == "rank" and run.shown:
            key = evaluate(run.shown).ranking_key
        return (cell.value is None) != descending, key  # runs without a value come last in either direction

    entries = [
        (run, _row_cells(run, deployment) | {f"varied {each.name}": each.cells[index] for each in varied})
        for index, run in enumerate(runs)
    ]
    entries.sort(key=sort_key, reverse=descending)
    rows = [[cells.get(name, Cell("")) for name in names] for _, cells in entries]
    keys = [run.id for run, _ in entries]
    marks = formatting.marks_of(filter(None, (run.shown or run.result for run in runs)))
    return Table("Results", list(columns.values()), rows, keys, _notes(runs, deployment), name="results", marks=marks)


def _has_validation_rows(runs: Sequence[Run]) -> bool:
    predictions = [run.shown.done for run in runs if run.shown]
    if not predictions:
        return all(run.experiment.protocol == "sound" for run in runs)
    return any(len(each.validation) for each in predictions)


def _hidden_columns(runs: Sequence[Run]) -> set[str]:
    """Return the columns that mean nothing for these runs."""
    hidden = set()
    # Detectors have no validation attacks to be ranked on.
    has_score = any(not run.shown or evaluate(run.shown).ranking_score is not None for run in runs)
    if not (_has_validation_rows(runs) and has_score):
        hidden.add("rank")
    if not all(run.shown.done.has_benign for run in runs if run.shown):
        hidden.update(_NEED_A_BENIGN_CLASS)
    return hidden


def _columns(runs: Sequence[Run], deployment: Deployment, varied: Sequence[Varied]) -> dict[str, Column]:
    is_binary = all(run.experiment.task == "binary" for run in runs)
    columns = {
        "model": Column("model", left=True),
        "scaler": Column("scaler", left=True),
        **{f"varied {each.name}": Column(each.title, left=not each.is_numeric) for each in varied},
        "rank": Column("validation score", optional=2, short_title="val score"),
        "threshold": Column("threshold", left=True, optional=4 if deployment.rule is None else 0),
        **{key: Column(METRICS[key].heading, optional=optional) for key, optional in _DECISION_METRICS.items()},
        "precision": formatting.real_alarms_column(deployment.base_rate, optional=1),
        **{key: Column(METRICS[key].heading, optional=optional) for key, optional in _SCORE_METRICS.items()},
        "seen": Column("duplicates", optional=6),
        "time": Column("time", optional=5),
        "status": Column("", left=True),
    }
    columns["f1"] = Column(METRICS["f1"].title_for(is_binary))
    if deployment.rule is not None:  # these are what the user moves the threshold to see
        columns |= {name: replace(columns[name], optional=0) for name in ("recall", "precision")}
        columns["f1"] = replace(columns["f1"], optional=1)
    predictions = [run.shown.done for run in runs if run.shown]
    is_false_alarm_test = predictions and all(each.has_benign and not each.test.curve.attacks for each in predictions)
    if is_false_alarm_test:  # MCC is undefined there
        columns["mcc"] = replace(columns["mcc"], optional=9)
    return columns


def _row_cells(run: Run, deployment: Deployment) -> dict[str, Cell]:
    """Return a run's cells by column. All that depend on a threshold use the rule in the `threshold` column."""
    experiment = run.experiment
    cells = {"model": Cell(model_name(experiment), tone="strong", long_text=model_title(experiment))}
    is_scaled = experiment.scaler != ANY_SCALER
    cells["scaler"] = Cell(experiment.scaler) if is_scaled else Cell("n/a", tone="dim", csv_text=ANY_SCALER)
    cells["status"], result = _status(run), run.shown
    if result is None:
        return cells
    evaluation = evaluate(result, deployment.rule)
    for key in (*_DECISION_METRICS, *_SCORE_METRICS):
        if key not in _NEED_A_BENIGN_CLASS:
            cells[key] = formatting.metric_cell(key, evaluation.metrics[key], "strong" if key == "f1" else "")
    if evaluate(result).ranking_score is not None:
        cells["rank"] = formatting.fraction_cell(evaluate(result).ranking_score)
    if result.done.has_benign:
        counts = Counts.of_matrix(evaluation.matrix)
        cells["threshold"] = Cell(_rule_label(evaluation), tone="dim")
        cells["recall"] = formatting.fraction_cell(counts.recall)
        cells["fpr"] = formatting.with_target_mark(formatting.rate_cell(counts.fpr), _is_above_target(evaluation))
        cells["precision"] = formatting.precision_cell(counts, deployment.base_rate)
    seconds, was_fitted = result.model_seconds, bool(result.features)
    cells["seen"] = formatting.percent_cell(evaluation.seen_fraction) if was_fitted else Cell(formatting.DASH)
    cells["time"] = Cell(formatting.seconds(seconds), seconds) if was_fitted else Cell(formatting.DASH)
    return cells


def _rule_label(evaluation: Evaluation) -> str:
    if evaluation.budget:
        return "none" if evaluation.threshold_in_use is None else f"{formatting.number(evaluation.budget.per_day)}/d"
    if evaluation.target_fpr is None:
        return "default"
    threshold = evaluation.threshold(evaluation.target_fpr)
    if threshold.value is None:
        return "none"
    return f"FPR {formatting.rate(evaluation.target_fpr)}" + ("" if threshold.resolvable else "*")


def _is_above_target(evaluation: Evaluation) -> bool:
    return evaluation.target_fpr is not None and (evaluation.metrics["fpr"] or 0) > evaluation.target_fpr


def _status(run: Run) -> Cell:
    preview = "preview, " if run.shown and run.shown is run.preview else ""
    if run.result is None:
        done = run.time_left or f"{run.progress:.0%}"
        activity = f"{formatting.bar(run.progress, 5)} {done}" if run.progress else run.stage
        return Cell(preview + activity, tone="warn" if preview else "dim")
    if run.result.predictions is None:
        return Cell(preview + run.result.status, tone="warn")
    marks = [mark for mark in run.result.marks if mark in ("sampled", "approximate")]
    if run.result.predictions.test.has_too_few_rows:
        marks.append("few rows")
    if run.result.is_unsaved:
        marks.append("not stored")
    tags = ["tuned"] if run.experiment.tune else []
    if run.experiment.split == "prefix":
        tags.append("prefix split")
    return Cell(", ".join(tags + marks), tone="warn" if marks else "dim")


def _notes(runs: Sequence[Run], deployment: Deployment) -> list[str]:
    notes = [
        f"{formatting.run_name(run.result)} {run.result.status}: {run.result.reason}"
        for run in runs
        if run.result and run.result.predictions is None
    ]
    evaluations = [evaluate(run.shown, deployment.rule) for run in runs if run.shown]
    if any(each.binary and each.ranking_score is not None for each in evaluations):
        notes.append(
            f"The score is the mean recall up to FPR {AUC_BOUND}, on validation rows. A small lead may be luck."
        )
    elif any(each.ranking_score is not None for each in evaluations):
        notes.append("The score is the macro F1 on validation rows. A small lead may be luck.")
    if rules := dict.fromkeys(formatting.rule(each) for each in evaluations if each.predictions.has_benign):
        notes.append(f"F1, MCC, recall, FPR and real alarms are by {'; or '.join(rules)}.")
        notes.append(f"Real alarms: the precision if {formatting.one_in(deployment.base_rate)} is an attack.")
    if any(map(_is_above_target, evaluations)):
        notes.append(f"! On the test rows the FPR is above the target of {formatting.rate(deployment.target_fpr)}.")
    if any(each.target_fpr is not None and not each.threshold(each.target_fpr).resolvable for each in evaluations):
        notes.append("* Too few independent benign rows to guarantee that target.")
    if any(each.test.has_too_few_rows for each in evaluations):
        notes.append(f"Few rows: {FEW_ROWS}")
    if len({run.experiment.split_name for run in runs}) > 1:
        notes.append("The splits differ, so these runs are not scored on the same test rows.")
    if reasons := list(dict.fromkeys(filter(None, (each.why_undefined() for each in evaluations)))):
        notes.append(f"{formatting.DASH} undefined: {'; or '.join(reasons)}.")
    return notes
