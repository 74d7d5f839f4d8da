"""Columns that give the label away, and so are never features."""

import re
from collections import defaultdict

import numpy as np
import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.common.names import key
from baserate.datasets.readers.labels import BENIGN_KEYS, BLANKS, LABEL_KEYS, Labels, as_text

_FEW_CODES = 64
_FEWEST_ROWS = 10  # on each side, for a pattern not to be chance
_ABOUT_ATTACKS = re.compile("family|avclass|attack|malware|threat|label")
_PREFIX = re.compile(r"(.+)[_.=: -][^_.=: -]+")


def restates_label(column: pl.Series, labels: Labels) -> bool:
    return _recodes_classes(column, labels) or _only_attacks_fill(column, labels)


def _recodes_classes(column: pl.Series, labels: Labels) -> bool:
    """A recoding of the classes, or finer names or codes for them, that sets the benign rows apart."""
    if column.head(5_000).n_unique() > limits.MAX_CLASSES:
        return False
    pairs = pl.DataFrame({"value": column, "label": labels.codes}).unique()
    values, classes = pairs["value"].n_unique(), pairs["label"].n_unique()
    if classes < 2 or 3 * len(pairs) > len(column):
        return False
    one_value_a_class = len(pairs) == classes
    if not labels.benign:
        return one_value_a_class and values == classes
    benign, attack = (pairs.filter((pl.col("label") > 0) == side)["value"].unique() for side in (False, True))
    apart = len(benign) > 0 and len(benign) + len(attack) == values
    is_few = values <= _FEW_CODES and 10 * values <= len(column)
    if column.dtype == pl.String:
        return apart and (len(benign) == 1 or is_few)
    return apart and len(benign) == 1 and (one_value_a_class or (is_few and column.dtype.is_integer()))


def _only_attacks_fill(column: pl.Series, labels: Labels) -> bool:
    """Benign rows all have one word or none, and attacks have something else, such as a family or a sample's name."""
    is_named_so = bool(_ABOUT_ATTACKS.search(key(column.name)))
    if not labels.benign or not (column.dtype == pl.String or is_named_so):
        return False
    benign, attacks = (column.filter(side) for side in (labels.codes == 0, labels.codes > 0))
    if min(len(benign), len(attacks)) < _FEWEST_ROWS or benign.head(1_000).n_unique() > len(BLANKS):
        return False
    words = as_text(benign.unique()).str.to_lowercase().fill_null("").replace(BLANKS, "").unique()
    if len(words) > 1:
        return False
    filled = (as_text(attacks).str.to_lowercase().fill_null("").replace(BLANKS, "") != words[0]).sum() / len(attacks)
    means_none = words[0] == "" or key(words[0]) in BENIGN_KEYS or (is_named_so and words[0] in ("0", "-1"))
    return filled == 1 or (means_none and filled > (0 if is_named_so and column.dtype == pl.String else 0.5))


def one_hot_classes(table: pl.DataFrame, labels: Labels) -> list[str]:
    """Columns of 0 and 1 that between them spell out the class."""
    flags = [column.name for column in table if _is_flag(column)]
    class_keys = {key(name) for name in labels.classes}
    sets: dict[str, list[str]] = defaultdict(list)
    for name in flags:
        if match := _PREFIX.fullmatch(name):
            sets[key(match[1])].append(name)
    found = [name for prefix, names in sets.items() if prefix in LABEL_KEYS and len(names) > 1 for name in names]
    # A class's column is 1 on one side only.
    sides = np.minimum(labels.codes, 1) if labels.benign else labels.codes
    pure = [name for name in flags if np.ptp(sides[table[name].to_numpy() == 1]) == 0]
    named = [name for name in pure if key(name).removeprefix("is") in class_keys]
    for names in (*(names for names in sets.values() if set(names) <= set(pure)), named, pure):
        if len(names) > 1 and _fill_a_side(table[names], sides):
            found += names
    return found


def _is_flag(column: pl.Series) -> bool:
    if column.dtype == pl.String or not column.dtype.is_numeric():
        return False
    values = column.to_numpy()
    return all(((part == 0) | (part == 1)).all() for part in (values[:100], values)) and 0 < values.sum() < len(values)


def _fill_a_side(flags: pl.DataFrame, sides: np.ndarray) -> bool:
    """No row has two of them, and every row of some side has one."""
    ones = flags.sum_horizontal().to_numpy()
    missing = np.bincount(sides, ones == 0)[np.bincount(sides) >= _FEWEST_ROWS]
    return bool(ones.max() == 1 and (missing == 0).any())
