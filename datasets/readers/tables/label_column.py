"""Choosing and reading a table's label column.

A table may have a coarse label (benign or attack) and a fine one (the attack's name). If they are consistent,
the fine one names the classes.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.common.names import key, keys
from baserate.datasets.errors import AmbiguousInputError, InputError
from baserate.datasets.readers.labels import (
    BLANKS,
    LABEL_KEYS,
    Labels,
    NoLabelsError,
    as_text,
    label_candidates,
    read_labels,
)
from baserate.datasets.readers.tables.layouts import Layout
from baserate.datasets.source import NO_BENIGN, Source

_FINER_KEYS = keys("category, type, family")  # beside a label column, these may hold finer classes
_FEW_CLASSES = 64
_BINARY_VALUES = ("0", "1", "-1", "+1", "true", "false", "yes", "no")  # poor class names beside descriptive ones


def choose_label(table: pl.DataFrame, name: str, default: str | None, layout: Layout) -> str:
    """Return the label column, or ask the user which it is.

    `name` describes the file in messages. `default` is the format's usual label column, such as the last.
    """
    candidates = label_candidates(table.columns)
    # In a file of scores, a column `attack` may hold that class's probability.
    candidates = [each for each in candidates if not holds_fractions(table[each])] or candidates
    if candidates and key(candidates[0]) in LABEL_KEYS:
        return _finest(table, candidates, name)
    if len(candidates) == 1 and key(candidates[0]) in ("category", "family"):
        return candidates[0]
    if default:
        return default
    if candidates and layout.usually_labelled:
        raise AmbiguousInputError(f"Which column of {name} holds the classes?", "label", candidates)
    low_cardinality = []
    if layout.usually_labelled:
        low_cardinality = [column for column in table if 2 <= column.head(50_000).n_unique() <= 50]
    texts = [column.name for column in low_cardinality if column.dtype == pl.String]
    candidates = texts + [column.name for column in reversed(low_cardinality) if column.dtype != pl.String]
    if not candidates:
        raise NoLabelsError(f"{name} has no label column, unless you name one with --label.")
    question = f"{name} has no column called Label. Which one holds the classes? (If none, see --attacks and predict.)"
    raise AmbiguousInputError(question, "label", candidates)


def holds_fractions(column: pl.Series) -> bool:
    return bool((column.head(1_000).cast(pl.Float64, strict=False).fill_nan(None) % 1 > 0).any())


def _normalised(column: pl.Series) -> pl.Series:
    """Return the values in lower case, with null for every kind of blank."""
    cells = column.unique()
    return column.replace_strict(cells, as_text(cells).str.to_lowercase().replace(BLANKS, None), return_dtype=pl.String)


def _coarsest(table: pl.DataFrame, names: list[str]) -> str:
    """Return the label column with the fewest blanks, and among those the one with the fewest classes."""
    values = {name: _normalised(table[name]) for name in names}
    return min(names, key=lambda name: (values[name].null_count(), values[name].n_unique()))


def _consistent_pairs(table: pl.DataFrame, fine: str, coarse: str) -> pl.DataFrame | None:
    """Return the distinct (fine, coarse) pairs of values, or None if a fine value occurs with several coarse ones."""
    pairs = pl.DataFrame({"fine": _normalised(table[fine]), "coarse": _normalised(table[coarse])}).unique()
    pairs = pairs.drop_nulls("coarse")
    return None if pairs["fine"].drop_nulls().is_duplicated().any() else pairs


def _blank_for_one_class(table: pl.DataFrame, other: str, coarse: str) -> bool:
    """Return whether `other` is blank for exactly the rows of one class of `coarse`.

    If so, the two agree on what is benign and only group the attacks differently, for example by role and by type.
    """
    classes, is_blank = _normalised(table[coarse]), _normalised(table[other]).is_null()
    blank_classes = classes.filter(is_blank).unique()
    return len(blank_classes) == 1 and not classes.filter(~is_blank).is_in(blank_classes.implode()).any()


def _finest(table: pl.DataFrame, labels: list[str], name: str) -> str:
    """Return the column with the most classes that is consistent with the coarsest label. Ask if labels conflict."""
    maybe_finer = [each for each in table.columns if key(each) in _FINER_KEYS and table[each].dtype == pl.String]
    if len(labels) == 1 and not maybe_finer:
        return labels[0]
    coarse, ranks = _coarsest(table, labels), {}
    for fine in (*labels, *maybe_finer):
        pairs = _consistent_pairs(table, fine, coarse)
        if pairs is None and fine in labels and not _blank_for_one_class(table, fine, coarse):
            raise AmbiguousInputError(f"Which column of {name} holds the classes?", "label", labels)
        max_classes = limits.MAX_CLASSES if fine in labels else _FEW_CLASSES
        if pairs is None or (fine != coarse and len(pairs) > max_classes):
            continue
        blanks = pairs["fine"].null_count()
        has_one_benign_name = pairs["coarse"].is_unique().any()
        if fine in labels or (blanks <= 1 and has_one_benign_name and 3 * len(pairs) <= len(table)):
            # Prefer more classes, then no blanks, then names over equivalent numbers, then a label-like column name.
            has_names = pairs["fine"].cast(pl.Float64, strict=False).null_count() > blanks
            ranks[fine] = len(pairs), not blanks, has_names, fine in labels
    return max(ranks, key=ranks.__getitem__)


def read_label_column(table: pl.DataFrame, name: str, source: Source, layout: Layout) -> Labels:
    """Encode the label column. A coarser label column, if there is one, fills its blanks and says what is benign."""
    others = [each for each in table.columns if each != name and key(each) in LABEL_KEYS]
    others = [each for each in others if not holds_fractions(table[each])]
    coarse = _coarsest(table, [name, *others]) if others else name
    if coarse == name or _consistent_pairs(table, name, coarse) is None:
        return read_labels(table[name], source, layout.class_name, layout.benign)

    coarse_labels, fine_decides_benign = _read_coarse(table[coarse], source, layout)
    cells, is_benign = as_text(table[name]), pl.Series(coarse_labels.codes == 0) & bool(coarse_labels.benign)
    is_blank = _normalised(table[name]).is_null()
    fillers = list(coarse_labels.classes)
    if coarse_labels.benign and all(each.lower() in _BINARY_VALUES for each in fillers):
        fillers = [layout.benign or "benign", *["attack"] * (len(fillers) - 1)]
    fine_benign_names = cells.filter(is_benign & ~is_blank)
    if len(fine_benign_names):
        fillers[0] = fine_benign_names.mode().sort()[0]
    filler = pl.Series([*fillers, None]).gather(np.where(coarse_labels.codes < 0, len(fillers), coarse_labels.codes))
    cells = filler.zip_with(is_blank | pl.Series(coarse_labels.codes < 0), cells).rename(name)
    if coarse_labels.benign and not fine_decides_benign and is_benign.any():
        source = replace(source, benign=tuple(cells.filter(is_benign).unique().sort()))
    labels = read_labels(cells, source, layout.class_name, layout.benign, also_matched=coarse_labels.raw_counts)
    filled = {"label": f"{name}, and {coarse} where it is blank"} if is_blank.any() else {}
    return replace(labels, decisions=coarse_labels.decisions | labels.decisions | filled)


def _read_coarse(column: pl.Series, source: Source, layout: Layout) -> tuple[Labels, bool]:
    """Encode the coarse label. Also return whether it is left to the fine label to resolve the benign class.

    That is so if --benign names no coarse class, or if no coarse class is recognisably benign.
    """

    def read(benign: str | tuple[str, ...] | None) -> Labels:
        chosen = replace(source, benign=benign)
        return read_labels(column, chosen, layout.class_name, None, also_matched=source.unlabelled_patterns)

    for benign in dict.fromkeys([source.benign, None]):
        with suppress(InputError):
            return read(benign), benign != source.benign
    return read(NO_BENIGN), True
