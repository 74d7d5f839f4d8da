"""Alerts in the app, and `predict`, on a day of 700,000 flows that is resampled from the corrected Wednesday."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.app import BASERATE, response_time, terminal
from benchmarks.measuring import Inputs, compile_kernels, empty_home, heading, line, timed

ROWS = 700_000
LEFT, RIGHT = "\x1b[D", "\x1b[C"


def write_day(sample: Path, path: Path, rows: int = ROWS) -> None:
    """Two thirds are benign, as on the real day. Times and durations are perturbed, so that few rows are equal."""
    rng, flows = np.random.default_rng(0), pl.read_csv(sample, infer_schema_length=None)
    is_benign = (flows["Label"] == "BENIGN").to_numpy()
    chances = np.where(is_benign, 2 / 3 / is_benign.sum(), 1 / 3 / (~is_benign).sum())
    flows = flows[rng.choice(len(flows), rows, p=chances)].with_columns(
        pl.col("Timestamp").str.to_datetime() + pl.Series(rng.integers(0, 120_000_000, rows)).cast(pl.Duration("us")),
        (pl.col("Flow Duration") * rng.lognormal(0, 0.5, rows)).cast(pl.Int64),
        pl.col("Flow IAT Mean") * rng.lognormal(0, 0.5, rows),
    )
    flows.write_csv(path)


def run(inputs: Inputs) -> None:
    compile_kernels()
    heading("Alerts on a full day", ["", "ms", "target"])
    with tempfile.TemporaryDirectory() as folder, empty_home():
        day, sample = Path(folder, "day.csv"), inputs.samples / "cicids2017-improved"
        write_day(sample / "wednesday.csv", day)
        options = ("--model", "ncentroid", "--scaler", "standard")
        subprocess.run([BASERATE, "run", day, *options], check=True, capture_output=True)
        with terminal(BASERATE, day, *options) as app:
            app.expect_exact("true alarms")
            time.sleep(20)  # for the audit behind the answer
            times = {
                "the alerts opened": [response_time(app, "A", "false alerts")],
                "a first budget": [response_time(app, LEFT, "a day:")],
                "a moved budget": [response_time(app, key, "a day:") for key in (LEFT, LEFT, RIGHT, RIGHT) * 2],
                "the episodes and their plot opened": [response_time(app, "w", "outcome")],
                "a moved budget, with the plot": [response_time(app, key, "a day:") for key in (LEFT, RIGHT) * 4],
            }
        for name, seconds in times.items():
            typical, target = statistics.median(seconds), "100" if "moved" in name else ""
            missed = " MISSED" if target and typical > 0.1 else ""
            line(name, f"{typical * 1e3:.0f} (worst {max(seconds) * 1e3:.0f})", target + missed)
        command = [BASERATE, "predict", sample, "--on", day, "--out", Path(folder, "scores.csv")]
        seconds = timed(lambda: subprocess.run(command, check=True, capture_output=True))[0]
        line("predict: fit LightGBM on the sample, read the day, score and write it", f"{seconds * 1e3:.0f}", "")
