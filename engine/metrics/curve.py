"""The result of a threshold sweep, with the curves, areas and thresholds that derive from it."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Curve:
    """For each distinct score, highest first, the number of attacks (tp) and benign rows (fp) at or above it."""

    thresholds: np.ndarray
    tp: np.ndarray
    fp: np.ndarray
    areas: np.ndarray  # under the ROC and precision-recall curves, not yet divided by the class sizes

    @property
    def attacks(self) -> float:
        return float(self.tp[-1]) if len(self.tp) else 0.0

    @property
    def benign(self) -> float:
        return float(self.fp[-1]) if len(self.fp) else 0.0

    @property
    def has_both_classes(self) -> bool:
        return bool(self.attacks and self.benign)

    @property
    def rows_by_score(self) -> tuple[np.ndarray, np.ndarray]:
        """The number of attacks, and of benign rows, at each threshold exactly."""
        return np.diff(self.tp, prepend=0), np.diff(self.fp, prepend=0)

    @property
    def roc_auc(self) -> float | None:
        return float(self.areas[0] / self.attacks / self.benign) if self.has_both_classes else None

    @property
    def average_precision(self) -> float | None:
        return float(self.areas[1] / self.attacks) if self.has_both_classes else None

    def roc(self, points: slice | np.ndarray = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """Return the false-positive rates and the recalls."""
        return self.fp[points] / self.benign, self.tp[points] / self.attacks

    def precision(self, points: slice | np.ndarray = slice(None)) -> np.ndarray:
        return self.tp[points] / (self.tp[points] + self.fp[points])

    def bounded_auc(self, bound: float) -> float | None:
        """Return the area under the ROC curve up to an FPR of `bound`, divided by `bound`: the mean recall there."""
        if not self.has_both_classes:
            return None
        inside = int(np.searchsorted(self.fp, bound * self.benign, side="right"))
        fpr, recall = (np.r_[0.0, rates] for rates in self.roc(slice(inside + 1)))
        if fpr[-1] > bound:
            recall[-1], fpr[-1] = np.interp(bound, fpr[-2:], recall[-2:]), bound
        return float(np.trapezoid(recall, fpr) / bound)

    def threshold_within(self, target_fpr: float) -> float | None:
        """Return the lowest observed score that keeps the FPR within the target. Ties are never split."""
        allowed = target_fpr * self.benign * (1 + 1e-12)
        point = int(np.searchsorted(self.fp, allowed, side="right")) - 1
        return float(self.thresholds[point]) if point >= 0 and self.benign else None

    def recall_within(self, target_fpr: float) -> float | None:
        """Return the recall at the target FPR, with the threshold chosen on these same rows, as papers do."""
        if not self.has_both_classes:
            return None
        threshold = self.threshold_within(target_fpr)
        return 0.0 if threshold is None else self.flagged_at(threshold)[0] / self.attacks

    def flagged_at(self, threshold: float) -> tuple[int, int]:
        """Count the attacks and the benign rows that score `threshold` or more."""
        points = len(self.thresholds) - int(np.searchsorted(self.thresholds[::-1], threshold))
        return (int(self.tp[points - 1]), int(self.fp[points - 1])) if points else (0, 0)
