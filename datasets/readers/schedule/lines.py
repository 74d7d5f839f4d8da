"""Reading a schedule: a table in any format, with one attack a line."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.common.names import key, keys
from baserate.datasets.errors import AmbiguousInputError, InputError, join_names
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.labels import BLANKS, as_text
from baserate.datasets.readers.schedule.hosts import Ranges, parse_hosts, parse_ports
from baserate.datasets.readers.tables.formats.dispatch import read_raw_tables
from baserate.datasets.readers.tables.raw_table import RawTable
from baserate.datasets.readers.tables.times import CLOCK, InvalidTimeError, parse_times
from baserate.datasets.source import Source

MAX_LINES = 10_000
_MAX_BYTES = 10**7
_HEADINGS = {  # of each field, the most specific first
    "class": keys("class, label, attack, attack type, attack name, attack class, category, type, name"),
    "attacker": keys("attacker, attackers, attacker ip, attacker address, source, source ip, src, src ip"),
    "victim": keys("victim, victims, victim ip, victim address, target, target ip, destination, destination ip")
    + keys("dst, dst ip"),
    "start": keys("start, start time, begin, from, first, start utc"),
    "end": keys("end, end time, stop, stop time, finish, to, until, last, end utc"),
    "port": keys("port, ports, victim port, target port, destination port, dst port, dport"),
    "date": keys("date, day"),
    "zone": keys("zone, time zone, tz, utc offset, offset"),
}
_REQUIRED = ("class", "attacker", "victim", "start", "end")
_HAS_CLOCK = re.compile(r"\d:\d\d|[\st]\d{1,2}\.\d\d|^\d{5,}(\.\d+)?$|\d{4} \d{1,2}$", re.IGNORECASE)
_HAS_ZONE = re.compile(r"\d:\d\d.*(z|utc|gmt|[+-]\d\d(:?\d\d)?)$|^\d{9,}(\.\d+)?$", re.IGNORECASE)
_OFFSET = re.compile(r"(?:utc|gmt|z)?\s*(?:([+-]?)(\d{1,2}):?([0-5]\d)?)?", re.IGNORECASE)


@dataclass(frozen=True)
class Line:
    number: int  # in the file
    name: str  # the class
    attackers: Ranges
    victims: Ranges
    ports: Ranges  # of the victim
    start: datetime  # in UTC; both ends are included
    end: datetime
    has_zone: bool  # the file says which time zone it means

    def __str__(self) -> str:
        return f"line {self.number} ({self.name})"


@dataclass(frozen=True)
class Schedule:
    name: str
    lines: tuple[Line, ...]
    unused_columns: tuple[str, ...]


def schedule_path(name: str) -> Path:
    path = Path(name).expanduser()
    if not os.path.isfile(path) or not os.access(path, os.R_OK):  # noqa: PTH113 - never raises
        raise InputError(f"--attacks names {name}, which is not a file that can be read.")
    return path


def read_schedule(path: str, date_order: str | None) -> Schedule:
    file = InputFile(schedule_path(path))
    limits.check_limit(_MAX_BYTES, file.size(), f"bytes in the schedule {file.name}")
    raw, *more_sheets = read_raw_tables([file], Source(path))
    if more_sheets:
        raise InputError(f"{file.name} holds several tables. Save the schedule in a file of its own.")
    columns = _find_columns(raw)
    rows = _rows(raw, columns)
    limits.check_limit(MAX_LINES, len(rows), f"lines in {file.name}")
    if not rows:
        raise InputError(f"{file.name} has a header but no rows.")
    times = _parse_times(file.name, rows, date_order)
    lines = tuple(_line(file.name, number, cells, times) for number, cells in rows.items())
    unused = (each.name for each in raw.cells if each.name not in columns.values() and each.count())
    return Schedule(file.name, lines, tuple(unused))


def _find_columns(raw: RawTable) -> dict[str, str]:
    """Return the column of each field that the file has."""
    by_key = {key(name): name for name in reversed(raw.cells.columns)}
    columns = {}
    for field, headings in _HEADINGS.items():
        if found := [by_key[heading] for heading in headings if heading in by_key]:
            columns[field] = found[0]
    if missing := [field for field in _REQUIRED if field not in columns]:
        raise InputError(
            f"The schedule {raw.name} has no column called {' or '.join(missing)}. Its header must name class, "
            "attacker, victim, start and end, and may name port, date and zone. "
            f"It has: {join_names(raw.cells.columns, 8)}."
        )
    return columns


def _rows(raw: RawTable, columns: dict[str, str]) -> dict[int, dict[str, str]]:
    """Return the text of every field by line number, without empty lines and repeated headers."""
    texts = pl.DataFrame({field: as_text(raw.cells[name]).fill_null("") for field, name in columns.items()})
    rows = {}
    for number, row in enumerate(texts.iter_rows(named=True), raw.first_line):
        if not any(row.values()) or key(row["start"]) in _HEADINGS["start"]:
            continue
        cells = dict.fromkeys(_HEADINGS, "") | {
            field: " ".join(text.split()) for field, text in row.items() if text.casefold() not in BLANKS
        }
        day = _without_clock(cells["date"] or cells["start"])
        for field in ("start", "end"):
            if re.fullmatch(CLOCK, cells[field].lower()):
                if not day:
                    raise InputError(
                        f"{raw.name}, line {number}: the {field} {cells[field]!r} has no date. Write it as in "
                        "2024-05-17 09:20, or add a column called date."
                    )
                cells[field] = f"{day} {cells[field]}"
        rows[number] = cells
    return rows


def _without_clock(text: str) -> str:
    return re.sub(r"(^|[\sT,_]+)\d{1,2}:\d\d.*", "", text)


def _parse_times(name: str, rows: dict[int, dict[str, str]], date_order: str | None) -> dict[str, datetime]:
    """Parse all the times together, since one date such as 17/5 tells the order of day and month in all."""

    def parse(texts: list[str], order: str | None) -> list[datetime]:
        column = pl.Series(texts)
        numbers = column.cast(pl.Float64, strict=False)
        return parse_times(column if numbers.has_nulls() else numbers, order)[0].to_list()

    texts = list(dict.fromkeys(cells[field] for cells in rows.values() for field in ("start", "end")))
    try:
        return dict(zip(texts, parse(texts, date_order), strict=True))
    except AmbiguousInputError as error:
        raise AmbiguousInputError(f"{name}: {error.question}", error.option, error.choices) from error
    except InvalidTimeError as error:
        number = next((number for number, cells in rows.items() if error.value in cells.values()), min(rows))
        raise InputError(
            f"{name}, line {number}: {error.value[:60]!r} is not a valid time. Write it as in 2024-05-17 09:20."
        ) from error


def _line(name: str, number: int, cells: dict[str, str], times: dict[str, datetime]) -> Line:
    def parsed[Parsed](field: str, parse: Callable[[str], Parsed]) -> Parsed:
        try:
            return parse(cells[field])
        except ValueError as error:
            problem = f"{cells[field][:60]!r} is not a valid {field}" if cells[field] else f"the {field} is missing"
            raise InputError(f"{name}, line {number}: {problem}. {error}") from error

    def in_utc(field: str) -> datetime:
        moment = times[cells[field]]
        if not moment or not 1970 <= moment.year < 2500:
            raise InputError(f"{name}, line {number}: the {field} needs a date and a time, as in 2024-05-17 09:20.")
        if field == "end" and not _HAS_CLOCK.search(cells[field]):
            moment = datetime.combine(moment, time.max)  # a date alone includes its whole day
        if _HAS_ZONE.search(cells[field]):
            return moment
        return moment.replace(tzinfo=zone).astimezone(UTC).replace(tzinfo=None)

    if not cells["class"]:
        raise InputError(f"{name}, line {number}: the class is missing.")
    zone = parsed("zone", _parse_zone)
    start, end = in_utc("start"), in_utc("end")
    if end < start:
        raise InputError(f"{name}, line {number}: the end ({end} UTC) is before the start ({start} UTC).")
    ends = parsed("attacker", parse_hosts), parsed("victim", parse_hosts), parsed("port", parse_ports)
    return Line(number, cells["class"], *ends, start, end, bool(cells["zone"] or _HAS_ZONE.search(cells["start"])))


def _parse_zone(text: str) -> tzinfo:
    if match := _OFFSET.fullmatch(text.replace("−", "-")):
        offset = timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
        if offset <= timedelta(hours=14):
            return timezone(-offset if match[1] == "-" else offset)
    # Only names of places, because an abbreviation such as CST stands for several zones.
    elif "/" in text and key(text) in _zone_names():
        return ZoneInfo(_zone_names()[key(text)])
    raise ValueError("Write an offset such as UTC-03:00, or a name such as America/Halifax.")


@cache
def _zone_names() -> dict[str, str]:
    return {key(name): name for name in available_timezones() if not name.startswith("Etc/")}
