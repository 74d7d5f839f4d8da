"""Appendix A of Arp et al., with the audit's own cleansing."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.datasets.source import Source
from baserate.engine.audit.confident import FOLDS, cleansed, flipped, suspects
from baserate.engine.effort import stage
from baserate.engine.evaluation import evaluate
from baserate.engine.execute import fit_and_score
from baserate.engine.experiment import Experiment
from baserate.engine.job import plan
from baserate.engine.result import Part
from baserate.engine.studies.case import Figure, Page, Setting, mean_of_known
from baserate.engine.studies.label_noise.case import CASE
from baserate.engine.studies.running import opened
from baserate.engine.trial import trial_of
from baserate.engine.views import wording
from baserate.engine.views.values import Cell, Column, Table

_METRICS = ("precision", "recall", "fpr", "mcc", "f1")
_PUBLISHED_F1 = {"clean": 0.955, "noisy": 0.727, "cleansed": 0.933}
_PUBLISHED_SHARES = {"flips found": 0.84, "others wrongly flagged": 0.002}


@dataclass(frozen=True)
class _Run:
    scores: dict[str, dict[str, float | None]]
    shares: dict[str, float | None]
    marks: list[str]


def pages(setting: Setting) -> Iterator[Page]:
    dataset, knobs, runs = opened(setting.source_or("drebin215")), setting.knobs, []
    if dataset.kind not in CASE.kinds:
        raise InputError(
            f"{dataset.name} holds {dataset.kind.name}, not rows that a classifier could learn labels from."
        )
    for seed in range(knobs["runs"]):
        with stage(f"run {seed + 1} of {knobs['runs']}", seed / knobs["runs"]):
            runs.append(_one_run(dataset, knobs["model"], knobs["share"], seed))
        yield _page(dataset, setting, runs)


@lru_cache(maxsize=200)
def _one_run(dataset: Dataset, model: str, share: float, seed: int) -> _Run:
    task, rng = "binary" if dataset.benign else "multiclass", np.random.default_rng(seed)
    job = plan(Experiment(Source(dataset.name), model, task=task, seed=seed), dataset)
    clean = trial_of(job)
    noisy, flips = flipped(clean, share, task, rng)
    doubtful = suspects(noisy, task, rng)
    trials = dict(zip(_PUBLISHED_F1, (clean, noisy, cleansed(noisy, doubtful)), strict=True))
    results = {name: fit_and_score(job, trial)[1] for name, trial in trials.items()}
    kinds = flips, np.setdiff1d(clean.rows(Part.TRAIN), flips)
    shares = [float(np.isin(rows, doubtful).mean()) if len(rows) else None for rows in kinds]
    scores = {name: evaluate(result).metrics for name, result in results.items()}
    return _Run(scores, dict(zip(_PUBLISHED_SHARES, shares, strict=True)), results["clean"].marks)


def _page(dataset: Dataset, setting: Setting, runs: list[_Run]) -> Page:
    knobs, data, marks = setting.knobs, dataset.provenance, runs[0].marks
    scores = {
        name: {metric: mean_of_known(run.scores[name][metric] for run in runs) for metric in _METRICS}
        for name in _PUBLISHED_F1
    }
    shares = {name: mean_of_known(run.shares[name] for run in runs) for name in _PUBLISHED_SHARES}
    figures = [
        Figure(f"{name}.{metric}", value, _PUBLISHED_F1[name] if metric == "f1" else None, data)
        for name, metrics in scores.items()
        for metric, value in metrics.items()
    ]
    figures += [Figure(name.replace(" ", "_"), share, _PUBLISHED_SHARES[name], data) for name, share in shares.items()]
    scored = Table(
        f"Scores: {knobs['model']} on {dataset.name}, {wording.percent(knobs['share'])} flipped",
        [Column("training labels", left=True), *map(Column, ("precision", "recall", "FPR", "MCC", "F1", "paper's F1"))],
        [
            [
                Cell(name, tone="strong"),
                *(
                    (wording.rate_cell if metric == "fpr" else wording.share_cell)(value)
                    for metric, value in metrics.items()
                ),
                Cell(f"{_PUBLISHED_F1[name]:.3f}", _PUBLISHED_F1[name], "dim"),
            ]
            for name, metrics in scores.items()
        ],
        notes=[
            f"Mean of {len(runs)} runs. The paper flips 9.7% on the whole Drebin data, and its F1 does not follow "
            "from its own precision and recall: compare the direction, not the size."
        ],
        name="scores",
        marks=marks,
    )
    found = Table(
        "Cleansing",
        [Column("", left=True), Column("ours"), Column("paper")],
        [
            [Cell(name), *(wording.percent_cell(each) for each in (share, _PUBLISHED_SHARES[name]))]
            for name, share in shares.items()
        ],
        notes=[f"By confident learning on {FOLDS} folds, as in the audit's P2.noise."],
        name="cleansing",
        marks=marks,
    )
    return Page("Scores", [scored, found], figures)
