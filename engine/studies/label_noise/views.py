"""The label-noise study's page."""

from baserate.datasets.dataset import Dataset
from baserate.engine.audit.methods.confident_learning import FOLDS
from baserate.engine.studies.label_noise import paper
from baserate.engine.studies.label_noise.experiment import Run
from baserate.engine.studies.study import Page, ReportedValue, StudySettings, mean_of_known
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table

_METRICS = ("precision", "recall", "fpr", "mcc", "f1")


def scores_page(dataset: Dataset, settings: StudySettings, runs: list[Run]) -> Page:
    options, data, marks = settings.options, dataset.provenance, runs[0].marks
    scores = {
        name: {metric: mean_of_known(run.scores[name][metric] for run in runs) for metric in _METRICS}
        for name in paper.F1
    }
    fractions = {name: mean_of_known(run.cleansing[name] for run in runs) for name in paper.CLEANSING}
    figures = [
        ReportedValue(f"{name}.{metric}", value, paper.F1[name] if metric == "f1" else None, data)
        for name, metrics in scores.items()
        for metric, value in metrics.items()
    ]
    figures += [
        ReportedValue(name.replace(" ", "_"), fraction, paper.CLEANSING[name], data)
        for name, fraction in fractions.items()
    ]
    scores_table = Table(
        f"Scores: {options['model']} on {dataset.name}, {formatting.percent(options['share'])} flipped",
        [Column("training labels", left=True), *map(Column, ("precision", "recall", "FPR", "MCC", "F1", "paper's F1"))],
        [
            [
                Cell(name, tone="strong"),
                *(formatting.metric_cell(metric, value) for metric, value in metrics.items()),
                Cell(f"{paper.F1[name]:.3f}", paper.F1[name], "dim"),
            ]
            for name, metrics in scores.items()
        ],
        notes=[
            f"Mean of {len(runs)} runs, split {runs[0].split}. The paper flips 9.7% on the whole Drebin data, and "
            "its F1 does not follow from its own precision and recall: compare the direction, not the size."
        ],
        name="scores",
        marks=marks,
    )
    cleansing_table = Table(
        "Cleansing",
        [Column("", left=True), Column("ours"), Column("paper")],
        [
            [Cell(name), *(formatting.percent_cell(each) for each in (fraction, paper.CLEANSING[name]))]
            for name, fraction in fractions.items()
        ],
        notes=[f"By confident learning on {FOLDS} folds, as in the audit's P2.noise."],
        name="cleansing",
        marks=marks,
    )
    return Page("Scores", [scores_table, cleansing_table], figures)
