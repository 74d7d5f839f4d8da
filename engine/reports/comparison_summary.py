"""A comparison as strict JSON, and as a polars table."""

from typing import Any

import polars as pl

from baserate.engine.core.experiment import model_name
from baserate.engine.metrics.table import COMPARED_METRICS
from baserate.engine.reports.summary import result_summary
from baserate.engine.results.comparison import Comparison
from baserate.engine.results.repeats import RepeatedRun
from baserate.engine.views.comparison import varied_in

_STANDING_TYPES = {"is_best": pl.Boolean, "differs_from_best": pl.Boolean, "verdict": pl.String, "p_value": pl.Float64}


def run_summaries(comparison: Comparison) -> list[dict[str, Any]]:
    """Return each run's first repeat as `result_summary` does, with what varies and what its repeats show."""
    varied = varied_in(comparison)
    return [
        result_summary(run.unfinished or run.first, run.deployment)
        | {
            "varied": {each.title: each.cells[index].text or None for each in varied},
            "repeated": repeats_summary(comparison, run),
        }
        for index, run in enumerate(comparison.runs)
    ]


def repeats_summary(comparison: Comparison, run: RepeatedRun) -> dict[str, Any] | None:
    if len(run.results) == 1 or run.unfinished:
        return None
    estimates = {key: run.estimate(key) for key in COMPARED_METRICS}
    return {
        "count": len(run.results),
        "values": {key: run.values(key) for key in COMPARED_METRICS},
        "means": {key: each and each.mean for key, each in estimates.items()},
        "intervals": {key: each and each.interval for key, each in estimates.items()},
        "tested_on": comparison.metric,
        **_standing(comparison, run),
    }


def _standing(comparison: Comparison, run: RepeatedRun) -> dict[str, Any]:
    standing = comparison.standings.get(run)
    if standing is None:
        return dict.fromkeys(_STANDING_TYPES)
    return {
        "is_best": standing.best is run,
        "differs_from_best": standing.differs_from_best,
        "verdict": standing.verdict,
        "p_value": standing.difference and standing.difference.p_value,
    }


def comparison_frame(comparison: Comparison) -> pl.DataFrame:
    """Return a row for each run: its name, what varies, its standing, and each metric with its interval."""
    runs = comparison.runs
    columns = [pl.Series("name", [model_name(run.first.experiment) for run in runs], pl.String)]
    taken = {"name", "repeats", "status", "marks", *_STANDING_TYPES, *COMPARED_METRICS}
    for varied in varied_in(comparison):
        name = varied.name.removeprefix("param ")
        values = [cell.value if varied.is_numeric else cell.text or None for cell in varied.cells]
        columns.append(pl.Series(varied.name if name in taken else name, values, strict=False))
        taken.add(name)
    standings = [_standing(comparison, run) for run in runs]
    columns += [pl.Series(name, [each[name] for each in standings], dtype) for name, dtype in _STANDING_TYPES.items()]
    for key in COMPARED_METRICS:
        estimates = [run.estimate(key) for run in runs]
        columns.append(pl.Series(key, [each and each.mean for each in estimates], pl.Float64))
        for index, end in enumerate(("low", "high")):
            columns.append(pl.Series(f"{key}_{end}", [each and each.interval[index] for each in estimates], pl.Float64))
    columns.append(pl.Series("repeats", [len(run.results) for run in runs]))
    columns.append(pl.Series("status", [(run.unfinished or run.first).status for run in runs]))
    columns.append(pl.Series("marks", [", ".join(run.first.marks) for run in runs]))
    return pl.DataFrame(columns)


def repeats_frame(comparison: Comparison) -> pl.DataFrame:
    """Return a row for each repeat of each finished run, with every metric."""
    varied = varied_in(comparison)
    rows = [
        {"name": model_name(result.experiment), "id": result.id, "repeat": repeat}
        | {each.name: each.cells[index].text for each in varied if each.name != "repeat"}
        | {key: run.values(key)[repeat] for key in COMPARED_METRICS}
        for index, run in enumerate(comparison.runs)
        if not run.unfinished
        for repeat, result in enumerate(run.results)
    ]
    return pl.DataFrame(rows, schema_overrides=dict.fromkeys(COMPARED_METRICS, pl.Float64))
