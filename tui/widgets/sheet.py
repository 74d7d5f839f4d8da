"""Any list of views, one under the other."""

from collections.abc import Sequence

from textual.containers import VerticalScroll

from baserate.engine.views.values import Cell, Passage, Plot, Prose, View
from baserate.tui.widgets.drawn import Drawn


class Sheet(VerticalScroll):
    """It keeps its widgets, so that a redraw sends only what changed."""

    views: Sequence[View] = ()

    async def show(self, views: Sequence[View]) -> None:
        self.views = views
        parts: list[tuple[View, str]] = []
        for view in views:
            parts.append((Passage("", [Cell(view.heading, tone="strong")]), "heading" if parts else ""))
            is_drawn = not isinstance(view, Prose) and not (isinstance(view, Plot) and not view.series)
            if is_drawn:
                parts.append((view, "figure" if isinstance(view, Plot) else ""))
            if view.notes:
                parts.append((Prose("", view.notes), "hint" if is_drawn else ""))
        await self.mount_all([Drawn() for _ in parts[len(self.children) :]])
        for place, widget in enumerate(self.query(Drawn)):
            widget.display = place < len(parts)
            if widget.display:
                widget.set_classes(parts[place][1])
                widget.show(parts[place][0])

    def scroll_to_next_view(self) -> None:
        """From the last one, go back to the top."""
        tops = [widget.virtual_region.y for widget in self.query(".heading") if widget.display]
        below = [top for top in tops if self.scroll_y < min(top, self.max_scroll_y)]
        self.scroll_to(y=below[0] if below else 0)
