"""`baserate study NAME`. Each study's command is made from its Study."""

import sys
from pathlib import Path
from typing import Any

import click

from baserate.cli import options as shared
from baserate.cli.commands.app import need_terminal
from baserate.engine.studies.runner import StudyRunner, StudyState
from baserate.engine.studies.study import STUDIES, Study, StudySettings, StudyStatus, find_study
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.protocol import Progress, WorkerFailed


class _Studies(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(STUDIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _command(find_study(cmd_name)) if cmd_name in STUDIES else None


@click.group(cls=_Studies)
def study() -> None:
    """Run a published study again."""


def _command(study: Study) -> click.Command:
    @click.command(study.name, help=study.help, short_help=study.title)
    @click.argument("paths", nargs=-1, metavar="[PATH]" if study.is_grid else "[PATH]...")
    @shared.together(*map(shared.click_option, study.options))
    @(shared.data_dir_option if study.is_grid else shared.data_options)
    @shared.executor_options
    @click.option("--app", "on_screen", is_flag=True, help="Open the study as a screen.")
    @shared.theme_options
    @shared.export_options(default=None)
    @shared.json_option
    def command(paths: tuple[str, ...], on_screen: bool, **options: Any) -> None:
        settings = StudySettings(shared.source_of(paths, options), {name: options[name] for name in study.defaults})
        if on_screen:
            _open_screen(study, settings, options)
        else:
            _print(StudyState(study, settings), options)

    return command


def _open_screen(study: Study, settings: StudySettings, options: dict[str, Any]) -> None:
    from baserate.tui.base_app import BaseApp
    from baserate.tui.screens.study import StudyScreen

    need_terminal()
    executor = shared.executor_config_of(options).executor()
    BaseApp(StudyScreen(study, settings, executor), executor, shared.theme_of(options)).run()


def _print(state: StudyState, options: dict[str, Any]) -> None:
    executor = shared.start_executor(shared.executor_config_of(options))

    from baserate.cli.output import print_json, print_views, say
    from baserate.engine.reports.export import check_target, export

    out: Path | None = options["out"]
    if out:
        check_target(out, options["force"], state.export_context().sources)
    problem = ""
    try:
        _wait_for_study(state, executor)
    except KeyboardInterrupt:
        problem = "Stopped."
    except WorkerFailed as error:
        if not state.pages:
            raise
        problem = str(error)
    if problem:
        say(f"{problem} This is what had finished.")
    if options["as_json"]:
        print_json(state.summary())
    else:
        print_views(state.printed_views)
    if out and state.pages:
        export(state.exported_views, out, options["view"], state.export_context())
    if problem or (state.status and not state.status.is_complete):
        sys.exit(1)


def _wait_for_study(state: StudyState, executor: Executor) -> None:
    from baserate.cli.output import say, show_progress

    try:
        for event in StudyRunner(state.study, executor).run(state.settings):
            if isinstance(event, Progress):
                show_progress(f"{state.status.progress} · {event}" if state.status else str(event))
            elif isinstance(event, StudyStatus) and state.status is None:
                say(f"{event.note} Stored already: {event.progress}.")
            elif isinstance(event, StudyStatus) and not sys.stderr.isatty():  # a log gets a line for each fit
                say(event.progress)
            state.update(event)
    finally:
        show_progress("")
