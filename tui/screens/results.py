"""A screen that shows results: the keys that read them, and change none."""

from typing import ClassVar

from textual.binding import BindingType
from textual.screen import Screen

from baserate.engine.core.deployment import Deployment
from baserate.engine.views.values import View
from baserate.engine.workers.executor import Executor
from baserate.tui.dialogs.questions import Pick
from baserate.tui.panes.audit import AuditPane
from baserate.tui.panes.panel import Results
from baserate.tui.screens.keys import RESULT_KEYS


class ResultsScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = list(RESULT_KEYS)
    AUTO_FOCUS = "#board"

    def __init__(self, deployment: Deployment, executor: Executor, *, can_fit: bool) -> None:
        super().__init__()
        self.results = Results(deployment, executor, can_fit)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """In a matrix the arrows move the cursor; comma and full stop move the threshold anywhere."""
        return action != "arrow" or getattr(self.focused, "cursor_type", "") != "cell"

    def action_arrow(self, direction: int) -> None:
        self.results.move_threshold(direction)

    def action_threshold(self, direction: int) -> None:
        self.results.move_threshold(direction)

    def action_base_rate(self, direction: int) -> None:
        self.results.move_base_rate(direction)

    async def action_tab(self, place: int) -> None:
        await self.results.show_tab(place)

    def action_step_run(self, step: int) -> None:
        self.results.step_run(step)

    def action_switch_view(self) -> None:
        self.results.pane.switch_view()

    def action_pin(self) -> None:
        self.results.toggle_pin()

    def action_zoom(self) -> None:
        self.toggle_class("zoomed")
        self.results.focus_pane()

    def action_sort(self) -> None:
        if not (table := self.results.board.table):
            self.notify("There is nothing to sort yet.")
            return
        places = {column.title: place for place, column in enumerate(table.columns) if column.title}
        dialog = Pick("Sort by (the same again turns the order)", places)
        dialog.ask(self.app, self.results.sort_by)

    def action_export(self) -> None:
        from baserate.engine.reports.overview import report_views
        from baserate.engine.views.reproduce import RunsContext
        from baserate.tui.dialogs.export import offer_export

        results, deployment = self.results.shown(), self.results.deployment
        if not results:
            self.notify("There is no result to export yet.")
            return

        def report() -> list[View]:
            return report_views(results, deployment, results[0], list(map(self.results.auditor.audit, results)))

        audited = results[0] if isinstance(self.results.pane, AuditPane) else None
        offer_export(self.app, self.results.views(), report, RunsContext(results, deployment, audited))

    def action_copy(self) -> None:
        from baserate.engine.views.reproduce import repeat_command
        from baserate.tui.dialogs.export import offer_copy

        commands = [repeat_command([result], self.results.deployment) for result in self.results.shown()[:1]]
        offer_copy(self.app, self.results.views(), *commands)

    def action_help(self) -> None:
        from baserate.tui.dialogs.help import Help

        pane = self.results.pane
        self.app.push_screen(Help(dict.fromkeys([*self.BINDINGS, *RESULT_KEYS]), f"{pane.TITLE}: {pane.HELP}"))
