"""Widgets that draw views and redraw them on resize."""

from collections.abc import Hashable, Sequence
from typing import Any, ClassVar

from rich.color_triplet import ColorTriplet
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.coordinate import Coordinate
from textual.events import MouseEvent
from textual.message import Message
from textual.widget import Widget
from textual.widgets import DataTable

from baserate.engine.views.values import Cell, Column, Passage, Plot, Prose, Table, View
from baserate.tui import plots, render

_MAX_TILE = (60, 6)  # the width and height of a cell that grows


class Redrawn(Message):
    """Posted when the displayed content has changed."""

    def __init__(self, sender: Widget) -> None:
        super().__init__()
        # A message stops bubbling at its sender, which by default is whichever node asked for the redraw.
        self.set_sender(sender)


class ViewWidget(Widget):
    """Draws one view: a plot, text, or a table without a cursor."""

    class Pointed(Message):
        """Posted when the user clicks or drags on a plot that has a cursor."""

        def __init__(self, plot: Plot, x: float) -> None:
            super().__init__()
            self.plot, self.x = plot, x

        def can_replace(self, message: Message) -> bool:
            return isinstance(message, type(self))  # of a quick drag, only the last position matters

    view: View | None = None
    _canvas: plots.Canvas | None = None

    @property
    def allow_select(self) -> bool:
        return not isinstance(self.view, Plot)  # there a drag moves the threshold

    def on_mouse_down(self, event: MouseEvent) -> None:
        offset = event.get_content_offset(self)
        if event.button == 1 and offset and self._canvas and self._canvas.plot.cursor is not None:
            self.post_message(self.Pointed(self._canvas.plot, self._canvas.x_at(max(offset.x, self._canvas.left))))

    on_mouse_move = on_mouse_down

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
        self._canvas = None
        match self.view:
            case Plot():
                text, self._canvas = plots.draw_plot(self.view, width, self.size.height, self._terminal)
                return text
            case Table():
                lines = render.table_text(self.view, width, has_long_texts=True).split()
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

        def __init__(self, grid: Grid) -> None:
            super().__init__()
            self.grid = grid

    def __init__(self, *, fills: bool = False, spacing: int = 0, **options: Any) -> None:
        """With `fills`, the cells grow to use the room. `spacing` is the blank lines under a row that wraps."""
        self._fills, self.spacing = fills, spacing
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
        width = (self.size.width or self.app.size.width) - 1
        table, widths = render.fit_table(self.table or Table("", [], []), width, has_long_texts=True)
        if self._fills and table.padded and len(widths) > 1:
            spare = (width - sum(widths.values()) - 2 * len(widths)) // (len(widths) - 1)
            widths |= {index: min(widths[index] + max(spare, 0), _MAX_TILE[0]) for index in list(widths)[1:]}
        columns = [(table.columns[index], width) for index, width in widths.items()]
        cells = [[row[index] for index in widths] for row in table.rows]
        heights = self._heights(columns, cells)
        shape = (columns, heights, table.padded)

        def text(row: int, index: int) -> Text:
            (column, width), cell = columns[index], cells[row][index]
            if column.wraps:
                return Text("\n", no_wrap=True, end="").join(render.wrapped_cell(cell, width))
            if self._fills and table.padded:
                return render.tile_text(cell, width, heights[row], column.left)
            return render.cell_text(cell, width, column.left)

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
                heading = Cell(column.title)
                label = render.tile_text(heading, width, 1, column.left) if self._fills and table.padded else None
                self.add_column(label or render.cell_text(heading, width, column.left), width=width)
            for row, height in enumerate(heights):
                self.add_row(*(text(row, index) for index in range(len(columns))), height=height)
            self.move_cursor(row=cursor.row, column=cursor.column)
        self._shape, self._cells, self.column_indices = shape, cells, list(widths)

    def _heights(self, columns: list[tuple[Column, int]], cells: list[list[Cell]]) -> list[int]:
        if columns and columns[-1][0].wraps:
            return [len(render.wrapped_cell(row[-1], columns[-1][1])) + self.spacing for row in cells]
        height = (self.size.height - 1) // max(len(cells), 1) if self._fills else 1
        return [min(height, _MAX_TILE[1]) if height > 2 else 1] * len(cells)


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
