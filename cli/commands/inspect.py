"""`baserate inspect DATA`"""

from typing import Any

import click

from baserate.cli import options as shared


@click.command()
@click.argument("data", nargs=-1, required=True)
@shared.data_options
@shared.json_option
def inspect(data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Show what was read, and what was decided about it."""
    from baserate.cli.output import print_json, print_views
    from baserate.datasets.load import load
    from baserate.datasets.summary import dataset_summary
    from baserate.engine.views.data import balance_table, reading_notes

    dataset = load(shared.source_of(data, options))
    if as_json:
        print_json(dataset_summary(dataset))
    else:
        print_views([balance_table(dataset, 30), reading_notes(dataset)])
