"""Two runs side by side."""

from baserate.engine.metrics.difference import differences
from baserate.engine.reading import Reading
from baserate.engine.result import Result
from baserate.engine.views import wording
from baserate.engine.views.values import Cell, Column, Table

_VERDICTS = {
    True: Cell("exceeds noise", tone="strong"),
    False: Cell("within noise"),
    None: Cell("undefined", tone="dim"),
}


def difference_table(first: Result, second: Result, reading: Reading) -> Table:
    rows = []
    for found in differences(first, second, reading.target_fpr):
        gap = None if found.first is None or found.second is None else found.first - found.second
        interval = "{:+.4f}..{:+.4f}".format(*found.interval) if found.interval else wording.DASH
        figures = [wording.share_cell(found.first), wording.share_cell(found.second), wording.difference_cell(gap)]
        rows.append([Cell(wording.METRICS[found.metric]), *figures, Cell(interval), _VERDICTS[found.exceeds_noise]])
    columns = [Column("metric", left=True), *map(Column, ("A", "B", "A − B", "95%")), Column("verdict", left=True)]
    notes = [
        f"A: {wording.run_name(first)} ({first.id}). B: {wording.run_name(second)} ({second.id}).",
        "A paired bootstrap over groups of equal test rows. It leaves out the luck of the seed.",
    ]
    return Table(wording.marked("Difference", [first, second]), columns, rows, notes=notes)
