"""Compare a Pipeline with built-in models, from a DataFrame. Run it with a folder for the output."""

import sys
from pathlib import Path

import polars as pl
from my_model import pipeline

from baserate.engine.api import compare, load, split

out = Path(sys.argv[1] if len(sys.argv) > 1 else ".")

# Any pandas or polars frame with a label column will do. This one is every fourth flow of a simulated day.
day = load("demo/wednesday")
frame = day.table.with_columns(label=pl.Series(day.classes).gather(day.labels)).gather_every(4)

# Scores from elsewhere, such as PyTorch, join the table if they were made on the same split. Here, one rule.
scores = [split(frame, repeat=repeat).with_columns(score=frame["Flow Duration"]) for repeat in range(3)]

comparison = compare(frame, {"Ours": pipeline(), "LightGBM": "lightgbm", "Duration alone": scores}, repeats=3)
print(comparison)
print(comparison.table().select("name", "verdict", "f1", "f1_low", "f1_high"))
comparison.export(out / "results.tex", metrics=["f1", "mcc", "fpr"], caption="Results on simulated flows")
comparison.plot("roc").savefig(out / "roc.pdf")
