"""The table of models. It names estimators without importing them, so any process may read it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from baserate.datasets.common.params import ChoiceParam, CountOrFractionParam, FloatParam, IntParam, Param, Value
from baserate.datasets.errors import InputError, unknown_name_error
from baserate.engine.core.experiment import Experiment
from baserate.engine.models.grids import tuned_params

OTHER_TOOL = "scores"  # the "model" of a file of scores


@dataclass(frozen=True)
class Model:
    title: str  # what a person calls it
    estimator: str  # package.module:Class
    params: Mapping[str, Param] = field(default_factory=dict)
    about: str = ""  # if its title does not say enough
    ignores_scale: bool = False
    cost: int = 5  # rough rank of running time, to order a queue
    under_paper: Mapping[str, Value] = field(default_factory=dict)  # other defaults under the paper's protocol
    is_external: bool = False  # the user's own or a third party's estimator
    accepts_sparse: bool = False  # features such as terms, of which there may be millions
    takes_sparse_tables: bool = False  # it takes a SparseTable, and its answers do not depend on the origin
    merges_duplicates: bool = True  # it treats a weight as that many copies, so equal rows can be given once
    is_detector: bool = False  # it learns from benign rows alone
    features: str | None = None  # its default feature set, if the data has that
    reads_sequence: bool = False  # of tokens, and no other features
    libraries: tuple[str, ...] = ()  # beyond those that every fit uses; their versions are part of a result's id


_HERE = "baserate.engine.models"
_DEPTH = IntParam(None, (None,))
_BALANCED = ChoiceParam("balanced", (None,), choices=("balanced",))
_LINEAR = {"C": FloatParam(1.0), "class_weight": _BALANCED, "max_iter": IntParam(1000), "tol": FloatParam(1e-5)}
OWN_SOLVER = "newton"
# scikit-learn's default solver for each linear model, and the limits that it has there.
SCIKIT_LEARN_SOLVERS = {"binlr": "lbfgs", "linsvc": "liblinear"}
_SOLVER_DEFAULTS: dict[str, dict[str, Value]] = {
    "lbfgs": {"max_iter": 100, "tol": 1e-4},
    "liblinear": {"max_iter": 1000, "tol": 1e-4},
}


def _linear_params(model: str) -> dict[str, Param]:
    return {**_LINEAR, "solver": ChoiceParam(OWN_SOLVER, choices=(OWN_SOLVER, SCIKIT_LEARN_SOLVERS[model]))}


MODELS = {
    "dtree": Model(
        "Decision tree",
        f"{_HERE}.trees.estimators:DecisionTree",
        {"max_depth": _DEPTH, "max_features": CountOrFractionParam(None, (None, "sqrt"))},
        ignores_scale=True,
        cost=2,
    ),
    "rforest": Model(
        "Random forest",
        f"{_HERE}.trees.estimators:RandomForest",
        {
            "n_estimators": IntParam(100, maximum=10_000),
            "max_depth": _DEPTH,
            "max_features": CountOrFractionParam("sqrt", (None, "sqrt")),
        },
        ignores_scale=True,
        cost=7,
    ),
    "bag": Model(
        "Bagged trees",
        f"{_HERE}.trees.estimators:Bagging",
        {
            "n_estimators": IntParam(10, maximum=10_000),
            "max_features": CountOrFractionParam(0.8),
            "max_samples": FloatParam(1.0, maximum=1),
        },
        ignores_scale=True,
    ),
    "ada": Model(
        "AdaBoost",
        f"{_HERE}.trees.estimators:AdaBoost",
        {"n_estimators": IntParam(50, maximum=10_000), "learning_rate": FloatParam(0.6), "max_depth": IntParam(3)},
        ignores_scale=True,
        cost=6,
    ),
    "knn": Model(
        "Nearest neighbours",
        f"{_HERE}.neighbours:NearestNeighbours",
        {
            "n_neighbors": IntParam(1, maximum=1_000),
            "metric": ChoiceParam("manhattan", choices=("manhattan", "euclidean")),
        },
        cost=9,
    ),
    "ncentroid": Model("Nearest centroid", f"{_HERE}.neighbours:NearestCentroid", cost=1),
    "linsvc": Model(
        "Linear SVM", f"{_HERE}.linear.estimators:LinearSVM", _linear_params("linsvc"), cost=3, accepts_sparse=True
    ),
    "rbfsvc": Model(
        "RBF SVM",
        f"{_HERE}.linear.kernel_svm:KernelSVM",
        {
            "C": FloatParam(1.0),
            "gamma": FloatParam("scale", ("scale", "auto")),
            "class_weight": _BALANCED,
            "landmarks": IntParam(300, maximum=5_000),
            "exact_up_to": IntParam(3_000, minimum=0),
        },
        cost=8,
        under_paper={"gamma": "auto"},
    ),
    "binlr": Model(
        "Logistic regression",
        f"{_HERE}.linear.estimators:LogisticRegression",
        _linear_params("binlr"),
        cost=3,
        accepts_sparse=True,
    ),
    "lightgbm": Model(
        "LightGBM",
        f"{_HERE}.trees.lightgbm_model:LightGBM",
        {
            "n_estimators": IntParam(100, maximum=100_000),
            "learning_rate": FloatParam(0.1),
            "num_leaves": IntParam(31, minimum=2, maximum=131_072),
            "min_child_samples": IntParam(20),
            "reg_lambda": FloatParam(1.0, allows_zero=True),
        },
        ignores_scale=True,
        cost=4,
        libraries=("lightgbm",),
        accepts_sparse=True,
    ),
    "majority": Model(
        "Majority class",
        "sklearn.dummy:DummyClassifier",
        about="always predicts the commonest class",
        ignores_scale=True,
        cost=0,
        accepts_sparse=True,
    ),
    "stump": Model(
        "One rule", f"{_HERE}.trees.estimators:Stump", about="one threshold on one column", ignores_scale=True, cost=1
    ),
    "auto": Model(
        "Auto ensemble",
        f"{_HERE}.auto_ensemble:AutoEnsemble",
        {"candidates": IntParam(10, maximum=1_000), "seconds": FloatParam(60.0)},
        about="a budgeted search, blended",
        ignores_scale=True,
        cost=9,
        accepts_sparse=True,
        libraries=("lightgbm",),
    ),
    "boxplot": Model(
        "Boxplot",
        f"{_HERE}.detectors.baselines:Boxplot",
        {"factor": FloatParam(1.5, allows_zero=True)},
        about="a detector: Tukey's fences",
        ignores_scale=True,
        cost=1,
        is_detector=True,
        features="rate",
    ),
    "iforest": Model(
        "Isolation forest",
        f"{_HERE}.detectors.baselines:IsolationForest",
        {"n_estimators": IntParam(100, maximum=10_000)},
        about="a detector",
        ignores_scale=True,
        merges_duplicates=False,
        is_detector=True,
    ),
    "kitsune": Model(
        "Kitsune",
        f"{_HERE}.detectors.kitsune:Kitsune",
        {"mapping_rows": IntParam(5_000, minimum=2), "largest_cluster": IntParam(10), "learning_rate": FloatParam(0.1)},
        about="a detector: an ensemble of autoencoders",
        ignores_scale=True,
        merges_duplicates=False,
        is_detector=True,
    ),
    "blstm": Model(
        "VulDeePecker",
        f"{_HERE}.network.blstm:Blstm",
        {
            "units": IntParam(300, maximum=2_000),
            "embedding": IntParam(200, maximum=2_000),
            "epochs": IntParam(10, maximum=1_000),
            "batch": IntParam(64),
        },
        about="a recurrent network for code",
        ignores_scale=True,
        cost=10,
        libraries=("torch",),
        features="sequence",
        reads_sequence=True,
    ),
}
ALL_MODELS = tuple(MODELS)[: list(MODELS).index("majority")]  # baselines and special models follow them
MODELS |= {name: replace(MODELS[name], takes_sparse_tables=True) for name in (*ALL_MODELS, "majority", "stump")}


def find_model(name: str) -> Model:
    if not isinstance(name, str):
        raise InputError(f"The model must be a name, such as 'binlr' or 'package.module:Class', not {name!r}.")
    if name in MODELS:
        return MODELS[name]
    if name == OTHER_TOOL:
        return Model("Another tool's scores", "", ignores_scale=True, cost=0)
    if re.fullmatch(r"\w+(\.\w+)*:\w+", name):
        return Model(name, name, is_external=True, merges_duplicates=False, accepts_sparse=True)
    raise unknown_name_error("model", name, MODELS)


def model_title(experiment: Experiment) -> str:
    """Return the run's name, or else a built-in model's title. A stored run may name an unknown model."""
    return experiment.name or (MODELS[experiment.model].title if experiment.model in MODELS else experiment.model)


def model_of(experiment: Experiment) -> Model:
    model = find_model(experiment.model)
    if solver_of(experiment) != OWN_SOLVER:  # where these solvers stop depends on the number of rows
        return replace(model, merges_duplicates=False, cost=8, takes_sparse_tables=False)
    return replace(model, is_detector=True) if experiment.external and experiment.external.is_detector else model


def solver_of(experiment: Experiment) -> str:
    if experiment.model not in SCIKIT_LEARN_SOLVERS:
        return OWN_SOLVER
    return str(dict(experiment.params).get("solver", OWN_SOLVER))


def checked_params(name: str, chosen: Mapping[str, Value]) -> dict[str, Value]:
    """Return the chosen parameters in their standard form, or raise InputError."""
    model = find_model(name)
    if model.is_external:
        return {param: _storable(f"{name}.{param}", value) for param, value in chosen.items()}
    for param in chosen:
        if not model.params:
            raise InputError(f"{name} has no parameters.")
        if param not in model.params:
            raise unknown_name_error(f"parameter of {name} called", str(param), model.params)
    return {param: model.params[param].check(f"{name}.{param}", value) for param, value in chosen.items()}


def default_params(experiment: Experiment) -> dict[str, Value]:
    """Return the model's parameters under the experiment's protocol, except those that it tunes."""
    model = find_model(experiment.model)
    defaults = {param: spec.default for param, spec in model.params.items()}
    if experiment.protocol == "paper":
        defaults |= model.under_paper
    defaults |= _SOLVER_DEFAULTS.get(solver_of(experiment), {})
    if experiment.imbalance and "class_weight" in defaults:  # the option takes the place of the model's own weights
        defaults["class_weight"] = None
    tuned = list(dict(experiment.grid)) or tuned_params(experiment.model)
    return {param: value for param, value in defaults.items() if not (experiment.tune and param in tuned)}


def chosen_params(experiment: Experiment) -> dict[str, Value]:
    """Return the parameters that differ from the defaults. A model that this release lacks has none."""
    defaults = default_params(experiment) if experiment.model in MODELS else {}
    return {param: value for param, value in experiment.params if (param, value) not in defaults.items()}


def _storable(name: str, value: Value) -> Value:
    try:
        json.dumps(value)
    except TypeError, ValueError:
        raise InputError(
            f"{name} must be a number, text, true, false, none, a tuple, a list or a dict, not {value!r}."
        ) from None
    return value
