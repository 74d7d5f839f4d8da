"""What the paper reports, and where this study departs from it.

published.csv holds Tables 5 to 7 of D'hooge et al. (doi 10.5220/0007724801250136). The paper swaps the
names of the two Friday afternoon files; here they are corrected.
"""

import csv
from functools import cache
from pathlib import Path

from baserate.datasets.common.params import Value

MODELS = ("dtree", "rforest", "bag", "ada", "knn", "ncentroid", "linsvc", "rbfsvc", "binlr")
METRICS = ("accuracy", "balanced_accuracy", "f1", "precision", "recall")
# Table 4: the most frequent best values in 21 grid searches.
WINNERS = {
    ("bag", "max_features"): "0.7 or 0.8 (18/21)",
    ("bag", "max_samples"): "0.9 or 1.0 (19/21)",
    ("ada", "learning_rate"): "0.6 (7/21)",
    ("knn", "n_neighbors"): "1 (20/21)",
    ("knn", "metric"): "manhattan (17/21)",
    ("linsvc", "max_iter"): "1000 (16/21)",
    ("linsvc", "tol"): "10e-5 (21/21)",
    ("binlr", "max_iter"): "1000 (13/21)",
    ("binlr", "tol"): "10e-3 (21/21)",
}
# Its solvers, with those frequent values.
SOLVERS: dict[str, dict[str, Value]] = {
    "linsvc": {"solver": "liblinear", "max_iter": 1000, "tol": 1e-5},
    "binlr": {"solver": "lbfgs", "max_iter": 1000, "tol": 1e-3},
}
DEPARTURES = (
    "Trees split on at most 256 bins a column, and are fitted once, unscaled. The paper's trees differ by scaler "
    "(Tuesday dtree: F1 0.999 unscaled, 0.889 min-max); that is not reproduced, as scaling affects only rounding.",
    "rforest and bag draw each row a Poisson number of times. The paper does not give the number of trees or "
    "AdaBoost's base tree; we take 100, 10, and 50 trees of depth 3.",
    "Under the paper's protocol, binlr uses its L-BFGS and linsvc its liblinear, which stop early on unscaled data. "
    "Under the sound protocol, and in cells marked ‡, they use Newton's method, which converges. By default that is "
    "when tuning, and for linsvc on the merged week and on large unscaled days; --solver paper leaves no such cell.",
    "rbfsvc is approximated above 3,000 distinct rows. With gamma = 1/features on unscaled data the exact kernel "
    "only memorises, which the approximation cannot do.",
    "knn is exact; ties in distance may be broken differently.",
    "Inferred, as the paper does not say: identifiers kept, balanced class weights for the linear models and SVMs, "
    "and gamma = 1/features. The 79-column files have no identifier but the destination port.",
    "Missing and infinite values are imputed from training rows, and the repeated Fwd Header Length is read once.",
    "The paper's ROC-AUC equals its balanced accuracy in every row, so it is compared as that. Its two Friday "
    "afternoon files are swapped, and are corrected here.",
)


@cache
def published() -> dict[tuple[str, str, str], dict[str, float]]:
    """Return the published metrics by day, model and scaler. The two SVMs have none for the merged week."""
    with Path(__file__).with_name("published.csv").open() as file:
        return {
            (row["day"], row["model"], row["scaler"]): {metric: float(row[metric]) for metric in METRICS}
            for row in csv.DictReader(file)
        }
