"""`baserate [DATA]`"""

import sys
from typing import Any

import click

from baserate.cli import options as shared
from baserate.datasets.catalogue import DEFAULT
from baserate.datasets.errors import InputError
from baserate.tui.choices import Choices


@click.command()
@click.argument("data", default=DEFAULT)
@shared.experiment_options
@shared.reading_options
@shared.data_options
def app(data: str, **options: Any) -> None:
    """Open the app, on the simulated demo if no DATA is given."""
    choices = shared.choices_of(data, options, Choices.models, Choices.scalers)
    reading = shared.reading_of(options)
    if not sys.stdin.isatty():
        raise InputError("The app needs a terminal (over SSH, use ssh -t). `baserate --help` lists the commands.")
    from baserate.tui.app import Baserate

    application = Baserate(choices, reading, shared.workplace_of(options))
    application.run()
    sys.exit(application.return_code)
