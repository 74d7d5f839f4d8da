"""Reducing a multiclass tool's scores to one score of attack against benign."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from baserate.datasets.common.names import key, keys
from baserate.datasets.errors import InputError
from baserate.datasets.readers.labels import Labels
from baserate.datasets.readers.scores.predictions import Scores, rank_auc

CONFIDENCE_KEYS = keys("confidence, prediction score, max prob, max proba, max probability, top prob, top probability")
_AFFIX = "(?:y|class|pred|predicted|p|probs?|probas?|probability|scores?|logits?)*"
_ROUNDING = 0.02  # files often hold probabilities to two digits
_THRESHOLDED_AUC = 0.98  # scores reach this ROC-AUC against predictions made by thresholding them
_MIN_DISTANCE_FROM_CHANCE = 0.45  # for a score of attack against benign, that ROC-AUC is at least this far from 0.5


def class_columns(names: list[str], labels: Labels) -> list[str]:
    """Return the per-class score columns, such as p_benign and p_dos, benign first. Empty if there are none."""
    if not labels.benign:
        return []
    for benign in names:
        match = re.fullmatch(f"({_AFFIX}){re.escape(key(labels.classes[0]))}({_AFFIX})", key(benign))
        if not match:
            continue
        prefix, suffix = match.groups()
        wanted = {f"{prefix}{key(name)}{suffix}" for name in (*labels.classes[1:], "attack")}
        # The tool may score classes that no row has. Their columns share the benign one's prefix, such as "p_".
        start = re.match(r"[a-z]+[\W_]", benign, re.IGNORECASE) if prefix else None
        others = [name for name in names if key(name) in wanted or (start and name.startswith(start[0]))]
        others = [name for name in others if name != benign]
        if others:
            return [benign, *others]
    return []


def _numbers(columns: pl.DataFrame) -> np.ndarray:
    return columns.cast(pl.Float64, strict=False).to_numpy()


def are_probabilities(columns: pl.DataFrame) -> bool:
    """Return whether the values are non-negative and each row sums to 1, up to rounding."""
    values = _numbers(columns)
    values = values[~np.isnan(values).any(axis=1)]
    return bool(len(values) and values.min() >= 0 and np.allclose(values.sum(axis=1), 1, atol=_ROUNDING * 2))


def is_row_maximum(column: pl.Series, by_class: pl.DataFrame) -> bool:
    highest = _numbers(by_class).max(axis=1)
    return bool(np.allclose(_numbers(column.to_frame())[:, 0], highest, atol=_ROUNDING, equal_nan=True))


def from_class_columns(columns: pl.DataFrame, lower_is_attack: bool | None) -> Scores:
    """Combine per-class columns, benign first: P(attack) for probabilities, or else the top attack's margin."""
    if lower_is_attack:
        raise InputError("There is a column for each class, so --lower-is-attack needs one of them as --score.")
    values, benign = _numbers(columns), columns.columns[0]
    margin = values[:, 1:].max(axis=1) - values[:, 0]
    rule = "the tool's likeliest class"
    if are_probabilities(columns):
        # Summing keeps the precision that 1 - P(benign) loses near 0.
        return Scores(values[:, 1:].sum(axis=1), f"1 - {benign}", margin > 0, rule, is_probability=True)
    return Scores(margin, f"the highest attack's column minus {benign}", margin > 0, rule)


def convert_if_confidence(scores: Scores, name: str, labels: Labels, is_scored: np.ndarray) -> Scores:
    """Convert the scores to 1 - P(benign) if they are confidences (the probability of the predicted class).

    Other scores are returned unchanged. Raises InputError if it is unclear which they are.
    """
    values, classes = scores.values[is_scored], max(len(labels.classes), 2)
    # The predicted class has a probability of at least 1 / classes.
    first_percentile = np.quantile(values, 0.01, method="lower")
    in_confidence_range = bool(first_percentile >= 1 / classes - _ROUNDING and values.max() <= 1)
    is_named_confidence = in_confidence_range and key(name) in CONFIDENCE_KEYS
    question = f"Is column {name!r} the score of whichever class was predicted?"
    otherwise = "If a higher score means that an attack is more likely, pass --higher-is-attack."
    if scores.flagged is None or not scores.has_prediction_column:
        benign = values[labels.codes[is_scored] == 0]
        flags_most_benign = scores.flagged is not None and len(benign) > 0 and np.median(benign) > 0.5
        if is_named_confidence or (in_confidence_range and flags_most_benign and len(np.unique(values)) > 2):
            raise InputError(f"{question} If so, add that class, as a column `predicted`. {otherwise}")
        return scores
    agreement, standard_error = rank_auc(values, scores.flagged[is_scored])
    if is_named_confidence or (in_confidence_range and np.isfinite(standard_error) and agreement < _THRESHOLDED_AUC):
        # Where an attack is predicted, P(benign) is unknown: split the remainder evenly over the other classes.
        benign = np.where(scores.flagged, (1 - scores.values) / (classes - 1), scores.values)
        origin = f"1 - P(benign), from the predicted class and column {name}"
        return replace(scores, values=1 - benign, origin=origin, is_approximate=classes > 2)
    if abs(agreement - 0.5) + 2 * standard_error < _MIN_DISTANCE_FROM_CHANCE:
        raise InputError(
            f"{question} It does not separate the rows that the tool flags from the others. "
            f"Give P(attack), or one column per class. {otherwise}"
        )
    return scores
