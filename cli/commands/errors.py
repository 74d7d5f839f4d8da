"""`baserate errors [ID]`"""

from pathlib import Path
from typing import Any
lazy from dataclasses import replace

import click

from baserate.cli import options as shared
from baserate.cli.settings import deployment_from
from baserate.datasets.errors import InputError
lazy from baserate.cli.output import print_json, print_views
lazy from baserate.engine.reports import export
lazy from baserate.engine.reports.error_analysis import error_rows, error_table
lazy from baserate.engine.reports.tables import as_frame
lazy from baserate.engine.storage import results as store
lazy from baserate.engine.views.rows import RowList
lazy from baserate.engine.views.values import Table

_PRINTED_ROWS, _PRINTED_COLUMNS = 20, 12


@click.command()
@click.argument("prefix", metavar="[ID]", required=False)
@click.option("--against", metavar="ID", help="Look at the rows on which this other run decides differently.")
@click.option("--rows", "lists_rows", is_flag=True, help="List the rows, worst first.")
@click.option(
    "--where", multiple=True, metavar="TEST", help="Keep only such rows: 'wrong = yes', 'Flow Duration > 1e6'."
)
@click.option("--sort", metavar="[-]COL", help="Sort the rows by a column; with -, the highest first.")
@click.option("--columns", multiple=True, metavar="A,B", help="The columns to list.")
@click.option("--count-by", metavar="COL", help="Count the rows and their errors by a column.")
@click.option("-o", "--out", type=click.Path(dir_okay=False, path_type=Path), help="Write all the rows, or the table.")
@click.option("--force", is_flag=True, help="Replace a file that exists.")
@shared.deployment_options
@shared.json_option
def errors(
    prefix: str | None, against: str | None, out: Path | None, force: bool, as_json: bool, **options: Any
) -> None:
    """Find where a stored run's errors gather, or look through its test rows.

    Without an ID it takes the newest run. Any option for rows lists them; the run's own columns are class, called,
    wrong, score and duplicate.
    """
    result = store.load(prefix or store.newest_id())
    other, deployment = store.load(against) if against else None, deployment_from(options)
    sources = [source for each in (result, other) if each for source in each.experiment.sources]
    lists_rows = options["lists_rows"] or options["sort"] or options["columns"]
    if lists_rows and options["count_by"]:
        raise InputError("--count-by gives a table of counts, so it takes no --rows, --sort or --columns.")
    if options["count_by"] or not (lists_rows or options["where"]):
        if out:
            export.check_target(out, force, sources)
        table = error_table(result, other, deployment, options["where"], options["count_by"])
        _print_table(table, as_json)
        if out:
            export.export([table], out)
        return
    if out:
        export.check_rows_target(out, force, sources)
    rows = error_rows(result, other, deployment, options["where"], options["sort"], options["columns"])
    _print_rows(rows, as_json)
    if out:
        export.write_rows(rows.frame(), out)


def _print_table(table: Table, as_json: bool) -> None:
    if as_json:
        print_json(as_frame(table).to_dicts())
    else:
        print_views([table])


def _print_rows(rows: RowList, as_json: bool) -> None:
    if as_json:
        print(rows.frame().write_json())
        return
    page = replace(rows, chosen_columns=rows.chosen_columns or tuple(rows.columns[:_PRINTED_COLUMNS])).page(0)
    notes = [
        f"{rows.summary}.",
        *([f"The first {_PRINTED_ROWS}; --out FILE writes all."] if len(page.rows) > _PRINTED_ROWS else []),
    ]
    print_views([replace(page, rows=page.rows[:_PRINTED_ROWS], notes=notes)])
