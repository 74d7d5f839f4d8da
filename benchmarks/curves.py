"""Every curve and area of a million scores."""

import numpy as np
from sklearn import metrics

from baserate.engine.metrics.operating import TARGETS
from baserate.engine.metrics.sweep import sweep
from benchmarks.measuring import Inputs, best_of, heading, line, verdict


def run(inputs: Inputs) -> None:
    rng = np.random.default_rng(0)
    truth = rng.random(1_000_000) < 0.2
    scores = rng.normal(2.0 * truth)

    def ours() -> object:
        curve = sweep(scores, truth)
        points = [curve.threshold_within(target) for target in TARGETS]
        return curve.roc(), curve.precision(), curve.roc_auc, curve.bounded_auc(0.01), curve.average_precision, points

    def theirs() -> object:
        calls = (
            metrics.roc_curve,
            metrics.precision_recall_curve,
            metrics.roc_auc_score,
            metrics.average_precision_score,
        )
        return [call(truth, scores) for call in calls], metrics.roc_auc_score(truth, scores, max_fpr=0.01)

    fast, slow = best_of(5, ours), best_of(5, theirs)
    heading("Curves and areas of 1M scores", ["baserate ms", "scikit-learn ms", "ratio"])
    line(f"{fast * 1e3:.1f}", f"{slow * 1e3:.0f}", verdict(slow / fast, 50))
