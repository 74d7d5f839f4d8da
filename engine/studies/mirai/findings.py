"""What the study found, for its views to show."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from baserate.engine.metrics.curve import Curve
from baserate.engine.studies.mirai.paper import TARGETS


@dataclass(frozen=True)
class Method:
    """One detector on the test packets. Its own decision flags the scores above 0."""

    name: str
    curve: Curve
    features: int
    seconds: float | None = None

    @property
    def table_5(self) -> tuple[float | None, ...]:
        return self.curve.roc_auc, *map(self.curve.recall_within, TARGETS)

    @property
    def flagged(self) -> tuple[int, int]:
        """Attacks and benign rows."""
        return self.curve.flagged_at(np.nextafter(0, 1))


@dataclass(frozen=True)
class Traffic:
    """The data over time, and the boxplot on it."""

    name: str
    data: Literal["real", "partial", "published", "simulated"]
    noun: str
    window: float
    bins: np.ndarray  # the numbers of those that hold any row
    counts: np.ndarray  # their benign and malicious rows
    trained: int
    trained_until: float  # seconds from the start
    fences: tuple[float, float]
    boxplot: Method
    is_cut_in_time: bool  # every malicious row comes after every benign one
    notes: tuple[str, ...]

    @property
    def marks(self) -> list[str]:
        if self.data == "published":
            return ["published counts"]
        return [] if self.data == "real" else [self.data]
