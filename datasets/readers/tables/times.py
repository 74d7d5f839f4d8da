"""Parsing times from text or numbers. The order of day and month is inferred from the data, or the user is asked."""

from collections.abc import Sequence
from datetime import date, datetime

import polars as pl

from baserate.datasets.errors import AmbiguousInputError, InputError
from baserate.datasets.readers.tables.numbers import MISSING
from baserate.datasets.readers.tables.samples import first_texts, mostly_match
from baserate.datasets.source import DATE_ORDERS

Span = tuple[date, date]

CLOCK = (
    r"(?P<hour>\d{1,2})[:.](?P<minute>\d{2})(?:[:.](?P<second>\d{2})(?:[.,](?P<fraction>\d{1,9}))?)?"
    r"\s*(?P<half>[ap])?(?:\.?m\.?)?\s*(?:z|utc|gmt)?\s*(?:(?P<sign>[+-])(?P<zone_h>\d{2}):?(?P<zone_m>\d{2})?)?"
)
_PATTERN = rf"^(?<a>\d{{1,4}})[-/.]\s?(?<b>\d{{1,2}})[-/.]\s?(?<c>\d{{1,4}})(?:[t\s,_-]+{CLOCK})?$"
_MAYBE_DATE = r"\d\D+\d"  # every form has two numbers or more
_MONTH_ONLY = r"^((?:19|20)\d{2})[-/](0[1-9]|1[0-2])$"
_HOUR_ONLY = r"^(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4} \d{1,2})$"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ISO = "%Y-%m-%d %H:%M:%S%.f"
EPOCH_SECONDS = 6e8  # in 1989; a smaller number is elapsed time rather than a date
_SPREADSHEET_DAYS = (30_000, 60_000)  # 1982 to 2064, counted from 1899-12-30
_SPREADSHEET_DAYS_TO_1970 = 25_569


class InvalidTimeError(InputError):
    def __init__(self, column: str, value: str) -> None:
        super().__init__(
            f"Column {column!r} holds times, but {value[:60]!r} is not a valid time. "
            f"Fix it, or pass --column '{column}=metadata' to ignore the times."
        )
        self.value = value


def looks_like_dates(column: pl.Series) -> bool:
    sample = first_texts(column, 100)
    if not mostly_match(_MAYBE_DATE, sample):
        return False
    return 2 * _normalise_dates(pl.Series(sample)).str.contains(_PATTERN).sum() > len(sample)


def parse_times(column: pl.Series, order: str | None, known: Sequence[Span] = ()) -> tuple[pl.Series, str]:
    """Parse a column as datetimes, and return them with a note on their format.

    `order` is one of DATE_ORDERS, or None to infer it. `known` are the date ranges in which this kind of data
    was captured; they decide the order when both orders give valid dates.
    """
    if column.dtype.is_temporal():
        return column.cast(pl.Datetime("us")), "as stored"
    if column.dtype.is_numeric():
        return _from_numbers(column.cast(pl.Float64).fill_nan(None))
    if column.head(100).str.contains(r"^\d{4}-").all():
        iso = column.str.to_datetime(_ISO, time_unit="us", strict=False)
        if iso.null_count() == column.null_count():
            return iso, "year first"
    texts = column.drop_nulls().unique(maintain_order=True)
    texts = texts.filter(~texts.str.strip_chars().str.to_lowercase().is_in(MISSING))
    fields = _normalise_dates(texts).str.extract_groups(_PATTERN).struct.unnest()
    by_order = {name: _to_datetimes(fields, name) for name in ([order] if order else DATE_ORDERS)}
    valid = {name: times for name, times in by_order.items() if not times.has_nulls()}
    if not valid:
        best = min(by_order.values(), key=pl.Series.null_count)
        raise InvalidTimeError(column.name, texts.filter(best.is_null())[0])
    name, times = next(iter(valid.items()))
    if len(valid) > 1 and not times.equals(valid["month-first"]):
        fitting = [name for name, times in valid.items() if any(_within(times, span) for span in known)]
        if len(fitting) != 1:
            example = texts.filter(times != valid["month-first"])[0]
            raise AmbiguousInputError(f"In {example!r}, does the day or the month come first?", "dates", DATE_ORDERS)
        name, times = fitting[0], valid[fitting[0]]
    note = "year first" if (fields["a"].str.len_chars() == 4).all() else name.replace("-", " ")
    return column.replace_strict(texts, times, default=None, return_dtype=pl.Datetime("us")), note


