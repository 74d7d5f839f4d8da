"""Labelling rows by a schedule, and counting the rows that each line matches."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset, ScheduleMatch
from baserate.datasets.errors import InputError, join_names
from baserate.datasets.readers.labels import has_benign_word
from baserate.datasets.readers.schedule.diagnosis import unmatched_error
from baserate.datasets.readers.schedule.lines import read_schedule
from baserate.datasets.readers.schedule.matching import TimedRows
from baserate.datasets.source import Source

_MAX_LINES_NOTED = 50


class Labeller:
    """Labels one table, or one after another. A row that no line matches gets the class `benign`."""

    def __init__(self, source: Source, benign: str) -> None:
        assert source.attacks
        for flag, value in (
            ("--labels", source.labels),
            ("--attack-from", source.attack_from),
            ("--label", source.label),
        ):
            if value is not None:
                raise InputError(f"Give {flag} or --attacks, not both.")
        self._schedule = read_schedule(source.attacks, source.dates)
        lines = self._schedule.lines
        self._classes = pl.Series(
            [*(benign if has_benign_word(line.name, ()) else line.name for line in lines), benign]
        )
        self.rows = np.zeros(len(lines), np.int64)  # that each line matches
        self._taken = np.zeros(len(lines), np.int64)  # of those, the rows that an earlier line gave another class

    def label(self, table: pl.DataFrame, times: pl.Series) -> pl.Series:
        """Return each row's class: that of the first line that matches it, or null if it has no time."""
        rows, unmatched = TimedRows(table, times), len(self._schedule.lines)
        class_of_line = self._classes.rank("dense").to_numpy()
        line_of_row = np.full(len(table), unmatched, np.uint32)
        for index, line in enumerate(self._schedule.lines):
            matching = rows.matching(line)
            earlier = line_of_row[matching]
            line_of_row[matching[earlier == unmatched]] = index
            self.rows[index] += len(matching)
            self._taken[index] += np.count_nonzero(class_of_line[earlier[earlier != unmatched]] != class_of_line[index])
        return self._classes.gather(line_of_row).scatter(times.is_null().arg_true(), None)

    def check(self, tables: Iterable[tuple[pl.DataFrame, pl.Series]]) -> None:
        """Raise InputError if a line has matched nothing. Only then are `tables` read, each with its times."""
        unmatched = [line for line, rows in zip(self._schedule.lines, self.rows, strict=True) if not rows]
        if unmatched:
            raise unmatched_error(self._schedule, unmatched, (TimedRows(*table) for table in tables))

    def matches(self) -> list[ScheduleMatch]:
        lines = zip(self._schedule.lines, self.rows.tolist(), strict=True)
        return [{"line": line.number, "class": line.name, "rows": rows} for line, rows in lines]

    def notes(self) -> dict[str, str]:
        """Describe the labelling, as a Dataset's decisions."""
        lines = self._schedule.lines
        counts = (f"{line} {rows:,}" for line, rows in zip(lines, self.rows, strict=True))
        notes = {
            "label": f"from the schedule {self._schedule.name}",
            "rows matched": join_names(counts, _MAX_LINES_NOTED),
        }
        if overlaps := [f"{rows:,} of {line}" for line, rows in zip(lines, self._taken, strict=True) if rows]:
            notes["rows that keep an earlier line's class"] = join_names(overlaps, _MAX_LINES_NOTED)
        if self._schedule.unused_columns:
            notes["columns of the schedule not used"] = join_names(self._schedule.unused_columns)
        return notes


def label_by_schedule(
    table: pl.DataFrame, times: pl.Series, source: Source, benign: str, decisions: dict[str, str]
) -> tuple[pl.Series, list[ScheduleMatch]]:
    """Return each row's class and each line's count of rows, and add to `decisions`."""
    labeller = Labeller(source, benign)
    classes = labeller.label(table, times)
    if not source.shares_schedule:
        labeller.check([(table, times)])
    decisions |= labeller.notes()
    return classes, labeller.matches()


def check_shared_schedule(source: Source, datasets: Sequence[Dataset]) -> None:
    """Raise InputError if a line matches nothing in any of the datasets that the schedule labelled."""
    labeller = Labeller(source, "")
    for dataset in datasets:
        labeller.rows += [match["rows"] for match in dataset.schedule]
    labeller.check((dataset.table, dataset.table[str(dataset.time_column)]) for dataset in datasets)
