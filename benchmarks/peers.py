"""The same models in other libraries, with our parameters and every core."""

import os
from collections.abc import Callable
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

PLAIN = "scikit-learn"
CORES = os.cpu_count()
PEER_LIBRARIES = [
    "scikit-learn-intelex",
    *(f"{name}=={version(name)}" for name in ("scikit-learn", "lightgbm", "polars")),
]


def _make(path: str, **params: Any) -> Callable[[], Any]:
    module, _, name = path.rpartition(".")
    return lambda: getattr(import_module(module), name)(**params)


def _lightgbm_forest(trees: int, **params: Any) -> Callable[[], Any]:
    """Full-depth trees on squared error, which is Gini impurity for 0/1 labels."""
    grown = {"num_leaves": 4096, "min_child_samples": 1, "n_estimators": trees, "verbose": -1, "n_jobs": CORES}
    return _make("lightgbm.LGBMRegressor", **grown, **params)


def _ada() -> Any:
    tree = _make("sklearn.tree.DecisionTreeClassifier", max_depth=3)()
    return _make("sklearn.ensemble.AdaBoostClassifier", estimator=tree, n_estimators=50, learning_rate=0.6)()


def _plain_and_intelex(path: str, **params: Any) -> dict[str, Callable[[], Any]]:
    intelex = {"intelex": _make(f"sklearnex.{path}", **params)} if find_spec("sklearnex") else {}
    return {PLAIN: _make(f"sklearn.{path}", **params), **intelex}


_BAGGED = {"boosting_type": "rf", "subsample": 0.632, "subsample_freq": 1}
_LINEAR = {"class_weight": "balanced", "max_iter": 1000}

PEERS: dict[str, dict[str, Callable[[], Any]]] = {
    "dtree": {PLAIN: _make("sklearn.tree.DecisionTreeClassifier"), "LightGBM": _lightgbm_forest(1, learning_rate=1)},
    "rforest": {
        **_plain_and_intelex("ensemble.RandomForestClassifier", n_jobs=CORES),
        "LightGBM": _lightgbm_forest(100, **_BAGGED, feature_fraction_bynode=0.12),
    },
    "bag": {
        PLAIN: _make("sklearn.ensemble.BaggingClassifier", max_features=0.8, n_jobs=CORES),
        "LightGBM": _lightgbm_forest(10, **_BAGGED, colsample_bytree=0.8),
    },
    "ada": {PLAIN: _ada},
    "knn": _plain_and_intelex("neighbors.KNeighborsClassifier", n_neighbors=1, metric="manhattan", n_jobs=CORES),
    "ncentroid": {PLAIN: _make("sklearn.neighbors.NearestCentroid")},
    "linsvc": {PLAIN: _make("sklearn.svm.LinearSVC", **_LINEAR)},
    "rbfsvc": _plain_and_intelex("svm.SVC", class_weight="balanced", cache_size=2000),
    "binlr": {
        **_plain_and_intelex("linear_model.LogisticRegression", **_LINEAR),
        "newton-cholesky": _make("sklearn.linear_model.LogisticRegression", solver="newton-cholesky", **_LINEAR),
    },
    "lightgbm": {"LightGBM": _make("lightgbm.LGBMClassifier", reg_lambda=1, verbose=-1, n_jobs=CORES)},
}
TWO_CLASSES_ONLY = {(model, "LightGBM") for model in ("dtree", "rforest", "bag")}
# How many times faster than its fastest peer each model should be.
TARGETS = {model: 1 if model in ("binlr", "ncentroid", "lightgbm") else 2 for model in PEERS}
