"""What an audit costs, in LightGBM fits on the same day."""

from pathlib import Path

from benchmarks.measuring import Inputs, apart, command, empty_home, heading, line, timed

SAMPLE_SECONDS = 6  # the target for the whole audit of the corrected week's sample


def _measure(path: Path) -> tuple[float, float, float, float]:
    from baserate.engine import api

    api.audit("demo/wednesday")  # loads every kernel
    api.load(path)
    seconds, result = timed(lambda: api.run(path, "lightgbm"))
    fast = timed(lambda: api.audit(path, "lightgbm", fast=True))[0]
    return seconds, result.seconds["fit"], fast, fast + timed(lambda: api.audit(path, "lightgbm"))[0]


def run(inputs: Inputs) -> None:
    columns = ["data", "fit s", "whole run s", "fast checks s", "in fits", "whole audit s", "in fits", "command s"]
    heading("The audit of LightGBM", columns)
    for path in filter(None, (inputs.samples / "cicids2017-improved", inputs.wednesday)):
        with empty_home():
            whole_run, fit, fast, everything = apart(_measure, path)
        has_target = path == inputs.wednesday
        fast_fits, all_fits = (
            f"{seconds / fit:.1f}" + f" MISSED ({most})" * (has_target and seconds > most * fit)
            for seconds, most in ((fast, 1), (everything, 15))
        )
        line(
            path.name,
            f"{fit:.1f}",
            f"{whole_run:.1f}",
            f"{fast:.1f}",
            fast_fits,
            f"{everything:.1f}"
            + (f" MISSED ({SAMPLE_SECONDS})" if not has_target and everything > SAMPLE_SECONDS else ""),
            all_fits,
            f"{command('audit', path)[0]:.0f}",
        )
