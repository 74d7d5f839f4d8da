"""Explaining why a line of a schedule matches no row. The usual cause is the time zone."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from baserate.datasets.errors import InputError, join_names
from baserate.datasets.readers.schedule.lines import Line, Schedule
from baserate.datasets.readers.schedule.matching import TimedRows, microseconds

_SHIFTS = np.arange(-14 * 60, 14 * 60 + 1, 15)  # minutes; every time zone is one of these from UTC
_MAX_LINES_TRIED = 30
_PENALTY_OF_ODD_ZONES = 0.8  # most zones are whole hours, so another must match clearly more rows


def unmatched_error(schedule: Schedule, unmatched: Sequence[Line], tables: Iterable[TimedRows]) -> InputError:
    """Return the error for these lines, with the likely cause for the first of them."""
    line = unmatched[0]
    tried = [line, *(other for other in schedule.lines if other is not line)][:_MAX_LINES_TRIED]
    counts = np.zeros((len(tried), len(_SHIFTS)), np.int64)  # the rows that each line matches under each shift
    of_hosts: list[int] = []  # the first and last times of the line's traffic, in each table
    has_other_ports = False
    for rows in tables:
        counts += [_shifted_counts(rows.times[rows.between_hosts(each)], each) for each in tried]
        times = rows.times[rows.between_hosts(line)]
        of_hosts += [*times[:1], *times[-1:]]
        has_other_ports |= len(rows.matching(replace(line, ports=()))) > 0

    if has_other_ports:
        cause = "Its hosts exchange traffic at that time, but not on that port of the victim."
    elif of_hosts:
        first, last = (
            f"{np.datetime64(int(each), 'us').item():%Y-%m-%d %H:%M:%S}" for each in (min(of_hosts), max(of_hosts))
        )
        span = f"{line.start:%Y-%m-%d %H:%M:%S} to {line.end:%Y-%m-%d %H:%M:%S}"
        cause = f"It runs from {span} UTC, and the traffic between its hosts from {first} to {last}."
    else:
        cause = f"The data has no traffic between its attacker and its victim{' on that port' if line.ports else ''}."
    advice = f" {_zone_advice(line, counts)}" if counts[0].any() else ""
    others = f" Nor does {join_names(map(str, unmatched[1:]), 5)}." if unmatched[1:] else ""
    return InputError(f"In {schedule.name}, {line} matches no row. {cause}{advice}{others}")


def _shifted_counts(times: np.ndarray, line: Line) -> np.ndarray:
    shifts = _SHIFTS * 60 * 10**6
    ends = np.searchsorted(times, microseconds(line.end) + shifts, "right")
    return ends - np.searchsorted(times, microseconds(line.start) + shifts)


def _zone_advice(line: Line, counts: np.ndarray) -> str:
    """Of the shifts under which the first line matches, suggest the one that suits the most lines and then rows."""
    lines = np.count_nonzero(counts, axis=0)
    rows = counts.sum(axis=0) * np.where(_SHIFTS % 60, _PENALTY_OF_ODD_ZONES, 1)
    best = max(np.flatnonzero(counts[0]), key=lambda each: (lines[each], rows[each], -abs(_SHIFTS[each])))
    shift = int(_SHIFTS[best])
    hours, minutes = divmod(abs(shift), 60)
    moved = f"{abs(shift) / 60:g} {'hour' if abs(shift) == 60 else 'hours'} {'later' if shift > 0 else 'earlier'}"
    effect = f"{moved}, it would match {counts[0, best]:,} rows"
    if len(counts) > 1:
        effect += f", and {lines[best]} of {len(counts)} lines would match"
    if line.has_zone:
        return f"Check its time zone: {effect}."
    zone = f"UTC{'-' if shift > 0 else '+'}{hours:02}:{minutes:02}"
    return f"Its time zone may be {zone}: {effect}. If so, add a column called zone that holds {zone}."
