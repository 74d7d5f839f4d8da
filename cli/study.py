"""`baserate study NAME`"""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from baserate.cli import options as shared
from baserate.cli.case import case_command, open_screen
from baserate.engine.experiment import PROTOCOLS, Experiment
from baserate.engine.studies.case import CASES
from baserate.engine.studies.dhooge.recipe import STUDY_DAYS, Recipe


class _Studies(click.Group):
    """A case study's command is made from its Case when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *CASES]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return case_command(cmd_name) if cmd_name in CASES else self.commands.get(cmd_name)


@click.group(cls=_Studies)
def study() -> None:
    """Run a published study again."""


@study.command()
@click.argument("path", required=False)
@click.option("--day", multiple=True, metavar="A,B", help=f"Of {', '.join(STUDY_DAYS)} (the merged week).")
@shared.model_options
@shared.click_options(Experiment, "tune", "rows")
@click.option("--protocol", type=click.Choice([*PROTOCOLS, "both"]), default="both", show_default=True)
@click.option("--seeds", type=click.IntRange(1, 100), default=1, show_default=True, help="Repeats of every cell.")
@shared.data_dir_option
@shared.workplace_options
@shared.screen_options
@shared.export_options(default=None)
@shared.json_option
def dhooge(path: str | None, out: Path | None, view: str | None, force: bool, as_json: bool, **options: Any) -> None:
    """Nine classifiers and three scalers on CICIDS2017, beside the published figures.

    PATH is a folder that holds the files, or `demo`. With no files, the simulated week stands in.
    Finished cells are stored, so the same command carries on where it stopped.
    """
    workplace = shared.workplace_of(options)
    from baserate.cli.output import print_json, print_views, say, show_progress
    from baserate.engine.exports.files import check_target, export
    from baserate.engine.studies.dhooge import views
    from baserate.engine.studies.dhooge.study import Study
    from baserate.engine.views.repeating import OfCommand

    recipe = Recipe(
        data_dir=options["data_dir"] if path in (None, "demo") else path,
        simulated=None if path is None else path == "demo",
        days=shared.names_of(options["day"], ["all"], STUDY_DAYS),
        models=shared.names_of(options["model"], Recipe.models, Recipe.models),
        scalers=shared.names_of(options["scaler"], Recipe.scalers, Recipe.scalers),
        protocols=Recipe.protocols if options["protocol"] == "both" else (options["protocol"],),
        **{name: options[name] for name in ("seeds", "tune", "rows")},
    )
    if out:
        check_target(out, force, recipe.sources)
    if options["on_screen"]:
        from baserate.tui.screens.dhooge import DhoogeScreen

        open_screen(DhoogeScreen(recipe, workplace), options)
        return
    running = Study(recipe)
    say(f"{views.standing(running)} {len(running.finished)} of {len(running.jobs)} fits are stored already.")
    with suppress(KeyboardInterrupt):
        for event in running.run(workplace):
            if event is None and not sys.stderr.isatty():
                say(views.progress(running))
            elif event:
                experiment = running.jobs[event.id].experiment
                show_progress(f"{views.progress(running)} · {experiment.data.name} {experiment.model}: {event.stage}")
    show_progress("")
    print_json(running.summary()) if as_json else print_views(views.study_views(running))
    if out:
        export(views.report(running), out, view, OfCommand(recipe.words, recipe.sources))
    sys.exit(int(bool(running.failures()) or len(running.finished) < len(running.jobs)))
