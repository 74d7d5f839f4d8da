"""What each column is for: feature, identifier, time, or the label said again."""

import re

import numpy as np
import polars as pl

from baserate.datasets import limits
from baserate.datasets.dataset import Role
from baserate.datasets.names import key, keys
from baserate.datasets.readers.labels import LABEL_KEYS, Labels
from baserate.datasets.readers.layouts import LAYOUTS, Layout
from baserate.datasets.readers.numbers import holds_addresses
from baserate.datasets.readers.times import looks_like_dates

_TIME_KEYS = keys(
    "timestamp, ts, datetime, start time, stime, time start, first seen, date first seen, frame.time_epoch,"
    "flow start, flow start time, flow start milliseconds, flow start seconds, bidirectional_first_seen_ms"
)
_VAGUE_TIME_KEYS = keys("time, date, start, t")
_SENDER_KEYS = keys("source ip, src ip, ip src, id.orig_h, src addr, saddr, source address, ipv4_src_addr, client ip")
_END = "(s|d|src|dst|source|dest|destination|orig|resp|client|server|local|remote)"
_ADDRESS = "(ip|ipv[46]|addr|address|ipaddr|ipaddress|mac|eth|port)"
_IDENTIFIER = re.compile(
    "|".join(
        (
            "id|uid|uuid|row|no|index|idx|pkseqid|(flow|row|record|session|sample|event|host|user|seq)(id|no|number)",
            f"(tcp|udp|ip|ipv[46]|l4|eth)?{_END}{_ADDRESS}(dec|int|num|number)?|{_ADDRESS}{_END}?|id(orig|resp)[hp]|dsport",
            "sha256|sha1|md5|hash|filename|ltime|endtime|lastseen|flowend(time|milliseconds|seconds)?",
        )
    )
)
_SAVED_INDEX = re.compile(r"Unnamed: ?\d+(\.\d+)?|__index_level_\d+__|level_0|index", re.IGNORECASE)
_FEW_CODES = 64
_EPOCH_SECONDS = 6e8  # 1989: a number column called "time" is a duration below this


def is_saved_index(name: str) -> bool:
    return bool(_SAVED_INDEX.fullmatch(name))


def is_named_as_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(key(name))) or key(name) in _TIME_KEYS


def is_named_as_label(name: str) -> bool:
    return key(name) in LABEL_KEYS or any(name in layout.restating for layout in LAYOUTS)


def is_named_as_sender(name: str) -> bool:
    return key(name) in _SENDER_KEYS


def sender_column(table: pl.DataFrame) -> pl.Series | None:
    return next((column for column in table if is_named_as_sender(column.name)), None)


def time_candidates(table: pl.DataFrame) -> list[str]:
    """Columns that hold times, the likeliest first."""

    def holds_times(column: pl.Series) -> bool:
        if column.dtype == pl.String:
            return looks_like_dates(column)
        if column.dtype.is_numeric() and key(column.name) in _VAGUE_TIME_KEYS:
            return bool(np.median(column.head(1_000).to_numpy()) > _EPOCH_SECONDS)
        return column.dtype.is_temporal() or key(column.name) in _TIME_KEYS

    preferred = (*_TIME_KEYS, *_VAGUE_TIME_KEYS)
    found = [column.name for column in table if holds_times(column)]
    return sorted(found, key=lambda name: preferred.index(key(name)) if key(name) in preferred else 99)


def role_of(column: pl.Series, labels: Labels, layout: Layout) -> Role:
    name = column.name
    if name in layout.restating or key(name) in LABEL_KEYS:
        return "label"
    if is_saved_index(name):
        return "metadata"
    if is_named_as_identifier(name):
        return "identifier"
    if layout.column_name(name):
        return "feature"
    if _identifies_rows(column):
        return "identifier"
    return "label" if _restates(column, labels) else "feature"


def check_categories(column: pl.Series) -> None:
    way_out = f"Leave it out with --column '{column.name}=identifier'."
    limits.refuse_past(limits.MAX_CATEGORIES, column.n_unique(), f"Categories in {column.name!r}", way_out)


def _identifies_rows(column: pl.Series) -> bool:
    if column.dtype == pl.String:
        is_clock = column.head(100).str.contains(r"^\d{1,2}:\d{2}").mean() == 1
        return is_clock or holds_addresses(column) or column.n_unique() > max(20, len(column) // 2)
    low, high = float(column.min() or 0), float(column.max() or 0)  # type: ignore[arg-type]
    if low < high < 1.1 * low and any(1e9 < low / unit < 2.2e9 for unit in (1, 1e3, 1e6, 1e9)):
        return True  # times since 1970, by whatever name
    counts_rows = len(column) >= 20 and (column.head(20).cast(pl.Float64).diff() == 1).all()
    return counts_rows and (column.cast(pl.Float64).diff() == 1).all()


def _restates(column: pl.Series, labels: Labels) -> bool:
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
