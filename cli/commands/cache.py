"""`baserate cache`"""

from collections import Counter

import click

from baserate.cli import options as shared
from baserate.datasets.common.paths import cache_folder
from baserate.datasets.errors import InputError
from baserate.engine.views.values import Cell, Column, Table
lazy from baserate.cli.output import print_json, print_views
lazy from baserate.datasets.cache import clear, entries
lazy from baserate.datasets.common.limits import format_size


@click.command()
@click.argument("action", type=click.Choice(["show", "clear"]), default="show")
@shared.json_option
def cache(action: str, as_json: bool) -> None:
    """Show or clear the cache of parsed data. Downloads and results are kept."""
    try:
        cached = clear() if action == "clear" else entries()
    except OSError as error:
        raise InputError(f"Cannot {action} {cache_folder()}: {error.strerror}.") from error
    if as_json:
        print_json(
            [{"name": entry.name, "rows": entry.rows, "bytes": entry.size, "path": str(entry.path)} for entry in cached]
        )
        return
    rows = [
        [Cell(entry.name), Cell(f"{entry.rows:,}"), Cell(format_size(entry.size))] for entry in cached if entry.rows
    ]
    size_by_name: Counter[str] = Counter()  # a study caches many small files; sum them into one line
    for entry in cached:
        if not entry.rows:
            size_by_name[entry.name] += entry.size
    rows += [[Cell(name), Cell(""), Cell(format_size(size))] for name, size in size_by_name.items()]
    total = f"{format_size(sum(entry.size for entry in cached))} in {cache_folder()}"
    columns = [Column("data", left=True), Column("rows"), Column("size")]
    print_views([Table("Cleared" if action == "clear" else "Cache", columns, rows, notes=[total])])
