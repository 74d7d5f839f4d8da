"""`baserate [DATA]`"""

import sys
from typing import Any

import click

from baserate.cli import options as shared
from baserate.datasets.catalogue.entries import DEFAULT
from baserate.datasets.errors import InputError
from baserate.tui.choices import Choices


def need_terminal() -> None:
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
    choices = shared.choices_of(data or [DEFAULT], options, Choices.scalers)
    deployment = shared.deployment_of(options)
    need_terminal()
    from baserate.tui.app import Baserate

    is_plain_start = not (data or choices.models)
    theme = shared.theme_of(options)
    application = Baserate(
        choices, deployment, shared.executor_config_of(options), theme, offers_to_resume=is_plain_start
    )
    application.run()
    sys.exit(application.return_code)
