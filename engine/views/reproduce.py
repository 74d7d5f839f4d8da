"""Building the command line that reproduces a result or an export."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from baserate.datasets.common.options import command_arguments, options_of
from baserate.datasets.common.several import SEPARATOR, Several, format_param_values, format_several
from baserate.datasets.load import is_frame
from baserate.datasets.source import Source
from baserate.engine.core.choices import DATA, Choices
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import SCALERS, Experiment
from baserate.engine.models.registry import OTHER_TOOL, chosen_params
from baserate.engine.results.result import Result
from baserate.engine.views.formatting import run_name
from baserate.engine.views.style import Style

_MULTI_RUN_VIEWS = (
    None,
    "results",
    "comparison",
    "sweep",
    "matrix",
    "scaling",
    "difference",
    "roc",
    "precision-recall",
    "reliability",
    "answer",
    "real-alarms",
    "recall-by-fpr",
    "disagreements",
)
_SINGLE_RUN_VIEWS = (
    "operating-points",
    "metrics",
    "classes",
    "confusion",
    "vote",
    "grid",
    "low-fpr",
    "scores",
    "alarms",
    "alert-summary",
    "alert-timeline",
    "alerts",
    "episodes",
    "alert-budget",
    "notes",
    "slices",
    "distances",
)


def describe_setup(result: Result) -> str:
    """Format a run's data, protocol, split and task on one line."""
    experiment, tested_on = result.experiment, f" → {result.test_origin.name}" if result.test_origin else ""
    return (
        f"{result.origin.name}{tested_on} · {experiment.protocol} · split {experiment.split_name} · {experiment.task}"
    )


def source_arguments(source: Source) -> list[str]:
    """Return the command-line arguments for a source: its paths, then its reading options."""
    names = [f"./{name}" if name.startswith("-") else name for name in (source.name, *source.more) if name]
    return [*names, *command_arguments(source)]


def repeat_command(results: Sequence[Result], deployment: Deployment, verb: str = "run") -> str:
    """Return the command that reproduces the results, which must all belong to one comparison.

    It is empty if a DataFrame or an estimator object was used.
    """
    experiments, data = [result.experiment for result in results], results[0].experiment.data
    data_arguments, options = source_arguments(data), command_arguments(deployment)
    first = experiments[0]
    if not all(map(can_be_named, experiments)):
        return ""
    if first.model == OTHER_TOOL and not first.scores:
        group = [f"--group={first.group}"] if first.group else []
        return shlex.join(["baserate", "score" if verb == "run" else verb, *data_arguments, *group, *options])
    scalers = [name for name in SCALERS if any(each.scaler == name for each in experiments)]
    models = dict.fromkeys(each.model for each in experiments if not each.scores)
    choices = [f"--{flag}={','.join(names)}" for flag, names in (("model", models), ("scaler", scalers)) if names]
    choices += [f"--scores={each.scores.name}" for each in experiments if each.scores]
    if repeat := max(each.repeat for each in experiments):
        choices.append(f"--repeats={repeat + 1}")
    # If the runs differ in one of these, each used its model's default, so the option is left out.
    differing = [
        name
        for name in ("split", "features", "group", "name")
        if len({getattr(each, name) for each in experiments}) > 1
    ]
    has_default_features = first.features == "columns" and not any(each.model == "boxplot" for each in experiments)
    left_out = list(differing)
    if has_default_features:
        left_out.append("features")
    for each in experiments:
        choices += command_arguments(each, skip=left_out)
    for each in experiments:
        grid = {key: Several(values) for key, values in each.grid}
        choices += _param_arguments(each.model, chosen_params(each) | grid)
    return shlex.join(["baserate", verb, *data_arguments, *dict.fromkeys(choices), *options])


def can_be_named(experiment: Experiment) -> bool:
    """Whether a command or a file can name the experiment's data and model."""
    return not (any(map(is_frame, experiment.sources)) or (experiment.external and experiment.external.is_object))


def _param_arguments(model: str, params: Mapping[str, Any]) -> list[str]:
    return [f"--param={model}.{key}={format_param_values(value)}" for key, value in params.items()]


