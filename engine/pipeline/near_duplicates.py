"""Find duplicate and near-duplicate rows. Near-duplicates differ only by noise far below each column's spread.

Discrete columns (text and counts) must match exactly. Continuous columns are scaled by their spread and projected onto
a few random directions, so that sorting puts near-duplicates next to each other.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from baserate.datasets.common.kernels import kernel
from baserate.engine.core.duplicates import factorize, row_hashes
from baserate.engine.core.grouping import unique_first_seen

_TOLERANCES = (1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9)  # as fractions of a column's spread
_DIRECTIONS = 4
_MAX_COMPARISONS = 64  # how many earlier clusters each row is compared with
_SAMPLE_ROWS = 4_000
_MAX_COUNT = 10_000  # a column of integers nearly all above this is treated as continuous
# A column whose spread is below this fraction of the median spread is a constant plus noise, and is ignored.
_MIN_RELATIVE_SPREAD = 1e-4
_MIN_MERGED = 3  # fewer near-duplicate rows than this may be a coincidence
# If more than this fraction of the distinct rows lie within one tolerance, they are a mode of the data, not copies.
_MAX_CLUSTER_FRACTION = 0.1


@dataclass(frozen=True)
class Duplicates:
    """Two group ids per row: one shared by exact duplicates, and one that near-duplicates share too."""

    exact: np.ndarray
    near: np.ndarray


def find_duplicates(table: pl.DataFrame) -> Duplicates:
    continuous = [column for column in table if _is_continuous(column)]
    names = {column.name for column in continuous}
    discrete = [column for column in table if column.name not in names]
    discrete_hashes = row_hashes(pl.DataFrame(discrete)) if discrete else np.zeros(len(table), np.uint64)
    if not continuous:
        exact = factorize(discrete_hashes)
        return Duplicates(exact, exact)
    exact = factorize(discrete_hashes * np.uint64(3) + row_hashes(pl.DataFrame(continuous)))

    # Only distinct rows that match in all the discrete columns can be near-duplicates.
    first = unique_first_seen(exact)[0]
    discrete_ids = factorize(discrete_hashes[first])
    candidates = first[np.bincount(discrete_ids)[discrete_ids] > 1]
    if not len(candidates):
        return Duplicates(exact, exact)
    sample = first[:: 1 + len(first) // _SAMPLE_ROWS]
    points, sample_points = np.split(_project(continuous, np.r_[candidates, sample]), [len(candidates)])
    order = np.lexsort((points[:, 0], discrete_hashes[candidates]))
    candidates = candidates[order]
    leaders = _cluster_at_best_tolerance(points[order], discrete_hashes[candidates], np.unique(sample_points[:, 0]))
    if leaders is None:
        return Duplicates(exact, exact)
    merged = np.arange(len(first), dtype=np.int32)
    merged[exact[candidates]] = exact[candidates[leaders]]
    return Duplicates(exact, merged[exact])


def _is_continuous(column: pl.Series) -> bool:
    """Whether the column has non-integer values, or integers that are nearly all too large to be counts."""
    if not column.dtype.is_numeric() or column.dtype == pl.Int8:
        return False
    values = column.to_numpy()
    if np.mean(np.abs(values[:: 1 + len(values) // _SAMPLE_ROWS].astype(np.float64)) > _MAX_COUNT) > 0.99:
        return True
    # The first 256 rows are enough to recognise most continuous columns.
    return column.dtype.is_float() and any((part > np.floor(part)).any() for part in (values[:256], values))


def _project(columns: list[pl.Series], rows: np.ndarray) -> np.ndarray:
    """Project the rows onto random directions. Distances approximate the RMS of the scaled column differences."""
    directions = np.random.default_rng(0).normal(size=(len(columns), _DIRECTIONS)) / np.sqrt(len(columns))
    points = np.zeros((len(rows), _DIRECTIONS))
    centres, spreads = np.array([_centre_and_spread(column.to_numpy()) for column in columns]).T
    median_spread = np.quantile(spreads, 0.5, method="higher")
    for index in np.flatnonzero(spreads >= _MIN_RELATIVE_SPREAD * median_spread).tolist():
        values = columns[index].to_numpy()[rows].astype(np.float64)
        _add_column(points, values, centres[index], spreads[index], directions[index])
    return points


def _centre_and_spread(values: np.ndarray) -> tuple[float, float]:
    """Return the median and trimmed range of the distinct values, so that a placeholder such as -999 counts once."""
    for sample in (values[:: 1 + len(values) // _SAMPLE_ROWS], values):
        levels = np.unique(sample[np.isfinite(sample)])
        if len(levels) > 1:
            trimmed = len(levels) // 1_000 + 1 if len(levels) > 20 else 0
            return float(levels[len(levels) // 2]), float(levels[-1 - trimmed] - levels[trimmed])
    return 0.0, 1.0


@kernel
def _add_column(points: np.ndarray, values: np.ndarray, centre: float, spread: float, direction: np.ndarray) -> None:
    """Add one scaled column's contribution to the projected `points`."""
    for row in range(len(values)):
        scaled = (values[row] - centre) / spread
        if not np.isfinite(scaled):  # map NaN, inf and -inf to three distant values, so each matches only itself
            scaled = 1e3 if np.isnan(scaled) else 2e3 * np.sign(scaled)
        for axis in range(_DIRECTIONS):
            points[row, axis] += scaled * direction[axis]


def _cluster_at_best_tolerance(points: np.ndarray, keys: np.ndarray, sample: np.ndarray) -> np.ndarray | None:
    """Return each point's cluster leader at the widest tolerance that finds near-duplicates, or None if none does.

    True near-duplicates leave a gap: ten times the tolerance merges few more rows. Independent rows that are merely
    dense, as in a table with one column, merge many more. `sample` is the sorted first coordinate of a sample of all
    the distinct rows.
    """
    indices = np.arange(len(points))
    n_wider_clusters = None
    for tolerance in _TOLERANCES:
        leaders = _leader_clustering(points, keys, tolerance)
        n_clusters = np.count_nonzero(leaders == indices)
        n_merged = len(points) - n_clusters
        if n_merged < _MIN_MERGED:
            return None
        if n_wider_clusters is None:
            n_wider_clusters = np.count_nonzero(_leader_clustering(points, keys, 10 * tolerance) == indices)
        has_gap = n_clusters - n_wider_clusters <= min(n_merged / 10, n_clusters / 4)
        densest = (np.searchsorted(sample, sample + tolerance) - np.arange(len(sample))).max()
        if has_gap and densest <= max(_MAX_CLUSTER_FRACTION * len(sample), 10):
            return leaders
        n_wider_clusters = n_clusters
    return None


@kernel
def _leader_clustering(points: np.ndarray, keys: np.ndarray, tolerance: float) -> np.ndarray:
    """Return each point's leader: an earlier leader with the same key within `tolerance`, or else the point itself.

    The points must be sorted by key, then by their first coordinate.
    """
    leader_of, leaders, n_leaders = np.arange(len(points)), np.empty(len(points), np.int64), 0
    for row in range(len(points)):
        for earlier in range(n_leaders - 1, max(n_leaders - _MAX_COMPARISONS, 0) - 1, -1):
            leader = leaders[earlier]
            if keys[leader] != keys[row] or points[row, 0] - points[leader, 0] > tolerance:
                break
            distance = 0.0
            for axis in range(1, _DIRECTIONS):
                distance = max(distance, abs(points[row, axis] - points[leader, axis]))
            if distance <= tolerance:
                leader_of[row] = leader
                break
        if leader_of[row] == row:
            leaders[n_leaders] = row
            n_leaders += 1
    return leader_of
