"""Base classes for the built-in estimators, with scikit-learn's input validation.

A sample weight of n stands for n copies of the row, unless an estimator says that it ignores weights.
"""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, validate_data


class Classifier(ClassifierMixin, BaseEstimator):
    """Base class for classifiers. Subclasses implement `_fit` and `class_scores`."""

    accepts_sparse = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.accepts_sparse
        return tags

    def _validate(self, *data: Any, reset: bool) -> Any:
        sparse = "csr" if self.accepts_sparse else False
        return validate_data(self, *data, reset=reset, accept_sparse=sparse, dtype=np.float64, order="C")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        X, y = self._validate(X, y, reset=True)
        check_classification_targets(y)
        weights = np.ones(len(y))
        if sample_weight is not None:
            weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, order="C", copy=True)
            check_consistent_length(y, weights)
            if weights.ndim != 1 or (weights < 0).any() or not weights.any():
                raise ValueError("sample_weight must have one non-negative number per row, and not be all zero.")
            if not weights.all():
                X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        self._fit(X, self._encode_classes(y), weights, **fit_params)
        return self

    def _encode_classes(self, y: np.ndarray) -> np.ndarray:
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError("The training rows have only one class; a classifier needs at least two.")
        return np.searchsorted(self.classes_, y)

    def predict(self, X: Any) -> np.ndarray:
        scores = self._validate_and_score(X)
        return self.classes_[scores.argmax(axis=1)]

    def _validate_and_score(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.class_scores(self._validate(X, reset=False))

    def _fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        """Fit on validated input: `y` holds indices into `classes_`, and all weights are positive."""
        raise NotImplementedError

    def class_scores(self, X: np.ndarray) -> np.ndarray:
        """Return scores of shape (rows, classes); the predicted class has the highest. `X` is not validated."""
        raise NotImplementedError


class ProbabilisticClassifier(Classifier):
    """A classifier whose class scores are probabilities."""

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._validate_and_score(X)


class MarginClassifier(Classifier):
    """A classifier whose class scores are unbounded margins."""

    def _apply_class_weight(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the sample weights multiplied by each row's class weight."""
        by_class = compute_class_weight(
            self.class_weight, classes=self.classes_, y=self.classes_, sample_weight=np.bincount(y, weights)
        )
        return weights * by_class[y]

    def decision_function(self, X: Any) -> np.ndarray:
        margins = self._validate_and_score(X)
        return margins[:, 1] - margins[:, 0] if len(self.classes_) == 2 else margins


class Detector(BaseEstimator):
    """Base class for anomaly detectors, which are fitted on benign rows only.

    Subclasses implement `anomaly_score`, and a `_fit` that sets `threshold_`.
    """

    threshold_: float  # `predict` flags rows with an anomaly score above this
    classes_ = np.arange(2)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        X = validate_data(self, X, dtype=np.float64, order="C")
        self._fit(X, np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, np.float64))
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the anomaly score minus the threshold. Positive values mean an attack."""
        check_is_fitted(self)
        return self.anomaly_score(validate_data(self, X, reset=False, dtype=np.float64, order="C")) - self.threshold_

    def predict(self, X: Any) -> np.ndarray:
        return (self.decision_function(X) > 0).astype(np.int64)

    def _fit(self, X: np.ndarray, weights: np.ndarray) -> None:
        raise NotImplementedError

    def anomaly_score(self, X: np.ndarray) -> np.ndarray:
        """Return each row's anomaly score; higher is more anomalous. `X` is not validated."""
        raise NotImplementedError


def margins_per_class(margins: np.ndarray) -> np.ndarray:
    """Return margins with one column per class. A binary model's single margin goes to class 1; class 0 gets 0."""
    margins = margins.reshape(len(margins), -1)
    return np.hstack([np.zeros_like(margins), margins]) if margins.shape[1] == 1 else margins
