"""`baserate datasets`"""

import click

from baserate.cli import options as shared
from baserate.datasets.catalogue.entries import CATALOGUE
lazy from baserate.cli.output import print_json, print_views
lazy from baserate.datasets.catalogue.locate import DataDirectory
lazy from baserate.engine.views.catalogue import catalogue_table, describe


@click.command()
@shared.data_dir_option
@shared.json_option
def datasets(data_dir: str | None, as_json: bool) -> None:
    """List the named datasets, and which of them are on this machine."""
    directory = DataDirectory(data_dir)
    entries = [describe(entry, directory) for entry in CATALOGUE.values()]
    if as_json:
        print_json(entries)
    else:
        print_views([catalogue_table(entries)])
