"""Figures for each class, and over all rows."""

from baserate.engine.evaluation import ClassFigures, Evaluation, evaluate
from baserate.engine.experiment import SPLITS
from baserate.engine.metrics.intervals import clopper_pearson
from baserate.engine.reading import Reading
from baserate.engine.result import Result
from baserate.engine.views import wording
from baserate.engine.views.values import Cell, Column, Prose, Table
from baserate.engine.views.wording import count_cell, share_cell

WEAK_RECALL = 0.9
MANY_CLASSES = 30  # more than a screen holds, so the weakest come first


def decision(evaluation: Evaluation) -> str:
    if evaluation.target_fpr is None:
        return "the model's own decision"
    target = wording.rate(evaluation.target_fpr)
    if evaluation.leading_point.threshold is None:
        return f"nothing flagged, as no threshold reaches FPR {target}"
    return f"the threshold for FPR {target}"


def class_table(result: Result, reading: Reading) -> Table:
    evaluation = evaluate(result, reading.target_fpr)
    listed = [
        (label, figures) for label, figures in enumerate(evaluation.classes) if figures.support or figures.trained
    ]
    if is_long := len(listed) > MANY_CLASSES:
        listed.sort(key=lambda pair: (pair[1].recall is None, pair[1].recall))
    columns = {
        "class": Column("class", left=True),
        "train": Column("train", optional=5),
        "test": Column("test"),
        "distinct": Column("distinct", optional=1),
        "wrong": Column("wrong", optional=2),
        "recall": Column("recall"),
        "interval": Column("95%"),
        "bar": Column("", left=True, optional=6, is_drawing=True),
        "novel": Column("on unseen", optional=4),
        "precision": Column("precision", optional=3),
        "f1": Column("F1", optional=3),
    }
    hidden = {"precision", "f1"} if result.is_binary else set()
    hidden |= set() if result.features else {"train", "distinct", "novel"}
    names = [name for name in columns if name not in hidden]
    lines = [_line(figures, bool(result.features)) for _, figures in listed]
    return Table(
        wording.titled("Classes", result),
        [columns[name] for name in names],
        [[line[name] for name in names] for line in lines],
        keys=[label for label, _ in listed],
        notes=[
            f"By {decision(evaluation)}{', weakest first' if is_long else ''}. ! marks recall under {WEAK_RECALL}.",
            *repeats(result, reading),
        ],
    )


def _line(figures: ClassFigures, was_fitted: bool) -> dict[str, Cell]:
    recall = figures.recall
    weak = recall is not None and recall < WEAK_RECALL
    interval = clopper_pearson(figures.right, figures.support) if figures.support else None
    return {
        "class": Cell(figures.name + (" (unseen)" if was_fitted and not figures.trained else "")),
        "train": count_cell(figures.trained),
        "test": count_cell(figures.support),
        "distinct": count_cell(figures.distinct),
        "wrong": count_cell(figures.support - figures.right),
        "recall": wording.alerted(share_cell(recall, "strong"), weak),
        "interval": Cell(wording.between(interval) if interval else "no test row", tone="dim"),
        "bar": Cell("" if recall is None else wording.bar(recall), tone="warn" if weak else "dim"),
        "novel": share_cell(figures.novel_recall),
        "precision": share_cell(figures.precision),
        "f1": share_cell(figures.f1),
    }


def repeats(result: Result, reading: Reading) -> list[str]:
    if not result.features:
        return []
    evaluation = evaluate(result, reading.target_fpr)
    seen = f"{wording.percent(evaluation.seen_share)} of test rows were seen in training"
    if evaluation.novel_recall is None:
        return [f"{seen}."]
    rows = "attack rows" if result.done.has_benign else "rows"
    return [f"{seen}; recall on unseen {rows} is {wording.share(evaluation.novel_recall)}."]


def metric_table(result: Result, reading: Reading) -> Table:
    evaluation = evaluate(result, reading.target_fpr)
    rows = []
    for name, title in wording.METRICS.items():
        if result.is_binary or name != "macro_f1":
            macro = "macro " if not result.is_binary and name in ("precision", "recall", "f1") else ""
            interval = evaluation.intervals.get(name)
            spread = Cell(wording.between(interval) if interval else "", tone="dim")
            rows.append([Cell(macro + title), share_cell(evaluation.metrics[name], "strong"), spread])
    notes = ["Intervals resample groups of equal rows."]
    if why := evaluation.why_undefined():
        notes.append(f"{wording.DASH} undefined: {why}.")
    columns = [Column("all test rows", left=True), Column("value"), Column("95%")]
    return Table(wording.titled("Metrics", result), columns, rows, notes=notes)


def run_notes(result: Result) -> Prose:
    outcome = result.done
    sizes = (outcome.trained_by_class.sum(), len(outcome.validation), len(outcome.test))
    rows = "{:,} training, {:,} validation and {:,} test rows".format(*sizes)
    params = ", ".join(f"{name}={value}" for name, value in result.params.items())
    facts = f"{rows}."
    if result.features:
        split = result.experiment.split or ""
        columns = wording.counted(len(result.features), "column")
        facts = f"{split.capitalize()} split ({SPLITS[split]}): {rows}; {columns}."
    return Prose(
        wording.titled("Notes", result), [facts, *result.notes, *([f"Parameters: {params}."] if params else [])]
    )
