"""Another tool's scores, put in the shape of a run of ours."""

import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.datasets.readers.scores import PARTS
from baserate.engine.metrics.sweep import sweep
from baserate.engine.result import Part
from baserate.engine.trial import Trial

_FALLBACK_FPR = 0.01


def read_scores(dataset: Dataset) -> tuple[Trial, np.ndarray, np.ndarray]:
    """The rows, their scores, and 1 for each that the tool flags."""
    scores = dataset.table["score"].to_numpy().astype(np.float64)
    parts = dataset.table["part"].replace_strict(PARTS, range(len(PARTS)), return_dtype=pl.Int8).to_numpy()
    notes = ["The file holds no features, so repeated rows cannot be found."]
    if "predicted" in dataset.table:
        flagged = _own_decisions(dataset, parts != Part.TRAIN)
    else:
        threshold, why = _threshold(scores, dataset.labels > 0, parts)
        flagged = scores >= threshold
        notes.append(f"The file holds no decisions, so a row counts as flagged from a score of {why}.")
    rows = np.arange(len(dataset), dtype=np.int32)
    trial = Trial(
        pl.DataFrame(),
        frozenset(),
        dataset.classes,
        True,
        dataset.labels,
        parts,
        rows,
        rows,
        np.ones(0),
        tuple(notes),
    )
    return trial, scores, flagged.astype(np.int16)


def _own_decisions(dataset: Dataset, judged: np.ndarray) -> np.ndarray:
    decisions = dataset.table["predicted"].str.to_lowercase()
    if (decisions.fill_null("") == "").filter(judged).any():
        raise InputError("Some rows with a score have no prediction. Fill them in, or drop the column.")
    benign = [str(dataset.benign).lower(), "0", "false", "benign", "normal"]
    return (~decisions.is_in(benign)).fill_null(False).to_numpy()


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
