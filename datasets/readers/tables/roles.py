"""What each column is for: feature, identifier, time, or the label said again."""

import re
from itertools import pairwise

import numpy as np
import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.common.names import key, keys
from baserate.datasets.dataset import Role
from baserate.datasets.errors import join_names
from baserate.datasets.readers.labels import LABEL_KEYS, Labels, as_text
from baserate.datasets.readers.tables.label_leaks import restates_label
from baserate.datasets.readers.tables.layouts import LAYOUTS, Layout
from baserate.datasets.readers.tables.numbers import holds_addresses
from baserate.datasets.readers.tables.times import EPOCH_SECONDS, looks_like_dates

_TIME_KEYS = keys(
    "timestamp, ts, datetime, start time, stime, time start, first seen, date first seen, frame.time_epoch,"
    "flow start, flow start time, flow start milliseconds, flow start seconds, bidirectional_first_seen_ms"
)
_VAGUE_TIME_KEYS = keys("time, date, start, t")
_ELAPSED_KEYS = keys(
    "time, t, elapsed, elapsed time, elapsed seconds, seconds, time s, relative time, rel time, frame.time_relative"
)
_SENDER_KEYS = keys(
    "source ip, src ip, ip src, id.orig_h, src addr, saddr, source address, ipv4_src_addr, client ip, src ip addr,"
    "ip.src_host"
)
_END = "(s|d|src|dst|source|dest|destination|orig|resp|client|server|local|remote)"
_ADDRESS = "(ip|ipv[46]|addr|address|ipaddr|ipaddress|mac|eth|port)"
_ENDPOINT = re.compile(
    f"(tcp|udp|ip|ipv[46]|l4|eth)?{_END}({_ADDRESS}(dec|int|num|number)?|pt|host|oui)|{_ADDRESS}{_END}?"
    "|id(orig|resp)[hp]|dsport"
)
_IDENTIFIER = re.compile(
    "id|uid|uuid|row|no|index|idx|pkseqid|(flow|row|record|session|sample|event|host|user)(id|no|number)"
    "|seq(uence)?(id|no|num|number)?|frame(no|number)|sha256|sha1|md5|hash|filename|simillarhttp"
    "|ltime|endtime|lastseen|flowend(time|milliseconds|seconds)?"
)
_SAVED_INDEX = re.compile(r"Unnamed: ?\d+(\.\d+)?|__index_level_\d+__|level_0|index", re.IGNORECASE)
_CLOCK = r"(^|\s)\d{1,2}:\d{2}"
_URL = r"^([a-z]+://|[\w.-]+\.\w+(:\d+)?/)"
_DURATION = re.compile(r"\b(duration|dur|iat)\b")
_FLAG_VALUES = {"0", "1", "-1", "true", "false", "yes", "no"}
_FEWEST_ROWS = 20  # to tell a counter from a measurement


def is_saved_index(name: str) -> bool:
    return bool(_SAVED_INDEX.fullmatch(name))


def is_named_as_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(key(name)) or _ENDPOINT.fullmatch(key(name))) or key(name) in _TIME_KEYS


def is_named_as_label(name: str) -> bool:
    return key(name) in LABEL_KEYS or any(name in layout.restating for layout in LAYOUTS)


def is_named_as_source_address(name: str) -> bool:
    return key(name) in _SENDER_KEYS


def source_address_column(table: pl.DataFrame) -> pl.Series | None:
    return next((column for column in table if is_named_as_source_address(column.name)), None)


