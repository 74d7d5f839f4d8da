"""Detecting columns that reveal the label, so that they are never used as features."""

import re
from collections import defaultdict
from itertools import compress

import numpy as np
import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.common.names import key
from baserate.datasets.common.threads import map_columns
from baserate.datasets.readers.labels import BENIGN_KEYS, BLANKS, LABEL_KEYS, Labels, as_text

_FEW_CODES = 64
_SAMPLE_ROWS = 200
_MIN_ROWS = 10  # of benign and of attack rows, for a pattern not to be chance
_ATTACK_WORDS = re.compile("family|avclass|attack|malware|threat|label")
_PREFIX = re.compile(r"(.+)[_.=: -][^_.=: -]+")


def restates_label(column: pl.Series, labels: Labels) -> bool:
    """Return whether the column is the label in another form."""
    return _recodes_classes(column, labels) or _is_filled_only_for_attacks(column, labels)


def _recodes_classes(column: pl.Series, labels: Labels) -> bool:
    """Return whether the column recodes or subdivides the classes, with no value shared by benign and attack rows."""
    if _sample_rules_out_recoding(column, labels) or column.head(5_000).n_unique() > limits.MAX_CLASSES:
        return False
    pairs = pl.DataFrame({"value": column, "label": labels.codes}).unique()
    values, classes = pairs["value"].n_unique(), pairs["label"].n_unique()
    if classes < 2 or 3 * len(pairs) > len(column):
        return False
    one_value_per_class = len(pairs) == classes
    if not labels.benign:
        return one_value_per_class and values == classes
    benign, attack = (pairs.filter((pl.col("label") > 0) == is_attack)["value"].unique() for is_attack in (False, True))
    is_disjoint = len(benign) > 0 and len(benign) + len(attack) == values
    is_few = values <= _FEW_CODES and 10 * values <= len(column)
    if column.dtype == pl.String:
        return is_disjoint and (len(benign) == 1 or is_few)
    return is_disjoint and len(benign) == 1 and (one_value_per_class or (is_few and column.dtype.is_integer()))


def _sample_rules_out_recoding(column: pl.Series, labels: Labels) -> bool:
    """A few rows settle it for most columns, which matters in a table with a thousand of them."""
    step = 1 + len(column) // _SAMPLE_ROWS
    cells = column.to_numpy()[::step] if column.dtype.is_numeric() else column.gather_every(step).to_numpy()
    values, codes = cells.tolist(), labels.codes[::step].tolist()
    pairs = {(value, code) for value, code in zip(values, codes, strict=True) if value == value}  # not NaN
    if not labels.benign:
        return len(pairs) > len(set(codes))
    benign = {value for value, code in pairs if code == 0}
    if column.dtype != pl.String and len(benign) > 1:
        return True
    return bool(benign & {value for value, code in pairs if code > 0})


def _is_filled_only_for_attacks(column: pl.Series, labels: Labels) -> bool:
    """Return whether benign rows share one value or are blank, while attacks have others, such as a family name."""
    has_attack_name = bool(_ATTACK_WORDS.search(key(column.name)))
    if not labels.benign or not (column.dtype == pl.String or has_attack_name):
        return False
    if column.gather(np.flatnonzero(labels.codes == 0)[:1_000]).n_unique() > len(BLANKS):
        return False
    benign, attacks = (column.filter(mask) for mask in (labels.codes == 0, labels.codes > 0))
    if min(len(benign), len(attacks)) < _MIN_ROWS:
        return False
    benign_words = as_text(benign.unique()).str.to_lowercase().fill_null("").replace(BLANKS, "").unique()
    if len(benign_words) > 1:
        return False
    attack_words = as_text(attacks).str.to_lowercase().fill_null("").replace(BLANKS, "")
    fraction_filled = (attack_words != benign_words[0]).sum() / len(attacks)
    means_none = (
        benign_words[0] == ""
        or key(benign_words[0]) in BENIGN_KEYS
        or (has_attack_name and benign_words[0] in ("0", "-1"))
    )
    min_filled = 0 if has_attack_name and column.dtype == pl.String else 0.5
    return fraction_filled == 1 or (means_none and fraction_filled > min_filled)


def one_hot_classes(table: pl.DataFrame, labels: Labels) -> list[str]:
    """Return the 0/1 columns that together are a one-hot encoding of the class."""
    flags = list(compress(table.columns, map_columns(_is_flag, table)))
    class_keys = {key(name) for name in labels.classes}
    by_prefix: dict[str, list[str]] = defaultdict(list)
    for name in flags:
        if match := _PREFIX.fullmatch(name):
            by_prefix[key(match[1])].append(name)
    found = [name for prefix, names in by_prefix.items() if prefix in LABEL_KEYS and len(names) > 1 for name in names]
    # A one-hot column is 1 only for benign rows or only for attacks (without a benign class, only for one class).
    groups = np.minimum(labels.codes, 1) if labels.benign else labels.codes

    def is_pure(flag: pl.Series) -> bool:
        return bool(np.ptp(groups[np.flatnonzero(flag.to_numpy() == 1)]) == 0)

    pure = list(compress(flags, map_columns(is_pure, map(table.get_column, flags))))
    named = [name for name in pure if key(name).removeprefix("is") in class_keys]
    for names in (*(names for names in by_prefix.values() if set(names) <= set(pure)), named, pure):
        if len(names) > 1 and _is_one_hot_for_a_group(table[names], groups):
            found += names
    return found


def _is_flag(column: pl.Series) -> bool:
    if not column.dtype.is_numeric() or column.max() != 1:
        return False
    values = column.to_numpy()
    return bool(values.min() == 0 and (column.dtype.is_integer() or ((values == 0) | (values == 1)).all()))


def _is_one_hot_for_a_group(flags: pl.DataFrame, groups: np.ndarray) -> bool:
    """Return whether no row has two of the flags set, and every row of some large enough group has one."""
    has_flag = np.zeros(len(flags), bool)
    for column in flags:
        is_set = column.to_numpy() == 1
        if (has_flag & is_set).any():
            return False
        has_flag |= is_set
    missing = np.bincount(groups, ~has_flag)[np.bincount(groups) >= _MIN_ROWS]
    return bool((missing == 0).any())
