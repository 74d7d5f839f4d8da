"""Which column of a table is its label. Of two that agree, the finer names the classes."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.common.names import key, keys
from baserate.datasets.errors import AmbiguousInputError, InputError
from baserate.datasets.readers.labels import BLANKS, LABEL_KEYS, Labels, as_text, label_candidates, read_labels
from baserate.datasets.readers.tables.layouts import Layout
from baserate.datasets.source import NO_BENIGN, Source

_FINER_KEYS = keys("category, type, family")  # beside a plain label, these may hold its finer classes
_FEW_CLASSES = 64
_BARE = ("0", "1", "-1", "+1", "true", "false", "yes", "no")  # they make poor names beside words


def choose_label(table: pl.DataFrame, name: str, usual: str | None, layout: Layout) -> str:
    """`usual` is where the format keeps its label, such as the last column."""
    candidates = label_candidates(table.columns)
    # In a file of scores, a column `attack` may hold that class's probability.
    candidates = [each for each in candidates if not holds_fractions(table[each])] or candidates
    if candidates and key(candidates[0]) in LABEL_KEYS:
        return _finest(table, candidates, name)
    if len(candidates) == 1 and key(candidates[0]) in ("category", "family"):
        return candidates[0]
    if usual:
        return usual
    if candidates and layout.can_hold_labels:
        raise AmbiguousInputError(f"Which column of {name} holds the classes?", "label", candidates)
    few = [column for column in table if 2 <= column.head(50_000).n_unique() <= 50] if layout.can_hold_labels else []
    texts = [column.name for column in few if column.dtype == pl.String]
    candidates = texts + [column.name for column in reversed(few) if column.dtype != pl.String]
    if not candidates:
        raise InputError(
            f"{name} has no label column. Give its labels, one a line, with --labels FILE; "
            "or if it has such a column after all, name it with --label."
        )
    raise AmbiguousInputError(f"{name} has no column called Label. Which one holds the classes?", "label", candidates)


def holds_fractions(column: pl.Series) -> bool:
    return bool((column.head(1_000).cast(pl.Float64, strict=False).fill_nan(None) % 1 > 0).any())


def _spellings(column: pl.Series) -> pl.Series:
    """In lower case, with null for every kind of blank."""
    cells = column.unique()
    return column.replace_strict(cells, as_text(cells).str.to_lowercase().replace(BLANKS, None), return_dtype=pl.String)


def _coarsest(table: pl.DataFrame, names: list[str]) -> str:
    """Of the labels with the fewest blanks."""
    spellings = {name: _spellings(table[name]) for name in names}
    return min(names, key=lambda name: (spellings[name].null_count(), spellings[name].n_unique()))


def _pairs(table: pl.DataFrame, fine: str, coarse: str) -> pl.DataFrame | None:
    """The distinct pairs of values, if each value of `fine` goes with one value of `coarse`."""
    pairs = pl.DataFrame({"fine": _spellings(table[fine]), "coarse": _spellings(table[coarse])}).unique()
    pairs = pairs.drop_nulls("coarse")
    return None if pairs["fine"].drop_nulls().is_duplicated().any() else pairs


def _blank_for_one_class(table: pl.DataFrame, other: str, coarse: str) -> bool:
    """Then both agree on what is benign, and only sort the attacks in two ways: by role and by type, say."""
    classes, is_blank = _spellings(table[coarse]), _spellings(table[other]).is_null()
    blank_classes = classes.filter(is_blank).unique()
    return len(blank_classes) == 1 and not classes.filter(~is_blank).is_in(blank_classes.implode()).any()


def _finest(table: pl.DataFrame, labels: list[str], name: str) -> str:
    maybe_finer = [each for each in table.columns if key(each) in _FINER_KEYS and table[each].dtype == pl.String]
    if len(labels) == 1 and not maybe_finer:
        return labels[0]
    coarse, ranks = _coarsest(table, labels), {}
    for fine in (*labels, *maybe_finer):
        pairs = _pairs(table, fine, coarse)
        if pairs is None and fine in labels and not _blank_for_one_class(table, fine, coarse):
            raise AmbiguousInputError(f"Which column of {name} holds the classes?", "label", labels)
        if pairs is None or (fine != coarse and len(pairs) > (limits.MAX_CLASSES if fine in labels else _FEW_CLASSES)):
            continue
        blanks = pairs["fine"].null_count()
        has_one_benign_name = pairs["coarse"].is_unique().any()
        if fine in labels or (blanks <= 1 and has_one_benign_name and 3 * len(pairs) <= len(table)):
            # More classes win; then no blanks; then names over numbers that say the same.
            has_names = pairs["fine"].cast(pl.Float64, strict=False).null_count() > blanks
            ranks[fine] = len(pairs), not blanks, has_names, fine in labels
    return max(ranks, key=ranks.__getitem__)


def read_label_column(table: pl.DataFrame, name: str, source: Source, layout: Layout) -> Labels:
    """A coarser label fills the blanks of this one, and says which of its classes are benign."""
    others = [each for each in table.columns if each != name and key(each) in LABEL_KEYS]
    others = [each for each in others if not holds_fractions(table[each])]
    coarse = _coarsest(table, [name, *others]) if others else name
    if coarse == name or _pairs(table, name, coarse) is None:
        return read_labels(table[name], source, layout.class_name, layout.benign)

    sides, names_benign = _read_coarse(table[coarse], source, layout)
    cells, is_benign = as_text(table[name]), pl.Series(sides.codes == 0) & bool(sides.benign)
    is_blank = _spellings(table[name]).is_null()
    fillers = list(sides.classes)
    if sides.benign and all(each.lower() in _BARE for each in fillers):
        fillers = [layout.benign or "benign", *["attack"] * (len(fillers) - 1)]
    if len(own := cells.filter(is_benign & ~is_blank)):
        fillers[0] = own.mode().sort()[0]
    filler = pl.Series([*fillers, None]).gather(np.where(sides.codes < 0, len(fillers), sides.codes))
    cells = filler.zip_with(is_blank | pl.Series(sides.codes < 0), cells).rename(name)
    if sides.benign and not names_benign and is_benign.any():
        source = replace(source, benign=tuple(cells.filter(is_benign).unique().sort()))
    labels = read_labels(cells, source, layout.class_name, layout.benign, also_matched=sides.spellings)
    filled = {"label": f"{name}, and {coarse} where it is blank"} if is_blank.any() else {}
    return replace(labels, decisions=sides.decisions | labels.decisions | filled)


def _read_coarse(column: pl.Series, source: Source, layout: Layout) -> tuple[Labels, bool]:
    """Its labels, and whether --benign names classes of the finer label instead of its own."""

    def read(benign: str | tuple[str, ...] | None) -> Labels:
        chosen = replace(source, benign=benign)
        return read_labels(column, chosen, layout.class_name, None, also_matched=source.unlabelled_patterns)

    for benign in dict.fromkeys([source.benign, None]):
        with suppress(InputError):
            return read(benign), benign != source.benign
    return read(NO_BENIGN), True
