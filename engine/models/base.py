"""What our estimators share: scikit-learn's input checks, and weights that count as repeats."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, validate_data


class Classifier(ClassifierMixin, BaseEstimator):
    """Subclasses give `_fit` and `class_scores`: one column a class, highest for the predicted one."""

    accepts_sparse = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.accepts_sparse
        return tags

    def _validated(self, *data: Any, reset: bool) -> Any:
        sparse = self.accepts_sparse and "csr"
        return validate_data(self, *data, reset=reset, accept_sparse=sparse, dtype=np.float64, order="C")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **shared: Any) -> Self:
        X, y = self._validated(X, y, reset=True)
        check_classification_targets(y)
        weights = np.ones(len(y))
        if sample_weight is not None:
            weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, order="C", copy=True)
            check_consistent_length(y, weights)
            if weights.ndim != 1 or (weights < 0).any() or not weights.any():
                raise ValueError("sample_weight needs one number a row, none negative and not all zero.")
            if not weights.all():
                X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError("A classifier cannot learn from one class.")
        self._fit(X, np.searchsorted(self.classes_, y), weights, **shared)
        return self

    def predict(self, X: Any) -> np.ndarray:
        class_scores = self._checked_evidence(X)
        return self.classes_[class_scores.argmax(axis=1)]

    def _checked_evidence(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.class_scores(self._validated(X, reset=False))

    def _fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        raise NotImplementedError

    def class_scores(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class ProbabilisticClassifier(Classifier):
    """Its evidence sums to 1."""

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._checked_evidence(X)


class MarginClassifier(Classifier):
    def _class_weighted(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        by_class = compute_class_weight(
            self.class_weight, classes=self.classes_, y=self.classes_, sample_weight=np.bincount(y, weights)
        )
        return weights * by_class[y]

    def decision_function(self, X: Any) -> np.ndarray:
        margins = self._checked_evidence(X)
        return margins[:, 1] - margins[:, 0] if len(self.classes_) == 2 else margins


class Detector(BaseEstimator):
    """Learns from benign rows alone. Subclasses give `anomaly_score`, and a `_fit` that sets `threshold_`."""

    threshold_: float  # its own decision flags the rows that score above this
    classes_ = np.arange(2)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        X = validate_data(self, X, dtype=np.float64, order="C")
        self._fit(X, np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, np.float64))
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Above 0 for an attack."""
        check_is_fitted(self)
        return self.anomaly_score(validate_data(self, X, reset=False, dtype=np.float64, order="C")) - self.threshold_

    def predict(self, X: Any) -> np.ndarray:
        return (self.decision_function(X) > 0).astype(np.int64)

    def _fit(self, X: np.ndarray, weights: np.ndarray) -> None:
        raise NotImplementedError

    def anomaly_score(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError


def margins_per_class(margins: np.ndarray) -> np.ndarray:
    """A binary model has one margin, which is the second class's."""
    margins = margins.reshape(len(margins), -1)
    return np.hstack([np.zeros_like(margins), margins]) if margins.shape[1] == 1 else margins
