"""Stored results: list, reopen, compare and delete."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Footer, Static

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.engine.analysis.rows import datasets_of
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import ANY_SCALER
from baserate.engine.results.result import Result
from baserate.engine.storage import results as store
from baserate.engine.views.difference import difference_table
from baserate.engine.views.formatting import pluralize
from baserate.engine.views.history import history_table
from baserate.engine.views.reproduce import describe_setup
from baserate.engine.views.values import Cell, Column, Table
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.live_runs import Run
from baserate.engine.workers.protocol import Progress, StopRequest
from baserate.engine.workers.repeating import repeat_pair
from baserate.tui.background import run_in_background
from baserate.tui.dialogs.questions import Pick, TableDialog
from baserate.tui.render import notes_text, plain
from baserate.tui.screens.keys import BACK
from baserate.tui.screens.results import ResultsScreen
from baserate.tui.widgets.views import Grid

_PAGE_ROWS = 200


class HistoryScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "reopen", "open", priority=True),
        Binding("space", "mark", "mark"),
        Binding("c", "compare", "compare two"),
        Binding("d", "delete", "delete"),
        Binding("n", "next_page", "older"),
        BACK,
    ]

    def __init__(self, deployment: Deployment, executor: Executor) -> None:
        super().__init__()
        self._deployment, self._executor = deployment, executor
        self._marked: list[str] = []
        self._start = 0
        self._comparing = StopRequest()

    def compose(self) -> ComposeResult:
        yield Static(classes="bar")
        yield Grid(cursor_type="row")
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self._load_page()

    def _load_page(self) -> None:
        stored, problems = store.list_stored(slice(self._start, self._start + _PAGE_ROWS))
        self._table = history_table(stored, longest=self.app.size.width // 4)
        heading = f"History: {store.count():,} stored results, newest first"
        self.query_one(Static).update(notes_text([heading, *problems[:2]]))
        self._draw()

    def _draw(self) -> None:
        table = self._table
        rows = [
            [Cell("●" if key in self._marked else " "), *row] for key, row in zip(table.keys, table.rows, strict=True)
        ]
        self.query_one(Grid).show(replace(table, columns=[Column(""), *table.columns], rows=rows))

    def _selected_ids(self) -> list[str]:
        """Return the ids of the marked results, or else of the one under the cursor."""
        key = self.query_one(Grid).key
        if not key:
            self.notify("Nothing is stored yet.")
        return self._marked or ([str(key)] if key else [])

    def _show_error(self, error: InputError) -> None:
        self.notify(str(error), severity="error")

    def action_next_page(self) -> None:
        self._start = self._start + _PAGE_ROWS if self._start + _PAGE_ROWS < store.count() else 0
        self._load_page()

    def action_mark(self) -> None:
        if key := str(self.query_one(Grid).key or ""):
            if key in self._marked:
                self._marked.remove(key)
            else:
                self._marked.append(key)
            self._draw()
            self.query_one(Grid).action_cursor_down()

    def action_reopen(self) -> None:
        try:
            if results := [store.load(key) for key in self._selected_ids()]:
                self.app.push_screen(StoredResultsScreen(results, self._deployment, self._executor))
        except InputError as error:
            self._show_error(error)

    def action_compare(self) -> None:
        try:
            if len(self._marked) != 2:
                raise InputError("Mark two results with Space first.")
            results = list(map(store.load, self._marked))
        except InputError as error:
            self._show_error(error)
            return

        def compare(stop: StopRequest) -> Iterator[Table | Progress]:
            for event in repeat_pair(results, None, self._deployment, self._executor, stop):
                yield (
                    event if isinstance(event, Progress) else difference_table(event.first, event.second, event.problem)
                )

        self._comparing.now.set()
        self._comparing = run_in_background(self, compare, self._on_compared)

    def _on_compared(self, event: Table | Progress) -> None:
        if isinstance(event, Progress):
            self.query_one(Static).update(plain(f"Comparing: {event}…"))
        elif self.is_active:
            self._load_page()
            self.app.push_screen(TableDialog(event))

    def on_unmount(self) -> None:
        self._comparing.now.set()

    def action_delete(self) -> None:
        def answered(confirmed: bool) -> None:
            try:
                store.delete(chosen if confirmed else [])
            except InputError as error:
                self._show_error(error)
            self._marked = []
            self._load_page()

        if chosen := self._selected_ids():
            question = f"Delete {pluralize(len(chosen), 'stored result')}?"
            Pick(question, {"Keep": False, "Delete": True}).ask(self.app, answered)


class StoredResultsScreen(ResultsScreen):
    """Shows results from the history. Nothing is fitted and no estimator is imported."""

    BINDINGS: ClassVar[list[BindingType]] = [BACK]

    def __init__(self, results: list[Result], deployment: Deployment, executor: Executor) -> None:
        super().__init__(deployment, executor)
        self._stored = results

    def compose(self) -> ComposeResult:
        yield Static(plain(f"Stored: {'; '.join(dict.fromkeys(map(describe_setup, self._stored)))}"), classes="bar")
        yield self.results
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.call_after_refresh(self._show)

    def _show(self) -> None:
        scalers = tuple(dict.fromkeys(result.experiment.scaler for result in self._stored))
        scalers = tuple(name for name in scalers if name != ANY_SCALER) or scalers
        self.results.set_data(None, None, scalers)
        self.results.set_runs([Run(result.id, result.experiment, result) for result in self._stored])
        if len({(result.origin, result.test_origin) for result in self._stored}) == 1:  # all on the same data
            run_in_background(self, self._load_data, partial(self._show_data, scalers))

    def _load_data(self, stop: StopRequest) -> Iterator[tuple[Dataset, Dataset | None]]:
        """Yield the data and the test data behind the results, if they are still there and unchanged."""
        with suppress(InputError):
            yield datasets_of(self._stored[0])

    def _show_data(self, scalers: tuple[str, ...], datasets: tuple[Dataset, Dataset | None]) -> None:
        dataset, test_dataset = datasets
        self.results.set_data(dataset, test_dataset, scalers)
        self.results.draw_pane()
