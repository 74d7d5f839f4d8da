"""Two runs side by side."""

from baserate.engine.core.deployment import Deployment
from baserate.engine.metrics.table import METRICS
from baserate.engine.results.difference import paired
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table


def difference_table(first: Result, second: Result, deployment: Deployment) -> Table:
    pair = paired(first, second, deployment.target_fpr)
    rows = [
        [
            Cell(METRICS[each.metric].title),
            formatting.fraction_cell(each.first),
            formatting.fraction_cell(each.second),
            formatting.difference_cell(each.gap),
        ]
        for each in pair.differences
    ]
    notes = [
        f"{letter}: {formatting.run_name(result)} ({result.id}), by "
        f"{formatting.rule(evaluate(result, deployment.target_fpr))}."
        for letter, result in zip("AB", (first, second), strict=True)
    ]
    notes += [
        f"Of {pair.rows:,} shared test rows, only A gets {pair.only_first_correct:,} right, "
        f"and only B {pair.only_second_correct:,}.",
        "One fit of each cannot say which model is better: another seed or other training rows may reverse this.",
    ]
    columns = [Column("metric", left=True), *map(Column, ("A", "B", "A − B"))]
    return Table(
        "Difference", columns, rows, notes=notes, name="difference", marks=formatting.marks_of([first, second])
    )
