"""`baserate fetch NAME`"""

import time
from pathlib import Path

import click

from baserate.datasets.catalogue import download
from baserate.datasets.catalogue.entries import CATALOGUE, Release, lookup
from baserate.datasets.errors import unknown_name_error
lazy from baserate.cli.output import print_message, show_progress
lazy from baserate.engine.views.formatting import download_progress


@click.command()
@click.argument("name")
def fetch(name: str) -> None:
    """Download a dataset into baserate's own folder.

    Set BASERATE_MIRROR to download the same files from another server.
    """
    entry = lookup(name) or lookup(f"{name}/all")
    if not entry:
        raise unknown_name_error("dataset", name, CATALOGUE)
    print(*fetch_release(entry.release), sep="\n")


def fetch_release(release: Release) -> list[Path]:
    print_message(f"Fetching {download.download_notice(release)}")
    shown_at = 0.0

    def progress(received: int, size: int | None) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at > 0.25:
            shown_at = time.monotonic()
            show_progress(download_progress(received, size))

    try:
        return download.fetch(release, progress)
    finally:
        show_progress("")
