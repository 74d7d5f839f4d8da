"""Another tool's scores, put in the shape of a run of ours."""

import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError, listing
from baserate.datasets.readers.scores import PARTS
from baserate.engine.job import Job
from baserate.engine.metrics.sweep import sweep
from baserate.engine.result import Part
from baserate.engine.trial import Trial

_FALLBACK_FPR = 0.01
_BENIGN = ("benign", "normal", "false", "no")
_ATTACK = ("attack", "anomaly", "malicious", "true", "yes")


def read_scores(job: Job) -> tuple[Trial, np.ndarray, np.ndarray]:
    """The rows, their scores, and 1 for each that the tool flags."""
    dataset = job.dataset
    scores = dataset.table["score"].to_numpy().astype(np.float64)
    parts = dataset.table["part"].replace_strict(PARTS, range(len(PARTS)), return_dtype=pl.Int8).to_numpy()
    notes = ["The file holds no features, so repeated rows cannot be found."]
    if len(np.unique(scores[parts != Part.TRAIN])) <= 2:
        notes.append("These are decisions, not scores: each curve has one point, and ROC-AUC is balanced accuracy.")
    if "predicted" in dataset.table:
        flagged = _own_decisions(dataset, scores, parts != Part.TRAIN)
    else:
        threshold, why = _threshold(scores, dataset.labels > 0, parts)
        flagged = scores >= threshold
        notes.append(f"The file holds no decisions, so a row counts as flagged from a score of {why}.")
    rows = np.arange(len(dataset), dtype=np.int32)
    trial = Trial(
        table=pl.DataFrame(),
        identifiers=frozenset(),
        classes=dataset.classes,
        has_benign=True,
        labels=dataset.labels,
        parts=parts,
        groups=rows,
        twins=rows,
        weights=np.ones(0),
        notes=tuple(notes),
        experiment=job.experiment,
        datasets=(dataset,),
    )
    return trial, scores, flagged.astype(np.int16)


def _own_decisions(dataset: Dataset, scores: np.ndarray, judged: np.ndarray) -> np.ndarray:
    decisions = dataset.table["predicted"].str.to_lowercase().fill_null("")
    said, benign = set(decisions.filter(judged).unique()), str(dataset.benign).lower()
    if said == {"0", "1"} and benign == "1":  # a flag, or a class? The one with the higher scores is the alarm.
        ones = (decisions == "1").to_numpy()
        return ones == (np.median(scores[judged & ones]) > np.median(scores[judged & ~ones]))
    classes = {spelling for name in dataset.classes for spelling in (name.lower(), f"'{name.lower()}")}
    for benign_words, others in (
        ({"0"}, {"1"}),
        ({benign, f"'{benign}"}, classes),
        ({benign, *_BENIGN}, {*classes, *_ATTACK}),
    ):
        if said <= benign_words | others:
            return (~decisions.is_in(list(benign_words))).to_numpy()
    raise InputError(
        f"The predictions hold {listing(map(repr, sorted(said)), 4)}, not 0 and 1 or the names of classes. "
        "Mend them, or ignore the column with --column COL=metadata."
    )


def _threshold(scores: np.ndarray, is_attack: np.ndarray, parts: np.ndarray) -> tuple[float, str]:
    # Probabilities and margins have a natural threshold; an anomaly score has none.
    low, high = np.nanmin(scores), np.nanmax(scores)
    if low >= 0 and high <= 1:
        return 0.5, "0.5"
    if low < 0 < high:
        return 0.0, "0"
    rows = parts == (Part.VALIDATION if (parts == Part.VALIDATION).any() else Part.TEST)
    threshold = sweep(scores[rows], is_attack[rows]).threshold_within(_FALLBACK_FPR)
    threshold = np.inf if threshold is None else threshold
    return threshold, f"{threshold:.4g}, which keeps the FPR within {_FALLBACK_FPR:.0%}"
