"""A paged list of rows: those of a class, a cell of the confusion matrix, an alert or an episode."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import ClassVar, cast

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.widgets import Footer, Static

from baserate.engine.views.rows import PAGE_ROWS, RowList, row_details
from baserate.engine.views.values import Table
from baserate.engine.workers.protocol import Progress, StopRequest
from baserate.tui.background import run_in_background
from baserate.tui.dialogs.evidence import EvidenceScreen
from baserate.tui.render import plain
from baserate.tui.widgets.views import Grid

Explain = Callable[[int, StopRequest], Iterable[Table | Progress]]  # of a row of the dataset


class RowsScreen(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "dismiss", "back", key_display="esc"),
        Binding("w", "explain", "explain prediction"),
        Binding("n", "turn_page(1)", "next page"),
        Binding("p", "turn_page(-1)", "previous page"),
    ]

    def __init__(self, rows: RowList, explain: Explain | None = None) -> None:
        super().__init__(classes="full-screen")
        self._rows, self._explain = rows, explain
        self._explaining = StopRequest()
        self._start = 0

    def compose(self) -> ComposeResult:
        yield Static(classes="bar")
        yield Grid(cursor_type="cell", fixed_columns=1)
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.action_turn_page(0)

    def action_turn_page(self, pages: int) -> None:
        start = self._start + pages * PAGE_ROWS
        if pages and not 0 <= start < len(self._rows.rows):
            self.notify(f"This is the {'last' if pages > 0 else 'first'} page.")
            return
        self._start = start
        table = self._rows.page(start)
        self.query_one(Grid).show(table)
        shown = f"{start + 1:,}–{start + len(table.rows):,}, {self._rows.order}"
        heading = f"{self._rows.description} · {shown}\n{table.heading} · Enter: one row in full"
        self.query_one(Static).update(plain(heading))

    def on_data_table_cell_selected(self, event: Grid.CellSelected) -> None:
        if table := self.query_one(Grid).table:
            self.app.push_screen(EvidenceScreen(row_details(table, event.coordinate.row, self._rows.dataset)))

    def on_unmount(self) -> None:
        self._explaining.now.set()
        self.app.clear_notifications()

    def action_explain(self) -> None:
        if not self._explain:
            self.notify("An explanation needs a test row of a finished run in the explorer.")
            return
        self.notify("Explaining the prediction…", timeout=600)
        row = cast(int, self.query_one(Grid).key)
        work = partial(self._explain, row)
        self._explaining.now.set()  # an earlier request
        self._explaining = run_in_background(self, work, self._show_explanation)

    def _show_explanation(self, event: Table | Progress) -> None:
        if isinstance(event, Table):
            self.app.clear_notifications()
            if self.is_active:
                self.app.push_screen(EvidenceScreen([event]))
