"""How quick and how large the fitted model is."""

from time import perf_counter
from typing import Any

from baserate.engine.audit.context import AuditContext
from baserate.engine.audit.findings import Finding, at_least, finding, under, worst
from baserate.engine.core.parts import Part
from baserate.engine.pipeline.fitting import FittedModel
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table

MIN_ROWS_PER_SECOND, MAX_MODEL_BYTES = 1_000, 10**9  # the thresholds for a finding
_MAX_SCORED_ROWS = 2_000


def cost(context: AuditContext) -> Finding:
    """Measure the model's throughput, latency and size."""
    model, rows = context.reference.model, context.sample.rows(Part.TEST)[:_MAX_SCORED_ROWS]
    matrix = model.training.encoder.matrix(rows)
    rows_per_second = len(rows) / _seconds_to_score(model, matrix)
    latency = min(_seconds_to_score(model, matrix[:1]) for _ in range(3))
    size = model.size

    status = worst(under(rows_per_second, MIN_ROWS_PER_SECOND), at_least(size or 0, MAX_MODEL_BYTES))
    rounded = float(f"{rows_per_second:.2g}")
    summary = f"The model scores {rounded:,.0f} rows a second here"
    if size:
        summary += f", and its size is {formatting.size_cell(size).text}"
    evidence = {"rows_a_second": rows_per_second, "seconds_for_one_row": latency, "bytes": size}
    table = _cost_table(rows_per_second, latency, size)
    return finding(status, f"{summary}.", evidence, table, sampled=context.is_sampled)


def _seconds_to_score(model: FittedModel, matrix: Any) -> float:
    started = perf_counter()
    model.predict_scores(matrix)
    return perf_counter() - started


def _cost_table(rows_per_second: float, latency: float, size: int | None) -> Table:
    rows = [
        [Cell("rows a second, in a batch"), formatting.count_cell(round(rows_per_second))],
        [Cell("milliseconds for one row"), Cell(f"{latency * 1e3:.2g}", latency * 1e3)],
        [Cell("size"), formatting.size_cell(size)],
    ]
    note = "Measured on this machine, without feature extraction."
    return Table("Cost", [Column("", left=True), Column("value")], rows, notes=[note], name="cost")
