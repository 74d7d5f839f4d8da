"""A list of rows, to filter, sort, count and export: those of a class, a cell, a slice, an alert or an episode."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, cast

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.widgets import Footer, Static

from baserate.datasets.source import Source
from baserate.engine.analysis.conditions import EXAMPLES, Condition
from baserate.engine.reports.export import ROW_ENDINGS, write_rows
from baserate.engine.views.reproduce import CommandContext
from baserate.engine.views.rows import PAGE_ROWS, RowList, row_details
from baserate.engine.views.values import Table
from baserate.engine.workers.protocol import Progress, StopRequest
from baserate.tui.background import run_in_background
from baserate.tui.dialogs.evidence import EvidenceScreen
from baserate.tui.dialogs.export import DestinationForm, open_export_dialog
from baserate.tui.dialogs.forms import Form
from baserate.tui.dialogs.help import HelpDialog
from baserate.tui.dialogs.questions import Pick, PickMany
from baserate.tui.render import plain
from baserate.tui.widgets.views import Grid

Explain = Callable[[int, StopRequest], Iterable[Table | Progress]]  # of a row of the dataset
_BACK = Binding("escape,q", "dismiss", "back", key_display="esc")
_HELP = (
    "f, s and g act on the column under the cursor. 'class' is the truth and 'called' the model's decision; "
    "'duplicate' says whether the row equals a training row."
)


class FilterForm(Form[Condition]):
    HINT = f"Such as {EXAMPLES}\nEnter: filter · Esc: back"

    def __init__(self, rows: RowList, column: str, test: str) -> None:
        super().__init__(f"Keep the rows whose {column}…")
        self._rows, self._column, self._test = rows, column, test

    def body(self) -> ComposeResult:
        yield self.text_field("is", self._test)

    def parse(self, fields: dict[str, str]) -> Condition:
        return self._rows.all_rows.condition(self._column, fields["is"])


class PickColumns(PickMany):
    HINT = "Space: tick · a: all or none · Enter: show · Esc: back"


class CountsScreen(ModalScreen[tuple[Condition, ...] | None]):
    """The rows counted by one column. It is dismissed with the conditions of the group that the user chooses."""

    BINDINGS: ClassVar[list[BindingType]] = [_BACK, Binding("e", "export", "export")]

    def __init__(self, table: Table, sources: Sequence[Source]) -> None:
        super().__init__(classes="full-screen")
        self._table, self._sources = table, sources

    def compose(self) -> ComposeResult:
        yield Static(
            plain(f"{' '.join(self._table.notes)}\n{self._table.heading} · Enter: a group's rows"), classes="bar"
        )
        yield Grid(cursor_type="row")
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.query_one(Grid).show(self._table)

    def on_data_table_row_selected(self) -> None:
        if self.is_active:
            self.dismiss(cast(tuple[Condition, ...], self.query_one(Grid).key))

    def action_export(self) -> None:
        open_export_dialog(self.app, [self._table], lambda: [self._table], CommandContext([], self._sources))


class RowsScreen(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "filter", "filter", tooltip="keep the rows with this value, or that pass a test"),
        Binding("backspace", "undo_filter", show=False, tooltip="remove the last filter"),
        Binding("s", "sort", "sort", tooltip="sort by this column: highest first, lowest first, as at first"),
        Binding("g", "group", "group", tooltip="count the rows and their errors by this column"),
        Binding("slash", "find_column", "column", key_display="/", tooltip="go to any column by its name"),
        Binding("c", "choose_columns", show=False, tooltip="choose the columns to show"),
        Binding("n", "turn_page(1)", "page", key_display="n p", tooltip="next page; p: previous"),
        Binding("p", "turn_page(-1)", show=False),
        Binding("w", "explain", "why", tooltip="explain this row's score"),
        Binding("e", "export", "export", tooltip="write all these rows as CSV or Parquet"),
        Binding("question_mark", "help", "help", key_display="?"),
        _BACK,
    ]

    def __init__(self, rows: RowList, sources: Sequence[Source], explain: Explain | None = None) -> None:
        """`sources` are the files that an export must never replace."""
        super().__init__(classes="full-screen")
        self.rows, self._sources, self._explain = rows, sources, explain
        self._explaining = StopRequest()
        self._start = 0

    def compose(self) -> ComposeResult:
        yield Static(classes="bar")
        yield Grid(cursor_type="cell", fixed_columns=1)
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self._draw()

    def _draw(self) -> None:
        rows, table = self.rows, self.rows.page(self._start)
        self.query_one(Grid).show(table)
        order = f"by {rows.sort_by}" if rows.sort_by else rows.order
        shown = f"{self._start + 1:,}–{self._start + len(table.rows):,}, {order}" if table.rows else "none"
        hint = "Backspace: undo a filter" if rows.conditions else "Enter: one row in full"
        self.query_one(Static).update(plain(f"{rows.summary} · {shown}\n{table.heading} · {hint}"))

    def _change(self, **fields: Any) -> None:
        self.rows, self._start = replace(self.rows, **fields), 0
        self._draw()
        self.query_one(Grid).move_cursor(row=0)

    @property
    def _column(self) -> str:
        return self.rows.columns[self.query_one(Grid).cursor_column]

    @property
    def _index(self) -> int | None:
        """The position in the list of the row under the cursor, or None if the list is empty."""
        return self._start + self.query_one(Grid).cursor_row if len(self.rows.rows) else None

    def action_turn_page(self, pages: int) -> None:
        start = self._start + pages * PAGE_ROWS
        if 0 <= start < len(self.rows.rows):
            self._start = start
            self._draw()
        else:
            self.notify(f"This is the {'last' if pages > 0 else 'first'} page.")

    def action_filter(self) -> None:
        test = "" if self._index is None else self.rows.rows.equal_to(self._index, self._column).test
        FilterForm(self.rows, self._column, test).ask(self.app, lambda condition: self._add_filter((condition,)))

    def _add_filter(self, conditions: tuple[Condition, ...] | None) -> None:
        if conditions:
            self._change(conditions=tuple(dict.fromkeys([*self.rows.conditions, *conditions])))

    def action_undo_filter(self) -> None:
        if self.rows.conditions:
            self._change(conditions=self.rows.conditions[:-1])
        else:
            self.notify("There is no filter. Press f to add one.")

    def action_sort(self) -> None:
        if self.rows.sort_by != self._column:
            self._change(sort_by=self._column, is_descending=True)
        else:
            self._change(sort_by=self._column if self.rows.is_descending else None, is_descending=False)

    def action_group(self) -> None:
        if self._index is None:
            self.notify("There are no rows to count.")
        else:
            self.app.push_screen(CountsScreen(self.rows.counts(self._column), self._sources), self._add_filter)

    def action_find_column(self) -> None:
        def go_to(name: str) -> None:
            if name not in self.rows.columns:
                self.rows = replace(self.rows, chosen_columns=(*self.rows.columns, name))
                self._draw()
            self.query_one(Grid).move_cursor(column=self.rows.columns.index(name))

        Pick("Go to the column", {name: name for name in self.rows.all_rows.columns}).ask(self.app, go_to)

    def action_choose_columns(self) -> None:
        dialog = PickColumns("Columns", dict.fromkeys(self.rows.all_rows.columns, ""), self.rows.columns)
        dialog.ask(self.app, lambda names: self._change(chosen_columns=names))

    def action_export(self) -> None:
        rows = self.rows

        def write(path: Path, stop: StopRequest) -> Iterator[str]:
            write_rows(rows.frame(), path)
            yield f"Wrote {len(rows.rows):,} rows to {path.resolve()}"

        form = DestinationForm(
            f"Export {len(rows.rows):,} rows (.csv, .parquet)", "rows.csv", ROW_ENDINGS, self._sources
        )
        form.ask(self.app, lambda path: run_in_background(self.app, partial(write, path), self.app.notify))

    def action_help(self) -> None:
        self.app.push_screen(HelpDialog(self.BINDINGS, _HELP))

    def on_data_table_cell_selected(self) -> None:
        if self._index is not None:
            self.app.push_screen(EvidenceScreen(row_details(self.rows, self._index)))

    def on_unmount(self) -> None:
        self._explaining.now.set()
        self.app.clear_notifications()

    def action_explain(self) -> None:
        if not self._explain or self._index is None:
            self.notify("An explanation needs a test row of a finished run in the explorer.")
            return
        self.notify("Explaining the prediction…", timeout=600)
        work = partial(self._explain, cast(int, self.query_one(Grid).key))
        self._explaining.now.set()  # an earlier request
        self._explaining = run_in_background(self, work, self._show_explanation)

    def _show_explanation(self, event: Table | Progress) -> None:
        if isinstance(event, Table):
            self.app.clear_notifications()
            if self.is_active:
                self.app.push_screen(EvidenceScreen([event]))
