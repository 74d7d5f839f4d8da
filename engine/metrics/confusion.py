"""Metrics of hard decisions. They work on one confusion matrix or on many at once."""

from dataclasses import dataclass
from typing import Self

import numpy as np


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, with NaN where the denominator is 0."""
    return np.divide(numerator, denominator, out=np.full(np.shape(numerator), np.nan), where=denominator > 0)


def _mean(values: np.ndarray) -> np.ndarray:
    return _ratio(np.nansum(values, axis=-1), (~np.isnan(values)).sum(axis=-1))


def none_if_nan(value: float | np.ndarray) -> float | None:
    return None if np.isnan(value) else float(value)


def cell_indices(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Return each row's index in the flattened confusion matrix."""
    return truth.astype(np.int64) * classes + predicted


def confusion_matrix(
    truth: np.ndarray, predicted: np.ndarray, classes: int, weights: np.ndarray | None = None
) -> np.ndarray:
    return np.bincount(cell_indices(truth, predicted, classes), weights, classes**2).reshape(classes, classes)


@dataclass(frozen=True)
class ClassCounts:
    """True positives, actual rows and predicted rows for each class. Classes run along the last axis."""

    tp: np.ndarray
    support: np.ndarray
    predicted: np.ndarray

    @classmethod
    def of_matrix(cls, matrix: np.ndarray) -> Self:
        matrix = matrix.astype(np.float64)
        return cls(np.diag(matrix), matrix.sum(axis=1), matrix.sum(axis=0))

    @property
    def precision(self) -> np.ndarray:
        return _ratio(self.tp, self.predicted)

    @property
    def recall(self) -> np.ndarray:
        return _ratio(self.tp, self.support)

    @property
    def f1(self) -> np.ndarray:
        return _ratio(2 * self.tp, self.support + self.predicted)

    def metrics(self, binary: bool) -> dict[str, np.ndarray]:
        """Compute every metric. Precision, recall and F1 are the attack class's if `binary`, else macro averages."""
        total, tp = self.support.sum(axis=-1), self.tp.sum(axis=-1)
        accuracy = _ratio(tp, total)
        variance_product = (total**2 - (self.support**2).sum(axis=-1)) * (total**2 - (self.predicted**2).sum(axis=-1))
        covariance = tp * total - (self.support * self.predicted).sum(axis=-1)
        by_class = {"precision": self.precision, "recall": self.recall, "f1": self.f1}
        has_two_classes = (self.support > 0).sum(axis=-1) > 1
        macro = {name: np.where(has_two_classes, _mean(values), np.nan) for name, values in by_class.items()}
        attack = {name: np.where(self.support[..., 1] > 0, values[..., 1], np.nan) for name, values in by_class.items()}
        return {
            "accuracy": accuracy,
            "balanced_accuracy": macro["recall"],
            **(attack if binary else macro),
            "mcc": _ratio(covariance, np.sqrt(variance_product.clip(0))),
            **{f"macro_{name}": value for name, value in macro.items()},
            **{f"micro_{name}": accuracy for name in macro},  # equal, since each row has one class
        }
