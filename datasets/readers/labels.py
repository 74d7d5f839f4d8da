"""Encoding a label column: naming its classes, and finding the benign class and the unlabelled rows."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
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
# These often name an ordinary feature, so they are used only if no column matches LABEL_KEYS.
_WEAK_LABEL_KEYS = keys("category, type, family, verdict, result, status")
BENIGN_KEYS = keys("benign, normal, benign traffic, normal traffic, legit, legitimate, clean, goodware, good, ham")
_BINARY_CLASS_PAIRS = (  # (benign, attack)
    ("0", "1"),
    ("false", "true"),
    ("no", "yes"),
    ("negative", "positive"),
    ("b", "s"),
    ("b", "m"),
)
_ATTACK_NAME = re.compile(r"^(d?dos|bot|web attack|infiltration|heartbleed|portscan)\b|patator$", re.IGNORECASE)
# The start of text that a spreadsheet would run as a formula. Exports escape it with an apostrophe, which is
# removed on reading.
FORMULA_PREFIX = r"[=+@\t\r]|-.*[^\d.]"
_INTEGER = r"^(-?\d+)([.,]0+)?([eE][+-]0+)?$"  # numpy.savetxt writes 1.000000000000000000e+00
PLACEHOLDERS = (
    *("", "na", "n/a", "nan", "null", "?", "#n/a"),
    *("no label", "nolabel", "no_label", "needmanuallabel", "needlabel", "unlabelled", "unlabeled"),
)
BLANKS = (*PLACEHOLDERS, "-", "--", "---", "(empty)", "none")  # "no value" in a column that is filled only for attacks
_MAYBE_UNLABELLED = ("-1", "unknown")  # with two or more other classes, these may be a class or mean "no label"
_BENIGN_WORDS = ("benign", "normal", "legitimate")
_NEGATIONS = {"not", "non", "no", "ab", "un"}
NO_LABELS_NOTE = "none given, so every {} counts as benign; see {}"  # the kind of row, and the options that label it


class NoLabelsError(InputError):
    """A table has no labels at all."""

    has_times = False  # if so, a schedule of attacks can label it

    def __init__(self, problem: str) -> None:
        super().__init__(
            f"{problem} Label the rows by a schedule with --attacks FILE, or by a file with one label per line with "
            "--labels FILE. To score them without labels, use `baserate predict`."
        )


@dataclass(frozen=True)
class Labels:
    codes: np.ndarray  # -1 for a row without a label
    classes: tuple[str, ...]
    benign: str | None
    raw_counts: dict[str, int]  # the row count of each label as written in the file
    decisions: dict[str, str]


def label_candidates(columns: Iterable[str]) -> list[str]:
    """Return the columns whose names suggest a label."""
    names = list(columns)
    return [name for name in names if key(name) in LABEL_KEYS] or [
        name for name in names if key(name) in _WEAK_LABEL_KEYS
    ]


def as_text(column: pl.Series) -> pl.Series:
    """Convert to normalised text, so that 1.0 equals '1' and different Unicode forms of a letter are equal."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
    return column.cast(pl.String).str.normalize("NFC").str.strip_chars().str.replace(_INTEGER, "${1}")


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def has_benign_word(name: str, words: Collection[str] = _BENIGN_WORDS) -> bool:
    """Return whether the name is a benign name, or contains one of `words` and no negation such as 'non'."""
    found = _words(name)
    return key(name) in BENIGN_KEYS or (bool(found & set(words)) and not found & _NEGATIONS)


def read_labels(
    column: pl.Series,
    source: Source,
    rename: Callable[[str], str],
    default_benign: str | None,
    also_matched: Collection[str] = (),
) -> Labels:
    """Encode a label column as class codes, with the benign class first.

    `rename` maps a label to the layout's name for it, and `default_benign` is the layout's benign class.
    `also_matched` are the values of another label column, which --unlabelled may refer to instead.
    """
    counts = column.rename("cell").drop_nulls().value_counts(parallel=True)
    what = f"classes in column {column.name!r}"
    limits.check_limit(limits.MAX_CLASSES, len(counts), what, "If it is not the label column, name that with --label.")
    counts = counts.sort(["count", "cell"], descending=[True, False])
    names: dict[str, str] = {}  # the most common variant of a label names its class
    name_of_cell: list[str | None] = []
    texts = as_text(counts["cell"]).fill_null("").to_list()
    for text in texts:
        text = re.sub(f"^'(?={FORMULA_PREFIX})", "", " ".join(text.split()))
        name = rename(text)
        normalised = normalize("NFKC", name).casefold().replace(" ", "")  # SWaT has 'Attack' and 'A ttack'
        if text.casefold() in PLACEHOLDERS:
            name_of_cell.append(None)
        else:
            name_of_cell.append(names.setdefault(normalised, name))

    found = list(names.values())
    unlabelled = _unlabelled_classes(found, source, also_matched)
    found = [name for name in found if name not in unlabelled]
    if not found:
        words = join_names(filter(None, texts), 3)
        problem = f"holds only {words}" if words else "is empty"
        raise NoLabelsError(f"No row has a label: column {column.name!r} {problem}.")
    benign = _benign_classes(found, [rename(each) for each in source.benign_patterns], default_benign)
    if benign and NO_BENIGN not in source.unlabelled_patterns:
        # "Background" is traffic that nobody labelled, as in the CTU datasets.
        unlabelled += [name for name in found if "background" in _words(name) and name not in benign]
    attacks = sorted((name for name in found if name not in (*benign, *unlabelled)), key=str.casefold)
    classes = [_merged_name(benign, attacks)] if benign else []
    code_of = dict.fromkeys(benign, 0) | {name: code for code, name in enumerate(attacks, len(classes))}
    codes = [code_of.get(name or "", -1) for name in name_of_cell]

    decisions = {"benign": f"{join_names(benign, 4)}, as one class"} if len(benign) > 1 else {}
    left_out = [index for index, code in enumerate(codes) if code < 0 and texts[index]]
    if left_out:
        words = join_names((texts[index] for index in left_out), 3)
        decisions["unlabelled"] = f"{counts['count'][left_out].sum():,} rows of {words} are left out"
    coded = column.replace_strict(counts["cell"], codes, default=-1, return_dtype=pl.Int16)
    raw_counts = dict(zip(texts, counts["count"], strict=True))
    return Labels(coded.to_numpy(), (*classes, *attacks), classes[0] if classes else None, raw_counts, decisions)


