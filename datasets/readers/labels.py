"""What the classes of a label column are called, which are benign, and which mean no label at all."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from unicodedata import normalize

import numpy as np
import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.common.names import key, keys
from baserate.datasets.errors import AmbiguousInputError, InputError, join_names, unknown_name_error
from baserate.datasets.source import NO_BENIGN, Source

LABEL_KEYS = keys(
    "label, labels, class, classes, target, y, y_true, true label, truth, ground truth, attack, attack_cat,"
    "attack category, attack type, attack label, attack name, is_attack, malicious, is_malicious, anomaly,"
    "is_anomaly, binary label, label binary, class label, detailed-label, multiclass, outcome,"
    "normal/attack, att_flag, attack flag"
)
# These often name an ordinary feature, so they count only when nothing better is there.
_WEAK_LABEL_KEYS = keys("category, type, family, verdict, result, status")
BENIGN_KEYS = keys("benign, normal, benign traffic, normal traffic, legit, legitimate, clean, goodware, good, ham")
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
FORMULA_PREFIX = r"[=+@\t\r]|-.*[^\d.]"
_WHOLE_NUMBER = r"^(-?\d+)([.,]0+)?([eE][+-]0+)?$"  # numpy.savetxt writes 1.000000000000000000e+00
PLACEHOLDERS = (
    *("", "na", "n/a", "nan", "null", "?", "#n/a"),
    *("no label", "nolabel", "no_label", "needmanuallabel", "needlabel", "unlabelled", "unlabeled"),
)
BLANKS = (*PLACEHOLDERS, "-", "--", "---", "(empty)", "none")  # in a column that only attacks fill
_DOUBTFUL = ("-1", "unknown")  # beside two other classes, these may be a class or no label
_BENIGN_WORDS = ("benign", "normal", "legitimate")
_NEGATIONS = {"not", "non", "no", "ab", "un"}


@dataclass(frozen=True)
class Labels:
    codes: np.ndarray  # -1 for a row without a label
    classes: tuple[str, ...]
    benign: str | None
    spellings: dict[str, int]  # rows by the label as the file has it
    decisions: dict[str, str]


def label_candidates(columns: Iterable[str]) -> list[str]:
    names = list(columns)
    return [name for name in names if key(name) in LABEL_KEYS] or [
        name for name in names if key(name) in _WEAK_LABEL_KEYS
    ]


def as_text(column: pl.Series) -> pl.Series:
    """1.0 and '1' are the same label or category, and so are two encodings of one letter."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
    return column.cast(pl.String).str.normalize("NFC").str.strip_chars().str.replace(_WHOLE_NUMBER, "${1}")


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def has_benign_word(name: str, words: Collection[str] = _BENIGN_WORDS) -> bool:
    found = _words(name)
    return key(name) in BENIGN_KEYS or (bool(found & set(words)) and not found & _NEGATIONS)


def read_labels(
    column: pl.Series,
    source: Source,
    rename: Callable[[str], str],
    usual_benign: str | None,
    also_matched: Collection[str] = (),
) -> Labels:
    """`also_matched` are values of another label column, which --unlabelled may have meant instead."""
    counted = column.rename("cell").drop_nulls().value_counts(parallel=True)
    what = f"Classes in column {column.name!r}"
    limits.refuse_past(limits.MAX_CLASSES, len(counted), what, "Is it the label? See --label.")
    counted = counted.sort(["count", "cell"], descending=[True, False])
    names: dict[str, str] = {}  # the commonest spelling names the class
    name_of_cell = []
    for text in as_text(counted["cell"]).fill_null(""):
        text = re.sub(f"^'(?={FORMULA_PREFIX})", "", " ".join(text.split()))
        name = rename(text)
        spelling = normalize("NFKC", name).casefold().replace(" ", "")  # SWaT has 'Attack' and 'A ttack'
        name_of_cell.append(None if text.casefold() in PLACEHOLDERS else names.setdefault(spelling, name))

    found = list(names.values())
    unlabelled = _unlabelled_classes(found, source, also_matched)
    found = [name for name in found if name not in unlabelled]
    if not found:
        words = join_names(filter(None, as_text(counted["cell"])), 3)
        why = f"holds only {words}" if words else "is empty"
        raise InputError(
            f"No row has a label: column {column.name!r} {why}. Give the labels, one a line, with --labels."
        )
    benign = _benign_classes(found, [rename(each) for each in source.benign_patterns], usual_benign)
    if benign and NO_BENIGN not in source.unlabelled_patterns:  # traffic that nobody looked at, as in the CTU datasets
        unlabelled += [name for name in found if "background" in _words(name) and name not in benign]
    attacks = sorted((name for name in found if name not in (*benign, *unlabelled)), key=str.casefold)
    classes = [_merged_name(benign, attacks)] if benign else []
    code_of = dict.fromkeys(benign, 0) | {name: code for code, name in enumerate(attacks, len(classes))}
    codes = [code_of.get(name or "", -1) for name in name_of_cell]

    decisions = {"benign": f"{join_names(benign, 4)}, as one class"} if len(benign) > 1 else {}
    left_out = counted.filter(pl.Series(codes) < 0).filter(pl.col("cell").cast(pl.String).str.strip_chars() != "")
    if len(left_out):
        decisions["unlabelled"] = (
            f"{left_out['count'].sum():,} rows of {join_names(as_text(left_out['cell']), 3)} are left out"
        )
    coded = column.replace_strict(counted["cell"], codes, default=-1, return_dtype=pl.Int16)
    spellings = dict(zip(as_text(counted["cell"]).fill_null(""), counted["count"], strict=True))
    return Labels(coded.to_numpy(), (*classes, *attacks), classes[0] if classes else None, spellings, decisions)


