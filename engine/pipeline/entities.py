"""Finding the column that names each row's entity: a user, a host, a device, a session, an app or an author."""

import re
from functools import lru_cache

import numpy as np
import polars as pl

from baserate.datasets.common.names import key
from baserate.datasets.dataset import Dataset
from baserate.datasets.readers.tables.roles import is_named_as_source_address

_MIN_ENTITIES = 10  # needed among the benign rows, and again among the attacks
_ENTITY = re.compile(
    "(src|source|client)?(user|usr|account|customer|employee|subject|participant|host|machine|computer|device|session"
    "|app|package|pkg|author|client|agent|endpoint|email|mac|imei|uid)(id|uid|uuid|guid|no|number|name|hash|email|mac)?"
)
_MIN_ENTITIES_PER_CLASS = 3  # without a benign class; one for each part


def entity_ids(column: pl.Series) -> np.ndarray:
    """Return each row's entity, numbered from 0. A row without one gets a number of its own."""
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
    """Return the column that names enough entities to split by, or None.

    If one column is nested in another, as sessions are in users, the outer one wins, since it keeps both whole.
    Otherwise the one that says most about the label wins.
    """
    classes = np.minimum(dataset.labels, 1) if dataset.benign else dataset.labels
    ids, agreement = {}, {}
    for name in dataset.columns("identifier", "feature", "metadata"):
        column = dataset.table[name]
        if not (_ENTITY.fullmatch(key(name)) or is_named_as_source_address(name)):
            continue
        if column.dtype.is_float() and (column.fill_nan(None) % 1 > 0).any():  # a measurement, such as CPU time `user`
            continue
        ids[name] = entity_ids(column)
        counts = pl.DataFrame({"entity": ids[name], "class": classes}).group_by("entity", "class").len()
        if _has_enough(counts, _MIN_ENTITIES if dataset.benign else _MIN_ENTITIES_PER_CLASS):
            agreement[name] = _agreement(counts)
    outer = [name for name in agreement if not any(_lies_within(ids[name], ids[other]) for other in agreement)]
    return max(outer, key=agreement.__getitem__, default=None)


def _lies_within(inner: np.ndarray, outer: np.ndarray) -> bool:
    outer_of = np.zeros(inner.max() + 1, outer.dtype)
    outer_of[inner] = outer
    return bool(outer.max() < inner.max() and np.array_equal(outer_of[inner], outer))


def _has_enough(counts: pl.DataFrame, min_per_class: int) -> bool:
    """Whether each class has enough entities and none holds most of its rows, and some entity has several rows."""
    rows = pl.col("len")
    classes = counts.group_by("class").agg(enough=(pl.len() >= min_per_class) & (2 * rows.max() <= rows.sum()))
    return bool(classes["enough"].all() and _MIN_ENTITIES <= counts["entity"].n_unique() < counts["len"].sum())


def _agreement(counts: pl.DataFrame) -> float:
    """Return the probability that two rows of one entity have the same class."""
    by_class = counts["len"].to_numpy().astype(np.float64)
    by_entity = np.bincount(counts["entity"].to_numpy(), by_class)
    return float(by_class @ (by_class - 1) / (by_entity @ (by_entity - 1)))
