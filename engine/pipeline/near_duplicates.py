"""Rows that differ only by noise far below their columns' spread.

Text and counts must match exactly. The other columns are scaled by their spread and projected on a few
random directions, so that near rows sort side by side.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from baserate.engine.core.duplicates import numbered, row_hashes
from baserate.engine.core.grouping import unique_first_seen
from baserate.engine.core.kernels import kernel

_TOLERANCES = (1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9)  # of a column's spread
_DIRECTIONS = 4
_COMPARED = 64  # earlier groups that a row is compared with
_SAMPLE_ROWS = 4_000
_LARGE = 10_000
_ONLY_NOISE = 1e-4  # of the other columns' spread. Such a column is a constant that got the same noise as they did
_FEWEST_MERGED = 3  # fewer may be chance
_MOST_ALIKE = 0.1  # of the distinct rows. More within one tolerance are a mode of the data, not copies of a row


@dataclass(frozen=True)
class Duplicates:
    """For each row, the number of its group."""

    exact: np.ndarray
    near: np.ndarray


def find_duplicates(table: pl.DataFrame) -> Duplicates:
    fractions = [column for column in table if _can_hold_noise(column)]
    names = {column.name for column in fractions}
    others = [column for column in table if column.name not in names]
    other_hashes = row_hashes(pl.DataFrame(others)) if others else np.zeros(len(table), np.uint64)
    if not fractions:
        exact = numbered(other_hashes)
        return Duplicates(exact, exact)
    exact = numbered(other_hashes * np.uint64(3) + row_hashes(pl.DataFrame(fractions)))

    # Only distinct rows that agree in all the other columns can be near each other.
    first = unique_first_seen(exact)[0]
    alike = numbered(other_hashes[first])
    candidates = first[np.bincount(alike)[alike] > 1]
    if not len(candidates):
        return Duplicates(exact, exact)
    sample = first[:: 1 + len(first) // _SAMPLE_ROWS]
    points, sample_points = np.split(_projected(fractions, np.r_[candidates, sample]), [len(candidates)])
    order = np.lexsort((points[:, 0], other_hashes[candidates]))
    candidates = candidates[order]
    leaders = _leaders_of_noise(points[order], other_hashes[candidates], np.unique(sample_points[:, 0]))
    if leaders is None:
        return Duplicates(exact, exact)
    merged = np.arange(len(first), dtype=np.int32)
    merged[exact[candidates]] = exact[candidates[leaders]]
    return Duplicates(exact, merged[exact])


def _can_hold_noise(column: pl.Series) -> bool:
    """It has fractions, or whole numbers that are nearly all too large to be counts."""
    if not column.dtype.is_numeric():
        return False
    values = column.to_numpy()
    if np.mean(np.abs(values[:: 1 + len(values) // _SAMPLE_ROWS].astype(np.float64)) > _LARGE) > 0.99:
        return True
    # The head settles most columns of fractions.
    return column.dtype.is_float() and any((part > np.floor(part)).any() for part in (values[:256], values))


def _projected(columns: list[pl.Series], rows: np.ndarray) -> np.ndarray:
    """Points whose distances are about the root mean square of the columns' scaled differences."""
    directions = np.random.default_rng(0).normal(size=(len(columns), _DIRECTIONS)) / np.sqrt(len(columns))
    points = np.zeros((len(rows), _DIRECTIONS))
    centres, spreads = np.array([_centre_and_spread(column.to_numpy()) for column in columns]).T
    for place in np.flatnonzero(spreads >= _ONLY_NOISE * np.quantile(spreads, 0.5, method="higher")).tolist():
        values = columns[place].to_numpy()[rows].astype(np.float64)
        _add_column(points, values, centres[place], spreads[place], directions[place])
    return points


def _centre_and_spread(values: np.ndarray) -> tuple[float, float]:
    """Of the distinct values, so that a placeholder such as -999 counts once."""
    for sample in (values[:: 1 + len(values) // _SAMPLE_ROWS], values):
        levels = np.unique(sample[np.isfinite(sample)])
        if len(levels) > 1:
            trimmed = len(levels) // 1_000 + (len(levels) > 20)
            return float(levels[len(levels) // 2]), float(levels[-1 - trimmed] - levels[trimmed])
    return 0.0, 1.0


@kernel
def _add_column(points: np.ndarray, values: np.ndarray, centre: float, spread: float, direction: np.ndarray) -> None:
    for row in range(len(values)):
        scaled = (values[row] - centre) / spread
        if not np.isfinite(scaled):  # missing and infinite values match only their own kind
            scaled = 1e3 if np.isnan(scaled) else 2e3 * np.sign(scaled)
        for axis in range(_DIRECTIONS):
            points[row, axis] += scaled * direction[axis]


def _leaders_of_noise(points: np.ndarray, keys: np.ndarray, sample: np.ndarray) -> np.ndarray | None:
    """Each point's group leader at the widest tolerance that finds noise. None if none does.

    Noise leaves a gap: ten times the tolerance merges few more rows. Where independent rows are merely crowded, as
    in a table of one column, it merges many more. `sample` has the first axis of some of all the rows, in order.
    """
    places = np.arange(len(points))
    wider_groups = None
    for tolerance in _TOLERANCES:
        leaders = _leaders(points, keys, tolerance)
        groups = np.count_nonzero(leaders == places)
        merged = len(points) - groups
        if merged < _FEWEST_MERGED:
            return None
        if wider_groups is None:
            wider_groups = np.count_nonzero(_leaders(points, keys, 10 * tolerance) == places)
        has_gap = groups - wider_groups <= min(merged / 10, groups / 4)
        most_alike = (np.searchsorted(sample, sample + tolerance) - np.arange(len(sample))).max()
        if has_gap and most_alike <= max(_MOST_ALIKE * len(sample), 10):
            return leaders
        wider_groups = groups
    return None


@kernel
def _leaders(points: np.ndarray, keys: np.ndarray, tolerance: float) -> np.ndarray:
    """Each point joins an earlier leader within the tolerance, or becomes one. Sorted by key, then first axis."""
    leader_of, leaders, count = np.arange(len(points)), np.empty(len(points), np.int64), 0
    for row in range(len(points)):
        for earlier in range(count - 1, max(count - _COMPARED, 0) - 1, -1):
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
            leaders[count] = row
            count += 1
    return leader_of
