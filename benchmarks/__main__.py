"""baserate against its peers, in one run. See docs/benchmarks.md.

uv run python -m benchmarks --samples DIR [OPTIONS] [SUITE...]
"""

import os
import platform
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click

from benchmarks.measuring import Inputs

SUITES = (
    "comparison",
    "paper",
    "shapes",
    "end_to_end",
    "quality",
    "tuning",
    "curves",
    "loading",
    "large",
    "app",
    "features",
    "ssh",
    "study",
    "audit",
    "packets",
    "flows",
    "alerts",
    "errors",
    "gadgets",
    "authorship",
    "remover",
    "templates",
    "apps",
    "ageing",
)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path, resolve_path=True)


@click.command(help=__doc__)
@click.argument("suites", nargs=-1, type=click.Choice(SUITES))
@click.option("--samples", type=FOLDER, required=True, help="Holds cicids2017-pooled.csv and the other samples.")
@click.option("--tenth", type=FOLDER, help="The eight CICIDS2017 files at a tenth of their size.")
@click.option("--week", type=FOLDER, help="The eight files at full size.")
@click.option("--large", type=FOLDER, help="Files of about 16 million flows.")
@click.option("--comparison", type=click.Path(exists=True, path_type=Path), help="The data of the whole comparison.")
def main(suites: tuple[str, ...], **paths: Any) -> None:
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("scikit-learn", "lightgbm", "polars", "numba", "pandas")
    )
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {libraries}")
    for suite in suites or SUITES:
        import_module(f"benchmarks.{suite}").run(Inputs(**paths))


if __name__ == "__main__":
    main()
