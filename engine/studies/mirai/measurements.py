"""What the study measured, for its views to show."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from baserate.engine.metrics.curve import Curve
from baserate.engine.studies.mirai.paper import TARGETS


@dataclass(frozen=True)
class Method:
    """One detector's results on the test packets. `tp` and `fp` count the scores above 0, its own threshold."""

    name: str
    table_5: Sequence[float | None]  # the AUC, and then the TPR at each target FPR
    attacks: float
    benign: float
    tp: int
    fp: int
    features: int
    seconds: float | None

    @classmethod
    def of(cls, name: str, curve: Curve, features: int, seconds: float | None = None) -> Self:
        table_5 = [curve.roc_auc, *map(curve.recall_within, TARGETS)]
        tp, fp = curve.flagged_at(np.nextafter(0, 1))
        return cls(name, table_5, curve.attacks, curve.benign, tp, fp, features, seconds)


@dataclass(frozen=True)
class Traffic:
    """The traffic over time, and the boxplot detector fitted to it."""

    name: str
    data: Literal["real", "partial", "published", "simulated"]
    noun: str
    window: float  # seconds
    bins: np.ndarray  # the indices of the time bins that are not empty
    counts: np.ndarray  # the benign and malicious rows in each bin
    trained: int  # training rows
    trained_until: float  # seconds from the start
    fences: tuple[float, float]
    boxplot: Method
    is_separable_by_time: bool  # every malicious row comes after every benign one
    notes: tuple[str, ...]

    @property
    def marks(self) -> list[str]:
        if self.data == "published":
            return ["published counts"]
        return [] if self.data == "real" else [self.data]