def time_candidates(table: pl.DataFrame) -> list[str]:
    """Columns that hold times, the likeliest first."""

    def holds_times(column: pl.Series) -> bool:
        if column.dtype == pl.String:
            return looks_like_dates(column)
        if column.dtype.is_numeric() and key(column.name) in (*_VAGUE_TIME_KEYS, *_ELAPSED_KEYS):
            is_elapsed = key(column.name) in _ELAPSED_KEYS and _rises(column.to_numpy())
            return is_elapsed or bool(np.median(column.head(1_000).to_numpy()) > EPOCH_SECONDS)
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
    if layout.column_name(name):
        return "identifier" if is_named_as_identifier(name) else "feature"
    if is_named_as_identifier(name) and not (_ENDPOINT.fullmatch(key(name)) and _is_flag(column)):
        return "identifier"
    is_identifier = _identifies_rows(column) if column.dtype == pl.String else _counts_or_times(column)
    has_addresses = column.dtype == pl.String and holds_addresses(column)
    if not has_addresses and restates_label(column, labels):
        return "label"
    return "identifier" if is_identifier else "feature"


def check_categories(column: pl.Series) -> None:
    way_out = f"Leave it out with --column '{column.name}=identifier'."
    limits.refuse_past(limits.MAX_CATEGORIES, column.n_unique(), f"Categories in {column.name!r}", way_out)


def ports_after_addresses(table: pl.DataFrame) -> list[str]:
    """For columns without names: whole numbers up to 65,535 that follow a column of addresses."""
    return [
        port.name
        for address, port in pairwise(table)
        if address.dtype == pl.String and holds_addresses(address) and port.dtype.is_integer()
        if port.cast(pl.Int64, strict=False).is_between(0, 65_535).all()
    ]


def negative_durations(table: pl.DataFrame) -> str:
    """A sentence on them, if there are any. They come from packets that were captured out of order."""
    durations = [
        each for each in table if each.dtype.is_numeric() and _DURATION.search(each.name.lower().replace("_", " "))
    ]
    negative = {column.name: column.to_numpy() < 0 for column in durations if column.min() < 0}  # type: ignore[operator]
    if not negative:
        return ""
    rows = np.count_nonzero(np.logical_or.reduce(list(negative.values())))
    return f"{rows:,} rows have a negative duration or gap, in {join_names(negative, 4)}; they are kept as they are"


def _is_flag(column: pl.Series) -> bool:
    """A phishing table's `port` says whether the address names one."""
    return set(as_text(column.unique()).drop_nulls().str.to_lowercase()) <= _FLAG_VALUES


def _identifies_rows(column: pl.Series) -> bool:
    filled = column.drop_nulls()
    sample = filled.head(100)
    is_clock = len(sample) > 0 and sample.str.contains(_CLOCK).all()
    is_url = 2 * sample.str.contains(_URL).sum() > len(sample)
    return is_clock or is_url or holds_addresses(column) or column.n_unique() > max(20, len(filled) // 2)


def _counts_or_times(column: pl.Series) -> bool:
    low, high = float(column.min() or 0), float(column.max() or 0)  # type: ignore[arg-type]
    values = column.to_numpy()
    if any(1e9 < high / unit < 2.2e9 for unit in (1, 1e3, 1e6, 1e9)):  # times since 1970, by whatever name
        times = values[values > 0]  # 0 may stand for absent
        if low >= -1 and times.min() < high < 1.1 * times.min():
            return True
    if len(values) < _FEWEST_ROWS:
        return False
    if column.dtype.is_integer() and high - low + 1 == len(values) == column.n_unique():  # row numbers, in any order
        return True
    if not (low >= 0 and high - low > 10 and _rises(values)):
        return False
    # Elapsed time and sequence numbers rise evenly. A measurement that the file is sorted by seldom does.
    first, third = np.quantile(values, [0.25, 0.75])
    return bool(0.4 < (third - first) / (high - low) < 0.6 and (low < 0.05 * high or column.dtype.is_integer()))


def _rises(values: np.ndarray) -> bool:
    """It takes many values and nearly never falls: only where another file begins, or a row is out of order."""
    for part in (values[:200], values):  # the head settles most columns
        steps = np.diff(np.where(np.isinf(part), np.nan, part))
        if np.count_nonzero(~(steps >= 0)) > len(steps) // 100:
            return False
    return bool(np.count_nonzero(steps > 0) >= _FEWEST_ROWS - 1)
