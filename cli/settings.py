"""Turns parsed command-line options into settings, jobs and an executor. Light to import."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from baserate.datasets.common.options import fields_from
from baserate.datasets.common.params import Value, parse_value, split_names
from baserate.datasets.errors import InputError
from baserate.datasets.source import Source
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import PAPER_SCALERS, Experiment
from baserate.engine.models.registry import ALL_MODELS, MODELS, find_model
from baserate.engine.workers.config import ExecutorConfig
from baserate.engine.workers.executor import Executor
from baserate.tui.choices import Choices
from baserate.tui.theme import Theme, wants_ascii

if TYPE_CHECKING:
    from baserate.engine.pipeline.job import Job


def executor_config_from(options: dict[str, Any]) -> ExecutorConfig:
    if options["jobs"]:
        os.environ["POLARS_MAX_THREADS"] = str(options["jobs"])  # limits data loading too; polars reads it on import
    return ExecutorConfig(**fields_from(ExecutorConfig, options))


def start_executor(config: ExecutorConfig) -> Executor:
    """Start an executor, which closes when the command ends. Call this before the slow imports, to overlap them."""
    executor = click.get_current_context().with_resource(closing(config.executor()))
    executor.start()
    return executor


def theme_from(options: dict[str, Any]) -> Theme:
    return Theme(options["theme"], options["ascii"] or wants_ascii())


def source_from(names: Sequence[str], options: dict[str, Any]) -> Source:
    return Source(names[0] if names else "", more=tuple(names[1:]), **fields_from(Source, options))


def deployment_from(options: dict[str, Any]) -> Deployment:
    return Deployment(**fields_from(Deployment, options))


def choices_from(names: Sequence[str], options: dict[str, Any], default_scalers: Sequence[str]) -> Choices:
    """Build the Choices for the DATA arguments `names`. `default_scalers` apply if --scaler is not given."""
    models = split_names(options["model"], ALL_MODELS)
    for model in models:
        find_model(model)  # raises InputError for an unknown name
    base = Experiment(source_from(names, options), **fields_from(Experiment, options))
    if base.test_on:
        base = replace(base, test_on=base.data.for_test_data(base.test_on.name))
    return Choices(
        base,
        models,
        split_names(options["scaler"], PAPER_SCALERS) or tuple(default_scalers),
        _parse_params(options["param"], models or list(MODELS)),
    )


def plan_jobs(choices: Choices) -> "list[Job]":
    """Load the data and plan the jobs. If no model is named, use the first default for this kind of data."""
    from baserate.datasets.load import load_pair

    base = choices.base
    dataset, test_dataset = load_pair(base.data, base.test_on)
    models = choices.models or choices.with_default_models(dataset).models[:1]
    unused = set(choices.params) - set(models)
    if unused:
        raise InputError(f"--param must name a chosen model ({', '.join(models)}). Add --model {unused.pop()}.")
    return replace(choices, models=models).jobs(dataset, test_dataset)


def _parse_params(assignments: Sequence[str], models: Sequence[str]) -> dict[str, dict[str, Value]]:
    """Parse MODEL.KEY=VALUE texts into parameters by model. An external model may go by its class name alone."""
    params: dict[str, dict[str, Value]] = {}
    for assignment in assignments:
        path, equals, text = assignment.partition("=")
        model, _, param = path.strip().rpartition(".")
        matches = [name for name in models if model in (name, name.partition(":")[2])]
        if not (equals and model and matches):
            raise InputError(
                f"--param takes MODEL.KEY=VALUE for a chosen model ({', '.join(models)}), not {assignment!r}."
            )
        if param in params.setdefault(matches[0], {}):
            raise InputError(f"--param gives {path} more than once.")
        params[matches[0]][param] = parse_value(text)
    return params
