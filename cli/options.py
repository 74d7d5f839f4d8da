"""Options that several commands share, each declared once, and the values that they make."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from baserate.datasets.common.options import Option, fields_from, options_of
from baserate.datasets.common.params import ChoiceParam, FlagParam, Value, parse_value, split_names
from baserate.datasets.errors import InputError
from baserate.datasets.source import Source
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import PAPER_SCALERS, SCALERS, Experiment
from baserate.engine.features.registry import FEATURES
from baserate.engine.models.registry import ALL_MODELS, MODELS, find_model
from baserate.engine.workers.config import ExecutorConfig
from baserate.engine.workers.executor import Executor
from baserate.tui.choices import Choices
from baserate.tui.theme import THEMES, Theme, wants_ascii

if TYPE_CHECKING:
    from baserate.engine.pipeline.job import Job

Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def click_option(option: Option) -> Decorator:
    """Make the command-line form of an option."""
    param = option.param
    details: dict[str, Any] = {"help": option.help, "metavar": option.metavar or "VALUE"}
    if isinstance(param, FlagParam):
        flags = f"{option.flag}/{param.opposite}" if param.opposite else option.flag
        return click.option(flags, option.name, is_flag=True, default=param.default, help=option.help)

    def convert(context: click.Context, parameter: click.Parameter, given: Any) -> Any:
        if given is None or given == ():
            return param.default
        return param.check(option.flag, given) if param.is_list else param.parse(option.flag, given)

    if isinstance(param, ChoiceParam):
        details["type"] = click.Choice(list(param.choices), case_sensitive=False)
        if option.metavar:
            details["help"] += f" One of: {', '.join(param.choices)}."
        else:
            del details["metavar"]  # click lists the choices
    if default := option.default_text or ",".join(param.texts(param.default)):
        details["help"] += f" [default: {default}]"
    return click.option(option.flag, option.name, multiple=param.is_list, callback=convert, **details)


def click_options(settings_class: type, *only: str) -> Decorator:
    """Give a command the options of a class, or only those named."""
    options = [each for each in options_of(settings_class) if each.name in only or not only]
    features = {name: each.meaning for name, each in FEATURES.items()}
    return together(
        *(click_option(each.with_choices(features) if each.name == "features" else each) for each in options)
    )


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
data_options = click_options(Source)
data_dir_option = click_options(Source, "data_dir")
deployment_options = click_options(Deployment)
executor_options = click_options(ExecutorConfig)
jobs_option = click_options(ExecutorConfig, "jobs")
theme_options = together(
    click.option(
        "--theme",
        type=click.Choice(THEMES, case_sensitive=False),
        default="dark",
        envvar="BASERATE_THEME",
        show_default=True,
    ),
    click.option("--ascii", is_flag=True, help="Draw in plain ASCII, for a font without braille."),
)
experiment_options = together(
    # These take several values where an Experiment has one, since a command runs every model under every scaler.
    click.option("--model", multiple=True, metavar="A,B", help=f"all, {', '.join(MODELS)}, or package.module:Class."),
    click.option("--scaler", multiple=True, metavar="A,B", help=f"all, {', '.join(SCALERS)}."),
    click.option("--param", multiple=True, metavar="MODEL.K=V", help="Set a model's parameter."),
    click_options(Experiment),
    executor_options,
)


def export_options(default: str | None) -> Decorator:
    file = click.Path(dir_okay=False, path_type=Path)
    return together(
        click.option("-o", "--out", type=file, default=default, show_default=True, help="The file to export to."),
        click.option("--view", metavar="NAME", help="Which table or plot. A wrong name lists them."),
        click.option("--force", is_flag=True, help="Replace a file that exists."),
    )


def executor_config_of(options: dict[str, Any]) -> ExecutorConfig:
    if options["jobs"]:
        os.environ["POLARS_MAX_THREADS"] = str(options["jobs"])  # for reading the data; read when polars loads
    return ExecutorConfig(**fields_from(ExecutorConfig, options))


def start_executor(config: ExecutorConfig) -> Executor:
    """Start an executor, which closes when the command ends. Call this before the slow imports, to overlap them."""
    executor = click.get_current_context().with_resource(closing(config.executor()))
    executor.start()
    return executor


def theme_of(options: dict[str, Any]) -> Theme:
    return Theme(options["theme"], options["ascii"] or wants_ascii())


def source_of(names: Sequence[str], options: dict[str, Any]) -> Source:
    return Source(names[0] if names else "", more=tuple(names[1:]), **fields_from(Source, options))


def deployment_of(options: dict[str, Any]) -> Deployment:
    return Deployment(**fields_from(Deployment, options))


def choices_of(names: Sequence[str], options: dict[str, Any], scalers: Sequence[str]) -> Choices:
    """`scalers` stand in where the options name none."""
    models = split_names(options["model"], ALL_MODELS)
    for model in models:
        find_model(model)
    base = Experiment(source_of(names, options), **fields_from(Experiment, options))
    if base.test_on:
        base = replace(base, test_on=base.data.for_test_data(base.test_on.name))
    return Choices(
        base,
        models,
        split_names(options["scaler"], PAPER_SCALERS) or tuple(scalers),
        _params(options["param"], models or list(MODELS)),
    )


def jobs_of(choices: Choices) -> "list[Job]":
    """It reads the data. With no model named, the first that suits it is run."""
    from baserate.datasets.load import load

    base = choices.base
    dataset, other = load(base.data), load(base.test_on) if base.test_on else None
    models = choices.models or choices.suited_to(dataset).models[:1]
    for model in set(choices.params) - set(models):
        raise InputError(f"--param is for a chosen model ({', '.join(models)}). Add --model {model}.")
    return replace(choices, models=models).jobs(dataset, other)


def _params(settings: Sequence[str], models: Sequence[str]) -> dict[str, dict[str, Value]]:
    params: dict[str, dict[str, Value]] = {}
    for setting in settings:
        path, equals, text = setting.partition("=")
        model, _, param = path.strip().rpartition(".")
        meant = [name for name in models if model in (name, name.partition(":")[2])]
        if not (equals and model and meant):
            raise InputError(
                f"--param takes MODEL.KEY=VALUE for a chosen model ({', '.join(models)}), not {setting!r}."
            )
        if param in params.setdefault(meant[0], {}):
            raise InputError(f"--param gives {path} more than once.")
        params[meant[0]][param] = parse_value(text)
    return params
