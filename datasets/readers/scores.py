"""Files of another tool's labels and scores."""

import polars as pl

from baserate.datasets.errors import Ambiguous, InputError
from baserate.datasets.names import key, keys, pick
from baserate.datasets.readers.labels import as_text

PARTS = ("train", "validation", "test")
_SCORE_KEYS = keys(
    "score, scores, y_score, y_prob, y_proba, prob, proba, probability, anomaly score, attack score,"
    "attack probability, decision, decision function, logit"
)
_PREDICTED_KEYS = keys("predicted, prediction, pred, y_pred, predicted label, predicted class")
_PART_KEYS = keys("part, split, set")
_PART_SPELLINGS = {"training": "train", "val": "validation", "valid": "validation", "testing": "test"}


def _named(columns: list[str], wanted: tuple[str, ...]) -> list[str]:
    return [name for name in columns if key(name) in wanted]


def holds_only_scores(features: list[str]) -> bool:
    known = _named(features, (*_SCORE_KEYS, *_PREDICTED_KEYS, *_PART_KEYS))
    return bool(_named(features, (*_SCORE_KEYS, *_PREDICTED_KEYS))) and known == features


def score_columns(table: pl.DataFrame, wanted: str | None, identifiers: list[str], ignored: list[str]) -> pl.DataFrame:
    """The columns `score`, `part` and, if the file has decisions of its own, `predicted`."""
    numbers = [column.name for column in table if column.dtype.is_numeric()]
    others = [name for name in numbers if name not in identifiers and key(name) not in _PREDICTED_KEYS]
    candidates = [pick("column of numbers", wanted, numbers)] if wanted else _named(numbers, _SCORE_KEYS)
    candidates = candidates or others or _named(numbers, _PREDICTED_KEYS)
    if not candidates:
        raise InputError("There is no column of scores: one number a row, higher for a likelier attack.")
    if len(candidates) > 1:
        raise Ambiguous("Which column holds the scores?", "score", candidates)
    scores = table[candidates[0]].cast(pl.Float64).rename("score")
    parts = pl.repeat("test", len(table), eager=True)
    for name in _named(table.columns, _PART_KEYS)[:1]:
        parts = as_text(table[name]).str.to_lowercase().replace(_PART_SPELLINGS).fill_null("")
        if len(strays := parts.filter(~parts.is_in(PARTS))):
            raise InputError(f"Column {name!r} holds {strays[0]!r}; a part is train, validation or test.")
    if len(blank := (scores.is_nan() & (parts != "train")).arg_true()):
        raise InputError(f"Row {blank[0] + 1:,} has no score. Only training rows may go without.")
    if not (parts == "test").any():
        raise InputError("No row is in the test part.")
    decisions = [name for name in _named(table.columns, _PREDICTED_KEYS) if name not in (candidates[0], *ignored)]
    predicted = [as_text(table[name]).rename("predicted") for name in decisions[:1]]
    return pl.DataFrame([scores, parts.rename("part"), *predicted])
