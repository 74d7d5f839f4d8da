"""Split rows into consecutive periods of time. Used by both the main split and the tuning folds."""

import numpy as np

from baserate.engine.core.grouping import indices_by_key

UNASSIGNED = -1  # the part of a row that has no time, or whose class has too few distinct times
_MIN_DISTINCT_TIMES = 3


def _cut_points(times: np.ndarray, fractions: np.ndarray) -> np.ndarray | None:
    """Return the start time of each part but the first, or None for too few distinct times. Ties stay together."""
    unique_times, counts = np.unique(times, return_counts=True)
    if len(unique_times) < _MIN_DISTINCT_TIMES:
        return None
    rows_before = np.r_[0, np.cumsum(counts)]
    ends = np.cumsum(fractions)
    starts = [len(unique_times)]
    for part in range(len(fractions) - 1, 0, -1):  # last part first; each takes its fraction of the remaining rows
        target_rows = ends[part - 1] / ends[part] * rows_before[starts[0]]
        latest = max(starts[0] - 1, 1)
        nearest = np.abs(rows_before - target_rows).argmin()
        starts.insert(0, int(nearest.clip(min(part, latest), latest)))
    return unique_times[starts[:-1]]


def split_by_time(times: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Return each row's part, using the same cut times for all rows."""
    parts, is_timed = np.full(len(times), UNASSIGNED, np.int8), ~np.isnat(times)
    micros = times[is_timed].view(np.int64)
    if (points := _cut_points(micros, fractions)) is not None:
        parts[is_timed] = np.searchsorted(points, micros, side="right")
    return parts


def time_segments(times: np.ndarray, labels: np.ndarray, has_benign: bool) -> np.ndarray:
    """Return the id of each row's time segment. All rows must have a time.

    An attack's segment has its class as id, and includes the benign rows between its first and last row. Where attacks
    overlap, benign rows go to the one with more rows per second. Segments between attacks have negative ids.
    """
    if not has_benign:
        return labels.astype(np.int64)
    micros = times.view(np.int64)
    spans = []
    for members in indices_by_key(labels):
        class_times, label = micros[members], int(labels[members[0]])
        first, last = class_times.min(), class_times.max()
        if label and ((class_times > first) & (class_times < last)).any():
            spans.append((len(class_times) / (last - first), first, last + 1, label))
    edges = np.unique(np.array([edge for _, start, stop, _ in spans for edge in (start, stop)], np.int64))
    # One id per interval: before the first edge, between each pair of edges, and after the last.
    segment_ids = -1 - np.arange(len(edges) + 1)
    for _, start, stop, label in sorted(spans):  # by rate, so that the highest is written last
        segment_ids[np.searchsorted(edges, start) + 1 : np.searchsorted(edges, stop) + 1] = label
    return np.where(labels > 0, labels, segment_ids[np.searchsorted(edges, micros, side="right")])


def split_within_attacks(times: np.ndarray, labels: np.ndarray, has_benign: bool, fractions: np.ndarray) -> np.ndarray:
    """Return each row's part, splitting each time segment separately so that time cannot predict the label."""
    parts, timed = np.full(len(times), UNASSIGNED, np.int8), np.flatnonzero(~np.isnat(times))
    micros, keys = times.view(np.int64), time_segments(times[timed], labels[timed], has_benign)
    for indices in indices_by_key(keys):
        rows, key = timed[indices], keys[indices[0]]
        is_benign_only = key < 0
        points = _cut_points(micros[rows if is_benign_only else rows[labels[rows] == key]], fractions)
        if points is not None:
            parts[rows] = np.searchsorted(points, micros[rows], side="right")
        elif is_benign_only:
            parts[rows] = 0
    benign = timed[labels[timed] == 0]
    if has_benign and not np.bincount(parts[benign], minlength=len(fractions)).all():
        # Some part has no benign rows, so they were not recorded during the attacks. Split them separately.
        parts[benign] = split_by_time(times[benign], fractions)
    return parts
