"""`baserate study NAME`. Each study's command is made from its Study."""

import sys
from pathlib import Path
from typing import Any

import click

from baserate.cli import options as shared
from baserate.cli.commands.app import require_terminal
from baserate.cli.settings import executor_config_from, source_from, start_executor, theme_from
from baserate.engine.studies.runner import StudyRunner, StudyState
from baserate.engine.studies.study import STUDIES, Study, StudySettings, StudyStatus, find_study
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.protocol import Progress, WorkerFailed
lazy from baserate.cli.output import print_json, print_message, print_views, show_progress
lazy from baserate.engine.reports.export import check_target, export
lazy from baserate.tui.base_app import BaseApp
lazy from baserate.tui.screens.study import StudyScreen


class _StudyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(STUDIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _make_command(find_study(cmd_name)) if cmd_name in STUDIES else None


@click.group(cls=_StudyGroup)
def study() -> None:
    """Reproduce a published study."""


def _make_command(study: Study) -> click.Command:
    @click.command(study.name, help=study.help, short_help=study.title)
    @click.argument("paths", nargs=-1, metavar="[PATH]" if study.is_grid else "[PATH]...")
    @shared.combine(*map(shared.click_option, study.options))
    @(shared.data_dir_option if study.is_grid else shared.data_options)
    @shared.executor_options
    @click.option("--app", "in_app", is_flag=True, help="Open the study in the app.")
    @shared.theme_options
    @shared.export_options(default=None)
    @shared.json_option
    def command(paths: tuple[str, ...], in_app: bool, **options: Any) -> None:
        settings = StudySettings(source_from(paths, options), {name: options[name] for name in study.defaults})
        if in_app:
            _open_screen(study, settings, options)
        else:
            _run_and_print(StudyState(study, settings), options)

    return command


def _open_screen(study: Study, settings: StudySettings, options: dict[str, Any]) -> None:
    require_terminal()
    executor = executor_config_from(options).executor(is_for_app=True)
    BaseApp(StudyScreen(study, settings, executor), executor, theme_from(options)).run()


def _run_and_print(state: StudyState, options: dict[str, Any]) -> None:
    executor = start_executor(executor_config_from(options))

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
        print_message(f"{problem} Showing the results so far.")
    if options["as_json"]:
        print_json(state.summary())
    else:
        print_views(state.printed_views)
    if out and state.pages:
        export(state.exported_views, out, options["view"], state.export_context())
    if problem or (state.status and not state.status.is_complete):
        sys.exit(1)


def _wait_for_study(state: StudyState, executor: Executor) -> None:
    try:
        for event in StudyRunner(state.study, executor).run(state.settings):
            if isinstance(event, Progress):
                show_progress(f"{state.status.progress} · {event}" if state.status else str(event))
            elif isinstance(event, StudyStatus) and state.status is None:
                print_message(f"{event.note} Already stored: {event.progress}.")
            elif isinstance(event, StudyStatus) and not sys.stderr.isatty():  # no progress line, so log each fit
                print_message(event.progress)
            state.update(event)
    finally:
        show_progress("")
