"""Finding the rows of a table that a line of a schedule describes."""

from bisect import bisect_left, bisect_right
from datetime import datetime

import numpy as np
import polars as pl

from baserate.datasets.errors import InputError
from baserate.datasets.readers.labels import as_text
from baserate.datasets.readers.schedule.hosts import Ranges, host_number
from baserate.datasets.readers.schedule.lines import Line
from baserate.datasets.readers.tables.endpoints import endpoint_columns


def microseconds(moment: datetime) -> int:
    return int(np.datetime64(moment, "us").astype(np.int64))


class _Values:
    """A column of hosts or ports. Each row holds the rank of its value, so that a range of values is one of ranks."""

    def __init__(self, column: pl.Series, is_port: bool) -> None:
        distinct = column.unique().drop_nulls().drop_nans()
        texts = as_text(distinct)
        if is_port:  # Argus writes some ports as 0x0303
            hexadecimal = texts.str.extract("^0x(.+)").str.to_integer(base=16, strict=False)
            numbers = texts.cast(pl.Int64, strict=False).fill_null(hexadecimal).fill_null(-1).to_list()
        else:
            numbers = list(map(host_number, texts.to_list()))
        self._sorted = sorted(set(numbers))
        ranks = pl.Series([bisect_left(self._sorted, number) for number in numbers], dtype=pl.Int32)
        self._ranks = column.replace_strict(distinct, ranks, default=-1, return_dtype=pl.Int32).to_numpy()

    def within(self, ranges: Ranges, rows: slice) -> np.ndarray:
        ranks = self._ranks[rows]
        found = np.zeros(len(ranks), bool)
        for low, high in ranges:
            found |= (ranks >= bisect_left(self._sorted, low)) & (ranks < bisect_right(self._sorted, high))
        return found


class TimedRows:
    """The rows of a table that have a time, in order of time."""

    def __init__(self, table: pl.DataFrame, times: pl.Series) -> None:
        self.positions = times.arg_sort(nulls_last=True)[: times.count()].to_numpy()  # in the table
        self.times = times.to_physical().gather(self.positions).to_numpy()
        self._table, self._columns = table, endpoint_columns(table.columns)
        self._values: dict[str, _Values] = {}

    def matching(self, line: Line) -> np.ndarray:
        """Return the positions in the table of the rows that the line describes."""
        first = np.searchsorted(self.times, microseconds(line.start))
        span = slice(first, np.searchsorted(self.times, microseconds(line.end), "right"))
        return self.positions[span][self.between_hosts(line, span)]

    def between_hosts(self, line: Line, rows: slice = slice(None)) -> np.ndarray:
        """Mark the rows from the attacker to the victim's port, and the replies."""
        found = np.zeros(len(self.times[rows]), bool)
        for attacker, victim in (("source", "destination"), ("destination", "source")):
            conditions = {attacker: line.attackers, victim: line.victims, f"{victim}_port": line.ports}
            matches = np.ones(len(found), bool)
            for field, ranges in conditions.items():
                if ranges:
                    matches &= self._values_of(field, line).within(ranges, rows)
            found |= matches
        return found

    def _values_of(self, field: str, line: Line) -> _Values:
        if field not in self._values:
            name, is_port = getattr(self._columns, field), field.endswith("_port")
            if not name:
                what = f"{field.replace('_', ' ')}s" if is_port else f"{field} addresses"
                fix = "leave the port empty" if is_port else "write * for the attacker and the victim"
                example = field.replace("_", " ").title() + ("" if is_port else " IP")
                raise InputError(
                    f"The data has no column of {what}, such as {example}, which {line} of the schedule needs. "
                    f"To label without it, {fix}."
                )
            self._values[field] = _Values(self._table[name].gather(self.positions), is_port)
        return self._values[field]