def sweep_command(choices: Choices, deployment: Deployment) -> str:
    """Return the command that runs these choices, with every value of the options that vary."""
    base, varied = choices.base, choices.varied
    words = source_arguments(base.data)
    if DATA in varied:
        words[0] = SEPARATOR.join(source.name for source in varied[DATA].values)
    words += command_arguments(base) + command_arguments(deployment)
    for option in (*options_of(Source), *options_of(Experiment), *options_of(Deployment)):
        if option.name in varied:
            words = [word for word in words if not word.startswith(f"{option.flag}=")]
            words.append(f"{option.flag}={format_several(option.param, varied[option.name])}")
    words += [
        f"--{flag}={','.join(names)}"
        for flag, names in (("model", choices.models), ("scaler", choices.scalers))
        if names
    ]
    words += [word for model, params in choices.params.items() for word in _param_arguments(model, params)]
    words += [f"--scores={','.join(source.name for source in tool)}" for tool in choices.scores]
    return shlex.join(["baserate", "run", *words, *command_arguments(choices)])


class ExportContext(Protocol):
    """Where an export came from. `view` is the name of the exported view, or None for a full report."""

    @property
    def sources(self) -> Sequence[Source]:
        """The input data, which the export must never overwrite."""

    def describe_setup(self, view: str | None) -> list[str]: ...

    def command(self, view: str | None) -> str:
        """Return the command that reproduces the export, or "" if no single command does."""


@dataclass(frozen=True)
class CommandContext:
    words: Sequence[str]
    sources: Sequence[Source]

    def describe_setup(self, view: str | None) -> list[str]:
        return []

    def command(self, view: str | None) -> str:
        return shlex.join(["baserate", *self.words]) if self.words else ""


@dataclass(frozen=True)
class RunsContext:
    results: Sequence[Result]  # single-run views show the first
    deployment: Deployment
    audited: Result | None = None  # views that are neither multi-run nor single-run come from this run's audit
    choices: Choices | None = None  # that the results came from, if they are known
    repeats: int = 1
    style: Style = field(default_factory=Style)

    @property
    def sources(self) -> Sequence[Source]:
        return [source for result in self.results for source in result.experiment.sources]

    def _shown(self, view: str | None) -> Sequence[Result]:
        if view in _MULTI_RUN_VIEWS:
            return self.results
        return [self.audited] if self.audited and view not in _SINGLE_RUN_VIEWS else self.results[:1]

    def describe_setup(self, view: str | None) -> list[str]:
        if view in ("comparison", "matrix"):  # their captions describe it
            return []
        return ["; ".join(dict.fromkeys(map(describe_setup, self._shown(view)))) + "."]

    def command(self, view: str | None) -> str:
        shown = self._shown(view)
        if view not in (*_MULTI_RUN_VIEWS, *_SINGLE_RUN_VIEWS):
            return repeat_command(shown, self.deployment, "audit") if self.audited else ""
        verb = "audit" if view is None and self.audited and len(shown) == 1 else "run"
        if view not in _MULTI_RUN_VIEWS:
            return repeat_command(shown, self.deployment, verb)
        choices = self.choices
        if choices and (choices.is_sweep or choices.scores or choices.rank_by):
            command = sweep_command(choices, self.deployment)
        else:
            command = repeat_command(shown, self.deployment, verb) if _are_one_comparison(shown) else ""
            if command and self.repeats > 1:
                command += f" --repeats={self.repeats}"
        return " ".join([command, *map(shlex.quote, command_arguments(self.style))]) if command else ""


def _are_one_comparison(results: Sequence[Result]) -> bool:
    experiments = [result.experiment for result in results]
    # A detector has its own split and feature window even within one comparison, so these are ignored.
    set_ups = {replace(each.shared(), split=None, group=None, window=0, train_packets=None) for each in experiments}
    splits = {each.split for each in experiments} - {"prefix"}
    return len(set_ups) == 1 and len(splits) <= 1 and len(set(map(run_name, results))) == len(results)
