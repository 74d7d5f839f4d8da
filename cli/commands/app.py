"""`baserate [DATA]`"""

import sys
from typing import Any

import click

from baserate.cli import options as shared
from baserate.cli.settings import choices_from, deployment_from, executor_config_from, theme_from
from baserate.datasets.catalogue.entries import DEFAULT
from baserate.datasets.errors import InputError
from baserate.engine.core.choices import Choices
from baserate.engine.core.imports import without_garbage_collection


def require_terminal() -> None:
    if not sys.stdin.isatty():
        raise InputError("The app needs a terminal (over SSH, use ssh -t). `baserate --help` lists the commands.")


@click.command()
@click.argument("data", nargs=-1)
@shared.experiment_options
@shared.deployment_options
@shared.data_options
@shared.theme_options
def app(data: tuple[str, ...], **options: Any) -> None:
    """Open the app, on the simulated demo if no DATA is given."""
    choices = choices_from(data or [DEFAULT], options, Choices.scalers)
    deployment = deployment_from(options)
    require_terminal()
    with without_garbage_collection():
        from baserate.tui.app import Baserate

    offer_resume = not (data or choices.models)
    theme = theme_from(options)
    application = Baserate(choices, deployment, executor_config_from(options), theme, offer_resume=offer_resume)
    application.run()
    sys.exit(application.return_code)
