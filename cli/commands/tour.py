"""`baserate tour`"""

import os
from pathlib import Path
from typing import Any

import click

from baserate.cli import options as shared
from baserate.cli.commands.app import require_terminal
from baserate.cli.settings import theme_from
from baserate.datasets.errors import InputError
from baserate.engine.workers.config import ExecutorConfig
lazy from baserate.cli.commands.workshop import prepare_folder
lazy from baserate.datasets.catalogue.locate import DataDirectory
lazy from baserate.tui.tour.app import Tour

_FOLDER = click.Path(file_okay=False, path_type=Path, resolve_path=True)


@click.command()
@click.option("--prepare", type=_FOLDER, metavar="DIR", help="Precompute the tour and the studies in DIR, for a class.")
@click.option("--fetch", is_flag=True, help="With --prepare: download the public datasets into DIR first.")
@click.option(
    "--shared", "prepared", type=_FOLDER, metavar="DIR", help="Read a prepared DIR. [default: BASERATE_SHARED]"
)
@shared.data_dir_option
@shared.jobs_option
@shared.theme_options
def tour(prepare: Path | None, fetch: bool, prepared: Path | None, data_dir: str | None, **options: Any) -> None:
    """Take a short guided tour of the app. It needs no network, and uses real data if you have it."""
    config = ExecutorConfig(options["jobs"])
    if prepare:
        prepare_folder(prepare, data_dir, config, fetch=fetch)
        return
    if fetch:
        raise InputError("--fetch needs --prepare. `baserate fetch NAME` downloads one dataset.")
    if prepared:
        os.environ["BASERATE_SHARED"] = str(prepared)
    DataDirectory(data_dir)  # raises for a mistyped folder, which would otherwise look empty
    require_terminal()
    Tour(data_dir, config, theme_from(options)).run()
