"""Telling what kind of estimator an object is, by the conventions of scikit-learn and PyOD."""

import inspect
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, OutlierMixin
from sklearn.utils.validation import has_fit_parameter
lazy from sklearn.compose import ColumnTransformer
lazy from sklearn.pipeline import Pipeline


def all_params(estimator: Any) -> dict[str, Any]:
    """Return the parameters of the estimator and of those inside it, which have names such as clf__C."""
    return estimator.get_params() if hasattr(estimator, "get_params") else {}


def last_step(estimator: Any) -> tuple[str, Any]:
    """Return a Pipeline's final estimator and the prefix of its parameters. Any other estimator is its own."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator


def is_detector(estimator: Any) -> bool:
    """Whether it learns without labels and scores how unusual a row is."""
    final = last_step(estimator)[1]
    if isinstance(final, ClassifierMixin) or not hasattr(final, "fit"):
        return False
    labels = list(inspect.signature(final.fit).parameters.values())[1:2]
    needs_labels = any(each.name.lower() == "y" and each.default is each.empty for each in labels)
    scores_rows = isinstance(final, OutlierMixin) or hasattr(final, "score_samples") or hasattr(final, "contamination")
    return scores_rows and not needs_labels


def encodes_text(estimator: Any) -> bool:
    """Whether a step of it picks columns by name or encodes categories."""
    transformers = (step for step in all_params(estimator).values() if hasattr(step, "fit_transform"))
    return any(isinstance(step, ColumnTransformer) or type(step).__name__.endswith("Encoder") for step in transformers)


def chosen_positions(estimator: Any) -> list[Any]:
    """Return the lists and slices of positions by which the estimator's first step picks columns."""
    while isinstance(estimator, Pipeline) or isinstance(getattr(estimator, "estimator", None), Pipeline):
        estimator = estimator.steps[0][1] if isinstance(estimator, Pipeline) else estimator.estimator
    choices = (columns for _, _, columns in estimator.transformers) if isinstance(estimator, ColumnTransformer) else ()
    return [each for each in choices if _are_positions(each)]


def _are_positions(columns: Any) -> bool:
    if isinstance(columns, slice):
        return isinstance(columns.start, int) or isinstance(columns.stop, int)
    return not callable(columns) and np.asarray(columns).dtype.kind in "iub"


def weight_argument(estimator: Any) -> str | None:
    """Return the keyword by which `fit` takes sample weights, or None if it takes none."""
    prefix, final = last_step(estimator)
    changes_rows = any(hasattr(step, "fit_resample") for step in all_params(estimator).values())
    return f"{prefix}sample_weight" if has_fit_parameter(final, "sample_weight") and not changes_rows else None
