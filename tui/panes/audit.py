"""The ladder, and the checks for the ten pitfalls."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from textual.app import ComposeResult

from baserate.engine.audit.checks import CHECKS, LADDER
from baserate.engine.views.values import Cell, Prose, Table, View
from baserate.tui.panes.base import Scene, SwitchingPane, WhatIfWanted
from baserate.tui.widgets.drawn import Drawn, Grid

if TYPE_CHECKING:
    from baserate.engine.audit.audit import Audit
    from baserate.engine.result import Result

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
        yield Drawn(classes="ladder")
        yield Drawn(classes="hint roomy about-ladder")
        yield Grid(cursor_type="row", show_header=False)
        yield Drawn(classes="sentence")
        yield Drawn(classes="hint state")

    def draw_result(self, scene: Scene, result: "Result") -> None:
        from baserate.engine.audit.audit import everything
        from baserate.engine.views.audit import checks_table, ladder_table, tally

        if scene.job:
            is_quick = sum(result.seconds.values()) < _QUICK_SECONDS
            scene.auditor.run_automatically(
                scene.job, result, everything(fast_only=True) + ([LADDER] if is_quick else [])
            )
        if self.audit and self.audit.result.id != result.id:
            self._chosen = None  # findings come first, and another run has others
        audit = self.audit = scene.auditor.audit(result)
        findings = audit.findings(scene.reading)
        ladder = ladder_table(audit, scene.reading, self.size.width) if audit.ladder.steps else None
        self.put("ladder", ladder)
        self.put("about-ladder", ladder and Prose("", [ladder.notes[0], ""]))
        table = _with_ladder(checks_table(audit, findings), audit)
        self.query_one(Grid).show(table, cursor_on=self._chosen or table.keys[0])
        self._describe()
        if scene.auditor.is_busy:
            then = f"{scene.auditor.state}… x: cancel."
        elif result.experiment.preview:
            then = "The audit waits for the full result."
        else:
            then = f"{scene.auditor.state} Enter: evidence."
            if scene.job and audit.missing(everything(), again=False):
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
        from baserate.engine.audit.audit import everything

        scene = self.scene
        if self.display and scene and scene.job and scene.result:
            scene.auditor.run(scene.job, scene.result, wanted or everything())
            self.redraw()
        else:
            self.notify("An audit needs a finished run in the explorer.")

    def on_data_table_row_selected(self, event: Grid.RowSelected) -> None:
        from baserate.engine.views.audit import finding_views, ladder_views
        from baserate.engine.views.repeating import OfRuns
        from baserate.tui.screens.evidence import Evidence

        event.stop()
        code = self._chosen = str(self.query_one(Grid).key)
        if not (self.audit and self.scene):
            return
        context = OfRuns([self.audit.result], self.scene.reading, self.audit.result)
        if self.audit.missing([code], again=False) and (code == LADDER or CHECKS[code].speed != "instant"):
            self.run_checks([code])
        elif code == LADDER:
            self.app.push_screen(
                Evidence(ladder_views(self.audit, self.scene.reading, self.app.size.width), context=context)
            )
        else:
            found = next(found for found in self.audit.findings(self.scene.reading) if found.code == code)
            screen = Evidence(finding_views(self.audit, found), found.what_if if self.scene.job else {}, context)
            self.app.push_screen(screen, lambda wanted: self._run_what_if(found.what_if if wanted else {}))

    def _run_what_if(self, changes: dict[str, Any]) -> None:
        if changes:
            self.post_message(WhatIfWanted(changes))

    def views(self) -> list[View]:
        from baserate.engine.views.audit import checks_table, ladder_views

        if not (self.audit and self.scene):
            return []
        return [
            *ladder_views(self.audit, self.scene.reading),
            checks_table(self.audit, self.audit.findings(self.scene.reading)),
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
