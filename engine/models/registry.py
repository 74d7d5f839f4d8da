"""The table of models. It names estimators without importing them, so any process may read it."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from baserate.datasets.errors import InputError, unknown
from baserate.engine.experiment import Value
from baserate.engine.tuning.grids import tuned_params

OTHER_TOOL = "scores"  # the "model" of a file of scores


@dataclass(frozen=True)
class Param:
    default: Value
    wants: str
    accepts: Callable[[Value], bool]
    words: tuple[Value, ...] = ()

    def check(self, name: str, value: Value) -> None:
        if value not in self.words and not self.accepts(value):
            allowed = [self.wants, *(str(word).lower() for word in self.words)]
            raise InputError(f"{name} must be {' or '.join(filter(None, allowed))}, not {value!r}.")


def whole(default: Value, *words: Value, least: int = 1, most: int = 1_000_000) -> Param:
    wants = f"a whole number from {least} to {most:,}"
    return Param(default, wants, lambda value: type(value) is int and least <= value <= most, words)


def positive(default: Value, *words: Value, most: float = math.inf) -> Param:
    wants = "a number above 0" + (f" and up to {most:g}" if most < math.inf else "")
    return Param(default, wants, lambda value: _is_number(value) and 0 < value <= most, words)  # type: ignore[operator]


def count_or_share(default: Value, *words: Value) -> Param:
    count, share = whole(1), positive(1.0, most=1)
    return Param(default, "a count or a share up to 1.0", lambda v: count.accepts(v) or share.accepts(v), words)


def one_of(*words: Value) -> Param:
    return Param(words[0], "", lambda value: False, words)


def _is_number(value: Value) -> bool:
    return type(value) in (int, float) and math.isfinite(value)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Model:
    title: str
    estimator: str  # package.module:Class
    params: Mapping[str, Param] = field(default_factory=dict)
    ignores_scale: bool = False
    cost: int = 5  # rough rank of running time, to order a queue
    extra_bytes_a_row: int = 200  # beyond the matrix itself, to estimate memory
    under_paper: Mapping[str, Value] = field(default_factory=dict)
    is_own: bool = False
    takes_sparse: bool = False
    is_detector: bool = False  # it learns from benign rows alone
    features: str | None = None  # the feature set that it takes, where the data suits that
    needs_its_features: bool = False
    libraries: tuple[str, ...] = ()  # beyond those that every fit uses; their versions are part of a result's id


_HERE = "baserate.engine.models"
_DEPTH = whole(None, None)
_BALANCED = one_of("balanced", None)
_LINEAR = {"C": positive(1.0), "class_weight": _BALANCED, "max_iter": whole(1000), "tol": positive(1e-5)}

MODELS = {
    "dtree": Model(
        "decision tree",
        f"{_HERE}.trees:DecisionTree",
        {"max_depth": _DEPTH, "max_features": count_or_share(None, None, "sqrt")},
        ignores_scale=True,
        cost=2,
    ),
    "rforest": Model(
        "random forest",
        f"{_HERE}.trees:RandomForest",
        {
            "n_estimators": whole(100, most=10_000),
            "max_depth": _DEPTH,
            "max_features": count_or_share("sqrt", None, "sqrt"),
        },
        ignores_scale=True,
        cost=7,
    ),
    "bag": Model(
        "bagged trees",
        f"{_HERE}.trees:Bagging",
        {
            "n_estimators": whole(10, most=10_000),
            "max_features": count_or_share(0.8),
            "max_samples": positive(1.0, most=1),
        },
        ignores_scale=True,
    ),
    "ada": Model(
        "AdaBoost",
        f"{_HERE}.trees:AdaBoost",
        {"n_estimators": whole(50, most=10_000), "learning_rate": positive(0.6), "max_depth": whole(3)},
        ignores_scale=True,
        cost=6,
    ),
    "knn": Model(
        "nearest neighbours",
        f"{_HERE}.neighbours:NearestNeighbours",
        {"n_neighbors": whole(1, most=1_000), "metric": one_of("manhattan", "euclidean")},
        cost=9,
        extra_bytes_a_row=800,
    ),
    "ncentroid": Model("nearest centroid", f"{_HERE}.neighbours:NearestCentroid", cost=1),
    "linsvc": Model("linear SVM", f"{_HERE}.linear:LinearSVM", _LINEAR, cost=3, takes_sparse=True),
    "rbfsvc": Model(
        "RBF SVM",
        f"{_HERE}.kernel_svm:KernelSVM",
        {
            "C": positive(1.0),
            "gamma": positive("scale", "scale", "auto"),
            "class_weight": _BALANCED,
            "landmarks": whole(300, most=5_000),
            "exact_up_to": whole(3_000, least=0),
        },
        cost=8,
        extra_bytes_a_row=1_400,
        under_paper={"gamma": "auto"},
    ),
    "binlr": Model("logistic regression", f"{_HERE}.linear:LogisticRegression", _LINEAR, cost=3, takes_sparse=True),
    "lightgbm": Model(
        "LightGBM",
        f"{_HERE}.boosting:LightGBM",
        {
            "n_estimators": whole(100, most=100_000),
            "learning_rate": positive(0.1),
            "num_leaves": whole(31, least=2, most=131_072),
            "min_child_samples": whole(20),
            "reg_lambda": positive(1.0, 0),
        },
        ignores_scale=True,
        cost=4,
        libraries=("lightgbm",),
        takes_sparse=True,
    ),
    "majority": Model(
        "always the commonest class", "sklearn.dummy:DummyClassifier", ignores_scale=True, cost=0, takes_sparse=True
    ),
    "stump": Model("one rule on one column", f"{_HERE}.trees:Stump", ignores_scale=True, cost=1),
    "auto": Model(
        "a budgeted search, blended",
        f"{_HERE}.auto:AutoEnsemble",
        {"candidates": whole(10, most=1_000), "seconds": positive(60.0)},
        ignores_scale=True,
        cost=9,
        takes_sparse=True,
        libraries=("lightgbm",),
    ),
    "boxplot": Model(
        "detector: Tukey's fences",
        f"{_HERE}.detectors:Boxplot",
        {"factor": positive(1.5, 0)},
        ignores_scale=True,
        cost=1,
        is_detector=True,
        features="rate",
    ),
    "iforest": Model(
        "detector: isolation forest",
        f"{_HERE}.detectors:IsolationForest",
        {"n_estimators": whole(100, most=10_000)},
        ignores_scale=True,
        is_detector=True,
    ),
    "kitsune": Model(
        "detector: autoencoder ensemble",
        f"{_HERE}.kitsune:Kitsune",
        {"mapping_rows": whole(5_000, least=2), "largest_cluster": whole(10), "learning_rate": positive(0.1)},
        ignores_scale=True,
        is_detector=True,
    ),
    "blstm": Model(
        "VulDeePecker's network",
        f"{_HERE}.network.blstm:Blstm",
        {
            "units": whole(300, most=2_000),
            "embedding": whole(200, most=2_000),
            "epochs": whole(10, most=1_000),
            "batch": whole(64),
        },
        ignores_scale=True,
        cost=10,
        libraries=("torch",),
        features="sequence",
        needs_its_features=True,
    ),
}
ALL_MODELS = tuple(MODELS)[: list(MODELS).index("majority")]  # baselines and special models follow them


_STARTING = {
    "packets": ("kitsune", "boxplot", "iforest"),
    "gadgets": ("linsvc", "binlr"),
    "apps": ("linsvc", "binlr", "lightgbm"),
    "programs": ("rforest", "ncentroid"),
}


def starting_models(content: str) -> tuple[str, ...]:
    """For a user who has named none. A command runs only the first."""
    return _STARTING.get(content, ("lightgbm", "rforest", "binlr"))


def find_model(name: str) -> Model:
    if name in MODELS:
        return MODELS[name]
    if name == OTHER_TOOL:
        return Model("another tool's scores", "", ignores_scale=True, cost=0)
    if re.fullmatch(r"\w+(\.\w+)*:\w+", name):
        return Model(name, name, is_own=True, takes_sparse=True)
    raise unknown("model", name, MODELS)


def complete_params(name: str, protocol: str, chosen: Mapping[str, Value], tune: bool = False) -> dict[str, Value]:
    """The model's parameters, checked: the user's choice, or else the protocol's unless it is to be tuned."""
    model = find_model(name)
    if model.is_own:
        return dict(chosen)
    for param, value in chosen.items():
        if not model.params:
            raise InputError(f"{name} has no parameters.")
        if param not in model.params:
            raise unknown(f"parameter of {name} called", param, model.params)
        model.params[param].check(f"{name}.{param}", value)
    defaults = {param: spec.default for param, spec in model.params.items()}
    defaults = {param: value for param, value in defaults.items() if not (tune and param in tuned_params(name))}
    return defaults | dict(model.under_paper if protocol == "paper" else {}) | dict(chosen)


def parse_value(text: str) -> Value:
    text = text.strip()
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return {"none": None, "true": True, "false": False}.get(text.lower(), text)
