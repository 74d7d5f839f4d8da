"""Error analysis: where a run's errors gather, and where it disagrees with another."""

from collections.abc import Iterator
from dataclasses import replace

from textual.app import ComposeResult

from baserate.datasets.errors import InputError
from baserate.engine.views.values import Table
from baserate.engine.workers.protocol import StopRequest
from baserate.tui.panes.base import NO_DATA, Pane, PaneState, RowListRequested
from baserate.tui.widgets.views import Grid, ViewWidget
lazy from baserate.engine.analysis.disagreement import Disagreement
lazy from baserate.engine.analysis.slices import error_kinds
lazy from baserate.engine.results.result import Result
lazy from baserate.engine.views.errors import (
    DisagreementKey,
    SliceKey,
    disagreement_row_list,
    disagreement_table,
    slices_table,
)
lazy from baserate.engine.views.rows import tested_row_list


class SlicesPane(Pane):
    TITLE = "Where errors gather"
    SUMMARY = "the ports, hosts and values that errors share"
    HELP = (
        "A slice is the rows that meet one or two conditions. Any errors fit some condition by chance, so slices are "
        "found on half of the test rows and kept only if the other half confirms them. A slice describes the errors; "
        "it need not be their cause."
    )

    def compose(self) -> ComposeResult:
        yield Grid(cursor_type="row")
        yield ViewWidget(classes="hint")

    def draw_result(self, state: PaneState, result: Result) -> None:
        grid, dataset, deployment = self.query_one(Grid), state.tested, state.deployment
        if dataset is None:
            grid.show(None)
            self.set_hint(NO_DATA)
            return

        def search(stop: StopRequest) -> Iterator[Table]:
            yield slices_table(result, deployment, error_kinds(result, deployment.rule, dataset))

        table = self.work.get((result, deployment.rule), search)
        if table or not self.work.is_busy:  # until then the old table stays, so that the screen does not flash
            grid.show(table)
        self.set_hint(f"{table.notes[0]} Enter: its rows." if table else self.work.problem or "Searching…")

    def on_data_table_row_selected(self, event: Grid.RowSelected) -> None:
        event.stop()
        key, state = self.query_one(Grid).key, self.state
        if isinstance(key, SliceKey) and state and state.result and state.tested and not self.work.is_busy:
            rows = tested_row_list(state.result, state.deployment, state.tested, key.selection)
            self.post_message(RowListRequested(replace(rows, conditions=key.conditions).with_filtered_columns_first()))


class DisagreementsPane(Pane):
    TITLE = "Disagreements"
    SUMMARY = "the rows on which two runs differ"
    HELP = (
        "Two models with the same score may make different mistakes. This compares the selected run with the one that "
        "you pinned last, or else with the best of the others."
    )
    _disagreement: Disagreement | None = None

    def compose(self) -> ComposeResult:
        yield Grid(cursor_type="cell", fixed_columns=1)
        yield ViewWidget(classes="hint")

    def draw_result(self, state: PaneState, result: Result) -> None:
        grid = self.query_one(Grid)
        try:
            if len(state.overlaid) < 2:
                advice = " Press m to add a model." if state.job else ""
                raise InputError(f"There is no other run to compare with.{advice}")
            self._disagreement = Disagreement.between(result, state.overlaid[1], state.deployment.rule)
        except InputError as error:
            self._disagreement = None
            grid.show(None)
            self.set_hint(str(error))
            return
        table, is_first_draw = disagreement_table(self._disagreement), grid.table is None
        grid.show(table)
        if is_first_draw:
            grid.move_cursor(column=grid.column_indices.index(2))  # all the rows on which they differ
        self.set_hint(table.notes[0], "Enter: see them. Space pins a run as the other; j k choose this one.")

    def on_data_table_cell_selected(self, event: Grid.CellSelected) -> None:
        event.stop()
        key, dataset = self.query_one(Grid).cell_key, self.state.tested if self.state else None
        if dataset is None:
            self.notify(NO_DATA)
        elif isinstance(key, DisagreementKey) and self._disagreement:
            self.post_message(RowListRequested(disagreement_row_list(self._disagreement, dataset, key)))
