"""The `baserate` command. A subcommand's module is imported only when it is used."""

import os
import sys
from importlib import import_module

import click

from baserate.datasets.errors import InputError
from baserate.engine import __version__
from baserate.engine.runs.errands import WorkerFailed

COMMANDS = (
    "app",
    "tour",
    "run",
    "audit",
    "score",
    "study",
    "inspect",
    "datasets",
    "fetch",
    "runs",
    "report",
    "cache",
    "doctor",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"baserate.cli.{cmd_name}"), cmd_name) if cmd_name in COMMANDS else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        names_command = args and args[0] in (*COMMANDS, "-h", "--help", "--version")
        return super().parse_args(ctx, args if names_command else ["app", *args])

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except (InputError, WorkerFailed) as error:
            from baserate.cli.output import say

            say(f"Error: {error}")
            sys.exit(2 if isinstance(error, InputError) else 1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="baserate")
def baserate() -> None:
    """How good is this detector, really?

    `baserate [DATA]` opens the app. DATA is a name that `baserate datasets` lists, a file, or a folder.
    """


def main() -> None:
    # Idle BLAS threads spin at start-up; the models share out their own work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("TEXTUAL_FPS", "30")  # every frame costs bytes over SSH
    baserate()
