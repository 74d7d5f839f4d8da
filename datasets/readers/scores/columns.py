"""Finding the columns of a file of scores, and reading them as one score and one decision per row."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from baserate.datasets.common.names import key, keys, match_name
from baserate.datasets.dataset import PARTS, Role
from baserate.datasets.errors import AmbiguousInputError, InputError
from baserate.datasets.readers.labels import Labels
from baserate.datasets.readers.scores import multiclass
from baserate.datasets.readers.scores.predictions import Scores, check_direction, read_predictions
from baserate.datasets.readers.tables.roles import is_named_as_identifier
from baserate.datasets.readers.tables.split_column import is_named_as_part, read_parts
from baserate.datasets.source import Source

SCORED_PARTS = ("validation", "test", "repeat", "validation_repeat")
_LOGIT_KEYS = keys("decision function, logit, logits, log odds, margin")
_SCORE_KEYS = (
    *keys("score, scores, y_score, anomaly score, attack score, decision"),
    *keys("y_prob, y_proba, prob, proba, probability, attack probability"),
    *_LOGIT_KEYS,
    *multiclass.CONFIDENCE_KEYS,
)
_PREDICTED_KEYS = keys(
    "predicted, prediction, pred, y_pred, y_hat, predicted label, predicted class, pred label, pred class,"
    "prediction label, top class, top label, winning class, argmax"
)
_PROBABILITY = re.compile(r"prob(a|s|as|ability|abilities)?(?![a-z])|^p[\W_]?(attack|malicious|malware|benign|\d)")


def _matching_columns(columns: Collection[str], wanted: tuple[str, ...]) -> list[str]:
    return [name for name in columns if key(name) in wanted]


def holds_only_scores(table: pl.DataFrame, features: list[str], labels: Labels) -> bool:
    """Return whether the would-be features are only scores, predictions and a split column."""
    known = _matching_columns(features, (*_SCORE_KEYS, *_PREDICTED_KEYS))
    by_class = multiclass.class_columns(features, labels)
    if by_class and multiclass.are_probabilities(table[by_class]):
        known += by_class
    return bool(known) and all(name in known or is_named_as_part(name) for name in features)


def read_scores(
    table: pl.DataFrame, roles: dict[str, Role], labels: Labels, part_column: str | None, source: Source
) -> tuple[pl.DataFrame, dict[str, str]]:
    """Return the columns `score`, `part` and, if a decision is known, `flagged`, along with notes for the user."""
    if not labels.benign:
        raise InputError("A file of scores needs a benign class. Name one with --benign.")
    ignored = [name for name in table.columns if any(key(name) == key(given) for given, _ in source.columns)]
    parts = _read_part_column(table, part_column, ignored)
    is_scored = parts.is_in(SCORED_PARTS).to_numpy()
    scores = _read_score_values(table, roles, labels, is_scored, ignored, source)
    blank = np.flatnonzero(np.isnan(scores.values) & is_scored)
    if len(blank):
        raise InputError(f"Row {blank[0] + 1:,} has no score. Only training rows may lack one.")
    check_direction(scores, labels.codes > 0, is_scored, source.lower_is_attack)
    columns = [pl.Series("score", scores.values), parts]
    decisions = {"scores": scores.origin}
    if scores.is_approximate:
        decisions["approximate"] = (
            "where an attack is predicted, the remaining probability is split evenly over the other classes"
        )
    if scores.is_probability:
        decisions["probability"] = "the scores are probabilities of an attack"
    if scores.flagged is not None:
        columns.append(pl.Series("flagged", scores.flagged.astype(np.int8)))
        decisions["decision"] = scores.rule
    return pl.DataFrame(columns), decisions


def _read_part_column(table: pl.DataFrame, part_column: str | None, ignored: list[str]) -> pl.Series:
    """Return each row's part. Without a split column, every row is a test row."""
    name = part_column or next((name for name in table.columns if is_named_as_part(name) and name not in ignored), None)
    if name is None:
        return pl.repeat("test", len(table), eager=True).rename("part")
    parts = read_parts(table[name], (*PARTS, "repeat", "validation_repeat", "unused"))
    if not (parts == "test").any():
        raise InputError("No row is in the test part.")
    return parts.rename("part")


def _read_score_values(
    table: pl.DataFrame,
    roles: dict[str, Role],
    labels: Labels,
    is_scored: np.ndarray,
    ignored: list[str],
    source: Source,
) -> Scores:
    """Read the scores from one column per class or from a single column, with the tool's predictions if it gave any."""
    by_class = [] if source.score else multiclass.class_columns(table.drop(ignored).columns, labels)
    named = _matching_columns(table.drop(*ignored, *by_class).columns, _SCORE_KEYS)
    if by_class and (not named or multiclass.is_row_maximum(table[named[0]], table[by_class])):
        name, scores = None, multiclass.from_class_columns(table[by_class], source.lower_is_attack)
    else:
        name = _score_column(table, roles, source.score)
        scores = _from_one_column(table[name], is_scored, source.lower_is_attack)
    predicted = [each for each in _matching_columns(table.columns, _PREDICTED_KEYS) if each not in (name, *ignored)]
    if predicted:
        flagged = read_predictions(table[predicted[0]], labels, scores.values, is_scored)
        scores = replace(scores, flagged=flagged, rule="the tool's own decision", has_prediction_column=True)
    if name and source.lower_is_attack is None:
        return multiclass.convert_if_confidence(scores, name, labels, is_scored)
    return scores


def _score_column(table: pl.DataFrame, roles: dict[str, Role], wanted: str | None) -> str:
    """Return the name of the score column, or ask the user if there are several candidates."""
    numbers = [column.name for column in table if column.dtype.is_numeric()]
    if wanted:
        return match_name("column of numbers", wanted, numbers)
    predicted = _matching_columns(numbers, _PREDICTED_KEYS)
    others = [name for name in numbers if roles[name] not in ("identifier", "metadata") and name not in predicted]
    # In a file sorted by score, the scores look like a counter and were given the role of an identifier.
    increasing = [name for name in numbers if not is_named_as_identifier(name) and roles[name] == "identifier"]
    candidates = _matching_columns(numbers, _SCORE_KEYS) or others or predicted or increasing
    if not candidates:
        raise InputError("There is no column of scores: one number per row, higher when an attack is more likely.")
    if len(candidates) > 1:
        raise AmbiguousInputError("Which column holds the scores?", "score", candidates)
    return candidates[0]


def _from_one_column(column: pl.Series, is_scored: np.ndarray, lower_is_attack: bool | None) -> Scores:
    """Read one column of scores, and flag rows if it has a natural threshold.

    Binary decisions, probabilities and logits have one. An anomaly score does not, whatever its range.
    """
    values = column.cast(pl.Float64).to_numpy()
    levels = np.unique(values[is_scored])
    threshold, rule = None, ""
    if len(levels) == 2:
        threshold = levels[0] if lower_is_attack else levels[1]
        rule = "the tool's own decision"
    is_probability = bool(_PROBABILITY.search(column.name.lower()) and levels[0] >= 0 and levels[-1] <= 1)
    if is_probability:
        threshold, rule = 0.5, "a threshold at probability 0.5"
    elif key(column.name) in _LOGIT_KEYS:
        threshold, rule = 0.0, "a threshold at 0"
    sign = -1 if lower_is_attack else 1
    origin = f"column {column.name}" + (", negated so that higher means attack" if lower_is_attack else "")
    flagged = None if threshold is None else sign * values >= sign * threshold
    return Scores(sign * values, origin, flagged, rule, is_probability=is_probability and not lower_is_attack)
