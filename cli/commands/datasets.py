"""`baserate datasets`"""

import click

from baserate.cli import options as shared
from baserate.datasets.catalogue.entries import CATALOGUE


@click.command()
@shared.data_dir_option
@shared.json_option
def datasets(data_dir: str | None, as_json: bool) -> None:
    """List the datasets that have names, and which of them are here."""
    from baserate.cli.output import print_json, print_views
    from baserate.datasets.catalogue.locate import DataDirectory
    from baserate.engine.views.catalogue import catalogue_table, describe

    shelf = DataDirectory(data_dir)
    entries = [describe(entry, shelf) for entry in CATALOGUE.values()]
    print_json(entries) if as_json else print_views([catalogue_table(entries)])
