"""Making an external estimator: from its name or its object, with its parameters and seeds."""

import inspect
import pickle
from collections.abc import Mapping
from typing import Any

from sklearn.base import ClassifierMixin, ClusterMixin, clone

from baserate.datasets.common.params import Value
from baserate.datasets.errors import InputError
from baserate.engine.core.experiment import Experiment
from baserate.engine.core.external_model import ExternalModel
from baserate.engine.pipeline.external.adapters import ExternalClassifier, ExternalDetector, ExternalEstimator
from baserate.engine.pipeline.external.importing import import_estimator, noting_imports
from baserate.engine.pipeline.external.traits import all_params, is_detector, last_step


def build_external(experiment: Experiment, params: Mapping[str, Value]) -> ExternalEstimator:
    external = experiment.external or ExternalModel()
    estimator = make_estimator(experiment.model, external, params)
    _set_seeds(estimator, experiment, params)
    if not external.is_detector:
        return ExternalClassifier(estimator, external)
    # Without this, a LocalOutlierFactor can score only its own training rows.
    novelty = {name: True for name in all_params(estimator) if name.rpartition("__")[2] == "novelty"}
    return ExternalDetector(estimator.set_params(**novelty) if novelty else estimator, external)


def make_estimator(name: str, external: ExternalModel, params: Mapping[str, Value]) -> Any:
    """Return a new estimator. `name` is that of a class, a function that makes one, or an estimator to copy."""
    if external.is_object and external.pickled is None:
        raise InputError(f"{name} was an object in Python. Run it from there.")
    # These bytes come from the caller's own object, never from a file.
    source = pickle.loads(external.pickled) if external.pickled else import_estimator(name)
    try:
        if inspect.isclass(source) or not hasattr(source, "fit"):
            arguments = {key: value for key, value in params.items() if _is_argument(source, key)}
            with noting_imports():
                estimator = source(**_with_tuples(arguments, _default_arguments(source)))
        else:
            arguments, estimator = {}, clone(source, safe=False)
        if rest := {key: value for key, value in params.items() if key not in arguments}:
            estimator.set_params(**_with_tuples(rest, all_params(estimator)))
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"Cannot make {name}: {error}") from error
    # Some, such as a StackingClassifier, have no `predict` until they are fitted.
    can_predict = hasattr(estimator, "predict") or isinstance(last_step(estimator)[1], ClassifierMixin)
    if not (hasattr(estimator, "fit") and (can_predict or is_detector(estimator))):
        raise InputError(f"{name} is not a classifier or an outlier detector: it lacks fit or predict.")
    if isinstance(last_step(estimator)[1], ClusterMixin) and not is_detector(estimator):
        raise InputError(f"{name} is not a classifier or an outlier detector: it finds clusters, not classes.")
    return estimator


def _is_argument(make: Any, key: str) -> bool:
    """Whether a parameter goes to the constructor or function. Any other, such as clf__C, is set afterwards."""
    if "__" in key:
        return False
    if inspect.isclass(make):
        return True
    parameters = inspect.signature(make).parameters
    return key in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def _default_arguments(make: Any) -> dict[str, Any]:
    return {name: each.default for name, each in inspect.signature(make).parameters.items()}


def _with_tuples(params: Mapping[str, Value], defaults: Mapping[str, Any]) -> dict[str, Value]:
    """TOML and JSON have no tuples, so a list becomes one where the default is one."""
    return {
        key: tuple(value) if isinstance(value, list) and isinstance(defaults.get(key), tuple) else value
        for key, value in params.items()
    }


def _set_seeds(estimator: Any, experiment: Experiment, params: Mapping[str, Value]) -> None:
    """Seed the estimator and those inside it. A seed that the user fixed stays, unless the point is to vary it."""
    is_object = bool(experiment.external and experiment.external.is_object)
    seeds = {}
    for name, value in all_params(estimator).items():
        if name.rpartition("__")[2] != "random_state":
            continue
        is_class_default = name == "random_state" and not is_object
        is_free = value is None or is_class_default or experiment.model_seed is not None
        if experiment.repeat or (is_free and name not in params):
            seeds[name] = experiment.fit_seed % 2**31
    if seeds:
        estimator.set_params(**seeds)
