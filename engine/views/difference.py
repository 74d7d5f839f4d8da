"""Two runs side by side."""

from baserate.engine.metrics.table import METRICS
from baserate.engine.results.difference import Difference, Pair
from baserate.engine.results.repeats import RepeatedRun
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table


def difference_table(first: RepeatedRun, second: RepeatedRun, why_unrepeated: str = "") -> Table:
    pair = Pair(first, second)
    rows = [
        [
            Cell(METRICS[each.metric].title),
            formatting.fraction_cell(each.first),
            formatting.fraction_cell(each.second),
            formatting.difference_cell(each.gap),
            *(_test_cells(each) if pair.repeats > 1 else ()),
        ]
        for each in pair.differences()
    ]
    notes = [
        f"{letter}: {formatting.run_name(run.first)} ({run.first.id}), by {formatting.rule(run.evaluations[0])}."
        for letter, run in zip("AB", (first, second), strict=True)
    ]
    a, b = pair.is_correct
    notes.append(
        f"Of {len(a):,} shared test rows, only A gets {(a & ~b).sum():,} right, and only B {(b & ~a).sum():,}."
    )
    columns = [Column("metric", left=True), *map(Column, ("A", "B", "A − B"))]
    if pair.repeats > 1:
        columns += [Column("95%", optional=1), Column("verdict", left=True)]
        notes.append(
            f"Means of {pair.repeats} repeats. Intervals allow for the test rows, the training rows and the seed. "
            "Verdicts are Holm-corrected over these metrics."
        )
    else:
        caution = (
            "One fit of each cannot say which model is better: another seed or other training rows may reverse this."
        )
        notes.append(f"{caution} {why_unrepeated}".strip())
    marks = formatting.marks_of([first.first, second.first])
    return Table("Difference", columns, rows, notes=notes, name="difference", marks=marks)


def _test_cells(difference: Difference) -> list[Cell]:
    if difference.interval is None:
        return [Cell(formatting.DASH), Cell("")]
    low, high = difference.interval
    verdict = Cell("A is better" if low + high > 0 else "B is better", tone="strong")
    return [Cell(f"{low:+z.4f} to {high:+z.4f}"), verdict if difference.exceeds_noise else Cell("within noise")]
