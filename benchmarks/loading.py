"""Reading the whole week."""

from pathlib import Path

from benchmarks.measuring import Inputs, apart, empty_home, heading, line, peak_gb, timed, verdict


def ours(week: Path) -> tuple[float, float]:
    from baserate.datasets.load import load

    return timed(lambda: load(week))[0], peak_gb()


def theirs(week: Path) -> tuple[float, float]:
    import pandas as pd

    return timed(lambda: [pd.read_csv(path, encoding_errors="replace") for path in week.glob("*.csv")])[0], peak_gb()


def run(inputs: Inputs) -> None:
    if not inputs.week:
        print("\nloading: skipped, as it needs --week.")
        return
    rounds = []
    for _ in range(5):
        with empty_home():
            rounds.append([apart(reader, inputs.week) for reader in (theirs, ours, ours)])
    pandas, first, second = (sorted(times)[len(times) // 2] for times in zip(*rounds, strict=True))
    heading("Loading the week (median of five)", ["", "seconds", "peak GB", "against pandas"])
    line("pandas.read_csv", f"{pandas[0]:.2f}", f"{pandas[1]:.1f}", "")
    line("first load, cleaned and cached", f"{first[0]:.2f}", f"{first[1]:.1f}", verdict(pandas[0] / first[0], 1))
    line("second load, checksums verified", f"{second[0]:.2f}", f"{second[1]:.1f}", verdict(pandas[0] / second[0], 20))
