"""Columns that say whose row it is: a user, a host, a device, a session, an app or an author."""

import re
from functools import lru_cache

import numpy as np
import polars as pl

from baserate.datasets.common.names import key
from baserate.datasets.dataset import Dataset
from baserate.datasets.readers.tables.roles import is_named_as_source_address

FEWEST_ENTITIES = 10  # with benign rows, and with attacks
_ENTITY = re.compile(
    "(src|source|client)?(user|usr|account|customer|employee|subject|participant|host|machine|computer|device|session"
    "|app|package|pkg|author|client|agent|endpoint|email|mac|imei|uid)(id|uid|uuid|guid|no|number|name|hash|email|mac)?"
)
_FEWEST_A_CLASS = 3  # one for each part


def entity_ids(column: pl.Series) -> np.ndarray:
    """Each row's entity, numbered from 0. A row without one is an entity of its own."""
    if column.dtype == pl.String:
        column = column.str.strip_chars().str.to_lowercase().replace("", None)
    elif column.dtype.is_float():
        column = column.fill_nan(None)
    ids = column.rank("dense").fill_null(0).to_numpy().astype(np.int32) - 1
    is_missing = ids < 0
    ids[is_missing] = ids.max() + 1 + np.arange(np.count_nonzero(is_missing))
    return ids


@lru_cache(maxsize=4)
def entity_column(dataset: Dataset) -> str | None:
    """The column that names enough entities to split by. Of several, the one that says most about the label.

    A column within another, as sessions are within users, gives way: splitting by the other keeps both whole.
    """
    sides = np.minimum(dataset.labels, 1) if dataset.benign else dataset.labels
    ids, ranks = {}, {}
    for name in dataset.columns("identifier", "feature", "metadata"):
        column = dataset.table[name]
        if not (_ENTITY.fullmatch(key(name)) or is_named_as_source_address(name)):
            continue
        if column.dtype.is_float() and (column.fill_nan(None) % 1 > 0).any():  # a measurement, such as CPU time `user`
            continue
        ids[name] = entity_ids(column)
        counts = pl.DataFrame({"entity": ids[name], "side": sides}).group_by("entity", "side").len()
        if _has_enough(counts, FEWEST_ENTITIES if dataset.benign else _FEWEST_A_CLASS):
            ranks[name] = _agreement(counts)
    outer = [name for name in ranks if not any(_lies_within(ids[name], ids[other]) for other in ranks)]
    return max(outer, key=ranks.__getitem__, default=None)


def _lies_within(inner: np.ndarray, outer: np.ndarray) -> bool:
    outer_of = np.zeros(inner.max() + 1, outer.dtype)
    outer_of[inner] = outer
    return bool(outer.max() < inner.max() and np.array_equal(outer_of[inner], outer))


def _has_enough(counts: pl.DataFrame, fewest_a_side: int) -> bool:
    """Each side has enough entities, none with most of its rows; and some entity has several rows."""
    rows = pl.col("len")
    sides = counts.group_by("side").agg(enough=(pl.len() >= fewest_a_side) & (2 * rows.max() <= rows.sum()))
    return bool(sides["enough"].all() and FEWEST_ENTITIES <= counts["entity"].n_unique() < counts["len"].sum())


def _agreement(counts: pl.DataFrame) -> float:
    """The chance that two rows of one entity are on the same side."""
    by_side = counts["len"].to_numpy().astype(np.float64)
    by_entity = np.bincount(counts["entity"].to_numpy(), by_side)
    return float(by_side @ (by_side - 1) / (by_entity @ (by_entity - 1)))
