"""Wrappers that give an external estimator named columns, and read its output in our conventions."""

import re
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix, issparse
from scipy.special import expit
from sklearn.base import OutlierMixin, clone
from sklearn.utils.metaestimators import available_if
lazy import pandas as pd

from baserate.datasets.errors import InputError, join_names
from baserate.engine.core.external_model import ExternalModel
from baserate.engine.core.failures import type_and_message
from baserate.engine.features.encoding import FeatureEncoder, named_columns
from baserate.engine.pipeline.external.traits import chosen_positions, last_step, weight_argument

_TRIAL_ROWS = 50
_FLAGGED_TRAINING_ROWS = 0.01  # the fraction, for a detector with no decision of its own


class ExternalEstimator:
    """Base class. Subclasses implement `_fit`, which also tries the fitted estimator on a few rows."""

    def __init__(self, estimator: Any, external: ExternalModel) -> None:
        self.estimator = estimator
        self.notes_: list[str] = []
        self._types: dict[str, str] = {}
        # One that picks its own columns may pick them by their type or position in the user's frame.
        self._users_columns = dict(external.frame_columns) if external.encodes_text else {}
        self._frame_library: str | None = external.frame_library or ("pandas" if find_spec("pandas") else "polars")

    @property
    def takes_weights(self) -> bool:
        return weight_argument(self.estimator) is not None

    @property
    def coef_(self) -> np.ndarray:
        return self.estimator.coef_

    def fit(self, X: Any, y: np.ndarray, encoder: FeatureEncoder, sample_weight: np.ndarray | None = None) -> Self:
        """Fit on a frame with named columns, or on a plain array if the estimator cannot use a frame."""
        self._encoder = encoder
        if not issparse(X):
            self._learn_columns(named_columns(encoder, X) if self._users_columns else {})
        weights = {} if sample_weight is None else {str(weight_argument(self.estimator)): sample_weight}
        unfitted = clone(self.estimator, safe=False)
        try:
            self._fit(X, y, weights)
        except InputError, MemoryError:
            raise
        except Exception as with_frame:
            if issparse(X):
                raise
            # Code that was written for arrays, such as X[:, 0] or torch.from_numpy(X), fails in many ways.
            self.estimator, self._frame_library = unfitted, None
            try:
                self._fit(X, y, weights)
            except Exception as with_array:
                if str(with_array) == str(with_frame):
                    raise with_frame from None
                raise InputError(
                    f"It fails on a frame of the columns {join_names(named_columns(encoder, X[:1]), 8)} "
                    f"({type_and_message(with_frame)}), and on an array ({type_and_message(with_array)})."
                ) from with_frame
            self.notes_.append(f"It got a plain array, since a frame gave {type(with_frame).__name__}.")
        return self

    def _learn_columns(self, columns: Mapping[str, np.ndarray]) -> None:
        """Refuse positions that now mean other columns, and note the types that the columns can be given back."""
        ours, theirs = list(columns), list(self._users_columns)
        for positions in chosen_positions(self.estimator) if columns else ():
            with suppress(IndexError):
                if np.array_equal(np.array(ours)[positions], np.array(theirs)[positions]):
                    continue
            raise InputError(
                "A ColumnTransformer picks columns by position, but the label and the identifiers are removed, so "
                f"positions shift. Pick them by name, from: {join_names(ours, 8)}."
            )
        self._types = {
            name: dtype
            for name, values in columns.items()
            if (dtype := self._users_columns.get(name)) and not _loses_values(values, dtype)
        }

    def _fit(self, X: Any, y: np.ndarray, weights: dict[str, np.ndarray]) -> None:
        raise NotImplementedError

    def _input(self, X: Any) -> Any:
        if issparse(X):
            return csr_matrix(X)  # more libraries take this than take csr_array
        if self._frame_library == "pandas":
            frame = pd.DataFrame(columns := named_columns(self._encoder, X))
            kept = {name: each for name, each in self._types.items() if not _loses_values(columns[name], each)}
            return frame.astype(kept) if kept else frame
        if self._frame_library == "polars":
            pairs = named_columns(self._encoder, X).items()
            return pl.DataFrame({name: each.tolist() if each.dtype == object else each for name, each in pairs})
        return X


def _loses_values(values: np.ndarray, dtype: str) -> bool:
    """Whether numbers that were scaled or imputed no longer fit the whole-number type that they had."""
    if values.dtype == object or dtype == "category":
        return False
    if not re.fullmatch(r"bool|boolean|u?int\d+", dtype.lower()):
        return True
    with np.errstate(invalid="ignore"):
        return not np.array_equal(values, values.astype(dtype.lower().removesuffix("ean")))


