"""`baserate inspect DATA`"""

from typing import Any

import click

from baserate.cli import options as shared
from baserate.cli.settings import source_from
lazy from baserate.cli.output import print_json, print_views
lazy from baserate.datasets.load import load
lazy from baserate.datasets.summary import dataset_summary
lazy from baserate.engine.views.data import balance_table, reading_notes


@click.command()
@click.argument("data", nargs=-1, required=True)
@shared.data_options
@shared.json_option
def inspect(data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Show a dataset's classes and how it was read."""
    dataset = load(source_from(data, options))
    if as_json:
        print_json(dataset_summary(dataset))
    else:
        print_views([balance_table(dataset, 30), reading_notes(dataset)])
