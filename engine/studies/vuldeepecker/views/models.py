"""Table 4, and the same models with duplicates kept on one side of the split."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from baserate.datasets.dataset import Dataset
from baserate.engine.studies.study import Page, ReportedValue, mean_of_known
from baserate.engine.studies.vuldeepecker import paper
from baserate.engine.studies.vuldeepecker.fits import Run
from baserate.engine.views.formatting import fraction, number, percent, percent_cell
from baserate.engine.views.values import Cell, Column, Table, Tone, view_name

SPLITS = {"random": "random", "grouped": "one side"}
RAW = "_raw"  # ends the name of a model that reads the code as written


class Fit(NamedTuple):
    model: str
    split: str
    repeat: int = 0  # added to the seed


class ModelRow(NamedTuple):
    """A row of a table: one run, or the mean of several."""

    name: str
    title: str
    model: str
    runs: list[Run]

    def mean(self, measure: Callable[[Run], float | None]) -> float | None:
        return mean_of_known(map(measure, self.runs))


@dataclass(frozen=True)
class Scores:
    dataset: Dataset
    runs: Mapping[Fit, Run | str]  # a string says why there is no run
    fpr: float
    svm_c: float
    is_tiny: bool

    def title(self, model: str) -> str:
        network = "tiny network" if self.is_tiny else "VulDeePecker"
        title = {"svm": "SVM", "auto": "auto ensemble", "blstm": network}[model.removesuffix(RAW)]
        return f"{title}, raw" if model.endswith(RAW) else title

    def name(self, model: str) -> str:
        """Return the model's name in figure names, where a tiny network must not be mistaken for the paper's."""
        return model.replace("blstm", "tiny") if self.is_tiny else model

    def rows_for(self, split: str) -> list[ModelRow]:
        def finished(*fits: Fit) -> list[Run]:
            runs = (self.runs[fit] for fit in fits)
            return [run for run in runs if isinstance(run, Run)]

        def mean_row(model: str) -> ModelRow:
            runs = finished(*(fit for fit in self.runs if fit.model == model and fit.split == split))
            return ModelRow(model, f"{self.title(model)}, mean of {len(runs)}", model, runs)

        return [
            mean_row("svm"),
            mean_row("svm_raw"),
            ModelRow("svm_once", self.title("svm"), "svm", finished(Fit("svm", split))),
            *(
                ModelRow(self.name(each), self.title(each), each, finished(Fit(each, split)))
                for each in ("auto", "blstm", "blstm_raw")
            ),
        ]

    def measures(self, row: ModelRow) -> tuple[float | None, float | None]:
        """Return the row's mean AUC and mean TPR."""
        return row.mean(lambda run: run.curve.roc_auc), row.mean(lambda run: run.curve.recall_within(self.fpr))

    def notes(self, split: str) -> list[str]:
        """Return each model's notes, or the reason why its row is empty."""
        runs = {fit.model: run for fit, run in self.runs.items() if fit.split == split and not fit.repeat}
        texts = {model: " ".join(run.notes) if isinstance(run, Run) else run for model, run in runs.items()}
        return [
            f"{self.title(model)}: {text}"
            for model, text in texts.items()
            if text and not (model.endswith(RAW) and text == texts[model.removesuffix(RAW)])
        ]


def _cell(value: float | None, tone: Tone = "") -> Cell:
    return Cell(fraction(value, 3), value, "dim" if value is None else tone)


def _published(scores: Scores, model: str) -> tuple[float | None, float | None, float | None]:
    """Return the paper's parameter count, AUC and TPR, with None for any that is not comparable with ours."""
    model = model.removesuffix(RAW)
    if model == "blstm" and scores.is_tiny:
        return None, None, None
    parameters, auc, tpr = paper.MODELS[model]
    return parameters, auc, tpr if scores.fpr == paper.FPR else None


def models_page(scores: Scores) -> Page:
    rows, figures = [], []
    for row in scores.rows_for("random"):
        ours = (row.mean(lambda run: run.parameters), *scores.measures(row))
        published = _published(scores, row.model)
        rows.append([Cell(row.title), Cell(number(ours[0]), ours[0]), Cell(number(published[0]), published[0], "dim")])
        for value, published_value in zip(ours[1:], published[1:], strict=True):
            rows[-1] += [_cell(value, "strong"), _cell(published_value, "dim")]
        for measure, value, published_value in zip(paper.Published._fields, ours, published, strict=True):
            figures.append(ReportedValue(f"{row.name}.{measure}", value, published_value, scores.dataset.provenance))
    columns = [Column(title) for measure in ("parameters", "AUC", "TPR") for title in (measure, "paper")]
    notes = [
        *scores.notes("random"),
        f"The SVM is linear, on 1- to 3-grams, with C = {scores.svm_c:g}. A mean is over splits; the other rows "
        "use the first split. The auto ensemble stands in for AutoSklearn.",
        "Raw: on the code as written. The others see VAR0, FUN0 and INT0 in place of names and numbers.",
        "As in the paper, TPR is read off the test rows' own curve.",
    ]
    title = f"Table 4: random 80/10/10 split, TPR at {percent(scores.fpr)} FPR"
    return Page(
        "Models",
        [
            Table(
                title,
                [Column("model", left=True), *columns],
                rows,
                notes=notes,
                name="table-4",
                marks=scores.dataset.marks,
            )
        ],
        figures,
    )


def duplicates_page(scores: Scores) -> Page:
    rows, figures = [], []
    for pair in zip(*map(scores.rows_for, SPLITS), strict=True):
        for split, row in zip(SPLITS, pair, strict=True):
            auc, tpr = scores.measures(row)
            seen = row.mean(lambda run: 1 - run.is_new.mean())
            new = (
                row.mean(lambda run: run.new_curve.roc_auc),
                row.mean(lambda run: run.new_curve.recall_within(scores.fpr)),
            )
            names = [Cell(row.title if split == "random" else ""), Cell(SPLITS[split])]
            rows.append([*names, _cell(auc, "strong"), _cell(tpr, "strong"), percent_cell(seen), *map(_cell, new)])
            values = {"seen": seen} if split == "random" else {"grouped.auc": auc, "grouped.tpr": tpr}
            figures += [
                ReportedValue(f"{row.name}.{key}", value, None, scores.dataset.provenance)
                for key, value in values.items()
            ]
    columns = [Column("model", left=True), Column("split", left=True)]
    columns += map(Column, ("AUC", "TPR", "duplicates", "new: AUC", "TPR"))
    svm_tprs = (run.curve.recall_within(scores.fpr) for run in scores.rows_for("grouped")[0].runs)
    tprs = [tpr for tpr in svm_tprs if tpr is not None]
    spread = ""
    if len(tprs) > 1:
        spread = f" Such splits vary: the SVM's TPR ranges from {min(tprs):.2f} to {max(tprs):.2f}."
    notes = [
        f"One side: gadgets that are identical once symbolised are all in training or all in test (P3).{spread}",
        "Duplicates: test gadgets whose input the model was trained on. The network reads only 50 tokens, so gadgets "
        "that differ can still be the same to it.",
        *scores.notes("grouped"),
    ]
    title = f"With duplicates kept on one side, TPR at {percent(scores.fpr)} FPR"
    name = view_name(f"with-duplicates-kept-on-one-side-tpr-at-{percent(scores.fpr)}-fpr")
    return Page(
        "Duplicates", [Table(title, columns, rows, notes=notes, name=name, marks=scores.dataset.marks)], figures
    )
