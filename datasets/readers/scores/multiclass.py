"""The scores of a tool that names classes, as one score of attack against benign."""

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
_IS_A_CUT = 0.98  # the ROC-AUC of scores against decisions that were cut from them
_UNRELATED = 0.45  # how far that ROC-AUC lies from chance at least, for scores of attack against benign


def class_columns(names: list[str], labels: Labels) -> list[str]:
    """One column a class, such as p_benign and p_dos, with the benign one first. Empty if there are none."""
    for benign in names if labels.benign else ():
        match = re.fullmatch(f"({_AFFIX}){re.escape(key(labels.classes[0]))}({_AFFIX})", key(benign))
        if not match:
            continue
        prefix, suffix = match.groups()
        wanted = {f"{prefix}{key(name)}{suffix}" for name in (*labels.classes[1:], "attack")}
        # A tool may know classes that no row has. Their columns start as the benign one does, as with "p_".
        start = re.match(r"[a-z]+[\W_]", benign, re.IGNORECASE) if prefix else None
        others = [name for name in names if key(name) in wanted or (start and name.startswith(start[0]))]
        if others := [name for name in others if name != benign]:
            return [benign, *others]
    return []


def _numbers(columns: pl.DataFrame) -> np.ndarray:
    return columns.cast(pl.Float64, strict=False).to_numpy()


def are_probabilities(columns: pl.DataFrame) -> bool:
    values = _numbers(columns)
    values = values[~np.isnan(values).any(axis=1)]
    return bool(len(values) and values.min() >= 0 and np.allclose(values.sum(axis=1), 1, atol=_ROUNDING * 2))


def is_highest_of(column: pl.Series, by_class: pl.DataFrame) -> bool:
    highest = _numbers(by_class).max(axis=1)
    return bool(np.allclose(_numbers(column.to_frame())[:, 0], highest, atol=_ROUNDING, equal_nan=True))


def from_class_columns(columns: pl.DataFrame, lower_is_attack: bool | None) -> Scores:
    if lower_is_attack:
        raise InputError("There is a column for each class, so --lower-is-attack needs one of them as --score.")
    values, benign = _numbers(columns), columns.columns[0]
    margin = values[:, 1:].max(axis=1) - values[:, 0]
    rule = "the tool's likeliest class"
    if are_probabilities(columns):
        # The sum keeps the digits that 1 - P(benign) loses near 0.
        return Scores(values[:, 1:].sum(axis=1), f"1 - {benign}", margin > 0, rule)
    return Scores(margin, f"the highest attack's column minus {benign}", margin > 0, rule)


def unless_confidence(scores: Scores, name: str, labels: Labels, is_scored: np.ndarray) -> Scores:
    """The scores as they are; or 1 - P(benign), if they are the probability of whichever class was predicted."""
    values, classes = scores.values[is_scored], max(len(labels.classes), 2)
    # A winning class has at least an even share.
    could_be = bool(np.quantile(values, 0.01, method="lower") >= 1 / classes - _ROUNDING and values.max() <= 1)
    is_named_so = could_be and key(name) in CONFIDENCE_KEYS
    question = f"Is column {name!r} the score of whichever class was predicted?"
    otherwise = "If higher means a likelier attack, pass --higher-is-attack."
    if scores.flagged is None or not scores.is_own_decision:
        benign = values[labels.codes[is_scored] == 0]
        is_cut_blindly = could_be and scores.flagged is not None and len(benign) and np.median(benign) > 0.5
        if is_named_so or (is_cut_blindly and len(np.unique(values)) > 2):
            raise InputError(f"{question} Then add that class, as a column `predicted`. {otherwise}")
        return scores
    agreement, error = rank_auc(values, scores.flagged[is_scored])
    if is_named_so or (could_be and np.isfinite(error) and agreement < _IS_A_CUT):
        # Where an attack wins, P(benign) is only known to lie within the rest. It gets an even share of that.
        benign = np.where(scores.flagged, (1 - scores.values) / (classes - 1), scores.values)
        origin = f"1 - P(benign), from the predicted class and column {name}"
        return replace(scores, values=1 - benign, origin=origin, is_approximate=classes > 2)
    if abs(agreement - 0.5) + 2 * error < _UNRELATED:
        raise InputError(
            f"{question} It does not rank the tool's own decisions. Give P(attack), or one column a class. {otherwise}"
        )
    return scores
