"""The pickers side by side, where the window has room for them."""

from textual.app import ComposeResult
from textual.containers import Vertical

from baserate.engine.experiment import SCALERS
from baserate.engine.models.registry import MODELS
from baserate.tui.choices import Choices
from baserate.tui.widgets.pickers import Checklist, DataTree

OPTIONS = {"scalers": SCALERS, "models": {name: model.title for name, model in MODELS.items()}}


class Sidebar(Vertical):
    def __init__(self, choices: Choices) -> None:
        super().__init__(id="sidebar")
        self._first = choices

    def compose(self) -> ComposeResult:
        yield DataTree(self._first.base.data.data_dir, self._first.base.data.name)
        for kind, options in OPTIONS.items():
            yield Checklist(options, getattr(self._first, kind), explain=False, id=kind)

    def on_mount(self) -> None:
        for widget, title in zip(self.children, ("data", *OPTIONS), strict=True):
            widget.border_title = title.capitalize()

    def show(self, data: str, choices: Choices) -> None:
        self.query_one(DataTree).mark(data)
        for kind in OPTIONS:
            self.query_one(f"#{kind}", Checklist).tick(getattr(choices, kind))
