"""Widgets that draw views and redraw them on resize."""

from collections.abc import Hashable, Sequence
from typing import Any, ClassVar

from rich.color_triplet import ColorTriplet
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.coordinate import Coordinate
from textual.message import Message
from textual.widget import Widget
from textual.widgets import DataTable

from baserate.engine.views.values import Cell, Passage, Plot, Prose, Table, View
from baserate.tui import plots, render


class Redrawn(Message):
    """Posted when the displayed content has changed."""

    def __init__(self, sender: Widget) -> None:
        super().__init__()
        # A message stops bubbling at its sender, which by default is whichever node asked for the redraw.
        self.set_sender(sender)


class ViewWidget(Widget):
    """Draws one view: a plot, text, or a table without a cursor."""

    view: View | None = None

    def show(self, view: View | None) -> None:
        if view != self.view:
            self.view = view
            self.refresh(layout=not isinstance(view, Plot))

    def render(self) -> Text:
        return self._text(self.size.width)

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        if self.view is None or isinstance(self.view, Plot):
            return 0
        return len(self._text(width).wrap(self.app.console, max(width, 1)))

    @property
    def _terminal(self) -> plots.Terminal:
        background = ColorTriplet(*self.background_colors[1].rgb)
        return plots.Terminal(not self.app.has_class("ascii"), background)

    def _text(self, width: int) -> Text:
        match self.view:
            case Plot():
                return plots.plot_text(self.view, width, self.size.height, self._terminal)
            case Table():
                lines = render.table_text(self.view, width).split()
                for line in lines:  # Textual would wrap a row that is too long
                    line.truncate(width, overflow="ellipsis")
                return Text("\n").join(lines)
            case Passage():
                return render.passage_text(self.view)
            case Prose():
                return render.notes_text(self.view.notes)
        return Text()


class Grid(DataTable[Text]):
    """A table with a cursor. It rewrites only the cells that changed, to send less over a slow connection."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "select_cursor", "rows", show=False)]

    class Moved(Message):
        """Posted when the user moves the cursor. A move caused by a redraw does not post it."""

        def __init__(self, grid: "Grid") -> None:
            super().__init__()
            self.grid = grid

    def __init__(self, **options: Any) -> None:
        super().__init__(cursor_foreground_priority="css", cursor_background_priority="css", **options)
        self.table: Table | None = None
        self.column_indices: list[int] = []  # of the table's columns that fit on screen
        self._shape: object = None
        self._cells: list[list[Cell]] = []
        self._drawing = False

    @property
    def key(self) -> Hashable:
        """The table's key for the row under the cursor."""
        keys = self.table.keys if self.table else ()
        return keys[self.cursor_row] if self.cursor_row < len(keys) else None

    @property
    def cell_key(self) -> Hashable:
        """The key of the cell under the cursor, or of its row if the table has no keys for cells."""
        key = self.key
        return key[self.column_indices[self.cursor_column]] if isinstance(key, tuple) else key

    def show(self, table: Table | None, cursor_on: Hashable = None) -> None:
        self.table, self._drawing = table, True
        try:
            self._draw()
            if table and cursor_on in table.keys:
                self.move_cursor(row=list(table.keys).index(cursor_on))
        finally:
            self._drawing = False

    def on_resize(self) -> None:
        self.show(self.table)
        self.call_after_refresh(self.move_cursor)  # scrolls the cursor back into view

    def watch_cursor_coordinate(self, old_coordinate: Coordinate, new_coordinate: Coordinate) -> None:
        super().watch_cursor_coordinate(old_coordinate, new_coordinate)
        if old_coordinate != new_coordinate and not self._drawing:
            self.post_message(self.Moved(self))

    def _draw(self) -> None:
        table = self.table or Table("", [], [])
        widths = render.fit_columns(table, (self.size.width or self.app.size.width) - 1)
        columns = [(table.columns[index], width) for index, width in widths.items()]
        cells = [[row[index] for index in widths] for row in table.rows]
        shape = (columns, len(cells), table.padded)

        def text(row: int, index: int) -> Text:
            return render.cell_text(cells[row][index], columns[index][1], columns[index][0].left)

        if shape == self._shape:
            for row, (old, new) in enumerate(zip(self._cells, cells, strict=True)):
                for index in range(len(new)):
                    if old[index] != new[index]:
                        self.update_cell_at(Coordinate(row, index), text(row, index))
        else:
            cursor = self.cursor_coordinate
            self.clear(columns=True)
            self.cell_padding = int(table.padded)
            for column, width in columns:
                self.add_column(render.cell_text(Cell(column.title), width, column.left), width=width)
            self.add_rows([text(row, index) for index in range(len(columns))] for row in range(len(cells)))
            self.move_cursor(row=cursor.row, column=cursor.column)
        self._shape, self._cells, self.column_indices = shape, cells, list(widths)


class ViewList(VerticalScroll):
    """A scrolling list of views. It reuses its widgets, so that a redraw sends only what changed."""

    views: Sequence[View] = ()

    async def show(self, views: Sequence[View]) -> None:
        self.views = views
        parts: list[tuple[View, str]] = []  # each widget's view and CSS class
        for view in views:
            if view.heading:
                is_first = not any(css_class != "hint" for _, css_class in parts)
                parts.append((Passage("", [Cell(view.heading, tone="strong")]), "" if is_first else "heading"))
            is_empty_plot = isinstance(view, Plot) and not view.series
            has_body = not (isinstance(view, Prose) or is_empty_plot)
            if has_body:
                parts.append((view, "figure" if isinstance(view, Plot) else ""))
            if view.notes:
                parts.append((Prose("", view.notes), "hint" if has_body or not view.heading else ""))
        await self.mount_all([ViewWidget() for _ in parts[len(self.children) :]])
        for index, widget in enumerate(self.query(ViewWidget)):
            widget.display = index < len(parts)
            if widget.display:
                part, css_class = parts[index]
                widget.set_classes(css_class)
                widget.show(part)

    def scroll_to_next_view(self) -> None:
        """Scroll to the next heading, or from the last one back to the top."""
        tops = [widget.virtual_region.y for widget in self.query(".heading") if widget.display]
        below = [top for top in tops if self.scroll_y < min(top, self.max_scroll_y)]
        self.scroll_to(y=below[0] if below else 0)