def drop_1970_dates(times: pl.Series) -> pl.Series:
    """Set dates up to 1970 to null if all the others are after 1990. They come from an unset clock, or 0 for absent."""
    is_unset = (times.dt.year() <= 1970).fill_null(False)
    if not is_unset.any() or not (times.dt.year() > 1990).any() or (times.dt.year().is_between(1971, 1990)).any():
        return times
    return times.clone().scatter(is_unset.arg_true(), None)


def _within(times: pl.Series, span: Span) -> bool:
    return times.dt.date().is_between(*span).all()


def _normalise_dates(texts: pl.Series) -> pl.Series:
    """Normalise dates for `_PATTERN`. For example, '6 July 2017' and 'Thu, Jul 6, 2017' become '2017-7-6'."""
    texts = texts.str.strip_chars().str.to_lowercase()
    texts = texts.str.replace(_MONTH_ONLY, "${1}-${2}-01").str.replace(_HOUR_ONLY, "${1}:00")
    if not texts.str.contains("|".join(_MONTHS)).any():
        return texts
    day, year = r"(\d{1,2})(?:st|nd|rd|th)?", r"(\d{4}|\d{2})\b"
    texts = texts.str.replace(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+", "")
    for number, month in enumerate(_MONTHS, 1):
        texts = texts.str.replace(rf"^{day}[-/. ]+{month}[a-z]*[-/., ]+{year}", f"#${{2}}-{number}-${{1}}")
        texts = texts.str.replace(rf"^{month}[a-z]*[-/. ]+{day}[-/., ]+{year}", f"#${{2}}-{number}-${{1}}")
    return texts.str.replace(r"^#(\d{2})-", "20${1}-").str.strip_prefix("#")


def _to_datetimes(fields: pl.DataFrame, order: str) -> pl.Series:
    """Build datetimes from the groups of `_PATTERN`, with day and month in this order. An invalid one is null."""

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64)

    year_first = pl.col("a").str.len_chars() == 4
    day, month = ("a", "b") if order == "day-first" else ("b", "a")
    century = pl.when(number("c") >= 100).then(0).when(number("c") >= 70).then(1900).otherwise(2000)
    calendar = pl.format(
        "{}-{}-{}",
        pl.when(year_first).then(number("a")).otherwise(number("c") + century),
        pl.when(year_first).then(number("b")).otherwise(number(month)),
        pl.when(year_first).then(number("c")).otherwise(number(day)),
    ).str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    on_12_hour_clock = number("hour") % 12 + pl.when(pl.col("half") == "p").then(12).otherwise(0)
    hour = pl.when(pl.col("half").is_null()).then(number("hour")).otherwise(on_12_hour_clock).fill_null(0)
    minute, second = number("minute").fill_null(0), number("second").fill_null(0)
    zone_sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    zone = (number("zone_h") * 60 + number("zone_m").fill_null(0)) * zone_sign
    micros = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    clock = pl.duration(hours=hour, minutes=minute - zone.fill_null(0), seconds=second, microseconds=micros)
    valid = (hour < 24) & (minute < 60) & (second <= 60)
    return fields.select(pl.when(valid).then(calendar + clock)).to_series()


def _from_numbers(numbers: pl.Series) -> tuple[pl.Series, str]:
    """Parse spreadsheet day numbers, Unix time or elapsed seconds, choosing the unit by magnitude."""
    typical = float(numbers.abs().filter(numbers != 0).median() or 0)  # type: ignore[arg-type]
    if numbers.is_between(*_SPREADSHEET_DAYS).all():
        micros, note = ((numbers - _SPREADSHEET_DAYS_TO_1970) * 86_400).round(3) * 1e6, "spreadsheet days"
    else:
        units = ((1e17, 1e-3, "nano"), (1e14, 1, "micro"), (1e11, 1e3, "milli"), (0, 1e6, ""))
        _, factor, prefix = next(unit for unit in units if typical >= unit[0])
        micros, note = numbers * factor, f"{prefix}seconds since 1970"
        if typical < EPOCH_SECONDS:
            note = "seconds from the start"
    if not (micros.abs() < (datetime(2500, 1, 1) - datetime(1970, 1, 1)).total_seconds() * 1e6).all():
        raise InvalidTimeError(numbers.name, str(numbers.abs().max()))
    return micros.round().cast(pl.Int64).cast(pl.Datetime("us")), note
