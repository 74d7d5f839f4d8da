"""The Audit tab: the verdict, the ladder, and the checks for the ten pitfalls."""

from collections.abc import Hashable, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from baserate.engine.audit.checks import CHECKS, LADDER, LADDER_FALL
from baserate.engine.views.values import Prose, View
from baserate.tui.panes.base import Pane, PaneState, WhatIfRequested
from baserate.tui.widgets.views import Grid, ViewWidget
lazy from baserate.engine.audit.audit import Audit, all_check_codes
lazy from baserate.engine.audit.findings import Finding
lazy from baserate.engine.audit.ladder_views import ladder_table, ladder_views, waterfall_table
lazy from baserate.engine.audit.remedies import before_and_after_table, describe_changes, is_applied
lazy from baserate.engine.audit.verdict import verdict_of
lazy from baserate.engine.audit.views import (
    checks_table,
    count_by_status,
    describe_finding,
    finding_views,
    findings_view,
    overview_table,
    verdict_prose,
)
lazy from baserate.engine.results.result import Result
lazy from baserate.engine.views.reproduce import RunsContext
lazy from baserate.tui.dialogs.evidence import EvidenceScreen

_NEEDS_A_RUN = "An audit needs a finished run in the explorer."
_QUICK_SECONDS = 2  # the ladder runs automatically if the model's run took less than this


def _start_automatic_checks(state: PaneState, result: Result) -> None:
    if state.job:
        state.auditor.run_automatically(state.job, result, all_check_codes(fast_only=True))
        if sum(result.seconds.values()) < _QUICK_SECONDS:
            state.auditor.run_automatically(state.job, result, [LADDER, LADDER_FALL])


class LadderPane(Pane):
    TITLE = "Ladder"
    SUMMARY = "what is left of the score as the lab's advantages go"
    HELP = (
        "The ladder starts from the most optimistic protocol and removes one advantage at a time. Each bar starts "
        "where the last one ended, so a long one is a step that costs much. All steps aim at the same FPR."
    )
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "run_ladder", show=False)]

    def compose(self) -> ComposeResult:
        with VerticalScroll():
            yield ViewWidget(classes="waterfall")
            yield ViewWidget(classes="hint")
            yield ViewWidget(classes="ladder")
            yield ViewWidget(classes="ladder-notes")

    def draw_result(self, state: PaneState, result: Result) -> None:
        _start_automatic_checks(state, result)
        audit = state.auditor.audit(result)
        status = ""
        if not audit.ladder.is_complete:
            status = f"{state.auditor.status}… x: cancel." if state.auditor.is_busy else "Enter: run the ladder."
        has_steps = bool(audit.ladder.steps)
        waterfall = waterfall_table(audit, state.deployment, self.size.width - 1) if has_steps else None
        table = ladder_table(audit, state.deployment) if has_steps else None
        self.set_view("waterfall", waterfall)
        self.set_hint(waterfall.notes[0] if waterfall else audit.ladder.reason, status)
        self.set_view("ladder", table)
        self.set_view("ladder-notes", table and Prose("", table.notes[1:]))

    def action_run_ladder(self) -> None:
        state = self.state
        if state and state.job and state.result:
            state.auditor.run(state.job, state.result, [LADDER, LADDER_FALL])
            self.redraw()
        else:
            self.notify(_NEEDS_A_RUN)

    def views(self) -> list[View]:
        state = self.state
        return ladder_views(state.auditor.audit(state.result), state.deployment) if state and state.result else []


class AuditPane(Pane):
    TITLE = "Findings"
    SUMMARY = "the verdict, and the checks for ten pitfalls"
    HELP = (
        "INFLATION means that the score overstates the detector; the number is how MCC changes without that "
        "cause. A weakness is real, and too little data means that the test cannot tell. f applies a finding's option "
        "and shows before and after."
    )
    BINDINGS: ClassVar[list[BindingType]] = [Binding("f", "apply", "apply a finding's option", show=False)]
    audit: Audit | None = None
    _selected_code: object = None  # None keeps the cursor on the first row until the user moves it
    _findings: Sequence[Finding] = ()
    _applying: tuple[Finding, Result] | None = None  # a finding whose option is being run, and the run before it

    def compose(self) -> ComposeResult:
        yield ViewWidget(classes="verdict")
        yield Grid(cursor_type="row", show_header=False)
        yield ViewWidget(classes="check-detail")
        yield ViewWidget(classes="hint status")

    def draw_result(self, state: PaneState, result: Result) -> None:
        _start_automatic_checks(state, result)
        if self.audit and self.audit.result.id != result.id:
            self._selected_code = None  # checks are sorted with findings first, so each run has its own order
        audit = self.audit = state.auditor.audit(result)
        self._findings = audit.findings(state.deployment)
        self.set_view("verdict", verdict_prose(audit, self._findings, state.deployment))
        table = overview_table(audit, self._findings, self.size.width)
        self.query_one(Grid).show(table, cursor_on=self._selected_code or table.keys[0])
        self._describe_selected_check()
        self._compare_if_applied(state)

    def move_cursor(self, key: Hashable) -> None:
        self._selected_code = key
        self.redraw()

    @property
    def _selected(self) -> Finding | None:
        code = self.query_one(Grid).key
        return next((found for found in self._findings if found.code == code), None)

    @property
    def _to_apply(self) -> Finding | None:
        """The finding whose option `f` applies: the selected one, or the one to act on first until the cursor moves."""
        if not (self.audit and self.state and self.state.job):
            return None
        found = self._selected
        if self._selected_code is None:
            found = verdict_of(self.audit, self._findings, self.state.deployment).first
        return found if found and found.what_if else None

    def _describe_selected_check(self) -> None:
        found = self._selected
        # Any other check has its summary in the list.
        self.set_view("check-detail", Prose("", [describe_finding(found)]) if found and found.counts else None)
        if self.audit and self.state:
            self.set_view("status", Prose("", [self._status(self.audit, self.state)]))

    def _status(self, audit: Audit, state: PaneState) -> str:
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
        state = self.state
        if self.display and state and state.job and state.result:
            state.auditor.run(state.job, state.result, codes or all_check_codes())
            self.redraw()
        else:
            self.notify(_NEEDS_A_RUN)

    def on_data_table_row_selected(self, event: Grid.RowSelected) -> None:
        event.stop()
        code = self._selected_code = str(self.query_one(Grid).key)
        if not (self.audit and self.state):
            return
        context = RunsContext([self.audit.result], self.state.deployment, self.audit.result)
        if CHECKS[code].speed != "instant" and self.audit.missing([code], include_stale=False):
            self.run_checks([LADDER, code] if code == LADDER_FALL else [code])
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

    def _apply(self, found: Finding, before: Result) -> None:
        self._applying = found, before
        self.post_message(WhatIfRequested(found.what_if))

    def _compare_if_applied(self, state: PaneState) -> None:
        """Show before and after, once the run with the applied option has finished."""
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
        if not (self.audit and self.state):
            return []
        return [
            findings_view(self.audit, self._findings),
            checks_table(self.audit, self._findings),
            verdict_prose(self.audit, self._findings, self.state.deployment),
        ]
