"""The paper's three experiments, with each challenge held out in turn."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.datasets.source import Source
from baserate.engine.core.duplicates import table_row_ids
from baserate.engine.core.experiment import Experiment
from baserate.engine.core.failures import Unsuitable
from baserate.engine.core.parallel import quietly, report
from baserate.engine.core.parts import Part
from baserate.engine.pipeline.execute import fit_and_score
from baserate.engine.pipeline.job import plan
from baserate.engine.pipeline.prepare import prepare_split

METHODS = ("abuhamad", "caliskan")
EXPERIMENTS = ("Tb", "T1", "T2")
MAX_FOLDS = 8


def folds_of(dataset: Dataset) -> np.ndarray:
    """Return each row's fold: one for each challenge, assigned round-robin if there are more than MAX_FOLDS."""
    return (dataset.table["challenge"].rank("dense").to_numpy() - 1) % MAX_FOLDS


def accuracies(dataset: Dataset, cleaned: Sequence[str], method: str, trees: int, seed: int) -> dict[str, list[float]]:
    """Return each experiment's accuracy in each fold.

    Tb trains and tests on the programs as submitted. T1 tests the same forest on the cleaned programs.
    T2 trains and tests on the cleaned programs.
    """
    experiment = Experiment(
        Source(dataset.name), "rforest", task="multiclass", split="leave-out", features=method, seed=seed
    )
    job = plan(replace(experiment, params=(("n_estimators", trees),)), dataset)
    # Every program twice: as submitted, and then cleaned.
    table = pl.DataFrame({"code": [*dataset.table["code"], *cleaned]})
    groups, labels = table_row_ids(table), np.tile(dataset.labels, 2)
    both = replace(
        prepare_split(job), table=table, labels=labels, groups=groups, model_groups=groups, duplicate_ids=groups
    )
    fold_of_row, is_cleaned = np.tile(folds_of(dataset), 2), np.repeat([False, True], len(dataset))
    folds = int(fold_of_row.max()) + 1

    def is_correct(fold: int, is_training: np.ndarray) -> np.ndarray:
        """Fit a forest and return which test programs it attributes correctly: row 0 as submitted, row 1 cleaned."""
        parts = np.select([fold_of_row == fold, is_training], [Part.TEST, Part.TRAIN], Part.UNUSED).astype(np.int8)
        try:
            with quietly():
                test = fit_and_score(job, both.split_as(parts))[1].done.test
        except Unsuitable as error:
            raise InputError(f"Fold {fold + 1} of {dataset.name} cannot be run. {error}") from error
        return (test.predicted == test.labels).reshape(2, -1)

    by_experiment: dict[str, list[float]] = {name: [] for name in EXPERIMENTS}
    for fold in range(folds):
        report(f"{method}, fold {fold + 1} of {folds}", fold / folds)
        tb, t1 = is_correct(fold, ~is_cleaned)
        _, t2 = is_correct(fold, is_cleaned)
        for name, hits in zip(EXPERIMENTS, (tb, t1, t2), strict=True):
            by_experiment[name].append(float(hits.mean()))
    return by_experiment
