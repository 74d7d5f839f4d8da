"""Inferring each column's role: a feature, an identifier, a time, or a column that reveals the label."""

import re
from itertools import pairwise

import numpy as np
import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.common.names import key, keys
from baserate.datasets.dataset import Role
from baserate.datasets.errors import join_names
from baserate.datasets.readers.labels import LABEL_KEYS, Labels, as_text
from baserate.datasets.readers.tables.endpoints import endpoint_columns
from baserate.datasets.readers.tables.label_leaks import restates_label
from baserate.datasets.readers.tables.layouts import LAYOUTS, Layout
from baserate.datasets.readers.tables.numbers import holds_addresses
from baserate.datasets.readers.tables.samples import first_texts, mostly_match
from baserate.datasets.readers.tables.times import EPOCH_SECONDS, looks_like_dates

_TIME_KEYS = keys(
    "timestamp, ts, datetime, start time, stime, time start, first seen, date first seen, frame.time_epoch,"
    "flow start, flow start time, flow start milliseconds, flow start seconds, bidirectional_first_seen_ms"
)
_WEAK_TIME_KEYS = keys("time, date, start, t")
_ELAPSED_KEYS = keys(
    "time, t, elapsed, elapsed time, elapsed seconds, seconds, time s, relative time, rel time, frame.time_relative"
)
_SIDE = "(s|d|src|dst|source|dest|destination|orig|resp|client|server|local|remote)"
_ADDRESS = "(ip|ipv[46]|addr|address|ipaddr|ipaddress|mac|eth|port)"
_ENDPOINT = re.compile(
    f"(tcp|udp|ip|ipv[46]|l4|eth)?{_SIDE}({_ADDRESS}(dec|int|num|number)?|pt|host|oui)|{_ADDRESS}{_SIDE}?"
    "|id(orig|resp)[hp]|dsport"
)
_IDENTIFIER = re.compile(
    "id|uid|uuid|row|no|index|idx|pkseqid|(flow|row|record|session|sample|event|host|user)(id|no|number)"
    "|seq(uence)?(id|no|num|number)?|frame(no|number)|sha256|sha1|md5|hash|filename|simillarhttp"
    "|ltime|endtime|lastseen|flowend(time|milliseconds|seconds)?"
)
_SAVED_INDEX = re.compile(r"Unnamed: ?\d+(\.\d+)?|__index_level_\d+__|level_0|index", re.IGNORECASE)
_TIME_OF_DAY = re.compile(r"(^|\s)\d{1,2}:\d{2}")
_URL = r"^([a-z]+://|[\w.-]+\.\w+(:\d+)?/)"
_DURATION = re.compile(r"\b(duration|dur|iat)\b")
_FLAG_VALUES = {"0", "1", "-1", "true", "false", "yes", "no"}
_MIN_ROWS = 20  # the fewest that can distinguish a counter from a measurement


def is_saved_index(name: str) -> bool:
    """Return whether the name is one that pandas gives to an index written to a file."""
    return bool(_SAVED_INDEX.fullmatch(name))


def is_named_as_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(key(name)) or _ENDPOINT.fullmatch(key(name))) or key(name) in _TIME_KEYS


def is_named_as_label(name: str) -> bool:
    return key(name) in LABEL_KEYS or any(name in layout.leaking_columns for layout in LAYOUTS)


def is_named_as_source_address(name: str) -> bool:
    return endpoint_columns([name]).source is not None


def source_address_column(table: pl.DataFrame) -> pl.Series | None:
    """Return the column of source addresses, if there is one."""
    return next((column for column in table if is_named_as_source_address(column.name)), None)


def time_candidates(table: pl.DataFrame) -> list[str]:
    """Return the columns that hold times, the most likely first."""

    def holds_times(column: pl.Series) -> bool:
        if column.dtype == pl.String:
            return looks_like_dates(column)
        if column.dtype.is_numeric() and key(column.name) in (*_WEAK_TIME_KEYS, *_ELAPSED_KEYS):
            is_elapsed = key(column.name) in _ELAPSED_KEYS and _is_increasing(column.to_numpy())
            return is_elapsed or bool(np.median(column.head(1_000).to_numpy()) > EPOCH_SECONDS)
        return column.dtype.is_temporal() or key(column.name) in _TIME_KEYS

    preferred = (*_TIME_KEYS, *_WEAK_TIME_KEYS)
    found = [column.name for column in table if holds_times(column)]
    return sorted(found, key=lambda name: preferred.index(key(name)) if key(name) in preferred else 99)


