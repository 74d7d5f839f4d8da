"""A line of tabs or views, with a caption on its right."""

from collections.abc import Sequence

from rich.text import Text
from textual.events import Click
from textual.message import Message
from textual.widget import Widget

from baserate.tui.render import one_line


class TabBar(Widget):
    class Clicked(Message):
        def __init__(self, bar: TabBar, index: int) -> None:
            super().__init__()
            self.bar, self.index = bar, index

    ALLOW_SELECT = False
    _shown: tuple[Sequence[str], int, str, Sequence[str]] = ((), 0, "", ())

    def __init__(self, active_style: str, **options: str) -> None:
        super().__init__(**options)  # type: ignore[arg-type]
        self._active_style = active_style

    def show(self, titles: Sequence[str], active: int, hint: str = "", captions: Sequence[str] = ()) -> None:
        """`captions` are parts of the caption. Those at the end are dropped until it fits."""
        if (titles, active, hint, captions) != self._shown:
            self._shown = titles, active, hint, captions
            self.refresh()

    def render(self) -> Text:
        titles, active, hint, captions = self._shown
        line = Text(no_wrap=True, overflow="ellipsis")
        for index, title in enumerate(titles):
            line.append(self._pad(title), self._active_style if index == active else "dim")
        line.append(f" {hint}" if hint else "", "dim")
        texts = (one_line(" · ".join(captions[:count]), max_width=200) for count in range(len(captions), 0, -1))
        if caption := next((text for text in texts if line.cell_len + text.cell_len + 3 <= self.size.width), None):
            line.append(" " * (self.size.width - line.cell_len - caption.cell_len - 1))
            line.append(caption)
        return line

    def _pad(self, title: str) -> str:
        is_tight = sum(len(each) + 2 for each in self._shown[0]) > self.size.width
        return f"{title} " if is_tight else f" {title} "

    def on_click(self, event: Click) -> None:
        end = 0
        for index, title in enumerate(self._shown[0]):
            end += len(self._pad(title))
            if event.x < end:
                self.post_message(self.Clicked(self, index))
                return
