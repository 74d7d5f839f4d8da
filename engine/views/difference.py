"""Two runs side by side."""

from baserate.engine.evaluation import evaluate
from baserate.engine.metrics.difference import paired
from baserate.engine.metrics.table import METRICS
from baserate.engine.reading import Reading
from baserate.engine.result import Result
from baserate.engine.views import wording
from baserate.engine.views.values import Cell, Column, Table


def difference_table(first: Result, second: Result, reading: Reading) -> Table:
    pair = paired(first, second, reading.target_fpr)
    rows = [
        [
            Cell(METRICS[each.metric].title),
            wording.share_cell(each.first),
            wording.share_cell(each.second),
            wording.difference_cell(each.gap),
        ]
        for each in pair.differences
    ]
    notes = [
        f"{letter}: {wording.run_name(result)} ({result.id}), by {wording.rule(evaluate(result, reading.target_fpr))}."
        for letter, result in zip("AB", (first, second), strict=True)
    ]
    notes += [
        f"Of {pair.rows:,} shared test rows, only A gets {pair.only_first_right:,} right, "
        f"and only B {pair.only_second_right:,}.",
        "One fit of each cannot say which model is better: another seed or other training rows may turn this round.",
    ]
    columns = [Column("metric", left=True), *map(Column, ("A", "B", "A − B"))]
    return Table("Difference", columns, rows, notes=notes, name="difference", marks=wording.marks_of([first, second]))
