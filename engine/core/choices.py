"""What the user asks to run: every model under every scaler, for every combination of the options that vary.

The app, the commands, Python and experiment files all describe their work in this way. Light to import.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, Self

from baserate.datasets.common.names import distinct_names
from baserate.datasets.common.options import fields_from, option
from baserate.datasets.common.params import IntParam, TextParam
from baserate.datasets.common.several import Several
from baserate.datasets.source import Source
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import PAPER_SCALERS, Experiment
lazy from baserate.datasets.dataset import Dataset

DATA = "data"  # the key in `varied` for the training data, which is no option
USUAL_REPEATS = 5


@dataclass(frozen=True)
class Choices:
    base: Experiment  # the settings that all runs share
    models: tuple[str, ...] = ()  # empty means the defaults for the kind of dataset
    scalers: tuple[str, ...] = PAPER_SCALERS  # empty means each model's default
    # By model. Several values for a parameter are a sweep or, with tuning on, the grid.
    params: dict[str, dict[str, Any]] = field(default_factory=dict)
    varied: dict[str, Several] = field(default_factory=dict)  # by option; `base` has the first value of each
    scores: tuple[tuple[Source, ...], ...] = ()  # for each other tool, its scores for each repeat
    repeats: int = option(
        "repeats",
        IntParam(1, maximum=100),
        "Repeat each run with other training rows and seeds, and test it against the best.",
        metavar="N",
    )
    rank_by: str | None = option(
        "rank_by",
        TextParam(None),
        "The metric that chooses the best run, and that the others are tested on.",
        metavar="METRIC",
        default_text="an AUC, or macro F1",
    )

    def with_default_models(self, dataset: Dataset) -> Self:
        return replace(self, models=self.models or dataset.kind.default_models)

    def with_values(self, values: Mapping[str, Any]) -> Self:
        """Set options of the experiment and of these choices, by name. A value may be Several."""
        varied = {name: each for name, each in self.varied.items() if name not in values}
        varied |= {name: value for name, value in values.items() if isinstance(value, Several)}
        first = first_values(values)
        base = replace(self.base, data=first.get(DATA, self.base.data), **fields_from(Experiment, first))
        return replace(self, base=base, varied=varied, **fields_from(Choices, first))

    @property
    def is_sweep(self) -> bool:
        has_several = any(isinstance(value, Several) for each in self.params.values() for value in each.values())
        return bool(self.varied) or (has_several and not self.base.tune)

    @property
    def sources(self) -> list[Source]:
        """Every input, so that no output replaces one."""
        varied = [source for name in (DATA, "test_on") if name in self.varied for source in self.varied[name].values]
        return [*self.base.sources, *filter(None, varied), *(source for tool in self.scores for source in tool)]

    @property
    def score_names(self) -> list[str]:
        """A distinct name for each other tool, from its first file."""
        return distinct_names([Path(tool[0].name).stem for tool in self.scores])

    @property
    def size(self) -> int:
        """The most fits that these choices can need. It is found without listing them."""
        models = self.models or ("",)
        settings = sum(1 if self.base.tune else _combination_count(self.params.get(model, {})) for model in models)
        return _combination_count(self.varied) * settings * max(len(self.scalers), 1) * self.repeats

    def variants(self, deployment: Deployment) -> Iterator[tuple[Experiment, Deployment]]:
        """Yield each combination of the options that vary, without a model or a scaler."""
        for values, names in _combinations(self.varied):
            reading = fields_from(Source, values)
            experiment = replace(self.base, data=values.get(DATA, self.base.data), **fields_from(Experiment, values))
            yield (
                replace(
                    experiment,
                    data=replace(experiment.data, **reading),
                    test_on=experiment.test_on and replace(experiment.test_on, **reading),
                    value_names=(*experiment.value_names, *names.items()),
                ),
                replace(deployment, **fields_from(Deployment, values)),
            )

    def with_params(self, variant: Experiment, model: str) -> Iterator[Experiment]:
        """Yield the variant with this model, once for each combination of its parameters."""
        params = self.params.get(model, {})
        if variant.tune:
            grid = tuple((name, value.values) for name, value in params.items() if isinstance(value, Several))
            fixed = tuple((name, value) for name, value in params.items() if not isinstance(value, Several))
            yield replace(variant, model=model, params=fixed, grid=grid)
            return
        for values, _ in _combinations(params):
            yield replace(variant, model=model, params=tuple(values.items()))


def first_values(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value.values[0] if isinstance(value, Several) else value for name, value in values.items()}


def _combination_count(values: Mapping[str, Any]) -> int:
    return math.prod(len(value.values) for value in values.values() if isinstance(value, Several))


def _combinations(values: Mapping[str, Any]) -> Iterator[tuple[dict[str, Any], dict[str, str]]]:
    """Yield each combination of values, with the names that the user gave to any of them."""
    axes = {name: value if isinstance(value, Several) else Several((value,)) for name, value in values.items()}
    for indices in product(*(range(len(axis.values)) for axis in axes.values())):
        chosen = list(zip(axes, axes.values(), indices, strict=True))
        yield (
            {name: axis.values[index] for name, axis, index in chosen},
            {name: axis.names[index] for name, axis, index in chosen if axis.names},
        )
