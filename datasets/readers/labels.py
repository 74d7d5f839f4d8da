"""Which column is the label, what its classes are called, and which of them is benign."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
import polars as pl

from baserate.datasets import limits
from baserate.datasets.errors import Ambiguous, InputError, listing
from baserate.datasets.names import key, keys, pick
from baserate.datasets.source import NO_BENIGN

LABEL_KEYS = keys(
    "label, labels, class, classes, target, y, y_true, true label, truth, ground truth, attack, attack_cat,"
    "attack category, attack type, attack label, attack name, is_attack, malicious, is_malicious, anomaly,"
    "is_anomaly, binary label, label binary, class label, detailed-label, multiclass, outcome"
)
# These often name an ordinary feature, so they count only when nothing better is there.
_WEAK_LABEL_KEYS = keys("category, type, family, verdict, result, status")
_BENIGN_KEYS = keys("benign, normal, benign traffic, normal traffic, legit, legitimate, clean, goodware, good, ham")
_BENIGN_OF_A_PAIR = (
    ("0", "1"),
    ("false", "true"),
    ("no", "yes"),
    ("negative", "positive"),
    ("b", "s"),
    ("b", "m"),
)
_ATTACK_NAME = re.compile(r"^(d?dos|bot|web attack|infiltration|heartbleed|portscan)\b|patator$", re.IGNORECASE)
# How text starts that a spreadsheet would run. Exports put an apostrophe before it, and reading drops that.
FORMULA = r"[=+@\t\r]|-.*[^\d.]"
_WHOLE_NUMBER = r"^(-?\d+)([.,]0+)?([eE][+-]0+)?$"  # numpy.savetxt writes 1.000000000000000000e+00
_UNLABELLED = ("", "na", "n/a", "nan", "null", "?", "#n/a")


@dataclass(frozen=True)
class Labels:
    codes: np.ndarray  # -1 for a row without a label
    classes: tuple[str, ...]
    benign: str | None
    spellings: dict[str, int]  # rows by the label as the file has it


def label_candidates(columns: Iterable[str]) -> list[str]:
    names = list(columns)
    return [name for name in names if key(name) in LABEL_KEYS] or [
        name for name in names if key(name) in _WEAK_LABEL_KEYS
    ]


def choose_label(table: pl.DataFrame, name: str) -> str:
    candidates = label_candidates(table.columns)
    # In a file of scores, a column `attack` may hold that class's probability.
    candidates = [name for name in candidates if not _holds_fractions(table[name])] or candidates
    if len(candidates) == 1 and key(candidates[0]) in (*LABEL_KEYS, "category", "family"):
        return candidates[0]
    if len(candidates) > 1 and key(candidates[0]) in LABEL_KEYS:
        # attack_cat says all that a 0/1 label does, and more. Names beat numbers that say the same.
        cells = table.select(candidates)
        whole = [column for column in cells if not _has_gaps(column)]
        finest = max(whole or cells, key=lambda column: (column.n_unique(), column.dtype == pl.String))
        if whole and cells.n_unique() == max(column.n_unique() for column in cells):
            return finest.name
    if not candidates:
        few = [column for column in table if 2 <= column.head(50_000).n_unique() <= 50]
        texts = [column.name for column in few if column.dtype == pl.String]
        candidates = texts + [column.name for column in reversed(few) if column.dtype != pl.String]
        if not candidates:
            raise InputError(f"{name} has no label column. If it has one after all, name it with --label.")
        raise Ambiguous(f"{name} has no column called Label. Which one holds the classes?", "label", candidates)
    raise Ambiguous(f"Which column of {name} holds the classes?", "label", candidates)


def _holds_fractions(column: pl.Series) -> bool:
    return bool((column.head(1_000).cast(pl.Float64, strict=False).fill_nan(None) % 1 > 0).any())


def _has_gaps(labels: pl.Series) -> bool:
    return as_text(labels.unique()).fill_null("").str.to_lowercase().is_in(_UNLABELLED).any()


def as_text(column: pl.Series) -> pl.Series:
    """1.0 and '1' are the same label or category, and so are two encodings of one letter."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
    return column.cast(pl.String).str.normalize("NFC").str.strip_chars().str.replace(_WHOLE_NUMBER, "${1}")


def read_labels(
    column: pl.Series, benign: str | None, rename: Callable[[str], str], usual_benign: str | None
) -> Labels:
    counted = column.rename("cell").drop_nulls().value_counts(parallel=True)
    limits.refuse_past(
        limits.MAX_CLASSES,
        len(counted),
        f"Classes in column {column.name!r}",
        "Is it the label? See --label.",
    )
    counted = counted.sort(["count", "cell"], descending=[True, False])
    names: dict[str, str] = {}  # the commonest spelling names the class
    name_of_cell = []
    for text in as_text(counted["cell"]).fill_null(""):
        text = re.sub(f"^'(?={FORMULA})", "", " ".join(text.split()))
        labelled, name = text.casefold() not in _UNLABELLED, rename(text)
        name_of_cell.append(names.setdefault(normalize("NFKC", name).casefold(), name) if labelled else None)
    if not names:
        raise InputError(f"No row has a label: column {column.name!r} is empty.")
    found = sorted(names.values(), key=str.casefold)
    benign = _benign_class(list(names.values()), benign and rename(benign), usual_benign)
    classes = ([benign] if benign else []) + [name for name in found if name != benign]
    codes = [classes.index(name) if name else -1 for name in name_of_cell]
    coded = column.replace_strict(counted["cell"], codes, default=-1, return_dtype=pl.Int16)
    return Labels(coded.to_numpy(), tuple(classes), benign, dict(counted.rows()))


def _benign_class(classes: list[str], wanted: str | None, usual: str | None) -> str | None:
    if wanted == NO_BENIGN:
        return None
    if wanted:
        return wanted if wanted == usual else pick("class", wanted, classes)
    if usual in classes:
        return usual
    named = [name for name in classes if key(name) in _BENIGN_KEYS]
    if len(named) == 1:
        return named[0]
    folded = {name.casefold(): name for name in classes}
    for benign, attack in _BENIGN_OF_A_PAIR:
        if benign in folded and set(folded) <= {benign, attack}:
            return folded[benign]
    if usual and all(_ATTACK_NAME.search(name) for name in classes):
        return usual  # a file of attacks alone
    choices = [*classes, *filter(None, [usual]), NO_BENIGN]
    raise Ambiguous(f"Which class is benign: {listing(classes)}?", "benign", choices)
