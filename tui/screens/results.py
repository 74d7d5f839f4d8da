"""The base class of screens that show results, with the keys that only change how they are displayed."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import ClassVar

from textual.binding import BindingType
from textual.screen import Screen

from baserate.engine.core.choices import Choices
from baserate.engine.core.deployment import Deployment
from baserate.engine.views.values import View
from baserate.engine.workers.executor import Executor
from baserate.tui.dialogs.questions import Pick
from baserate.tui.panes.audit import AuditPane, LadderPane
from baserate.tui.panes.panel import ResultsPanel
from baserate.tui.panes.tabs import PANES
from baserate.tui.screens.keys import RESULT_KEYS
lazy from baserate.engine.reports.overview import report_views
lazy from baserate.engine.views.reproduce import RunsContext, repeat_command
lazy from baserate.tui.dialogs.export import open_copy_dialog, open_export_dialog
lazy from baserate.tui.dialogs.help import HelpDialog
lazy from baserate.tui.screens.alerts import AlertsScreen


class ResultsScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = list(RESULT_KEYS)
    AUTO_FOCUS = "#leaderboard"

    def __init__(self, deployment: Deployment, executor: Executor) -> None:
        super().__init__()
        self.results = ResultsPanel(deployment, executor)

    @property
    def shown_choices(self) -> Choices | None:
        """The choices behind the runs on screen. Stored results have none."""
        return None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Leave the arrow keys to a focused matrix, for its cursor. Comma and full stop still move the threshold."""
        is_in_matrix = getattr(self.focused, "cursor_type", "") == "cell"
        return not (action == "arrow" and is_in_matrix)

    def action_arrow(self, direction: int) -> None:
        self.results.move_threshold(direction)

    def action_threshold(self, direction: int) -> None:
        self.results.move_threshold(direction)

    def action_base_rate(self, direction: int) -> None:
        self.results.move_base_rate(direction)

    async def action_tab(self, index: int) -> None:
        await self.results.show_tab(index)

    def action_step_run(self, step: int) -> None:
        self.results.step_run(step)

    async def action_next_view(self) -> None:
        await self.results.next_view()

    def action_switch_axis(self) -> None:
        self.results.switch_axis()

    def extra_commands(self) -> Iterator[tuple[str, Callable[[], object]]]:
        """Yield the command palette's entries that have no key."""
        for title, pane in PANES.items():
            yield f"{title}: {pane.SUMMARY}", partial(self.results.show_pane, pane)

    def on_comparison_requested(self) -> None:
        self.action_compare()

    def action_compare(self) -> None:
        self.notify("To test two stored runs against each other, mark them in the history and press c.")

    def action_pin(self) -> None:
        self.results.toggle_pin()

    def action_zoom(self) -> None:
        self.toggle_class("zoomed")
        self.results.focus_pane()

    def action_alerts(self) -> None:
        panel = self.results
        result = panel.run.shown if panel.run else None
        if not result:
            self.notify("There is no result yet.")
        elif result.done.traffic is None:
            self.notify("Alerts need a benign class and rows with times. This result has none.")
        else:
            panel.keep_selection()
            show_rows, change = partial(panel.show_rows, result), getattr(self, "change_experiment", None)
            self.app.push_screen(AlertsScreen(result, panel.deployment, panel.set_deployment, show_rows, change))

    def action_sort(self) -> None:
        table = self.results.leaderboard.table
        if not table:
            self.notify("There is nothing to sort yet.")
            return
        column_indices = {column.title: index for index, column in enumerate(table.columns) if column.title}
        dialog = Pick("Sort by (choose the same column again to reverse)", column_indices)
        dialog.ask(self.app, self.results.sort_by)

    def action_export(self) -> None:
        results, deployment = self.results.available_results(), self.results.deployment
        if not results:
            self.notify("There is no result to export yet.")
            return

        comparison, choices = self.results.comparison(), self.shown_choices

        def report() -> list[View]:
            return report_views(comparison, lead=results[0], audits=list(map(self.results.auditor.audit, results)))

        audited = results[0] if isinstance(self.results.pane, AuditPane | LadderPane) else None
        open_export_dialog(self.app, self.results.views(), report, RunsContext(results, deployment, audited, choices))

    def action_copy(self) -> None:
        results = self.results.available_results()
        command = repeat_command(results[:1], self.results.deployment) if results else ""
        open_copy_dialog(self.app, self.results.views(), command)

    def action_help(self) -> None:
        pane = self.results.pane
        self.app.push_screen(
            HelpDialog(
                dict.fromkeys([*vars(type(pane)).get("BINDINGS", ()), *self.BINDINGS, *RESULT_KEYS]),
                f"{pane.TITLE}: {pane.HELP}",
            )
        )
