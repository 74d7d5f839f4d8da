"""Reading what to compare from plain values: the arguments of `compare`, or one table of an experiment file."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from baserate.datasets.common.options import Option, fields_from, options_of, refuse_unknown
from baserate.datasets.common.params import ChoiceParam
from baserate.datasets.common.several import DEFAULT, Several, map_values, one_or_several, several_from
from baserate.datasets.errors import InputError
from baserate.datasets.source import Source, as_source
from baserate.engine.core.choices import DATA, Choices, first_values
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import SCALERS, Experiment
from baserate.engine.core.external_model import ExternalModel
from baserate.engine.models.registry import checked_params, find_model

_SWEPT = {each.name: each for owner in (Source, Experiment, Deployment) for each in options_of(owner)}
_FIXED = {each.name: each for each in options_of(Choices)}
_SCALER = Option("scaler", ChoiceParam(None, choices=SCALERS), "")
MODEL_KEYS = ("model", "scores", "params")
OPTION_KEYS = (DATA, "scaler", *_SWEPT, *_FIXED)


class PlacedError(InputError):
    """An error whose message already says where the mistake is."""


@contextmanager
def at(place: str) -> Iterator[None]:
    """Start the message of any InputError with the place that is being read, such as a key of a file."""
    try:
        yield
    except PlacedError:
        raise
    except InputError as error:
        if not place:
            raise
        raise PlacedError(f"{place}: {error}") from error


@dataclass(frozen=True)
class Entry:
    """One model of a comparison, or one other tool's scores, with its options checked."""

    name: str | None
    model: str | None = None
    external: ExternalModel | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    scores: tuple[Source, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)  # they replace those that all models share


@dataclass(frozen=True)
class RequestReader:
    """Python and files name data and models differently, so each brings its own two functions."""

    source_of: Callable[[Any], Source]
    model_of: Callable[[Any], tuple[str, ExternalModel | None]]
    is_one_source: Callable[[Any], bool] = lambda value: False  # for a mapping that is not several named datasets
    allows_several: bool = True

    def options(self, given: Mapping[str, Any], place: Callable[[str], str] = lambda key: "") -> dict[str, Any]:
        """Check options by name. A list or a dict of values becomes Several."""
        values = {}
        for name, value in given.items():
            with at(place(name)):
                refuse_unknown([name], OPTION_KEYS)
                values[name] = self._option(name, value)
        return values

    def _option(self, name: str, value: Any) -> Any:
        if name in (DATA, "test_on"):
            check_source = self.source_of if name == DATA else self._test_source
            is_one = self.is_one_source(value) or not self.allows_several
            return check_source(value) if is_one else several_from(name, value, check_source)
        option = _SCALER if name == "scaler" else _SWEPT.get(name) or _FIXED[name]
        if name in _FIXED or name == "columns" or not self.allows_several:
            return option.param.check(name, value)

        def check(each: Any) -> Any:
            is_default = isinstance(each, str) and each == DEFAULT and each is not value  # TOML has no None
            return option.param.default if is_default else option.param.check(name, each)

        return several_from(name, value, check, is_list=option.param.is_list)

    def _test_source(self, given: Any) -> Source | None:
        if given is None or (isinstance(given, str) and given == DEFAULT):
            return None
        try:
            return self.source_of(given)
        except InputError as error:
            raise InputError(f"Cannot use test_on. {error}") from error

    def entry(self, name: str | None, given: Any, place: Callable[[str], str] = lambda key: "") -> Entry:
        """Read a model: a name or an object, or a mapping with `model` or `scores` and options of its own."""
        given = dict(given) if isinstance(given, Mapping) else {"model": given}
        grid = given.pop("tune") if isinstance(given.get("tune"), Mapping) else None
        for key in given:
            with at(place(key)):
                refuse_unknown([key], [*MODEL_KEYS, *(each for each in OPTION_KEYS if each not in _FIXED)])
        options = self.options({key: value for key, value in given.items() if key not in MODEL_KEYS}, place)
        with at(place("")):
            if ("model" in given) == ("scores" in given):
                raise InputError(f"{name} needs either `model` or `scores`.")
            if "scores" in given and ("params" in given or grid):
                raise InputError(f"{name} is a file of scores, so it has no parameters.")
        if "scores" in given:
            files = given["scores"] if isinstance(given["scores"], list | tuple) else [given["scores"]]
            with at(place("scores")):
                sources = tuple(replace(each, score=each.score or "") for each in map(self.source_of, files))
                reading = {key: options.pop(key) for key in ("score", "lower_is_attack") if key in options}
                sources = tuple(as_source(replace(each, **reading)) for each in sources)
                if not sources:
                    raise InputError("scores has no value.")
            return Entry(name, scores=sources, options=options)
        with at(place("model")):
            model, external = self.model_of(given["model"])
        with at(place("params")):
            params = _params(model, given.get("params", {}), is_grid=False)
        if grid is not None:
            with at(place("tune")):
                if any(isinstance(value, Several) for value in params.values()):
                    raise InputError("A tuned model's other parameters take one value each.")
                params, options = params | _params(model, grid, is_grid=True), options | {"tune": True}
        return Entry(name, model, external, params, options=options)


def check_param_names(given: Any, *, is_grid: bool = False) -> None:
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        key, example = ("tune", "[0.1, 1]") if is_grid else ("params", "0.1")
        raise InputError(f"{key} must be a dict of names and values, such as {{'C': {example}}}, not {given!r}.")


def _params(model: str, given: Any, *, is_grid: bool) -> dict[str, Any]:
    """A list is several values. A tuple is one value, except in a grid."""
    check_param_names(given, is_grid=is_grid)
    params: dict[str, Any] = {}
    for name, value in given.items():
        check = partial(lambda name, each: checked_params(model, {name: each})[name], name)
        value = value.tolist() if hasattr(value, "tolist") else value
        if is_grid:
            if not isinstance(value, list | tuple | range) or not len(value):
                raise InputError(f"To tune {name}, give it a list of values, not {value!r}.")
            params[name] = Several(tuple(map(check, value)))
        elif isinstance(value, list | range) and len(value):
            params[name] = one_or_several([check(each) for each in value])
        else:
            params[name] = check(value)
    return params


def named_model(name: Any) -> tuple[str, None]:
    """A `model_of` for names alone."""
    find_model(name)
    return name, None


def choices_for(entry: Entry, shared: Mapping[str, Any]) -> tuple[Choices, Deployment]:
    """Combine a model with the options that all models share, as `RequestReader.options` returned them."""
    values = {**shared, **entry.options}
    if DATA not in values:
        raise InputError("No data is named. Add `data`.")
    scaler = values.pop("scaler", None)
    scalers = scaler.values if isinstance(scaler, Several) else (scaler,)
    first = first_values(values)
    reading = fields_from(Source, first)
    for name in (DATA, "test_on"):
        if name in values:
            values[name] = map_values(lambda source: source and replace(source, **reading), values[name])
    choices = Choices(
        Experiment(first[DATA], external=entry.external, name=entry.name),
        (entry.model,) if entry.model else (),
        tuple(filter(None, scalers)),
        {entry.model: dict(entry.params)} if entry.model else {},
        scores=(entry.scores,) if entry.scores else (),
    )
    return choices.with_values(values), Deployment(**fields_from(Deployment, first))
