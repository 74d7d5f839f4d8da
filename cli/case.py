"""`baserate study NAME` for the case studies, each made from its Case."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from baserate.cli import options as shared
from baserate.cli.app import need_terminal
from baserate.cli.waiting import stream
from baserate.engine.runs.errands import Errands
from baserate.engine.studies.case import Case, Knob, Page, Setting, case_context, find_case, study_summary

if TYPE_CHECKING:
    from textual.screen import Screen


def _option(knob: Knob) -> shared.Decorator:
    text = f"{knob.meaning} [default: {str(knob.param.default).lower()}]"
    return click.option(knob.option, metavar="VALUE", help=text)


def case_command(name: str) -> click.Command:
    case = find_case(name)

    @click.command(name, help=case.about, short_help=case.title)
    @click.argument("paths", nargs=-1, metavar="[PATH]...")
    @shared.together(*map(_option, case.knobs))
    @shared.data_options
    @shared.jobs_option
    @shared.screen_options
    @shared.export_options(default=None)
    @shared.json_option
    def command(paths: tuple[str, ...], on_screen: bool, **options: Any) -> None:
        given = {knob.name: knob.parse(options[knob.name]) for knob in case.knobs if options[knob.name] is not None}
        setting = Setting(shared.source_of(paths, options), case.defaults | given)
        if on_screen:
            from baserate.tui.screens.case import CaseScreen

            open_screen(CaseScreen(case, setting, options["jobs"]), options)
        else:
            _print(case, setting, options)

    return command


def open_screen(screen: "Screen[None]", options: dict[str, Any]) -> None:
    from baserate.tui.frame import Frame

    need_terminal()
    Frame(screen, shared.look_of(options)).run()


def _print(case: Case, setting: Setting, options: dict[str, Any]) -> None:
    from baserate.cli.output import print_json, print_views, say
    from baserate.engine.exports.files import check_target, export

    out: Path | None = options["out"]
    if out:
        check_target(out, options["force"], case_context(case, setting).sources)
    pages: dict[str, Page] = {}
    status = 0
    try:
        for page in stream(Errands(options["jobs"]), case.recipe, setting=setting):
            pages[page.title] = page
    except KeyboardInterrupt:
        say("Stopped. This is what had finished.")
        status = 1
    views = [view for page in pages.values() for view in page.views]
    print_json(study_summary(case, setting, pages.values())) if options["as_json"] else print_views(views)
    if out and views:
        export(views, out, options["view"], case_context(case, setting))
    sys.exit(status)
