"""The ladder, and the checks for the ten pitfalls."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from textual.app import ComposeResult

from baserate.engine.audit.checks import CHECKS, LADDER
from baserate.engine.views.values import Cell, Prose, Table, View
from baserate.tui.panes.base import PaneState, SwitchingPane, WhatIfWanted
from baserate.tui.widgets.views import Grid, ViewWidget

if TYPE_CHECKING:
    from baserate.engine.audit.audit import Audit
    from baserate.engine.results.result import Result

_QUICK_SECONDS = 2  # the ladder of a model that fits within this comes unasked


class AuditPane(SwitchingPane):
    TITLE = "Audit"
    TOPICS = "the ladder and the ten pitfalls"
    HELP = (
        "The ladder starts from the protocol that flatters a model most, and takes one advantage away at a time. "
        "Under it, each check looks for one of ten common pitfalls. FOUND means that this result has it. A check that"
        " is not run says nothing either way."
    )
    audit: "Audit | None" = None
    _chosen: object = None  # until the user moves, the cursor stays at the top

    def compose(self) -> ComposeResult:
        yield ViewWidget(classes="ladder")
        yield ViewWidget(classes="hint roomy about-ladder")
        yield Grid(cursor_type="row", show_header=False)
        yield ViewWidget(classes="sentence")
        yield ViewWidget(classes="hint state")

    def draw_result(self, state: PaneState, result: "Result") -> None:
        from baserate.engine.audit.audit import all_check_codes
        from baserate.engine.audit.views import checks_table, ladder_table, tally

        if state.job:
            is_quick = sum(result.seconds.values()) < _QUICK_SECONDS
            state.auditor.run_automatically(
                state.job, result, all_check_codes(fast_only=True) + ([LADDER] if is_quick else [])
            )
        if self.audit and self.audit.result.id != result.id:
            self._chosen = None  # findings come first, and another run has others
        audit = self.audit = state.auditor.audit(result)
        findings = audit.findings(state.deployment)
        ladder = ladder_table(audit, state.deployment, self.size.width) if audit.ladder.steps else None
        self.put("ladder", ladder)
        self.put("about-ladder", ladder and Prose("", [ladder.notes[0], ""]))
        table = _with_ladder(checks_table(audit, findings), audit)
        self.query_one(Grid).show(table, cursor_on=self._chosen or table.keys[0])
        self._describe()
        if state.auditor.is_busy:
            then = f"{state.auditor.state}… x: cancel."
        elif result.experiment.preview:
            then = "The audit waits for the full result."
        else:
            then = f"{state.auditor.state} Enter: evidence."
            if state.job and audit.missing(all_check_codes(), again=False):
                then += " u: run the rest."
        self.put("state", Prose("", [f"{tally(findings, brief=self.size.width < 100)}. {then.strip()}"]))

    def _describe(self) -> None:
        grid = self.query_one(Grid)
        self.set_class(grid.cursor_row > 0, "on-a-check")
        self.put("sentence", grid.table and Prose("", [grid.table.rows[grid.cursor_row][-1].text]))

    def on_grid_moved(self, event: Grid.Moved) -> None:
        event.stop()
        self._chosen = event.grid.key
        self._describe()

    def run_checks(self, wanted: Sequence[str] | None = None) -> None:
        from baserate.engine.audit.audit import all_check_codes

        state = self.state
        if self.display and state and state.job and state.result:
            state.auditor.run(state.job, state.result, wanted or all_check_codes())
            self.redraw()
        else:
            self.notify("An audit needs a finished run in the explorer.")

    def on_data_table_row_selected(self, event: Grid.RowSelected) -> None:
        from baserate.engine.audit.views import finding_views, ladder_views
        from baserate.engine.views.reproduce import RunsContext
        from baserate.tui.dialogs.evidence import Evidence

        event.stop()
        code = self._chosen = str(self.query_one(Grid).key)
        if not (self.audit and self.state):
            return
        context = RunsContext([self.audit.result], self.state.deployment, self.audit.result)
        if self.audit.missing([code], again=False) and (code == LADDER or CHECKS[code].speed != "instant"):
            self.run_checks([code])
        elif code == LADDER:
            self.app.push_screen(
                Evidence(ladder_views(self.audit, self.state.deployment, self.app.size.width), context=context)
            )
        else:
            found = next(found for found in self.audit.findings(self.state.deployment) if found.code == code)
            screen = Evidence(finding_views(self.audit, found), found.what_if if self.state.job else {}, context)
            self.app.push_screen(screen, lambda wanted: self._run_what_if(found.what_if if wanted else {}))

    def _run_what_if(self, changes: dict[str, Any]) -> None:
        if changes:
            self.post_message(WhatIfWanted(changes))

    def views(self) -> list[View]:
        from baserate.engine.audit.views import checks_table, ladder_views

        if not (self.audit and self.state):
            return []
        return [
            *ladder_views(self.audit, self.state.deployment),
            checks_table(self.audit, self.audit.findings(self.state.deployment)),
        ]


def _with_ladder(checks: Table, audit: "Audit") -> Table:
    """The ladder gets a line too, so that Enter starts it or opens it in full."""
    ladder = audit.ladder
    text = "Steps' sizes depend on their order. Enter: notes." if ladder.steps else ladder.reason
    state = "done" if ladder.steps else "n/a"
    if not ladder.is_complete:
        state, text = "not run", ladder.reason or "Enter: take the lab's advantages away, one at a time."
    line = [Cell(LADDER, tone="strong"), Cell(state, tone="dim"), Cell(text)]
    return replace(checks, rows=[line, *checks.rows], keys=[LADDER, *checks.keys])