def with_benign(source: Source, benign: str) -> Source:
    """Return the source with `benign` among its benign classes, for labels that we made ourselves."""
    return source if source.benign == NO_BENIGN else replace(source, benign=(benign, *source.benign_patterns))


def _merged_name(benign: list[str], attacks: list[str]) -> str:
    """Return the name of the class that all the benign classes are merged into."""
    if len(benign) == 1 or "benign" in map(str.casefold, attacks):
        return benign[0]
    return next((name for name in benign if key(name) in BENIGN_KEYS), "benign")


def _matching(pattern: str, classes: Collection[str]) -> list[str]:
    """Return the classes that a pattern matches: exactly, by * and ?, or ignoring case and punctuation."""
    if pattern in classes:
        return [pattern]
    if "*" in pattern or "?" in pattern:
        return [name for name in classes if fnmatchcase(name.casefold(), pattern.casefold())]
    if re.fullmatch(r"[+-]?\d+", pattern):  # `key` would drop the sign, and -1 is not 1
        return [name for name in classes if name.removeprefix("+") == pattern.removeprefix("+")]
    loose = [name for name in classes if key(name) == key(pattern)]
    return loose if len(loose) == 1 else []


def _unlabelled_classes(classes: list[str], source: Source, also_matched: Collection[str]) -> list[str]:
    """Return the classes that --unlabelled names. Without that option, ask about classes such as -1 and 'unknown'."""
    if not source.unlabelled_patterns and len(classes) > 2 and source.benign != NO_BENIGN:
        for name in classes:
            is_given_as_benign = any(_matching(pattern, [name]) for pattern in source.benign_patterns)
            if name.casefold() in _MAYBE_UNLABELLED and not is_given_as_benign:
                question = f"Does {name} mean that a row has no label? Answer {NO_BENIGN} if it is a class."
                raise AmbiguousInputError(question, "unlabelled", [name, NO_BENIGN])
    found = []
    for pattern in source.unlabelled_patterns:
        found += _matching(pattern, classes)
        # A common placeholder need not occur: EMBER's test file has no -1.
        is_placeholder = pattern.casefold() in (NO_BENIGN, *_MAYBE_UNLABELLED, *PLACEHOLDERS)
        if not (is_placeholder or _matching(pattern, classes) or _matching(pattern, also_matched)):
            raise unknown_name_error("class", pattern, classes)
    return found


def _benign_classes(classes: list[str], patterns: list[str], default: str | None) -> list[str]:
    """Return the benign classes: those that --benign names, or else those inferred from their names."""
    if NO_BENIGN in patterns:
        return []
    for pattern in patterns:
        if pattern != default and not _matching(pattern, classes):
            raise unknown_name_error("class", pattern, classes)
    if patterns:
        return list(dict.fromkeys(name for pattern in patterns for name in _matching(pattern, classes) or [pattern]))
    # If one class is clearly benign, "normal" in another class's name may describe an attack.
    has_clear_benign = default in classes or any(key(name) in BENIGN_KEYS for name in classes)
    words = ("benign",) if has_clear_benign else _BENIGN_WORDS
    if named := [name for name in classes if name == default or has_benign_word(name, words)]:
        return named
    folded = {name.casefold(): name for name in classes}
    for benign, attack in _BINARY_CLASS_PAIRS:
        if benign in folded and set(folded) <= {benign, attack}:
            return [folded[benign]]
    if default and all(_ATTACK_NAME.search(name) for name in classes):
        return [default]  # the file holds only attacks
    choices = [*classes, *filter(None, [default]), NO_BENIGN]
    raise AmbiguousInputError(f"Which class is benign: {join_names(classes)}?", "benign", choices)


def escape_formulas(texts: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run."""
    return texts.str.replace(f"^({FORMULA_PREFIX})", "'${1}")
