"""The `baserate` command. A subcommand's module is imported only when it is used."""

import errno
import os
import re
import sys
from collections import Counter
from difflib import get_close_matches
from importlib import import_module
from typing import Any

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
    "errors",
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


def _refuse_mistyped_command(word: str) -> None:
    """Raise a usage error for a bare word that is no command, dataset or path."""
    from baserate.datasets.catalogue.entries import CATALOGUE

    families = {name.partition("/")[0] for name in CATALOGUE}
    if not re.fullmatch(r"\w[\w-]*", word) or word.casefold() in families or os.path.lexists(word):
        return
    close = get_close_matches(word.casefold(), [*COMMANDS, "help", *families], n=1)
    guess = f" Did you mean {'--help' if close == ['help'] else close[0]}?" if close else ""
    raise click.UsageError(f"{word!r} is not a command, a dataset or a file.{guess}")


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
            if args:
                _refuse_mistyped_command(args[0])
            args = ["app", *args]  # the default command
        _refuse_repeated_options(self, ctx, args)
        return super().parse_args(ctx, args)

    def main(self, *args: Any, **options: Any) -> Any:
        try:
            try:
                return super().main(*args, **options)
            finally:
                sys.stdout.flush()  # here, since a failure at exit could not be reported
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EPIPE):
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # drops what is left in the buffer
            sys.exit(1 if error.errno == errno.EPIPE else f"Error: Cannot write the output: {error.strerror}.")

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
