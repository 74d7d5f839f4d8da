"""The parts that a split puts rows in."""

from enum import IntEnum

import numpy as np

FEWEST_DISTINCT = 30  # test rows, to say anything of them


class Part(IntEnum):
    TRAIN = 0
    VALIDATION = 1
    TEST = 2
    SPARE = 3  # a training row that the row budget left out
    UNUSED = 4  # as outside a preview's sample, or a test row when testing elsewhere
    REPEAT = 5  # it would be a test row, but it repeats a training row
    VALIDATION_REPEAT = 6


SCORED_PARTS = (Part.VALIDATION, Part.TEST, Part.REPEAT, Part.VALIDATION_REPEAT)


def group_has_part(parts: np.ndarray, groups: np.ndarray, *wanted: Part) -> np.ndarray:
    """Return a mask of the rows whose group has a row in any of the wanted parts."""
    has_row = np.zeros(groups.max() + 1, bool)
    for part in wanted:
        has_row[groups[parts == part]] = True
    return has_row[groups]