def infer_role(column: pl.Series, labels: Labels, layout: Layout) -> Role:
    """Infer a column's role from its name and values. The role "label" means that it reveals the label."""
    name = column.name
    if name in layout.leaking_columns or key(name) in LABEL_KEYS:
        return "label"
    if is_saved_index(name):
        return "metadata"
    if layout.column_name(name):
        return "identifier" if is_named_as_identifier(name) else "feature"
    if is_named_as_identifier(name) and not (_ENDPOINT.fullmatch(key(name)) and _is_flag(column)):
        return "identifier"
    if column.dtype == pl.String and holds_addresses(column):
        return "identifier"
    if restates_label(column, labels):
        return "label"
    is_identifier = _is_text_identifier(column) if column.dtype == pl.String else _is_counter_or_time(column)
    return "identifier" if is_identifier else "feature"


def check_categories(column: pl.Series) -> None:
    """Raise InputError if a categorical feature has too many distinct values."""
    advice = f"Leave it out with --column '{column.name}=identifier'."
    limits.check_limit(limits.MAX_CATEGORIES, column.n_unique(), f"categories in {column.name!r}", advice)


def ports_after_addresses(table: pl.DataFrame) -> list[str]:
    """Find the ports in a table without a header: integer columns up to 65,535 that follow an address column."""
    return [
        port.name
        for address, port in pairwise(table)
        if address.dtype == pl.String and holds_addresses(address) and port.dtype.is_integer()
        if port.cast(pl.Int64, strict=False).is_between(0, 65_535).all()
    ]


def negative_durations_note(table: pl.DataFrame) -> str:
    """Return a note on negative durations, or "" if there are none. They come from packets captured out of order."""
    durations = [
        each for each in table if each.dtype.is_numeric() and _DURATION.search(each.name.lower().replace("_", " "))
    ]
    negative = {column.name: column.to_numpy() < 0 for column in durations if column.min() < 0}  # type: ignore[operator]
    if not negative:
        return ""
    rows = np.count_nonzero(np.logical_or.reduce(list(negative.values())))
    return f"{rows:,} rows have a negative duration or gap, in {join_names(negative, 4)}; they are kept as they are"


def _is_flag(column: pl.Series) -> bool:
    """Return whether the column is boolean. In a phishing table, for example, `port` says whether the URL has one."""
    return set(as_text(column.unique()).drop_nulls().str.to_lowercase()) <= _FLAG_VALUES


def _is_text_identifier(column: pl.Series) -> bool:
    """Return whether a text column holds times of day, URLs or mostly unique values."""
    sample = first_texts(column, 100)
    is_time_of_day = bool(sample) and all(map(_TIME_OF_DAY.search, sample))
    return is_time_of_day or mostly_match(_URL, sample) or column.n_unique() > max(20, column.count() // 2)


def _is_counter_or_time(column: pl.Series) -> bool:
    """Return whether a numeric column holds timestamps, row numbers, sequence numbers or elapsed time."""
    low, high = float(column.min() or 0), float(column.max() or 0)  # type: ignore[arg-type]
    values = column.to_numpy()
    if any(1e9 < high / unit < 2.2e9 for unit in (1, 1e3, 1e6, 1e9)):  # Unix time, from seconds to nanoseconds
        times = values[values > 0]  # 0 may mean "absent"
        if low >= -1 and times.min() < high < 1.1 * times.min():
            return True
    if len(values) < _MIN_ROWS:
        return False
    if column.dtype.is_integer() and high - low + 1 == len(values) == column.n_unique():  # row numbers, in any order
        return True
    if not (low >= 0 and high - low > 10 and _is_increasing(values)):
        return False
    # Elapsed time and sequence numbers rise evenly. A measurement that the file is sorted by rarely does.
    lower_quartile, upper_quartile = np.quantile(values, [0.25, 0.75])
    rises_evenly = 0.4 < (upper_quartile - lower_quartile) / (high - low) < 0.6
    return bool(rises_evenly and (low < 0.05 * high or column.dtype.is_integer()))


def _is_increasing(values: np.ndarray) -> bool:
    """Return whether the values increase many times and almost never decrease.

    A few decreases are allowed, for the start of another file or a row that is out of order.
    """
    for part in (values[:200], values):  # the first values rule out most columns cheaply
        steps = np.diff(np.where(np.isinf(part), np.nan, part))
        if np.count_nonzero(~(steps >= 0)) > len(steps) // 100:
            return False
    return bool(np.count_nonzero(steps > 0) >= _MIN_ROWS - 1)
