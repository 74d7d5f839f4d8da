"""The click options that several commands share. `settings.py` turns their values into objects."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from baserate.datasets.common.options import Option, options_of
from baserate.datasets.common.params import ChoiceParam, FlagParam
from baserate.datasets.common.several import parse_several
from baserate.datasets.source import Source
from baserate.engine.core.choices import Choices
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import SCALERS, Experiment
from baserate.engine.features.registry import FEATURES
from baserate.engine.metrics.table import COMPARED_METRICS
from baserate.engine.models.registry import MODELS
from baserate.engine.views.style import Style
from baserate.engine.workers.config import ExecutorConfig
from baserate.tui.theme import THEMES

Decorator = Callable[[Any], Any]
_NEVER_VARIED = ("name", "data_dir", "columns", "benign", "unlabelled", "score")  # their values may hold a |


def combine(*decorators: Decorator) -> Decorator:
    """Combine decorators into one. The options keep this order in --help."""

    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def click_option(option: Option, *, can_vary: bool = False) -> Decorator:
    """Make the command-line form of an option. One that can vary takes several values, and then gives Several."""
    param = option.param
    details: dict[str, Any] = {"help": option.help, "metavar": option.metavar or "VALUE"}
    if isinstance(param, FlagParam):
        flags = f"{option.flag}/{param.opposite}" if param.opposite else option.flag
        return click.option(flags, option.name, is_flag=True, default=param.default, help=option.help)

    def convert(context: click.Context, parameter: click.Parameter, given: Any) -> Any:
        if given is None or given == ():
            return param.default
        if can_vary:
            return parse_several(option.flag, param, given)
        return param.check(option.flag, given) if param.is_list else param.parse(option.flag, given)

    if isinstance(param, ChoiceParam):
        if option.metavar:
            details["help"] += f" One of: {', '.join(param.choices)}."
        else:
            details["metavar"] = f"[{'|'.join(param.choices)}]"
    if default := option.default_text or ",".join(param.texts(param.default)):
        details["help"] += f" [default: {default}]"
    return click.option(option.flag, option.name, multiple=param.is_list or can_vary, callback=convert, **details)


def click_options(settings_class: type, *only: str, can_vary: bool = False) -> Decorator:
    """Return a decorator that adds a settings class's options to a command: all, or only those named."""
    options = [each for each in options_of(settings_class) if each.name in only or not only]
    choices = {
        "features": {name: each.meaning for name, each in FEATURES.items()},
        "rank_by": {key: each.help for key, each in COMPARED_METRICS.items()},
    }
    options = [each.with_choices(choices[each.name]) if each.name in choices else each for each in options]
    return combine(*(click_option(each, can_vary=can_vary and each.name not in _NEVER_VARIED) for each in options))


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
data_options = click_options(Source)
data_dir_option = click_options(Source, "data_dir")
deployment_options = click_options(Deployment)
style_options = click_options(Style)
executor_options = click_options(ExecutorConfig)
jobs_option = click_options(ExecutorConfig, "jobs")
theme_options = combine(
    click.option(
        "--theme",
        type=click.Choice(THEMES, case_sensitive=False),
        default="dark",
        envvar="BASERATE_THEME",
        show_default=True,
    ),
    click.option("--ascii", is_flag=True, help="Draw in plain ASCII, for a font without braille."),
)
experiment_options = combine(
    # These take several values where an Experiment has one, since a command runs every model under every scaler.
    click.option("--model", multiple=True, metavar="A,B", help=f"all, {', '.join(MODELS)}, or package.module:Class."),
    click.option("--scaler", multiple=True, metavar="A,B", help=f"all, {', '.join(SCALERS)}."),
    click.option(
        "--param",
        multiple=True,
        metavar="MODEL.K=V",
        help="Set a model's parameter. Several values are a sweep or, with --tune, the grid.",
    ),
    click.option(
        "--scores", multiple=True, metavar="FILE", help="Add scores made elsewhere on this split; A,B for repeats."
    ),
    click_options(Experiment, can_vary=True),
    click_options(Choices),
    executor_options,
)


def export_options(default: str | None) -> Decorator:
    file = click.Path(dir_okay=False, path_type=Path)
    return combine(
        click.option("-o", "--out", type=file, default=default, show_default=True, help="The file to export to."),
        click.option("--view", metavar="NAME", help="The table or plot to export. An unknown name lists the choices."),
        click.option("--force", is_flag=True, help="Replace a file that exists."),
    )
