"""A full-screen view of one audit finding or one row."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.widgets import Footer, Static

from baserate.engine.views.reproduce import ExportContext
from baserate.engine.views.values import View
from baserate.tui.dialogs.export import open_copy_dialog, open_export_dialog
from baserate.tui.render import plain
from baserate.tui.widgets.views import ViewList


class EvidenceScreen(ModalScreen[bool]):
    """Shows a list of views. It is dismissed with True if the user asks to apply the finding's option."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "leave", "back", key_display="esc"),
        Binding("f,enter", "run_what_if", "apply and compare", key_display="f"),
        Binding("e", "export", "export"),
        Binding("v", "copy", "copy"),
    ]

    def __init__(self, views: Sequence[View], what_if: str = "", context: ExportContext | None = None) -> None:
        """`what_if` describes the option that can be applied, if there is one."""
        super().__init__(classes="full-screen")
        self._views, self._what_if, self._export_context = views, what_if, context

    def compose(self) -> ComposeResult:
        yield ViewList()
        if self._what_if:
            yield Static(plain(f"What if: {self._what_if}"), classes="bar")
        yield Footer(compact=True, show_command_palette=False)

    async def on_mount(self) -> None:
        await self.query_one(ViewList).show(self._views)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "run_what_if" or bool(self._what_if)

    def action_leave(self) -> None:
        if self.is_active:
            self.dismiss(False)

    def action_run_what_if(self) -> None:
        if self.is_active:
            self.dismiss(True)

    def action_export(self) -> None:
        open_export_dialog(self.app, self._views, lambda: list(self._views), self._export_context)

    def action_copy(self) -> None:
        open_copy_dialog(self.app, self._views)
