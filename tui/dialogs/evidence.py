"""One finding, or one row, in full."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.widgets import Footer, Static

from baserate.engine.views.reproduce import ExportContext
from baserate.engine.views.values import View
from baserate.tui.dialogs.export import offer_copy, offer_export
from baserate.tui.render import plain
from baserate.tui.widgets.views import ViewList


class Evidence(ModalScreen[bool]):
    """It answers whether to run the finding's what-if."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "leave(False)", "back", key_display="esc"),
        Binding("enter", "leave(True)", "run the what-if"),
        Binding("e", "export", "export"),
        Binding("v", "copy", "copy"),
    ]

    def __init__(
        self, views: Sequence[View], what_if: Mapping[str, Any] | None = None, context: ExportContext | None = None
    ) -> None:
        super().__init__(classes="full")
        self._views, self._what_if, self._of = views, what_if or {}, context

    def compose(self) -> ComposeResult:
        yield ViewList()
        changes = (
            f"{name.replace('_', ' ')} {', '.join(value) if isinstance(value, list) else value}"
            for name, value in self._what_if.items()
            if value
        )
        if self._what_if:
            yield Static(plain(f"What if: {'; '.join(changes)}"), classes="bar")
        yield Footer(compact=True, show_command_palette=False)

    async def on_mount(self) -> None:
        await self.query_one(ViewList).show(self._views)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self._what_if) or parameters != (True,)

    def action_leave(self, runs_what_if: bool) -> None:
        if self.is_active:
            self.dismiss(runs_what_if)

    def action_export(self) -> None:
        offer_export(self.app, self._views, lambda: list(self._views), self._of)

    def action_copy(self) -> None:
        offer_copy(self.app, self._views)
