"""`baserate flows CAPTURE... --out FILE`"""

from pathlib import Path
from typing import Any

import click

from baserate.cli import options as shared
from baserate.cli.settings import source_from
from baserate.datasets.source import Source, as_source
lazy from baserate.cli.output import print_json, print_views
lazy from baserate.datasets.flows.export import FlowExport
lazy from baserate.engine.reports.export import check_target
lazy from baserate.engine.views.values import Prose


@click.command()
@click.argument("capture", nargs=-1, required=True)
@click.option(
    "-o", "--out", type=click.Path(dir_okay=False, path_type=Path), required=True, help="A .csv or .parquet file."
)
@click.option("--force", is_flag=True, help="Replace a file that exists.")
@shared.click_options(Source, "attacks", "dates", "labels", "label", "benign", "attack_from", "read_every", "data_dir")
@shared.json_option
def flows(capture: tuple[str, ...], out: Path, force: bool, as_json: bool, **options: Any) -> None:
    """Turn captures into flows, with the columns of the corrected CICIDS2017."""
    source = as_source(source_from(capture, options | {"flows": True}))
    check_target(out, force, [source], any_ending=True)
    export = FlowExport(source)
    export.write(out)
    summary = export.summary()
    if as_json:
        print_json(summary)
    else:
        notes = [f"{name.capitalize()}: {note}." for name, note in summary["notes"].items()]
        print_views([Prose(f"Wrote {summary['flows']:,} flows to {out}", notes)])
