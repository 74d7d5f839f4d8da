"""Cutting rows into consecutive parts of time. The splits and the tuning folds both use this."""

import numpy as np

from baserate.engine.core.grouping import indices_by_key

UNASSIGNED = -1  # the part of a row that has no time, or whose class has too few distinct times
_FEWEST_TIMES = 3


def _cut_points(times: np.ndarray, fractions: np.ndarray) -> np.ndarray | None:
    """The time at which each part but the first begins. Equal times stay together."""
    moments, counts = np.unique(times, return_counts=True)
    if len(moments) < _FEWEST_TIMES:
        return None
    rows_before = np.r_[0, np.cumsum(counts)]
    ends = np.cumsum(fractions)
    starts = [len(moments)]
    for part in range(len(fractions) - 1, 0, -1):  # from the last part back, each taking its fraction of the rest
        wanted = ends[part - 1] / ends[part] * rows_before[starts[0]]
        latest = max(starts[0] - 1, 1)
        starts.insert(0, int(np.abs(rows_before - wanted).argmin().clip(min(part, latest), latest)))
    return moments[starts[:-1]]


def split_by_time(times: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Each row's part, by the same cuts for all rows."""
    parts, is_timed = np.full(len(times), UNASSIGNED, np.int8), ~np.isnat(times)
    micros = times[is_timed].view(np.int64)
    if (points := _cut_points(micros, fractions)) is not None:
        parts[is_timed] = np.searchsorted(points, micros, side="right")
    return parts


def time_segments(times: np.ndarray, labels: np.ndarray, has_benign: bool) -> np.ndarray:
    """For each row, the stretch of time that it is cut with. All rows must have a time.

    An attack's stretch is numbered by its class, and takes in the benign rows of its span. Where spans overlap, those
    go with the busier attack. The quiet stretches between the spans have negative numbers.
    """
    if not has_benign:
        return labels.astype(np.int64)
    micros = times.view(np.int64)
    spans = []
    for members in indices_by_key(labels):
        own, label = micros[members], int(labels[members[0]])
        first, last = own.min(), own.max()
        if label and ((own > first) & (own < last)).any():
            spans.append((len(own) / (last - first), first, last + 1, label))
    edges = np.unique(np.array([edge for _, start, stop, _ in spans for edge in (start, stop)], np.int64))
    stretch_at = -1 - np.arange(len(edges) + 1)  # of the times before the first edge, between two, and after the last
    for _, start, stop, label in sorted(spans):
        stretch_at[np.searchsorted(edges, start) + 1 : np.searchsorted(edges, stop) + 1] = label
    return np.where(labels > 0, labels, stretch_at[np.searchsorted(edges, micros, side="right")])


def split_within_attacks(times: np.ndarray, labels: np.ndarray, has_benign: bool, fractions: np.ndarray) -> np.ndarray:
    """Each row's part, when every stretch is cut by itself. So the hour cannot stand in for the label."""
    parts, timed = np.full(len(times), UNASSIGNED, np.int8), np.flatnonzero(~np.isnat(times))
    micros, keys = times.view(np.int64), time_segments(times[timed], labels[timed], has_benign)
    for places in indices_by_key(keys):
        rows, key = timed[places], keys[places[0]]
        is_quiet = key < 0
        points = _cut_points(micros[rows if is_quiet else rows[labels[rows] == key]], fractions)
        if points is not None:
            parts[rows] = np.searchsorted(points, micros[rows], side="right")
        elif is_quiet:
            parts[rows] = 0
    benign = timed[labels[timed] == 0]
    if has_benign and not np.bincount(parts[benign], minlength=len(fractions)).all():
        parts[benign] = split_by_time(times[benign], fractions)  # they were not recorded beside the attacks
    return parts
