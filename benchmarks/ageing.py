"""Retraining on APIGraph each month with 200 more labels, against a plain scikit-learn script."""

from pathlib import Path

import numpy as np

from benchmarks.measuring import Inputs, apart, command, empty_home, heading, line, timed, verdict

C, BUDGET = 0.1, 200
STRATEGIES = ("random", "uncertain")


def _script(folder: Path, strategy: str) -> tuple[float, float]:
    """Return the seconds and the AUT. The clock starts with sparse matrices in memory, which suit it best."""
    from scipy import sparse
    from sklearn.metrics import f1_score
    from sklearn.svm import LinearSVC

    files = map(np.load, sorted(folder.glob("*.npz")))
    first, *months = [(sparse.csr_matrix(each["X_train"], dtype=float), each["y_train"] > 0) for each in files]

    def follow() -> float:
        (X, y), rng, f1 = first, np.random.default_rng(0), []
        for X_month, y_month in months:
            margins = LinearSVC(C=C).fit(X, y).decision_function(X_month)
            f1.append(f1_score(y_month, margins > 0))
            chosen = (rng.permutation(len(margins)) if strategy == "random" else np.argsort(abs(margins)))[:BUDGET]
            X, y = sparse.vstack([X, X_month[chosen]]), np.r_[y, y_month[chosen]]
        return np.trapezoid(f1) / (len(f1) - 1)

    return timed(follow)


def _ours(folder: Path, strategy: str) -> tuple[float, float]:
    """Likewise with the rows prepared, but with each month's intervals too."""
    from baserate.datasets.source import Source
    from baserate.engine.core.parallel import parallel_config, usable_cores
    from baserate.engine.pipeline.over_time import Retraining
    from baserate.engine.studies.ageing.experiment import set_up
    from baserate.engine.studies.ageing.study import STUDY
    from baserate.engine.studies.study import StudySettings

    settings = StudySettings(Source(str(folder)), STUDY.defaults)
    with empty_home(), parallel_config(usable_cores()):
        ageing = set_up(settings, STUDY.load_data(settings.source))
        ageing.random_split()  # prepares the rows; no fit is carried over
        return timed(lambda: ageing.follow(Retraining(strategy, BUDGET)).aut())


def run(inputs: Inputs) -> None:
    folder = inputs.samples / "android" / "apigraph"
    command("study", "ageing")  # compiles the kernels
    heading("72 months of retraining", ["labels", "baserate s", "script s", "ratio", "AUT", "script's AUT"])
    for strategy in STRATEGIES:
        (ours, aut), (theirs, their_aut) = apart(_ours, folder, strategy), apart(_script, folder, strategy)
        line(strategy, f"{ours:.1f}", f"{theirs:.1f}", verdict(theirs / ours, 5), f"{aut:.3f}", f"{their_aut:.3f}")
    print(f"\nThe whole study, from the files and an empty home: {command('study', 'ageing', folder)[0]:.0f} s.")
