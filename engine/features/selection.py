"""Choosing a table's most informative columns."""

import numpy as np
import polars as pl
from scipy.special import xlogy

from baserate.engine.core.parallel import in_parallel

_MAX_BINS = 32
_MAX_ROWS = 200_000


def best_columns(table: pl.DataFrame, rows: np.ndarray, y: np.ndarray, weights: np.ndarray, count: int) -> list[str]:
    """Return the `count` columns with the most mutual information with `y` on these rows, in the table's order."""
    step = 1 + len(rows) // _MAX_ROWS
    rows, y, weights = rows[::step], y[::step], weights[::step]
    scores = in_parallel(lambda column: binned_information(column.gather(rows), y, weights), table.get_columns())
    best = np.argsort(-np.round(scores, 12), kind="stable")[:count]
    return [table.columns[index] for index in np.sort(best)]


def binned_information(column: pl.Series, y: np.ndarray, weights: np.ndarray) -> float:
    """Return the mutual information, in nats, between `y` and the column's categories or quantile bins."""
    if column.dtype == pl.String:
        bins = column.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    else:
        count = int(np.clip(len(y) ** 0.5 / 2, 2, _MAX_BINS))
        values = column.to_physical().to_numpy()
        ordered = np.sort(values)
        edges = np.unique(ordered[np.linspace(0, len(ordered) - 1, count + 1).astype(int)])
        # A value on an edge gets a bin of its own, so that a common value such as 0 is apart from the rest.
        bins = np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
    classes = int(y.max()) + 1
    joint = np.bincount(bins * classes + y, weights, (bins.max() + 1) * classes).reshape(-1, classes) / weights.sum()
    by_bin, by_class = joint.sum(axis=1), joint.sum(axis=0)
    information = xlogy(joint, joint).sum() - xlogy(by_bin, by_bin).sum() - xlogy(by_class, by_class).sum()
    # Miller and Madow's correction. Without it, a column of noise would score higher the more bins it has.
    bias = (np.count_nonzero(by_bin) - 1) * (np.count_nonzero(by_class) - 1) / (2 * len(y))
    return float(information - bias)
