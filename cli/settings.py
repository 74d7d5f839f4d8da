"""Turns parsed command-line options into settings, jobs and an executor. Light to import."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import click

from baserate.datasets.common.options import fields_from
from baserate.datasets.common.params import PathParam, split_names
from baserate.datasets.common.several import Several, map_values, parse_param_values, parse_several
from baserate.datasets.errors import InputError
from baserate.datasets.source import Source
from baserate.engine.core.choices import DATA, Choices, first_values
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import PAPER_SCALERS, Experiment
from baserate.engine.models.registry import ALL_MODELS, MODELS, find_model
from baserate.engine.views.style import Style
from baserate.engine.workers.config import ExecutorConfig
from baserate.engine.workers.executor import Executor
from baserate.tui.theme import Theme, wants_ascii
lazy from baserate.cli.output import print_message
lazy from baserate.datasets.summary import reading_remarks
lazy from baserate.engine.workers.planning import PlannedRun, Planner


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
    return Source(names[0] if names else "", more=tuple(names[1:]), **fields_from(Source, first_values(options)))


def deployment_from(options: dict[str, Any]) -> Deployment:
    return Deployment(**fields_from(Deployment, first_values(options)))


def style_from(options: dict[str, Any]) -> Style:
    return Style(**fields_from(Style, options))


def choices_from(names: Sequence[str], options: dict[str, Any], default_scalers: Sequence[str] = ()) -> Choices:
    """Build the Choices for the DATA arguments `names`. `default_scalers` apply if --scaler is not given."""
    models = split_names(options["model"], ALL_MODELS)
    for model in models:
        find_model(model)  # raises InputError for an unknown name
    first = source_from(names, options)
    values = options | {DATA: first}
    if len(names) == 1:
        values[DATA] = map_values(lambda name: replace(first, name=name), parse_several("DATA", PathParam(""), names))
    values["test_on"] = map_values(lambda other: other and first.for_test_data(other.name), options["test_on"])
    choices = Choices(
        Experiment(first),
        models,
        split_names(options["scaler"], PAPER_SCALERS) or tuple(default_scalers),
        _parse_params(options["param"], models or list(MODELS)),
        scores=tuple(map(_score_files, options["scores"])),
    )
    return choices.with_values(values)


def _score_files(text: str) -> tuple[Source, ...]:
    names = parse_several("--scores", PathParam(""), [text])
    return tuple(Source(name, score="") for name in (names.values if isinstance(names, Several) else (names,)))


def plan_runs(choices: Choices, deployment: Deployment, executor: Executor) -> list[PlannedRun]:
    """Load the data and plan the runs. If no model is named, use the first default for this kind of data."""
    runs = Planner(executor).plan(choices, deployment)
    datasets = dict.fromkeys(each for run in runs for each in (run.first.dataset, run.first.test_dataset) if each)
    for remark in dict.fromkeys(remark for dataset in datasets for remark in reading_remarks(dataset)):
        print_message(remark)
    models = dict.fromkeys(run.first.experiment.model for run in runs)
    if unused := set(choices.params) - set(models):
        raise InputError(f"--param must name a chosen model ({', '.join(models)}). Add --model {unused.pop()}.")
    return runs


def _parse_params(assignments: Sequence[str], models: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Parse MODEL.KEY=VALUE texts into parameters by model. An external model may go by its class name alone.

    A nested key may be written as clf__C or as clf.C.
    """
    params: dict[str, dict[str, Any]] = {}
    for assignment in assignments:
        path, equals, text = (piece.strip() for piece in assignment.partition("="))
        matches = [
            (model, path.removeprefix(f"{name}.").replace(".", "__"))
            for model in models
            for name in (model, model.rpartition(":")[2])
            if path.startswith(f"{name}.")
        ]
        if not (equals and matches):
            raise InputError(
                f"--param takes MODEL.KEY=VALUE for a chosen model ({', '.join(models)}), not {assignment!r}."
            )
        model, param = matches[0]
        if param in params.setdefault(model, {}):
            raise InputError(f"--param gives {path} more than once. List several values with commas.")
        params[model][param] = parse_param_values(text)
    return params
