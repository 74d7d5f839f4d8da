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
    "predict",
    "reproduce",
    "study",
    "flows",
    "inspect",
    "datasets",
    "fetch",
    "runs",
    "report",
    "cache",
    "doctor",
)


def _refuse_repeated_options(command: click.Command, parent: click.Context, args: list[str]) -> None:
    """Raise a usage error if a single-value option is repeated. click would silently keep the last value."""
    ctx = click.Context(command, parent, resilient_parsing=True)
    _, rest, given = command.make_parser(ctx).parse_args(list(args))
    for option, count in Counter(given).items():
        if count == 1 or not isinstance(option, click.Option) or option.multiple:
            continue
        if option.secondary_opts or not option.is_flag:  # repeating a plain flag is harmless
            names = " or ".join([option.opts[-1], *option.secondary_opts])
            raise click.UsageError(f"{names} is given more than once, but takes one value.")
    if isinstance(command, click.Group) and rest:
        subcommand = command.get_command(ctx, rest[0])
        if subcommand:
            _refuse_repeated_options(subcommand, ctx, rest[1:])


def _show_load_progress(line: str) -> None:
    from baserate.cli.output import show_progress

    show_progress(line)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(import_module(f"baserate.cli.commands.{cmd_name}"), cmd_name)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or args[0] not in (*COMMANDS, "-h", "--help", "--version"):
            args = ["app", *args]  # the default command
        _refuse_repeated_options(self, ctx, args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        try:
            make_all_private()
            with progress_listener(_show_load_progress):
                super().invoke(ctx)
        except (InputError, WorkerFailed) as error:
            from baserate.cli.output import print_message

            print_message(f"Error: {error}")
            sys.exit(2 if isinstance(error, InputError) else 1)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="baserate")
def baserate() -> None:
    """How good is this detector, really?

    `baserate [DATA]` opens the app. DATA is a name that `baserate datasets` lists, a file, or a folder.
    """


def main() -> None:
    # Idle BLAS threads waste CPU at start-up, and the models do their own parallel work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("TEXTUAL_FPS", "30")  # every frame costs bytes over SSH
    baserate()
