"""The parts that a split puts rows in."""

from enum import IntEnum

import numpy as np

MIN_DISTINCT_TEST_ROWS = 30  # with fewer distinct test rows, a result is marked as unreliable


class Part(IntEnum):
    TRAIN = 0
    VALIDATION = 1
    TEST = 2
    SPARE = 3  # a training row that a sample or a repeat left out
    UNUSED = 4  # left out to prevent a leak, by a preview's sample, or because other data is tested on
    REPEAT = 5  # a test row that duplicates a training row; it is scored apart
    VALIDATION_REPEAT = 6


SCORED_PARTS = (Part.VALIDATION, Part.TEST, Part.REPEAT, Part.VALIDATION_REPEAT)


def group_has_part(parts: np.ndarray, groups: np.ndarray, *wanted: Part) -> np.ndarray:
    """Return a mask of the rows whose group has a row in any of the wanted parts."""
    has_row = np.zeros(groups.max() + 1, bool)
    for part in wanted:
        has_row[groups[parts == part]] = True
    return has_row[groups]