def _merged_name(benign: list[str], attacks: list[str]) -> str:
    plain = [name for name in benign if key(name) in BENIGN_KEYS]
    return benign[0] if len(benign) == 1 or "benign" in map(str.casefold, attacks) else (*plain, "benign")[0]


def _matching(pattern: str, classes: Collection[str]) -> list[str]:
    """The class of that name however it is typed, or else all that match it with * and ?."""
    if pattern in classes:
        return [pattern]
    if "*" in pattern or "?" in pattern:
        return [name for name in classes if fnmatchcase(name.casefold(), pattern.casefold())]
    if re.fullmatch(r"[+-]?\d+", pattern):  # a sign matters
        return [name for name in classes if name.removeprefix("+") == pattern.removeprefix("+")]
    loose = [name for name in classes if key(name) == key(pattern)]
    return loose if len(loose) == 1 else []


def _unlabelled_classes(classes: list[str], source: Source, also_matched: Collection[str]) -> list[str]:
    if not source.unlabelled_patterns:
        for name in classes if len(classes) > 2 and source.benign != NO_BENIGN else ():
            if name.casefold() in _DOUBTFUL and not any(_matching(each, [name]) for each in source.benign_patterns):
                question = f"Does {name} mean that a row has no label? Answer {NO_BENIGN} if it is a class."
                raise AmbiguousInputError(question, "unlabelled", [name, NO_BENIGN])
    found = []
    for pattern in source.unlabelled_patterns:
        found += _matching(pattern, classes)
        # A usual placeholder may be absent, as EMBER's -1 is from its test file.
        may_be_absent = pattern.casefold() in (NO_BENIGN, *_DOUBTFUL, *PLACEHOLDERS) or _matching(pattern, also_matched)
        if not (_matching(pattern, classes) or may_be_absent):
            raise unknown_name_error("class", pattern, classes)
    return found


def _benign_classes(classes: list[str], patterns: list[str], usual: str | None) -> list[str]:
    if NO_BENIGN in patterns:
        return []
    for pattern in patterns:
        if pattern != usual and not _matching(pattern, classes):
            raise unknown_name_error("class", pattern, classes)
    if patterns:
        return list(dict.fromkeys(name for pattern in patterns for name in _matching(pattern, classes) or [pattern]))
    # Beside a class that is plainly benign, "normal" in another's name may describe an attack.
    has_plain = usual in classes or any(key(name) in BENIGN_KEYS for name in classes)
    words = ("benign",) if has_plain else _BENIGN_WORDS
    if named := [name for name in classes if name == usual or has_benign_word(name, words)]:
        return named
    folded = {name.casefold(): name for name in classes}
    for benign, attack in _BENIGN_OF_A_PAIR:
        if benign in folded and set(folded) <= {benign, attack}:
            return [folded[benign]]
    if usual and all(_ATTACK_NAME.search(name) for name in classes):
        return [usual]  # a file of attacks alone
    choices = [*classes, *filter(None, [usual]), NO_BENIGN]
    raise AmbiguousInputError(f"Which class is benign: {join_names(classes)}?", "benign", choices)
