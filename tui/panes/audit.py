"""The Audit tab: the ladder, and the checks for the ten pitfalls."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from textual.app import ComposeResult

from baserate.engine.audit.checks import CHECKS, LADDER
from baserate.engine.views.values import Cell, Prose, Table, View
from baserate.tui.panes.base import PaneState, SwitchingPane, WhatIfRequested
from baserate.tui.widgets.views import Grid, ViewWidget

if TYPE_CHECKING:
    from baserate.engine.audit.audit import Audit
    from baserate.engine.results.result import Result

_QUICK_SECONDS = 2  # the ladder runs automatically if the model's run took less than this


class AuditPane(SwitchingPane):
    TITLE = "Audit"
    SUMMARY = "the ladder and the ten pitfalls"
    HELP = (
        "The ladder starts from the most optimistic protocol and removes one unrealistic advantage at a time. "
        "Below it, each check looks for one of ten common pitfalls. FOUND means that this result has the pitfall. "
        "A check that has not run is neither a pass nor a finding."
    )
    audit: "Audit | None" = None
    _selected_code: object = None  # None keeps the cursor on the first row until the user moves it

    def compose(self) -> ComposeResult:
        yield ViewWidget(classes="ladder")
        yield ViewWidget(classes="hint tall-only ladder-note")
        yield Grid(cursor_type="row", show_header=False)
        yield ViewWidget(classes="check-detail")
        yield ViewWidget(classes="hint status")

    def draw_result(self, state: PaneState, result: "Result") -> None:
        from baserate.engine.audit.audit import all_check_codes
        from baserate.engine.audit.views import checks_table, count_by_status, ladder_table

        if state.job:
            codes = all_check_codes(fast_only=True)
            if sum(result.seconds.values()) < _QUICK_SECONDS:
                codes = [*codes, LADDER]
            state.auditor.run_automatically(state.job, result, codes)
        if self.audit and self.audit.result.id != result.id:
            self._selected_code = None  # checks are sorted with findings first, so each run has its own order
        audit = self.audit = state.auditor.audit(result)
        findings = audit.findings(state.deployment)
        ladder = ladder_table(audit, state.deployment, self.size.width) if audit.ladder.steps else None
        self.set_view("ladder", ladder)
        self.set_view("ladder-note", ladder and Prose("", [ladder.notes[0], ""]))
        table = _with_ladder_row(checks_table(audit, findings), audit)
        self.query_one(Grid).show(table, cursor_on=self._selected_code or table.keys[0])
        self._describe_selected_check()
        if state.auditor.is_busy:
            hint = f"{state.auditor.status}… x: cancel."
        elif result.experiment.preview:
            hint = "The audit starts when the full run finishes."
        else:
            hint = f"{state.auditor.status} Enter: evidence."
            if state.job and audit.missing(all_check_codes(), include_stale=False):
                hint += " u: run the rest."
        self.set_view(
            "status", Prose("", [f"{count_by_status(findings, brief=self.size.width < 100)}. {hint.strip()}"])
        )

    def _describe_selected_check(self) -> None:
        grid = self.query_one(Grid)
        self.set_class(grid.cursor_row > 0, "check-selected")
        self.set_view("check-detail", grid.table and Prose("", [grid.table.rows[grid.cursor_row][-1].text]))

    def on_grid_moved(self, event: Grid.Moved) -> None:
        event.stop()
        self._selected_code = event.grid.key
        self._describe_selected_check()

    def run_checks(self, codes: Sequence[str] | None = None) -> None:
        """Queue these checks, or by default all of them."""
        from baserate.engine.audit.audit import all_check_codes

        state = self.state
        if self.display and state and state.job and state.result:
            state.auditor.run(state.job, state.result, codes or all_check_codes())
            self.redraw()
        else:
            self.notify("An audit needs a finished run in the explorer.")

    def on_data_table_row_selected(self, event: Grid.RowSelected) -> None:
        from baserate.engine.audit.views import finding_views, ladder_views
        from baserate.engine.views.reproduce import RunsContext
        from baserate.tui.dialogs.evidence import EvidenceScreen

        event.stop()
        code = self._selected_code = str(self.query_one(Grid).key)
        if not (self.audit and self.state):
            return
        context = RunsContext([self.audit.result], self.state.deployment, self.audit.result)
        is_instant = code != LADDER and CHECKS[code].speed == "instant"
        if not is_instant and self.audit.missing([code], include_stale=False):
            self.run_checks([code])
        elif code == LADDER:
            self.app.push_screen(
                EvidenceScreen(ladder_views(self.audit, self.state.deployment, self.app.size.width), context=context)
            )
        else:
            finding = next(each for each in self.audit.findings(self.state.deployment) if each.code == code)
            screen = EvidenceScreen(
                finding_views(self.audit, finding), finding.what_if if self.state.job else {}, context
            )
            self.app.push_screen(screen, lambda confirmed: self._run_what_if(finding.what_if if confirmed else {}))

    def _run_what_if(self, changes: dict[str, Any]) -> None:
        if changes:
            self.post_message(WhatIfRequested(changes))

    def views(self) -> list[View]:
        from baserate.engine.audit.views import checks_table, ladder_views

        if not (self.audit and self.state):
            return []
        return [
            *ladder_views(self.audit, self.state.deployment),
            checks_table(self.audit, self.audit.findings(self.state.deployment)),
        ]


def _with_ladder_row(checks: Table, audit: "Audit") -> Table:
    """Add a first row for the ladder, so that Enter can start it or open it."""
    ladder = audit.ladder
    if not ladder.is_complete:
        status, text = "not run", ladder.reason or "Enter: remove the lab's advantages, one at a time."
    elif ladder.steps:
        status, text = "done", "Step effects depend on their order. Enter: notes."
    else:
        status, text = "n/a", ladder.reason
    row = [Cell(LADDER, tone="strong"), Cell(status, tone="dim"), Cell(text)]
    return replace(checks, rows=[row, *checks.rows], keys=[LADDER, *checks.keys])
