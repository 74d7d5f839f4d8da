"""The `baserate` command. A subcommand's module is imported only when it is used."""

import os
import sys
from collections import Counter
from importlib import import_module

import click

from baserate.datasets.common.paths import make_all_private
from baserate.datasets.common.progress import progress_listener
from baserate.datasets.errors import InputError
from baserate.engine import __version__
from baserate.engine.workers.protocol import WorkerFailed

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


def _refuse_repeated_options(command: click.Command, parent: click.Context, args: list[str]) -> None:
    """click would keep the last, and drop the others in silence."""
    ctx = click.Context(command, parent, resilient_parsing=True)
    _, rest, given = command.make_parser(ctx).parse_args(list(args))
    for option, count in Counter(given).items():
        takes_one = isinstance(option, click.Option) and not option.multiple
        if count > 1 and takes_one and (option.secondary_opts or not getattr(option, "is_flag", False)):
            names = " or ".join([option.opts[-1], *option.secondary_opts])
            raise click.UsageError(f"{names} is given more than once, and takes one value.")
    if isinstance(command, click.Group) and rest and (inner := command.get_command(ctx, rest[0])):
        _refuse_repeated_options(inner, ctx, rest[1:])


def _show_reading(line: str) -> None:
    from baserate.cli.output import show_progress

    show_progress(line)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"baserate.cli.commands.{cmd_name}"), cmd_name) if cmd_name in COMMANDS else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        names_command = args and args[0] in (*COMMANDS, "-h", "--help", "--version")
        args = args if names_command else ["app", *args]
        _refuse_repeated_options(self, ctx, args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        try:
            make_all_private()
            with progress_listener(_show_reading):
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
