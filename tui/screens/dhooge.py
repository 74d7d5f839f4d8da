"""The study of D'hooge et al., filling in as it runs."""

import threading
from contextlib import closing
from dataclasses import replace
from itertools import product
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Footer, Static, Tab, Tabs

from baserate.datasets.errors import InputError
from baserate.engine.runs.workplace import Workplace
from baserate.engine.studies.dhooge import views as dhooge
from baserate.engine.studies.dhooge.recipe import Recipe
from baserate.engine.studies.dhooge.study import Study
from baserate.engine.views.repeating import OfCommand
from baserate.engine.views.values import Plot, Prose, Table, View
from baserate.engine.views.wording import counted
from baserate.tui.keys import BACK, key
from baserate.tui.render import plain
from baserate.tui.screens.export import offer_copy, offer_export
from baserate.tui.screens.help import Help
from baserate.tui.widgets.drawn import Drawn

_TABS = ("Protocols", "Heat map", "Published", "Time", "Winners", "Departures")
_ABOUT = (
    "Nine classifiers under three scalers on each day of CICIDS2017: once as the paper did, with a random split and "
    "identifiers kept, and once soundly. F1 is high only if most attacks are caught and most alarms are right."
)
_SEEDS = (1, 3, 5, 10)


class DhoogeScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("1", "tab(0)", "", f"the tabs; the first is {_TABS[0]}", f"1-{len(_TABS)}"),
        *(key(str(at + 1), f"tab({at})", "", f"the {_TABS[at]} tab", "") for at in range(1, len(_TABS))),
        key("r", "run", "run", "run the cells that are missing"),
        key("x", "stop", "stop", "stop; finished cells are kept"),
        key("g", "tune", "tune", "tune parameters on the paper's grids, or stop tuning"),
        key("n", "seeds", "seeds", "repeat every cell under more seeds"),
        key("w", "switch", "other map", "the heat map of another protocol or scaler"),
        key("e", "export", "export", "export a table, a plot or a report"),
        key("v", "copy", "", "copy a table, or the command that repeats this"),
        key("question_mark", "help", "help", "this help", "?"),
        BACK,
    ]

    class Changed(Message):
        def __init__(self, problem: str = "") -> None:
            super().__init__()
            self.problem = problem

    def __init__(self, recipe: Recipe, workplace: Workplace) -> None:
        super().__init__()
        self.recipe, self._workplace = recipe, workplace
        self.study: Study | None = None
        self.is_busy = False
        self._stop = threading.Event()
        self._tab = self._map = 0

    def compose(self) -> ComposeResult:
        yield Static(classes="bar")
        tabs = Tabs(*(Tab(f"{place + 1} {name}", id=f"tab{place}") for place, name in enumerate(_TABS)))
        tabs.can_focus = False
        yield tabs
        with VerticalScroll():
            yield Drawn(id="view")
            yield Drawn(id="plot")
        yield Drawn(id="notes", classes="hint")
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self._start(run=False)

    def on_unmount(self) -> None:
        self._stop.set()

    def _start(self, *, run: bool) -> None:
        def work(recipe: Recipe, stop: threading.Event) -> None:
            problem = ""
            try:
                study = Study(recipe)
                if stop is self._stop:
                    self.study = study
                    self.post_message(self.Changed())
                if run:
                    with closing(study.run(self._workplace, stop)) as events:
                        for _ in filter(lambda event: event is None, events):
                            self.post_message(self.Changed())
            except InputError as error:
                problem = str(error)
            if stop is self._stop:
                self.is_busy = False
                self.post_message(self.Changed(problem))

        self._stop.set()
        self._stop, self.is_busy = threading.Event(), True
        self.query_one(".bar", Static).update("D'hooge et al.: reading the data…\n")
        threading.Thread(target=work, args=(self.recipe, self._stop), daemon=True).start()

    def on_dhooge_screen_changed(self, event: Changed) -> None:
        if event.problem:
            self.query_one(".bar", Static).update(plain(event.problem))
        elif study := self.study:
            recipe = study.recipe
            settings = f"{'tuned' if recipe.tune else 'not tuned'} · {counted(recipe.seeds, 'seed')}"
            waiting = not self.is_busy and len(study.finished) < len(study.jobs)
            state = dhooge.progress(study, estimate=self.is_busy) + (" · r: run" if waiting else "")
            self.query_one(".bar", Static).update(
                plain(f"D'hooge et al. · {settings} · {state}\n{dhooge.standing(study)}")
            )
            self._draw()

    def _views(self) -> list[View]:
        if not (study := self.study):
            return []
        maps = list(product(study.recipe.protocols, study.recipe.scalers))
        makers: list[list[Any]] = [
            [dhooge.protocols_table],
            [lambda study: dhooge.heat_map(study, *maps[self._map % len(maps)], width=self.size.width)],
            [dhooge.published_table],
            [dhooge.time_table, dhooge.time_plot],
            [dhooge.winners_table],
            [dhooge.departures],
        ]
        return [make(study) for make in makers[self._tab]]

    def _draw(self) -> None:
        if views := self._views():
            plot = next((view for view in views if isinstance(view, Plot)), None)
            self.query_one("#view", Drawn).show(views[0])
            self.query_one("#plot", Drawn).show(plot)
            self.query_one("#plot").display = bool(plot)
            notes = [f"{views[0].heading}. {' '.join(views[0].notes)}"] if isinstance(views[0], Table) else []
            self.query_one("#notes", Drawn).show(Prose("", notes))

    def on_resize(self) -> None:
        self._draw()

    def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        self._tab = int(event.tabs.active.removeprefix("tab"))
        self.query_one(VerticalScroll).scroll_home()
        self._draw()

    def action_tab(self, place: int) -> None:
        self.query_one(Tabs).active = f"tab{place}"

    def action_switch(self) -> None:
        self._map += self._tab == 1
        self.action_tab(1)
        self._draw()

    def action_run(self) -> None:
        self._start(run=True)

    def action_stop(self) -> None:
        self.notify("Stopping; finished cells are kept." if self.is_busy else "Nothing is running.")
        self._stop.set()

    def action_tune(self) -> None:
        self.recipe = replace(self.recipe, tune=not self.recipe.tune)
        self._start(run=False)

    def action_seeds(self) -> None:
        self.recipe = replace(self.recipe, seeds=next((count for count in _SEEDS if count > self.recipe.seeds), 1))
        self._start(run=False)

    def action_export(self) -> None:
        if study := self.study:
            offer_export(
                self.app,
                self._views(),
                lambda: dhooge.report(study),
                OfCommand(study.recipe.words, study.recipe.sources),
            )
        else:
            self.notify("There is nothing to export yet.")

    def action_copy(self) -> None:
        offer_copy(self.app, self._views(), OfCommand(self.recipe.words, ()).command(None))

    def action_help(self) -> None:
        self.app.push_screen(Help(self.BINDINGS, _ABOUT))