def _wraps(method: str) -> Any:
    return available_if(lambda self: hasattr(self.estimator, method))


class ExternalClassifier(ExternalEstimator):
    """Its scores have a column for each of our classes, in order, whatever the estimator's `classes_` are."""

    gives_log_odds = False

    def _fit(self, X: Any, y: np.ndarray, weights: dict[str, np.ndarray]) -> None:
        self._classes, codes = np.unique(y, return_inverse=True)  # XGBoost needs the classes 0, 1, ... without gaps
        self.estimator.fit(self._input(X), codes, **weights)
        known = np.asarray(getattr(self.estimator, "classes_", np.arange(len(self._classes)))).astype(np.int64)
        if sorted(known.tolist()) != list(range(len(self._classes))):
            raise InputError(f"The model's classes_ are {known.tolist()}, not the classes that it was fitted on.")
        self._order = np.argsort(known)
        trial = X[:_TRIAL_ROWS]
        self.predict(trial)
        margins = self.decision_function(trial) if hasattr(self, "decision_function") else None
        proba = self.predict_proba(trial) if hasattr(self, "predict_proba") else None
        if margins is not None and proba is not None and margins.ndim == 1:
            self.gives_log_odds = np.allclose(expit(margins), proba[:, 1], atol=1e-6)

    def predict(self, X: Any) -> np.ndarray:
        predicted = np.asarray(self.estimator.predict(self._input(X))).ravel()
        if len(predicted) != X.shape[0] or not np.isin(predicted, range(len(self._classes))).all():
            raise InputError("The model predicts values that are not classes. Is it a classifier?")
        return self._classes[predicted.astype(np.int64)]

    @_wraps("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        proba = np.asarray(self.estimator.predict_proba(self._input(X)), np.float64).reshape(X.shape[0], -1)
        if proba.shape[1] == 1:  # only that of the second class, as a network with a sigmoid gives
            proba = np.hstack([1 - proba, proba])
        return self._in_order(proba)

    @_wraps("decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        margins = np.asarray(self.estimator.decision_function(self._input(X)), np.float64).reshape(X.shape[0], -1)
        if margins.shape[1] > 1:
            return self._in_order(margins)
        return margins[:, 0] if self._order[0] == 0 else -margins[:, 0]  # positive means classes_[1]

    def _in_order(self, scores: np.ndarray) -> np.ndarray:
        if scores.shape[1] != len(self._order):
            raise InputError(f"The model gives {scores.shape[1]} scores a row, for {len(self._order)} classes.")
        return scores[:, self._order]


class ExternalDetector(ExternalEstimator):
    """Its scores are higher for an outlier. PyOD's are so already, and scikit-learn's are lower."""

    def _fit(self, X: Any, y: np.ndarray, weights: dict[str, np.ndarray]) -> None:
        self.estimator.fit(self._input(X), **weights)
        final = last_step(self.estimator)[1]
        is_from_sklearn = isinstance(final, OutlierMixin) or hasattr(final, "score_samples")
        self._follows_pyod = hasattr(final, "decision_scores_") or not is_from_sklearn
        self._threshold = None
        # The `predict` of a density model, such as a Gaussian mixture, names a cluster and not an outlier.
        is_density = not self._follows_pyod and not isinstance(final, OutlierMixin) and not hasattr(final, "offset_")
        if is_density or not hasattr(self.estimator, "predict"):
            self._threshold = np.quantile(self.decision_function(X), 1 - _FLAGGED_TRAINING_ROWS)
            self.notes_ = [
                f"It has no threshold, so it flags the most unusual {_FLAGGED_TRAINING_ROWS:.0%} of training."
            ]
        self.predict(X[:_TRIAL_ROWS])

    def decision_function(self, X: Any) -> np.ndarray:
        if self._follows_pyod:
            return np.asarray(self.estimator.decision_function(self._input(X)), np.float64)
        normality = getattr(self.estimator, "score_samples", None) or self.estimator.decision_function
        return -np.asarray(normality(self._input(X)), np.float64)

    def predict(self, X: Any) -> np.ndarray:
        if self._threshold is not None:
            return (self.decision_function(X) > self._threshold).astype(np.int64)
        outlier = 1 if self._follows_pyod else -1
        return (np.asarray(self.estimator.predict(self._input(X))).ravel() == outlier).astype(np.int64)
