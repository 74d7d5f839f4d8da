"""`baserate doctor`"""

import sys

import click

from baserate.cli import options as shared
lazy from baserate.cli.output import print_json, print_views
lazy from baserate.engine.doctor import examine
lazy from baserate.engine.views.values import Cell, Column, Table


@click.command()
@shared.data_dir_option
@shared.json_option
def doctor(data_dir: str | None, as_json: bool) -> None:
    """Print versions, folders, cores, and what is missing. Exits with 1 if anything is broken."""
    facts = examine(data_dir)
    if as_json:
        print_json([{"name": fact.name, "state": fact.state, "detail": fact.detail} for fact in facts])
    else:
        rows = [
            [Cell(fact.name), Cell(fact.state, tone="warn" if fact.state == "BROKEN" else ""), Cell(fact.detail)]
            for fact in facts
        ]
        columns = [Column("", left=True), Column("", left=True), Column("", left=True, wraps=True)]
        print_views([Table("This installation", columns, rows, name="this-installation")])
    if any(fact.state == "BROKEN" for fact in facts):
        sys.exit(1)
