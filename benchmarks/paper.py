"""A whole results section from one experiment file, against a plain scikit-learn script that makes the same fits."""

import shutil
from fnmatch import fnmatch
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measuring import Inputs, apart, command, compile_kernels, empty_home, heading, line, timed, verdict
from benchmarks.peers import PEERS, PLAIN

HERE = Path(__file__).parent
OWN_MODEL = 'Ours = "my_model:pipeline"\n'
REPEATS = 5
BASELINES = ("lightgbm", "rforest", "linsvc", "binlr", "knn")
ABLATIONS = (("*IAT*", "Flow Duration", "Active*", "Idle*", "*/s"), ("*Flag*",), ("Init_Win*",))
POOLED, UNIFORM, CORRECTED, LATER = (
    "cicids2017-pooled.csv",
    "cicids2017-uniform.csv",
    "cicids2017-improved",
    "cse-cic-ids2018/sample.csv",
)


def run(inputs: Inputs) -> None:
    compile_kernels()
    text = (HERE / "paper.toml").read_text().replace("SAMPLES", str(inputs.samples))
    with empty_home() as folder:
        shutil.copy(HERE.parent / "examples" / "my_model.py", folder)
        (folder / "whole.toml").write_text(text)
        (folder / "built-in.toml").write_text(text.replace(OWN_MODEL, ""))
        whole, _ = command("reproduce", folder / "whole.toml", "--out", folder / "whole", "--allow-import")
        built_in, tables = command("reproduce", folder / "built-in.toml", "--out", folder / "built-in")
        apart(export_frames, inputs.samples, folder)
        seconds, f1 = apart(timed_script, folder)
    heading("A whole paper", ["model", "our mean F1", "scikit-learn's"])
    for summary in tables["main"]:
        line(summary["name"], f"{summary['repeated']['means']['f1']:.4f}", f"{f1[summary['model']]:.4f}")
    print(f"\nbaserate: {whole:.0f} s with the own Pipeline, and {built_in:.0f} s without.")
    print(f"scikit-learn, without: {seconds:.0f} s, {verdict(seconds / built_in, 10)}.")


def export_frames(samples: Path, folder: Path) -> None:
    """Give the script clean tables under one set of column names. That work is not timed."""
    from baserate.engine.api import load

    for name in (POOLED, UNIFORM, CORRECTED, LATER):
        dataset = load(samples / name)
        features = dataset.table[dataset.columns("feature")]
        features.with_columns(attack=dataset.labels > 0).write_csv(folder / f"{Path(name).stem}.csv")


def timed_script(folder: Path) -> tuple[float, dict[str, float]]:
    return timed(lambda: script(folder))


def script(folder: Path) -> dict[str, float]:
    """Make each distinct fit of `paper.toml` once. It computes no interval, and draws and writes nothing."""
    import pandas as pd
    from imblearn.over_sampling import SMOTE
    from imblearn.under_sampling import RandomUnderSampler
    from sklearn.metrics import f1_score, roc_auc_score
    from sklearn.model_selection import GroupShuffleSplit
    from sklearn.preprocessing import StandardScaler

    @cache
    def table(name: str) -> Any:
        return pd.read_csv(folder / f"{Path(name).stem}.csv").replace([np.inf, -np.inf], np.nan)

    @cache
    def parts(name: str, seed: int) -> tuple[Any, Any]:
        """Return the training rows, and the rest. As ours, 8/15 of the rows train, and equal rows stay together."""
        frame = table(name)
        groups = pd.util.hash_pandas_object(frame.drop(columns="attack"), index=False)
        train, rest = next(GroupShuffleSplit(1, train_size=8 / 15, random_state=seed).split(frame, groups=groups))
        return frame.iloc[train], frame.iloc[rest]

    def f1_of(
        model: str,
        seed: int,
        data: str = POOLED,
        drop: tuple = (),
        share: float = 1,
        imbalance: str = "",
        test_on: str = "",
    ) -> float:
        train, test = parts(data, seed)
        train, test = train.sample(frac=share, random_state=seed), table(test_on) if test_on else test
        columns = [
            name for name in train.columns[:-1] if name in test and not any(fnmatch(name, each) for each in drop)
        ]
        medians = train[columns].median()
        X, X_test, y = (
            train[columns].fillna(medians).to_numpy(),
            test[columns].fillna(medians).to_numpy(),
            train["attack"],
        )
        if model not in ("lightgbm", "rforest"):
            scaler = StandardScaler().fit(X)
            X, X_test = scaler.transform(X), scaler.transform(X_test)
        estimator = (PEERS[model].get(PLAIN) or PEERS[model]["LightGBM"])()
        if imbalance:
            estimator.set_params(class_weight="balanced" if imbalance == "weights" else None)
        if imbalance in ("undersample", "smote"):
            X, y = (SMOTE if imbalance == "smote" else RandomUnderSampler)(random_state=seed).fit_resample(X, y)
        estimator.fit(X, y)
        has_margins = hasattr(estimator, "decision_function")
        scores = estimator.decision_function(X_test) if has_margins else estimator.predict_proba(X_test)[:, 1] - 0.5
        roc_auc_score(test["attack"], scores, max_fpr=0.01)
        return f1_score(test["attack"], scores > 0)

    means = {model: float(np.mean([f1_of(model, seed) for seed in range(REPEATS)])) for model in BASELINES}
    for seed in range(REPEATS):
        for drop in ABLATIONS:
            f1_of("rforest", seed, drop=drop)
        for model, imbalance in product(("rforest", "binlr"), ("none", "weights", "undersample", "smote")):
            f1_of(model, seed, UNIFORM, imbalance=imbalance)
        for model, share in product(("rforest", "binlr"), (0.01, 0.03, 0.1, 0.3)):
            f1_of(model, seed, share=share)
        for data, test_on in (
            (POOLED, CORRECTED),
            (POOLED, LATER),
            (CORRECTED, POOLED),
            (CORRECTED, ""),
            (CORRECTED, LATER),
        ):
            f1_of("rforest", seed, data, test_on=test_on)
    return means
