"""A run's alerts and episodes, with a budget of false alerts that the arrow keys move."""

from collections.abc import Callable
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.screen import Screen
from textual.widgets import Footer, Static

from baserate.engine.core.deployment import NO_BUDGET, Deployment
from baserate.engine.results.result import Result
from baserate.engine.views.alerts import AlertViews, next_budget
from baserate.engine.views.reproduce import RunsContext, repeat_command
from baserate.engine.views.rows import PAGE_ROWS, GroupSelection
from baserate.engine.views.values import Plot, Prose, Table, View
from baserate.tui.dialogs.export import open_copy_dialog, open_export_dialog
from baserate.tui.dialogs.help import HelpDialog
from baserate.tui.render import plain
from baserate.tui.screens.keys import BACK, COPY_KEY, HELP_KEY, key
from baserate.tui.widgets.views import Grid, ViewWidget


class AlertListScreen(Screen[None]):
    """The base of the screens that list alerts: some sentences, a figure and a paged table."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("left", "budget(-1)", "budget", "fewer false alerts a day; →: more", "←→"),
        key("right", "budget(1)", "", "more false alerts a day", ""),
        key("0", "budget(0)", "", "drop the budget"),
        key("n", "turn_page(1)", "", "next page of the table; p: previous", "n p"),
        key("p", "turn_page(-1)", "", "previous page", ""),
        key("e", "export", "export", "export a table or a plot"),
        COPY_KEY,
        HELP_KEY,
        BACK,
    ]
    AUTO_FOCUS = "Grid"
    HELP = (
        "An analyst does not get rows, but alerts: the flagged rows of one source and destination, until they pause. "
        "One flood is one alert, while scattered mistakes are one each, so precision by alert is often far lower than "
        "by row. A budget sets the threshold at which the benign validation rows raise that many alerts a day. Enter "
        "shows the rows behind a line of the table."
    )

    def __init__(self, result: Result | None, deployment: Deployment) -> None:
        super().__init__()
        self.result, self.deployment = result, deployment
        self.switched, self.first_listed, self.listed_count = False, 0, 0

    def compose(self) -> ComposeResult:
        yield Static(classes="bar")
        yield ViewWidget(classes="sentences")
        yield ViewWidget(classes="figure")
        yield Grid(cursor_type="row")
        yield ViewWidget(classes="hint")
        yield Footer(compact=True, show_command_palette=False)

    def draw(self) -> None:
        raise NotImplementedError

    def show(self, sentences: Prose, figure: View | None, table: Table | None, count: int) -> None:
        """`count` is how many lines the table's pages hold together."""
        self.listed_count = count
        self.query_one(Static).update(plain(sentences.heading))
        self.query_one(".sentences", ViewWidget).show(sentences)
        self.query_one(".figure", ViewWidget).set_class(isinstance(figure, Plot), "plot")
        self.query_one(".figure", ViewWidget).show(figure)
        self.query_one(Grid).show(table)
        more = " n, p: turn the page." if count > PAGE_ROWS else ""
        self.query_one(".hint", ViewWidget).show(Prose("", [table.notes[-1] + more] if table else []))

    def on_resize(self) -> None:
        self.draw()

    def set_deployment(self, deployment: Deployment) -> None:
        self.deployment, self.first_listed = deployment, 0
        self.draw()

    def action_budget(self, direction: int) -> None:
        if not self.result:
            return
        if not direction:
            self.set_deployment(self.deployment.with_rule())
        elif not self.result.done.can_meet_a_budget:
            self.notify(NO_BUDGET)
        elif (budget := next_budget(self.result, self.deployment_in_use, direction)) is not None:
            self.set_deployment(self.deployment.with_rule(alerts_per_day=budget))
        else:
            self.notify(f"No {'larger' if direction > 0 else 'smaller'} budget moves the threshold.")

    @property
    def deployment_in_use(self) -> Deployment:
        return self.deployment

    def action_switch_view(self) -> None:
        self.switched, self.first_listed = not self.switched, 0
        self.draw()

    def action_turn_page(self, pages: int) -> None:
        if 0 <= self.first_listed + pages * PAGE_ROWS < self.listed_count:
            self.first_listed += pages * PAGE_ROWS
            self.draw()
        else:
            self.notify(f"This is the {'last' if pages > 0 else 'first'} page.")

    def action_help(self) -> None:
        self.app.push_screen(HelpDialog(dict.fromkeys([*self.BINDINGS, *AlertListScreen.BINDINGS]), self.HELP))


class AlertsScreen(AlertListScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("w", "switch_view", "episodes", "switch between the alerts and the episodes"),
        key("f", "split_forward", "split forward", "run again with the forward split, which can measure delay"),
    ]

    def __init__(
        self,
        result: Result,
        deployment: Deployment,
        on_deployment: Callable[[Deployment], object],
        show_rows: Callable[[GroupSelection, Deployment], object],
        change_experiment: Callable[..., Any] | None,
    ) -> None:
        """`on_deployment` gets the last budget when the screen closes. A stored result has no `change_experiment`."""
        super().__init__(result, deployment)
        self._on_deployment, self._show_rows, self._change_experiment = on_deployment, show_rows, change_experiment
        self._result, self._opened_with = result, deployment
        self.views = self._views()

    def _views(self) -> AlertViews:
        views = AlertViews.of(self._result, self.deployment)
        assert views
        return views

    def set_deployment(self, deployment: Deployment) -> None:
        self.deployment = deployment
        self.views = self._views()
        super().set_deployment(deployment)

    def draw(self) -> None:
        views, page = self.views, (self.first_listed, PAGE_ROWS)
        if self.switched:
            self.show(views.summary(), views.budget_plot(), views.episode_table(*page), len(views.alerts.episodes))
        else:
            self.show(views.summary(), views.timeline(self.size.width - 2), views.alert_table(*page), len(views.alerts))

    def on_unmount(self) -> None:
        if self.deployment != self._opened_with and self.app.is_running:
            self._on_deployment(self.deployment)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "split_forward" or bool(self._change_experiment and self.views.hides_delay)

    def action_split_forward(self) -> None:
        assert self._change_experiment
        self._change_experiment(split="forward")
        self.app.pop_screen()
        self.app.notify("Running with the forward split. Press A for its alerts.")

    def on_data_table_row_selected(self) -> None:
        alerts, index = self.views.alerts, self.query_one(Grid).key
        if isinstance(index, int):
            groups, name = (alerts.episodes, "episode") if self.switched else (alerts.groups, "alert")
            self._show_rows(GroupSelection(groups.rows_of(index), name), self.deployment)

    def action_export(self) -> None:
        views = [*self.views.overview(100), *self.views.tables(), self.views.budget_plot()]
        open_export_dialog(self.app, views, lambda: views, RunsContext([self._result], self.deployment))

    def action_copy(self) -> None:
        open_copy_dialog(self.app, self.views.tables(), repeat_command([self._result], self.deployment))
