"""Finding test rows that lie closer to a training row of their class than independent rows would.

No distance is small in itself: that depends on how crowded the place is, and on the data's dimension. So each row's
distance is turned into the number of training rows that chance would put so close. If k rows lie within distance R, and
the data has dimension m, that is about k (d / R)^m.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.preprocessing import normalize

from baserate.engine.audit.sampling import sample_of
from baserate.engine.core.grouping import unique_first_seen
from baserate.engine.core.parallel import blocks
from baserate.engine.core.parts import Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.pipeline.training_set import encoder_for

NEAR = 0.05  # a row is a near-duplicate if chance would put fewer training rows than this so close
MIN_CLASS_ROWS = 40  # distinct training rows
_MAX_RATIO = 0.5  # of d to R; in many dimensions a row is unusually close long before it is a copy
_MAX_DISTANCE = 0.35  # in standard deviations a column; rows of one kind of attack are alike, but not this alike
_LANDMARKS, _LANDMARK_RANK = 2_000, 64  # R is the distance to the 64th nearest of 2,000 random training rows
_BLOCK_CELLS = 1 << 22


@dataclass(frozen=True)
class Neighbours:
    """For each test row, its relation to the training rows of its class. NaN where that class has too few of them."""

    distance: np.ndarray  # to the nearest
    is_near: np.ndarray
    close_rows: list[np.ndarray]  # the training rows that are closer than the nearest would be by chance


def find_neighbours(split_data: SplitData, test_rows: np.ndarray, rng: np.random.Generator) -> Neighbours:
    training_rows = split_data.rows(Part.TRAIN)
    training_rows = training_rows[unique_first_seen(split_data.model_groups[training_rows])[0]]
    training, test = _points(split_data, training_rows, test_rows)
    distance, is_near = np.full(len(test_rows), np.nan), np.zeros(len(test_rows), bool)
    close_rows = [np.zeros(0, int)] * len(test_rows)
    for label in np.unique(split_data.labels[test_rows]):
        members = np.flatnonzero(split_data.labels[training_rows] == label)
        queries = np.flatnonzero(split_data.labels[test_rows] == label)
        if len(members) < MIN_CLASS_ROWS:
            continue
        near_radius, close_radius = _radii(test[queries], training[members], rng)
        distance[queries], close = _search(test[queries], training[members], close_radius)
        is_near[queries] = distance[queries] < near_radius
        for query, indices in zip(queries, close, strict=True):
            close_rows[query] = training_rows[members[indices]]
    return Neighbours(distance, is_near, close_rows)


def _points(split_data: SplitData, training_rows: np.ndarray, test_rows: np.ndarray) -> tuple[Any, Any]:
    """Return both sets of rows as points: documents with length 1, and columns log-scaled and standardised."""
    encoder = encoder_for(split_data, training_rows, "log")
    training, test = encoder.matrix(training_rows), encoder.matrix(test_rows)
    if issparse(training):
        return normalize(training), normalize(test)
    centre, spread = training.mean(axis=0), training.std(axis=0)
    # Dividing by the root of the width makes a distance the typical difference in one column, in standard deviations.
    scale = np.where(spread > 0, spread, 1) * np.sqrt(encoder.width)
    return (training - centre) / scale, (test - centre) / scale


def _squared_distances(queries: Any, points: Any, point_norms: np.ndarray) -> np.ndarray:
    products = queries @ points.T
    squared: np.ndarray = products.toarray() if issparse(products) else products
    squared *= -2
    squared += point_norms
    squared += _squared_norms(queries)[:, None]
    return squared


def _squared_norms(points: Any) -> np.ndarray:
    return np.asarray((points * points).sum(axis=1)).ravel()


def _radii(queries: Any, points: Any, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each query, the distances within which chance would put NEAR points, and one point."""
    count = points.shape[0]
    landmarks = points[sample_of(np.arange(count), _LANDMARKS, rng)]
    half_rank = min(_LANDMARK_RANK, landmarks.shape[0] // 2) // 2
    squared = np.partition(_squared_distances(queries, landmarks, _squared_norms(landmarks)), 2 * half_rank - 1)
    nearest = np.sort(squared[:, : 2 * half_rank])
    inner, outer = np.sqrt(nearest[:, [half_rank - 1, -1]].clip(1e-12)).T
    # Twice as many points lie within `outer` as within `inner`, so 2 = (outer / inner)^m.
    inverse_dimension = np.median(np.log2(outer / inner))
    within_outer = 2 * half_rank * count / landmarks.shape[0]
    near, close = (outer * min((each / within_outer) ** inverse_dimension, _MAX_RATIO) for each in (NEAR, 1))
    return near.clip(max=_MAX_DISTANCE), close


def _search(queries: Any, points: Any, radius: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return each query's distance to the nearest point, and the indices of the points within its radius."""
    distance, close = np.zeros(queries.shape[0]), []
    norms = _squared_norms(points)
    for block in blocks(len(distance), max(_BLOCK_CELLS // len(norms), 1)):
        squared = _squared_distances(queries[block], points, norms)
        distance[block] = np.sqrt(squared.min(axis=1).clip(0))
        close += [np.flatnonzero(row < limit**2) for row, limit in zip(squared, radius[block], strict=True)]
    return distance, close


def separate(
    neighbours: Neighbours, labels: np.ndarray, split_data: SplitData, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Remove the training rows close to some test rows, until a class has lost a third of its training rows.

    Return the training rows that are left, and a mask of the test rows that are close to none of them.
    """
    training_rows, groups = split_data.rows(Part.TRAIN), split_data.model_groups
    distinct_rows = training_rows[unique_first_seen(groups[training_rows])[0]]
    allowed = np.bincount(split_data.labels[distinct_rows], minlength=labels.max() + 1) // 3
    is_removed = np.zeros(groups.max() + 1, bool)  # by group, so that a row's duplicates go with it
    for query in rng.permutation(len(labels)):
        close = groups[neighbours.close_rows[query]]
        cost = np.count_nonzero(~is_removed[close])
        if cost <= allowed[labels[query]]:
            allowed[labels[query]] -= cost
            is_removed[close] = True
    is_apart = np.array([is_removed[groups[rows]].all() for rows in neighbours.close_rows])
    return training_rows[~is_removed[groups[training_rows]]], is_apart
