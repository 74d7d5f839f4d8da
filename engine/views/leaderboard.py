"""Every run of a comparison, one to a line, whether finished or not."""

from collections.abc import Sequence

from baserate.engine.evaluation import evaluate
from baserate.engine.reading import Reading
from baserate.engine.result import FEWEST_DISTINCT
from baserate.engine.runs.comparison import Run
from baserate.engine.views import wording
from baserate.engine.views.values import Cell, Column, Table


def leaderboard(runs: Sequence[Run], reading: Reading, sort_by: int | None = None, reverse: bool = False) -> Table:
    """By default in order of validation F1, so that choosing a winner does not use up the test rows."""
    shown = [run.shown for run in runs if run.shown]
    full = min(shown, key=lambda result: result.experiment.preview, default=None)
    target = reading.target_fpr
    if target is None:
        target = evaluate(full).leading_point.target_fpr if full else 1e-3
    validates = len(full.done.validation) > 0 if full else all(run.experiment.protocol == "sound" for run in runs)
    detects = not full or full.done.has_benign
    false_alarm_test = bool(full and full.done.has_benign and not full.done.test.curve.attacks)
    columns = [
        Column("model", left=True),
        Column("scaler", left=True),
        Column("val F1" if validates else "", optional=2),
        Column("F1" if all(run.experiment.task == "binary" for run in runs) else "macro F1"),
        Column("MCC", optional=9 if false_alarm_test else 4),
        Column("FPR", optional=0 if false_alarm_test else 5),
        Column("ROC-AUC", optional=7),
        Column("AP", optional=8),
        Column(f"recall@{wording.rate(target)}" if detects else "", optional=1),
        Column(f"prec@{wording.odds(reading.base_rate)}" if detects else "", optional=1),
        Column("seen", optional=6),
        Column("time", optional=3),
        Column("", left=True),
    ]
    by = sort_by if sort_by is not None and columns[sort_by].title else 2 if validates else 3
    descending = (columns[by].title not in ("model", "scaler", "FPR", "time")) != reverse
    columns[by] = Column(columns[by].title + ("▼" if descending else "▲"), columns[by].left)

    def order(line: tuple[Run, list[Cell]]) -> tuple[bool, float | str]:
        cell = line[1][by]
        return (True, cell.text) if columns[by].left else ((cell.value is None) != descending, cell.value or 0.0)

    lines = sorted(((run, _line(run, target, reading)) for run in runs), key=order, reverse=descending)
    rows, keys = [cells for _, cells in lines], [run.id for run, _ in lines]
    title = wording.marked("Results", filter(None, (run.shown or run.result for run in runs)))
    return Table(title, columns, rows, keys, _notes(runs, target, reading))


def _line(run: Run, target: float, reading: Reading) -> list[Cell]:
    names = [Cell(run.experiment.model, tone="strong"), Cell(run.experiment.scaler)]
    result = run.shown
    if result is None:
        return [*names, *[Cell("")] * 10, _status(run)]
    evaluation = evaluate(result)
    metrics = evaluate(result, reading.target_fpr).metrics
    point = evaluation.point(target) if result.done.has_benign else None
    counts, misses = (point.counts, point.misses_target) if point else (None, False)
    fpr = metrics["fpr"]
    spent = result.model_seconds
    fitted = bool(result.features)
    return [
        *names,
        wording.share_cell(evaluation.validation_metrics["f1"]) if len(result.done.validation) else Cell(""),
        wording.share_cell(metrics["f1"], "strong"),
        wording.share_cell(metrics["mcc"]),
        wording.rate_cell(fpr),
        wording.share_cell(metrics["roc_auc"]),
        wording.share_cell(metrics["average_precision"]),
        wording.alerted(wording.share_cell(counts.recall if counts else None), misses) if point else Cell(""),
        wording.precision_cell(counts, reading.base_rate) if point else Cell(""),
        wording.percent_cell(evaluation.seen_share) if fitted else Cell(wording.DASH),
        Cell(wording.seconds(spent), spent) if fitted else Cell(wording.DASH),
        _status(run),
    ]


def _status(run: Run) -> Cell:
    preview = "preview, " if run.shown and run.shown is run.preview else ""
    if run.result is None:
        doing = f"{wording.bar(run.share, 5)} {run.share:.0%}" if run.share else run.stage
        return Cell(preview + doing, tone="warn" if preview else "dim")
    if run.result.outcome is None:
        return Cell(preview + run.result.status, tone="warn")
    marks = [mark for mark in run.result.marks if mark in ("sampled", "approximate")]
    if run.result.outcome.test.is_too_few:
        marks.append("few rows")
    if run.result.storage_problem.startswith("Not stored"):
        marks.append("not stored")
    is_detector = run.experiment.split == "prefix"
    return Cell(
        ", ".join((["tuned"] if run.experiment.tune else []) + (["prefix split"] if is_detector else []) + marks),
        tone="warn" if marks else "dim",
    )


def _notes(runs: Sequence[Run], target: float, reading: Reading) -> list[str]:
    notes = [
        f"{wording.run_name(run.result)} {run.result.status}: {run.result.reason}"
        for run in runs
        if run.result and run.result.outcome is None
    ]
    evaluations = [evaluate(run.shown) for run in runs if run.shown]
    reasons = [evaluation.why_undefined() for evaluation in evaluations]
    points = [evaluation.point(target) for evaluation in evaluations if evaluation.outcome.has_benign]
    if any(evaluation.test.is_too_few for evaluation in evaluations):
        notes.append(f"Few rows: under {FEWEST_DISTINCT} test rows are distinct, so the figures are mostly luck.")
    if len({run.experiment.split for run in runs}) > 1:
        notes.append("The splits differ, so these runs are not scored on the same test rows.")
    if reading.target_fpr is not None:
        notes.append(f"F1, MCC and FPR are by the threshold for FPR {wording.rate(target)}; val F1 is not.")
    if any(point.misses_target for point in points):
        notes.append(f"! On the test rows this threshold's FPR is clearly above {wording.rate(target)}.")
    if not all(point.counts for point in points):
        reasons.append("no threshold of the model reaches that FPR")
    if any(reasons):
        notes.append(f"{wording.DASH} undefined: {'; or '.join(dict.fromkeys(filter(None, reasons)))}.")
    return notes
