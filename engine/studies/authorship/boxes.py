"""Tukey's box plot, as numbers and as a line of text."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np


class Box(NamedTuple):
    low: float
    q1: float
    median: float
    q3: float
    high: float
    outliers: tuple[float, ...]

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        q1, median, q3 = np.quantile(values, [0.25, 0.5, 0.75]).tolist()
        inliers = [value for value in values if q1 - 1.5 * (q3 - q1) <= value <= q3 + 1.5 * (q3 - q1)]
        return cls(min(*inliers, q1), q1, median, q3, max(*inliers, q3), tuple(sorted(set(values) - set(inliers))))

    def drawn(self, start: float, width: int) -> str:
        """Draw the box plot in `width` characters, on a scale from `start` to 1."""

        def position(value: float) -> int:
            return round((value - start) / (1 - start) * (width - 1))

        marks = [" "] * width
        strokes = [(value, value, "o") for value in self.outliers]
        strokes += [(self.low, self.high, "─"), (self.q1, self.q3, "▒"), (self.median, self.median, "█")]
        for left, right, mark in strokes:
            marks[position(left) : position(right) + 1] = mark * (position(right) + 1 - position(left))
        return "".join(marks)
