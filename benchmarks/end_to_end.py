"""The light models from a cold start: the command against a plain script, each a new process on a CSV."""

import subprocess
import sys
from pathlib import Path

from benchmarks.contest import scores_of
from benchmarks.measuring import Inputs, best_of, command, compile_kernels, heading, line, verdict
from benchmarks.peers import PEERS

FASTEST = {"binlr": "newton-cholesky", "ncentroid": "scikit-learn", "lightgbm": "LightGBM"}


def script(path: str, model: str) -> None:
    import numpy as np
    import pandas as pd
    from sklearn.metrics import classification_report, roc_auc_score
    from sklearn.model_selection import train_test_split
    from sklearn.preprocessing import StandardScaler

    flows = pd.read_csv(path)
    X, y = flows.iloc[:, 1:-1].replace(np.inf, np.nan).fillna(0), (flows.iloc[:, -1] != "BENIGN").astype(int)
    X, X_test, y, y_test = train_test_split(X, y, train_size=8 / 15, stratify=y, random_state=0)
    if model != "lightgbm":
        scaler = StandardScaler().fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
    scores, predicted = scores_of(PEERS[model][FASTEST[model]]().fit(np.asarray(X), y), np.asarray(X_test))
    print(classification_report(y_test, predicted), roc_auc_score(y_test, scores))


def run(inputs: Inputs) -> None:
    def plain(data: Path, model: str) -> float:
        arguments = [sys.executable, "-m", "benchmarks.end_to_end", str(data), model]
        return best_of(3, lambda: subprocess.run(arguments, capture_output=True, check=True))

    compile_kernels()
    heading("From a cold start", ["data", "model", "baserate run s", "script s", "ratio"])
    for data in filter(None, (inputs.pooled, inputs.wednesday)):
        for model in FASTEST:
            ours, theirs = min(command("run", data, "--model", model)[0] for _ in range(3)), plain(data, model)
            line(data.name, model, f"{ours:.2f}", f"{theirs:.2f}", verdict(theirs / ours, 1))


if __name__ == "__main__":
    script(*sys.argv[1:])
