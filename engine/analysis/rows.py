"""Rows of a dataset with a model's verdicts on them, to filter, sort and count. Columns are read only when needed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from baserate.datasets.common.names import distinct_names
from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.datasets.load import load_pair
from baserate.engine.analysis.conditions import Condition, as_text, split_condition
from baserate.engine.core.deployment import Rule
from baserate.engine.core.parts import Part
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.result import Result

ROW, CLASS, CALLED, WRONG = "row", "class", "called", "wrong"
_MAX_SHOWN_COLUMNS, _MAX_LISTED_VALUES = 100, 20
_MAX_EXACT_VALUES, _RANGES = 200, 10  # a number with more values is counted in ranges


@dataclass(frozen=True)
class RowGroup:
    """The rows that share one value of a column, or one range of values."""

    conditions: tuple[Condition, ...]
    rows: int
    wrong: int | None  # None if the rows have no labels


@dataclass(frozen=True, eq=False)
class Rows:
    dataset: Dataset
    positions: np.ndarray  # in the dataset
    verdicts: Mapping[str, pl.Series]  # columns that come before the dataset's own, with a value for each position

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def data_columns(self) -> dict[str, str]:
        """The dataset's columns, by their names here. One that is called like a verdict gets a number."""
        own = self.dataset.columns("identifier", "feature", "metadata")
        names = distinct_names([ROW, *self.verdicts, *own])[1 + len(self.verdicts) :]
        return dict(zip(names, own, strict=True))

    @property
    def columns(self) -> list[str]:
        return [ROW, *self.verdicts, *self.data_columns]

    @property
    def usual_columns(self) -> list[str]:
        """The columns to show until the user chooses others."""
        roles = self.dataset.roles
        own = [name for name, source in self.data_columns.items() if roles[source] != "metadata" and name != "Flow ID"]
        return [ROW, *self.verdicts, *own[:_MAX_SHOWN_COLUMNS]]

    def column(self, name: str) -> pl.Series:
        if name == ROW:
            return pl.Series(name, self.positions)
        if name in self.verdicts:
            return self.verdicts[name].alias(name)
        return self.dataset.table[self.data_columns[name]].gather(self._indices).alias(name)

    @cached_property
    def _indices(self) -> pl.Series:
        return pl.Series(self.positions, dtype=pl.UInt32)

    def take(self, indices: np.ndarray) -> Self:
        verdicts = {name: values.gather(indices) for name, values in self.verdicts.items()}
        return replace(self, positions=self.positions[indices], verdicts=verdicts)

    def mask(self, conditions: Iterable[Condition]) -> np.ndarray:
        met = np.ones(len(self), bool)
        for condition in conditions:
            met &= condition.mask(self.column(condition.column))
        return met

    def where(self, conditions: Sequence[Condition]) -> Self:
        return self.take(np.flatnonzero(self.mask(conditions))) if conditions else self

    def condition(self, name: str, test: str) -> Condition:
        """Read a test that the user typed. Text is spelt as in the column, whatever its letter case."""
        condition = Condition.on_column(self.take(np.arange(0)).column(name), test)
        if condition.operator not in ("=", "!=") or not isinstance(condition.value, str):
            return condition
        known = as_text(self.column(name)).drop_nulls().unique().sort()
        spellings = known.filter(known.str.to_lowercase() == condition.value.lower())
        if condition.value in spellings:
            return condition
        if len(spellings) != 1 and (len(spellings) or 0 < len(known) <= _MAX_LISTED_VALUES):
            choices = ", ".join(spellings if len(spellings) else known)
            raise InputError(f"None of these rows has {name} = {condition.value}. They have: {choices}.")
        return replace(condition, value=spellings[0]) if len(spellings) else condition

    def equal_to(self, index: int, name: str) -> Condition:
        """Return the condition that a column has the value of this row."""
        return Condition(name, "=", self.take(np.array([index]))._comparable(name)[0])

    def parsed_condition(self, text: str) -> Condition:
        return self.condition(*split_condition(text, self.columns))

    def _comparable(self, name: str) -> pl.Series:
        """Return a column with lists as text, and NaN as missing."""
        values = self.column(name)
        if values.dtype == pl.List:
            return as_text(values)
        return values.fill_nan(None) if values.dtype.is_float() else values

    def sorted_by(self, name: str, *, descending: bool = False) -> Self:
        """Equal values keep their order, and missing ones come last."""
        table = self._comparable(name).to_frame("value").with_row_index()
        order = table.sort("value", descending=descending, nulls_last=True, maintain_order=True)["index"]
        return self.take(order.to_numpy())

    def groups(self, name: str, limit: int) -> tuple[list[RowGroup], int]:
        """Count the rows by a column. Return the largest groups, up to `limit`, and how many there are in all."""
        values, has_labels = self._comparable(name), WRONG in self.verdicts
        table = pl.DataFrame({"value": values}).with_columns(wrong=self.verdicts[WRONG] == "yes" if has_labels else 0)
        counted = table.group_by("value").agg(pl.len(), pl.col("wrong").sum())
        is_ordered = values.dtype.is_numeric() or values.dtype.is_temporal()
        is_spread_out = len(counted) > _MAX_EXACT_VALUES and _RANGES * counted.select(pl.max("len")).item() < len(self)
        if is_ordered and is_spread_out and self.data_columns.get(name) not in self._named_things:
            groups = self._ranges(values, table["wrong"].to_numpy() if has_labels else None)
            return groups, len(groups)
        largest = counted.sort("len", "value", descending=[True, False], nulls_last=True).head(limit)
        return [
            RowGroup((Condition(name, "=", value),), rows, wrong if has_labels else None)
            for value, rows, wrong in largest.rows()
        ], len(counted)

    @property
    def _named_things(self) -> set[str]:
        """Columns such as ports, whose numbers are names."""
        return set(self.dataset.columns("identifier")) - {self.dataset.time_column}

    def _ranges(self, values: pl.Series, is_wrong: np.ndarray | None) -> list[RowGroup]:
        """Return ranges with about equally many rows, in order, and then the rows without a value."""
        ordered = values.drop_nulls().sort()
        edges: list[Any] = ordered.gather(np.arange(_RANGES) * len(ordered) // _RANGES).unique().sort().to_list()
        starts = [Condition(values.name, ">=", edge) for edge in edges]
        ends = [*(Condition(values.name, "<", edge) for edge in edges[1:]), Condition(values.name, "<=", ordered[-1])]
        groups = []
        for conditions in (*zip(starts, ends, strict=True), (Condition(values.name, "=", None),)):
            mask = np.logical_and.reduce([condition.mask(values) for condition in conditions])
            if mask.any():
                wrong = None if is_wrong is None else int(np.count_nonzero(is_wrong[mask]))
                groups.append(RowGroup(conditions, int(np.count_nonzero(mask)), wrong))
        return groups

    def frame(self, columns: Iterable[str]) -> pl.DataFrame:
        series = map(self.column, columns)
        return pl.DataFrame([as_text(each) if each.dtype == pl.List else each for each in series])


def named(names: Sequence[str], indices: np.ndarray) -> pl.Series:
    return pl.Series(names, dtype=pl.String).gather(indices.astype(np.uint32))


def yes_or_no(mask: np.ndarray) -> pl.Series:
    return named(("no", "yes"), mask)


def tested_rows(result: Result, rule: Rule, dataset: Dataset, indices: np.ndarray) -> Rows:
    """Return some of a run's test rows. `indices` may go on into the repeats. `dataset` is the one they come from."""
    evaluation, predictions = evaluate(result, rule), result.done
    positions = predictions.rows(Part.TEST)
    if indices.max(initial=0) < len(positions):
        scored = predictions.test.take(indices)
    else:
        positions = np.r_[positions, predictions.rows(Part.REPEAT)]
        scored = predictions.test.joined(predictions.repeats).take(indices)
    predicted = evaluation.decisions(scored).predicted
    verdicts = {
        CLASS: named(predictions.classes, scored.labels),
        CALLED: named(evaluation.names, predicted),
        WRONG: yes_or_no(predicted != evaluation.truth(scored)),
        "score": pl.Series(scored.scores),
        "duplicate": yes_or_no(scored.seen),  # of a training row
    }
    if not result.has_test_labels:
        del verdicts[CLASS], verdicts[WRONG]
    return Rows(dataset, positions[indices] - result.test_offset, verdicts)


def datasets_of(result: Result) -> tuple[Dataset, Dataset | None]:
    """Read the data and the test data behind a result. Raise InputError if either has gone or changed."""
    datasets = load_pair(result.experiment.data, result.experiment.test_on)
    for dataset, origin in zip(datasets, (result.origin, result.test_origin), strict=True):
        if dataset and origin and dataset.fingerprint != origin.fingerprint:
            raise InputError(f"{origin.name} has changed since this run, so its rows cannot be shown. Run it again.")
    return datasets


def tested_dataset_of(result: Result) -> Dataset:
    dataset, test_dataset = datasets_of(result)
    return test_dataset or dataset
