"""Reading which rows a tool flags, and checking that higher scores mean attack."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from baserate.datasets.errors import InputError, join_names
from baserate.datasets.readers.labels import Labels, as_text

REVERSED_AUC = 0.4
_BENIGN = ("benign", "normal", "false", "no")
_ATTACK = ("attack", "anomaly", "malicious", "true", "yes")


class ReversedScoresError(InputError):
    """Attacks score clearly lower than benign rows. Setting `Source.lower_is_attack` resolves it."""


@dataclass(frozen=True)
class Scores:
    values: np.ndarray  # higher when an attack is more likely
    origin: str  # how the values were obtained, for the user
    flagged: np.ndarray | None = None
    rule: str = ""  # how `flagged` was obtained, for the user
    has_prediction_column: bool = False  # `flagged` comes from a column of the file, not from `values`
    is_approximate: bool = False
    is_probability: bool = False  # of an attack


def read_predictions(column: pl.Series, labels: Labels, scores: np.ndarray, is_scored: np.ndarray) -> np.ndarray:
    """Return which rows the tool flags, from a column of 0 and 1, class names, or words such as 'attack'."""
    decisions = as_text(column).str.to_lowercase().fill_null("")
    predicted, benign = set(decisions.filter(is_scored).unique()), str(labels.benign).lower()
    if predicted == {"0", "1"} and benign == "1":
        # 1 may mean "flagged" or the benign class, so take the value with the higher median score as the alarm.
        ones = (decisions == "1").to_numpy()
        return ones == (np.median(scores[is_scored & ones]) > np.median(scores[is_scored & ~ones]))
    classes = {variant for name in labels.classes for variant in (name.lower(), f"'{name.lower()}")}
    for benign_words, others in (
        ({"0"}, {"1"}),
        ({benign, f"'{benign}"}, classes),
        ({benign, *_BENIGN}, {*classes, *_ATTACK}),
    ):
        if predicted <= benign_words | others:
            return (~decisions.is_in(list(benign_words))).to_numpy()
    raise InputError(
        f"The predictions hold {join_names(map(repr, sorted(predicted)), 4)}, not 0 and 1 or the names of classes. "
        "Fix them, or ignore the column with --column COL=metadata."
    )


def rank_auc(scores: np.ndarray, is_positive: np.ndarray) -> tuple[float, float]:
    """Return ROC-AUC (the Mann-Whitney statistic) and its standard error under chance; (0.5, inf) for one class."""
    positives = int(np.count_nonzero(is_positive))
    pairs = positives * (len(scores) - positives)
    if not pairs:
        return 0.5, np.inf
    ranks = pl.Series(scores).rank().to_numpy()
    auc = (ranks[is_positive].sum() - positives * (positives + 1) / 2) / pairs
    return float(auc), float(np.sqrt((len(scores) + 1) / 12 / pairs))


def check_direction(scores: Scores, is_attack: np.ndarray, is_scored: np.ndarray, lower_is_attack: bool | None) -> None:
    """Raise ReversedScores if attacks score significantly lower than benign rows, unless the direction is confirmed."""
    if lower_is_attack is False:
        return
    values = scores.values[is_scored]
    # If the tool flags its highest scores, the direction is right, however poor the detector is.
    if (
        scores.has_prediction_column
        and scores.flagged is not None
        and rank_auc(values, scores.flagged[is_scored])[0] > 0.5
    ):
        return
    auc, standard_error = rank_auc(values, is_attack[is_scored])
    if auc < REVERSED_AUC and auc + 3 * standard_error < 0.5:
        advice = (
            "Leave out --lower-is-attack."
            if lower_is_attack
            else "If a lower score means an attack, pass --lower-is-attack; if not, --higher-is-attack."
        )
        raise ReversedScoresError(f"The scores look reversed: their ROC-AUC is {auc:.3f}, and chance is 0.5. {advice}")
