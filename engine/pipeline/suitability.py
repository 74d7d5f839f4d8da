"""Checks before a fit. Each raises Unsuitable with the reason why the model cannot be fitted."""

import numpy as np

from baserate.datasets.errors import join_names
from baserate.engine.core.experiment import MAX_SELECTED
from baserate.engine.core.failures import Unsuitable
from baserate.engine.core.parts import Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.features.registry import experiment_features
from baserate.engine.models.registry import MODELS
from baserate.engine.pipeline.job import Job
from baserate.engine.pipeline.training_set import targets


def check_features(job: Job) -> None:
    experiment, model = job.experiment, job.model
    if model.reads_sequence != experiment_features(experiment).is_sequence:
        raise Unsuitable("Only blstm reads a sequence of tokens, and it reads nothing else.")
    if job.is_sparse and not model.accepts_sparse:
        suitable = join_names(name for name, other in MODELS.items() if other.accepts_sparse)
        raise Unsuitable(
            f"{experiment.model} needs a dense matrix, and these features are sparse. "
            f"Use {suitable}; or keep the best terms, up to {MAX_SELECTED:,}, with --select."
        )
    if experiment.imbalance == "smote" and model.reads_sequence:
        raise Unsuitable("SMOTE interpolates between rows, which means nothing for a sequence of tokens.")
    if model.is_detector and (experiment.task != "binary" or not job.dataset.benign):
        raise Unsuitable("A detector only separates benign rows from the rest. Use the binary task.")


def check_parts(job: Job, split_data: SplitData) -> None:
    experiment, labels, parts = job.experiment, split_data.labels, split_data.parts
    trained = split_data.classes_in(Part.TRAIN)
    if job.model.is_detector:
        if np.count_nonzero(parts == Part.TRAIN) < 2:
            raise Unsuitable("A detector needs a clean start to learn from, and this data has none.")
    elif len(np.unique(targets(trained, experiment.task))) < 2:
        left = f"only {join_names(split_data.classes[label] for label in trained)}" if len(trained) else "no rows"
        raise Unsuitable(f"This split leaves {left} to train on. Try another split.")
    if not (parts == Part.TEST).any():
        raise Unsuitable("Too few distinct rows: none is left to test on. To score repeats too, use --split random.")

    group = experiment.group_column
    should_test_attacks = split_data.has_benign and labels.any() and experiment.split != "leave-out"
    if (
        group
        and should_test_attacks
        and not job.test_dataset
        and not labels[np.isin(parts, (Part.TEST, Part.REPEAT))].any()
    ):
        raise Unsuitable(f"The attacks have too few values of {group} to train on some and test on others.")
