"""One run: train on clean, on flipped and on cleansed labels, with the audit's own cleansing."""

from dataclasses import asdict, dataclass

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.datasets.source import Source
from baserate.engine.audit.methods.confident_learning import find_suspect_rows, flip_labels, without_rows
from baserate.engine.core.experiment import Experiment
from baserate.engine.core.parts import Part
from baserate.engine.pipeline.execute import fit_and_score
from baserate.engine.pipeline.job import plan
from baserate.engine.pipeline.prepare import prepare_split
from baserate.engine.results.evaluation import evaluate
from baserate.engine.storage.study_cache import StudyCache
from baserate.engine.studies.label_noise import paper

_cache = StudyCache(
    "baserate.engine.studies.label_noise",
    "baserate.engine.audit.methods.confident_learning",
    "baserate.engine.audit.sampling",
)


@dataclass(frozen=True)
class Run:
    scores: dict[str, dict[str, float | None]]  # by the keys of paper.F1
    cleansing: dict[str, float | None]  # by the keys of paper.CLEANSING
    marks: list[str]
    split: str


def run_once(dataset: Dataset, model: str, fraction: float, seed: int) -> Run:
    key = (dataset.fingerprint, model, fraction, seed)
    return Run(**_cache.memoize(key, lambda: asdict(_fit(dataset, model, fraction, seed))))


def _fit(dataset: Dataset, model: str, fraction: float, seed: int) -> Run:
    task, rng = "binary" if dataset.benign else "multiclass", np.random.default_rng(seed)
    job = plan(Experiment(Source(dataset.name), model, task=task, seed=seed), dataset)
    clean = prepare_split(job)
    noisy, flipped_rows = flip_labels(clean, fraction, task, rng)
    suspect_rows = find_suspect_rows(noisy, task, rng)
    splits = dict(zip(paper.F1, (clean, noisy, without_rows(noisy, suspect_rows)), strict=True))
    results = {name: fit_and_score(job, split_data)[1] for name, split_data in splits.items()}
    other_rows = np.setdiff1d(clean.rows(Part.TRAIN), flipped_rows)
    flagged = [float(np.isin(rows, suspect_rows).mean()) if len(rows) else None for rows in (flipped_rows, other_rows)]
    scores = {name: evaluate(result).metrics for name, result in results.items()}
    return Run(
        scores, dict(zip(paper.CLEANSING, flagged, strict=True)), results["clean"].marks, job.experiment.split_name
    )
