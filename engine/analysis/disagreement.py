"""The test rows on which two runs decide differently."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.engine.analysis.rows import Rows, named, tested_rows
from baserate.engine.core.deployment import Rule
from baserate.engine.core.parts import Part
from baserate.engine.results.difference import check_comparable
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.result import Result


@dataclass(frozen=True, eq=False)
class Disagreement:
    """Two runs' decisions on the test rows that they share."""

    first: Result
    second: Result
    rule: Rule
    indices: tuple[np.ndarray, np.ndarray]  # of the shared rows, among each run's test rows
    labels: np.ndarray
    truth: np.ndarray
    predicted: tuple[np.ndarray, np.ndarray]

    @classmethod
    def between(cls, first: Result, second: Result, rule: Rule) -> Disagreement:
        check_comparable(first, second)
        if first.is_binary != second.is_binary:
            raise InputError("These runs predict different classes, so they cannot be paired. Use one task.")
        one, other = (np.flatnonzero(run.done.parts[run.test_offset :] == Part.TEST) for run in (first, second))
        indices = np.flatnonzero(np.isin(one, other, kind="table")), np.flatnonzero(np.isin(other, one, kind="table"))
        evaluation = evaluate(first, rule)
        predicted = evaluation.predicted[indices[0]], evaluate(second, rule).predicted[indices[1]]
        labels, truth = evaluation.test.labels[indices[0]], evaluation.truth(evaluation.test)[indices[0]]
        return cls(first, second, rule, indices, labels, truth, predicted)

    @property
    def differs(self) -> np.ndarray:
        return self.predicted[0] != self.predicted[1]

    def is_right(self, side: int) -> np.ndarray:
        return self.predicted[side] == self.truth

    def rows(self, dataset: Dataset, mask: np.ndarray) -> Rows:
        """Return the masked rows with the first run's verdicts, and the second's beside them."""
        rows = tested_rows(self.first, self.rule, dataset, self.indices[0][mask])
        other = {
            "other called": named(evaluate(self.second).names, self.predicted[1][mask]),
            "other score": pl.Series(self.second.done.test.scores[self.indices[1][mask]]),
        }
        return replace(rows, verdicts={**rows.verdicts, **other})
