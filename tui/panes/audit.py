"""The Audit tab: the verdict, the ladder, and the checks for the ten pitfalls."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from baserate.engine.audit.checks import CHECKS, LADDER, LADDER_FALL
from baserate.engine.views.values import Cell, Prose, Table, View
from baserate.tui.panes.base import PaneState, SwitchingPane, WhatIfRequested
from baserate.tui.widgets.views import Grid, ViewWidget

if TYPE_CHECKING:
    from baserate.engine.audit.audit import Audit
    from baserate.engine.audit.findings import Finding
    from baserate.engine.results.result import Result

_QUICK_SECONDS = 2  # the ladder runs automatically if the model's run took less than this


class AuditPane(SwitchingPane):
    TITLE = "Audit"
    SUMMARY = "the verdict, the ladder and the ten pitfalls"
    HELP = (
        "The ladder starts from the most optimistic protocol and removes one advantage at a time. Below it are the "
        "checks. INFLATION means that the score overstates the detector; the number is how MCC changes without that "
        "cause. A weakness is real, and too little data means that the test cannot tell. f applies a finding's option "
        "and shows before and after."
    )
    BINDINGS: ClassVar[list[BindingType]] = [Binding("f", "apply", "apply a finding's option", show=False)]
    audit: "Audit | None" = None
    _selected_code: object = None  # None keeps the cursor on the first row until the user moves it
    _findings: "Sequence[Finding]" = ()
    _applying: "tuple[Finding, Result] | None" = None  # a finding whose option is being run, and the run before it

    def compose(self) -> ComposeResult:
        yield ViewWidget(classes="verdict")
        yield ViewWidget(classes="ladder")
        yield ViewWidget(classes="hint tall-only ladder-note")
        yield Grid(cursor_type="row", show_header=False)
        yield ViewWidget(classes="check-detail")
        yield ViewWidget(classes="hint status")

    def draw_result(self, state: PaneState, result: "Result") -> None:
        from baserate.engine.audit.audit import all_check_codes
        from baserate.engine.audit.ladder_views import ladder_table
        from baserate.engine.audit.views import overview_table, verdict_prose

        if state.job:
            codes = all_check_codes(fast_only=True)
            if sum(result.seconds.values()) < _QUICK_SECONDS:
                codes = [*codes, LADDER, LADDER_FALL]
            state.auditor.run_automatically(state.job, result, codes)
        if self.audit and self.audit.result.id != result.id:
            self._selected_code = None  # checks are sorted with findings first, so each run has its own order
        audit = self.audit = state.auditor.audit(result)
        self._findings = audit.findings(state.deployment)
        self.set_view("verdict", verdict_prose(audit, self._findings, state.deployment))
        ladder = ladder_table(audit, state.deployment, self.size.width) if audit.ladder.steps else None
        self.set_view("ladder", ladder)
        self.set_view("ladder-note", ladder and Prose("", [ladder.notes[0], ""]))
        table = _with_ladder_row(overview_table(audit, self._findings, self.size.width), audit)
        self.query_one(Grid).show(table, cursor_on=self._selected_code or table.keys[0])
        self._describe_selected_check()
        self._compare_if_applied(state)

    @property
    def _selected(self) -> "Finding | None":
        """The finding under the cursor, or None on the ladder's row."""
        code = self.query_one(Grid).key
        return next((found for found in self._findings if found.code == code), None)

    @property
    def _to_apply(self) -> "Finding | None":
        """The finding whose option `f` applies: the selected one or, on the ladder's row, the one to act on first."""
        from baserate.engine.audit.verdict import verdict_of

        if not (self.audit and self.state and self.state.job):
            return None
        found = self._selected or verdict_of(self.audit, self._findings, self.state.deployment).first
        return found if found and found.what_if else None

    def _describe_selected_check(self) -> None:
        from baserate.engine.audit.views import describe_finding

        found = self._selected
        self.set_class(found is not None, "check-selected")
        self.set_view("check-detail", Prose("", [describe_finding(found)]) if found else None)
        if self.audit and self.state:
            self.set_view("status", Prose("", [self._status(self.audit, self.state)]))

    def _status(self, audit: "Audit", state: PaneState) -> str:
        from baserate.engine.audit.audit import all_check_codes
        from baserate.engine.audit.views import count_by_status

        parts = [f"{count_by_status(audit, self._findings, brief=self.size.width < 140)}."]
        if state.auditor.is_busy:
            parts.append(f"{state.auditor.status}… x: cancel.")
        elif audit.result.experiment.preview:
            parts.append("The audit starts when the full run finishes.")
        else:
            parts += [state.auditor.status, "Enter: evidence."]
            if to_apply := self._to_apply:
                parts.append(f"f: apply {to_apply.code}.")
            if state.job and audit.missing(all_check_codes(), include_stale=False):
                parts.append("u: run the rest.")
        return " ".join(filter(None, parts))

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
        from baserate.engine.audit.ladder_views import ladder_views
        from baserate.engine.audit.remedies import describe_changes
        from baserate.engine.audit.views import finding_views
        from baserate.engine.views.reproduce import RunsContext
        from baserate.tui.dialogs.evidence import EvidenceScreen

        event.stop()
        code = self._selected_code = str(self.query_one(Grid).key)
        if not (self.audit and self.state):
            return
        context = RunsContext([self.audit.result], self.state.deployment, self.audit.result)
        is_instant = code != LADDER and CHECKS[code].speed == "instant"
        if not is_instant and self.audit.missing([code], include_stale=False):
            self.run_checks([LADDER, LADDER_FALL] if code == LADDER else [code])
        elif code == LADDER:
            self.app.push_screen(
                EvidenceScreen(ladder_views(self.audit, self.state.deployment, self.app.size.width), context=context)
            )
        else:
            found, result = self.audit.finding(code, self.state.deployment), self.audit.result
            what_if = describe_changes(found.what_if, result.experiment) if self.state.job else ""
            screen = EvidenceScreen(finding_views(self.audit, found), what_if, context)
            self.app.push_screen(screen, lambda confirmed: self._apply(found, result) if confirmed else None)

    def action_apply(self) -> None:
        found = self._to_apply
        if found and self.audit:
            self._apply(found, self.audit.result)
        elif self.state and self.state.job:
            self.notify("There is no option to apply here. Enter shows the remedy.")
        else:
            self.notify("Applying an option needs a finished run in the explorer.")

    def _apply(self, found: "Finding", before: "Result") -> None:
        self._applying = found, before
        self.post_message(WhatIfRequested(found.what_if))

    def _compare_if_applied(self, state: PaneState) -> None:
        """Show before and after, once the run with the applied option has finished."""
        from baserate.engine.audit.remedies import before_and_after_table, is_applied
        from baserate.tui.dialogs.evidence import EvidenceScreen

        if not self._applying:
            return
        found, before = self._applying
        for run in state.runs:
            if run.result and is_applied(found, before.experiment, run.experiment):
                self._applying = None
                if run.result.predictions:
                    self.app.push_screen(
                        EvidenceScreen([before_and_after_table(found, before, run.result, state.deployment)])
                    )
                return

    def views(self) -> list[View]:
        from baserate.engine.audit.ladder_views import ladder_views
        from baserate.engine.audit.views import checks_table, findings_view, verdict_prose

        if not (self.audit and self.state):
            return []
        return [
            *ladder_views(self.audit, self.state.deployment),
            findings_view(self.audit, self._findings),
            checks_table(self.audit, self._findings),
            verdict_prose(self.audit, self._findings, self.state.deployment),
        ]


def _with_ladder_row(checks: Table, audit: "Audit") -> Table:
    """Add a first row for the ladder, so that Enter can start it or open it."""
    ladder = audit.ladder
    if not ladder.is_complete:
        status, text = "not run", ladder.reason or "Enter: remove the lab's advantages, one at a time."
    elif ladder.steps:
        status, text = "done", "Enter: its plots and notes."
    else:
        status, text = "n/a", ladder.reason
    row = [Cell(""), Cell(LADDER, tone="dim"), Cell(status, tone="dim"), Cell(""), Cell(text)]
    return replace(checks, rows=[row, *checks.rows], keys=[LADDER, *checks.keys])
