"""`baserate fetch NAME`"""

import time

import click

from baserate.datasets import download
from baserate.datasets.catalogue import CATALOGUE, lookup
from baserate.datasets.errors import unknown


@click.command()
@click.argument("name")
def fetch(name: str) -> None:
    """Download a dataset into baserate's own folder.

    BASERATE_MIRROR names another server that has the same files.
    """
    from baserate.cli.output import say, show_progress
    from baserate.engine.views.wording import transfer

    entry = lookup(name) or lookup(f"{name}/all")
    if not entry:
        raise unknown("dataset", name, CATALOGUE)
    say(f"Fetching {download.announcement(entry.release)}")
    shown_at = 0.0

    def progress(received: int, size: int | None) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at > 0.25:
            shown_at = time.monotonic()
            show_progress(transfer(received, size))

    try:
        paths = download.fetch(entry.release, progress)
    finally:
        show_progress("")
    print(*paths, sep="\n")
