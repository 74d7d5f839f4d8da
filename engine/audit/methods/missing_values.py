"""How well the pattern of missing values predicts the label, and a table without that pattern."""

from dataclasses import replace

import numpy as np
import polars as pl

from baserate.engine.core.grouping import indices_by_key
from baserate.engine.core.parts import Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.models.linear.estimators import LogisticRegression


def is_missing(column: pl.Series) -> np.ndarray:
    return (column.fill_nan(None) if column.dtype.is_float() else column).is_null().to_numpy()


def pattern_score(masks: np.ndarray, labels: np.ndarray, half: np.ndarray) -> float:
    """Return the balanced accuracy of logistic regression on the masks of missing values, learnt on the other half."""
    predicted = np.full(len(labels), -1)
    for held_out in (half == 0, half == 1):
        if held_out.any() and len(np.unique(labels[~held_out])) > 1:
            model = LogisticRegression(tol=1e-3).fit(masks[~held_out] * 1.0, labels[~held_out])
            predicted[held_out] = model.predict(masks[held_out] * 1.0)
    return float((np.bincount(labels, predicted == labels) / np.bincount(labels)).mean())


def with_gaps_filled(split_data: SplitData, names: list[str], rng: np.random.Generator) -> SplitData:
    """Return a copy in which these columns have no missing values, as if every value had been recorded.

    A gap takes the value of a random row of the same class and part, so the column says as much about the label as its
    recorded values do. Where a class has none, the value comes from any class.
    """
    used = np.flatnonzero(split_data.parts <= Part.TEST)
    keys = split_data.labels[used].astype(np.int64) * len(Part) + split_data.parts[used]
    cells = [used[members] for members in indices_by_key(keys)]
    filled = []
    for column in split_data.table[names]:
        gaps, source = is_missing(column), np.arange(len(column))
        recorded = np.flatnonzero(~gaps)
        for rows in cells:
            donors = rows[~gaps[rows]]
            source[rows[gaps[rows]]] = rng.choice(donors if len(donors) else recorded, np.count_nonzero(gaps[rows]))
        filled.append(column.gather(source))
    # Rows that were equal now differ, and so must not be merged.
    own_ids = np.arange(len(split_data.labels), dtype=np.int32)
    return replace(split_data, table=split_data.table.with_columns(filled), duplicate_ids=own_ids)
