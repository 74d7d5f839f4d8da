"""Error analysis on a day of 700,000 flows: the work behind each key, without the drawing."""

import statistics
import tempfile
from dataclasses import replace
from pathlib import Path

from baserate.engine import api
from baserate.engine.analysis.disagreement import Disagreement
from baserate.engine.analysis.rows import tested_dataset_of
from baserate.engine.analysis.slices import error_kinds
from baserate.engine.core.deployment import Deployment
from baserate.engine.views.errors import disagreement_table
from baserate.engine.views.rows import Selection, tested_row_list
from benchmarks.alerts import write_day
from benchmarks.measuring import Inputs, compile_kernels, empty_home, heading, line, timed

_TARGET_SECONDS = 0.2


def run(inputs: Inputs) -> None:
    compile_kernels()
    with tempfile.TemporaryDirectory() as folder, empty_home():
        day = Path(folder, "day.csv")
        write_day(inputs.samples / "cicids2017-improved" / "wednesday.csv", day)
        result, other = (api.run(day, model) for model in ("ncentroid", "binlr"))
        dataset, everything = tested_dataset_of(result), Selection(tuple(range(len(result.done.classes))))
        rows = tested_row_list(result, Deployment(), dataset, everything)
        work = {
            "slices": lambda: error_kinds(result, None, dataset),
            "disagreements": lambda: disagreement_table(Disagreement.between(result, other, None)),
            "list every test row": lambda: tested_row_list(result, Deployment(), dataset, everything).page(0),
            "filter by text": lambda: replace(
                rows, conditions=(rows.rows.parsed_condition("Source IP contains 10."),)
            ).page(0),
            "sort by a number": lambda: replace(rows, sort_by="Flow Duration").page(0),
            "sort by text": lambda: replace(rows, sort_by="Source IP").page(0),
            "count by port": lambda: rows.counts("Source Port"),
            "count in ranges": lambda: rows.counts("Flow Duration"),
        }
        heading(f"Error analysis on {len(rows.rows):,} test rows", ["", "ms", "target"])
        for name, step in work.items():
            seconds = [timed(step)[0] for _ in range(5)]
            missed = " MISSED" if max(seconds) > _TARGET_SECONDS else ""
            line(name, f"{statistics.median(seconds) * 1e3:.0f} (worst {max(seconds) * 1e3:.0f})", "200" + missed)
