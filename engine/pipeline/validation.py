"""Filling in an Experiment's defaults from its data, and refusing choices that do not suit the data."""

import math
from collections.abc import Iterable
from dataclasses import replace

from baserate.datasets.common import limits
from baserate.datasets.common.names import match_name
from baserate.datasets.common.params import IntParam
from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError, unknown_name_error
from baserate.datasets.flows.versions import check_same_meter
from baserate.engine.core.experiment import ANY_SCALER, NO_GROUP, SCALERS, Experiment
from baserate.engine.features.registry import FEATURES
from baserate.engine.models.grids import tuned_params
from baserate.engine.models.registry import (
    OTHER_TOOL,
    Model,
    checked_params,
    default_params,
    find_model,
    model_of,
)
from baserate.engine.pipeline.column_names import find_column, split_on_commas, with_chosen_columns
from baserate.engine.pipeline.default_split import default_split, has_times
from baserate.engine.pipeline.entities import entity_column

MAX_GRID_POINTS = 5_000


class OneClass(InputError):
    """The dataset has no attacks, so a classifier can be tested on it but not trained."""


def suitable_features(dataset: Dataset) -> list[str]:
    return [
        name
        for name, features in FEATURES.items()
        if dataset.kind in features.kinds
        and features.column in (None, *dataset.roles)
        and (dataset.time_column or not features.is_temporal)
    ]


def _features(experiment: Experiment, dataset: Dataset, model: Model) -> str:
    suitable = suitable_features(dataset)
    if experiment.features is not None and experiment.features not in suitable:
        raise unknown_name_error(f"feature set for {dataset.name} called", experiment.features, suitable)
    is_usable = experiment.features and (FEATURES[experiment.features].is_sequence or not model.reads_sequence)
    if model.features in suitable and not is_usable:
        return model.features
    return experiment.features or suitable[0]


def chosen_columns(experiment: Experiment, dataset: Dataset) -> list[str]:
    """Return the columns that the model gets, after the protocol, --keep and --drop."""
    roles = ("feature", "identifier") if experiment.protocol == "paper" else ("feature",)
    return [
        name
        for name, role in dataset.roles.items()
        if name in experiment.keep or (role in roles and name not in (*experiment.drop, experiment.group_column))
    ]


def shared_columns(names: Iterable[str], dataset: Dataset, test_dataset: Dataset) -> list[str]:
    """Return those of the names that the test dataset has too, with a compatible type and not as a label."""
    ours, theirs = dataset.table.schema, test_dataset.table.schema
    return [
        name
        for name in names
        if test_dataset.roles.get(name, "label") != "label"
        and (ours[name] == theirs[name] or (ours[name].is_numeric() and theirs[name].is_numeric()))
    ]


def resolved(experiment: Experiment, dataset: Dataset, test_dataset: Dataset | None) -> Experiment:
    """Return the experiment with every default filled in and every name in its standard spelling."""
    if not find_model(experiment.model).is_external:
        experiment = replace(experiment, external=None)
    model = model_of(experiment)
    features = _features(experiment, dataset, model)
    if experiment.select and not (FEATURES[features].column or FEATURES[features].reads_table):
        raise InputError(f"--select takes a table's columns or a document's terms, not the {features} features.")
    if experiment.calibrate != "none" and not dataset.benign:
        raise InputError(f"--calibrate gives the probability of an attack, and {dataset.name} has no benign class.")
    split = experiment.split or default_split(dataset, experiment, model)
    ignores_scale = model.ignores_scale or not FEATURES[features].is_scalable
    scalers = [*SCALERS, *([ANY_SCALER] if ignores_scale else [])]
    if not isinstance(experiment.scaler, str) or experiment.scaler not in scalers:
        raise unknown_name_error("scaler", str(experiment.scaler), scalers)
    if experiment.model == OTHER_TOOL and not experiment.scores:
        raise InputError(f"{dataset.name} is not a file of scores.")
    experiment = replace(experiment, group=resolved_group(replace(experiment, split=split), dataset))
    _check_split(experiment, split, dataset)
    experiment = replace(
        with_chosen_columns(_with_params(experiment), dataset),
        split=split,
        model_seed=None if experiment.model_seed == experiment.seed else experiment.model_seed,
        task=experiment.task if dataset.benign else "multiclass",
        scaler=ANY_SCALER if ignores_scale else experiment.scaler,
        features=features,
        window=float(experiment.window) if FEATURES[features].is_temporal else Experiment.window,
        train_packets=experiment.train_packets if split == "prefix" else None,
        hold_out=tuple(
            sorted(
                {
                    match_name("class", name, dataset.classes)
                    for name in split_on_commas(experiment.hold_out, dataset.classes)
                }
            )
        ),
    )
    if test_dataset:
        check_same_meter(dataset, test_dataset)
    _check_classes(experiment, dataset, test_dataset)
    _check_columns(experiment, dataset, test_dataset)
    return experiment


def _with_params(experiment: Experiment) -> Experiment:
    """Check the parameters and the grid, and add the defaults. With nothing left to tune, turn tuning off."""
    name, chosen = experiment.model, checked_params(experiment.model, dict(experiment.params))
    grid = {
        param: tuple(checked_params(name, {param: value})[param] for value in values)
        for param, values in (experiment.grid if experiment.tune else ())
    }
    if "solver" in grid and not find_model(name).is_external:
        raise InputError(f"{name}.solver cannot be tuned. Give one solver, or leave out --tune to compare them.")
    for param, values in grid.items():
        if param in chosen or not values:
            raise InputError(f"To tune {name}.{param}, give it a list of values and do not also set it.")
    limits.check_limit(MAX_GRID_POINTS, math.prod(map(len, grid.values())), f"points in the grid of {name}")
    if experiment.tune and find_model(name).is_external and not grid:
        raise InputError(
            f"{name} has no grid to tune on. List the values to try, as in --param {name.partition(':')[2]}.C=0.1,1,10 "
            "or, in Python, tune={'C': [0.1, 1, 10]}."
        )
    has_grid = bool(grid or set(tuned_params(name)) - set(chosen))
    params = default_params(experiment) | chosen
    return replace(
        experiment, params=tuple(sorted(params.items())), grid=tuple(grid.items()), tune=experiment.tune and has_grid
    )


def resolved_group(experiment: Experiment, dataset: Dataset) -> str | None:
    """Return the column to group by: the user's, or for data without times, one that names enough entities."""
    if experiment.group is None:
        is_at_random = experiment.protocol == "sound" and experiment.split in ("grouped", "prefix")
        return entity_column(dataset) if is_at_random and not has_times(dataset) else None
    if experiment.group.lower() == NO_GROUP:
        return NO_GROUP if entity_column(dataset) else None
    name = find_column(experiment.group, dataset)
    if len(dataset.values_of(name)) < 2:
        raise InputError(f"Column {name!r} has one value, so there is nothing to group by.")
    return name


def _check_split(experiment: Experiment, split: str, dataset: Dataset) -> None:
    if split in ("time", "forward") and not dataset.time_column:
        raise InputError(f"The {split} split needs times, and {dataset.name} has none. Row order is not time.")
    if split == "given" and not dataset.has_given_split:
        raise InputError(f"{dataset.name} has no test file of its own, and no column of train and test.")
    if split == "leave-out":
        groups = len(dataset.values_of(experiment.group_column or dataset.group_column))
        if groups < 2:
            raise InputError(f"{dataset.name} has no group column. Name one with --group.")
        IntParam(0, minimum=0, maximum=groups - 1).check("The fold", experiment.fold)
    elif experiment.fold:
        raise InputError("Only the leave-out split has folds.")
    if experiment.train_packets:
        if not dataset.kind.is_stream:
            raise InputError(f"{dataset.name} is not a capture. Set a row budget with --rows instead.")
        clean = dataset.clean_start
        if experiment.train_packets > clean:
            raise InputError(
                f"Only the first {clean:,} packets are clean, too few to train on {experiment.train_packets:,}."
            )


def _check_classes(experiment: Experiment, dataset: Dataset, test_dataset: Dataset | None) -> None:
    counts = dataset.class_counts
    learnable = [name for name, count in counts.items() if count and name not in experiment.hold_out]
    if test_dataset and bool(test_dataset.benign) != bool(dataset.benign):
        raise InputError(f"Only one of {dataset.name} and {test_dataset.name} has a benign class.")
    if dataset.benign in experiment.hold_out:
        raise InputError("Only an attack can be held out, not the benign class.")
    if model_of(experiment).is_detector and counts.get(dataset.benign or ""):
        return
    if not dataset.has_labels:
        raise OneClass(
            f"{dataset.name} has no labels, so a classifier cannot learn from it. Label it with --attacks FILE, or "
            f"score it with a model of other data: `baserate predict DATA --on {experiment.data.name}`."
        )
    if dataset.benign and not dataset.attack_rows:
        raise OneClass(
            f"{dataset.name} has no attacks, so there is nothing to learn from it. It makes a good "
            f"false-alarm test for a model trained on another day: --test-on {experiment.data.name}."
        )
    if len(learnable) < 2 or (experiment.task == "binary" and dataset.benign not in learnable):
        left = "would be left to train on" if experiment.hold_out else f"are in {dataset.name}"
        if not learnable:
            raise InputError(f"No rows {left}.")
        kind = learnable[0] if len(learnable) == 1 else "attack"
        raise InputError(f"Only {kind} rows {left}; a classifier needs two classes.")
    if experiment.rows is not None and experiment.rows < len(learnable):
        raise InputError(f"A budget of {experiment.rows} rows cannot hold all {len(learnable)} classes.")


def _check_columns(experiment: Experiment, dataset: Dataset, test_dataset: Dataset | None) -> None:
    for name in experiment.keep:
        if dataset.roles[name] == "label":
            raise InputError(f"Column {name!r} gives away the label, so it is never a feature.")
        if name in experiment.drop:
            raise InputError(f"Column {name!r} is both kept and dropped.")
    columns = chosen_columns(experiment, dataset)
    if not columns:
        raise InputError("Every column is dropped; there is nothing left to learn from.")
    if test_dataset and not shared_columns(set(columns) & set(dataset.columns("feature")), dataset, test_dataset):
        raise InputError(f"{dataset.name} and {test_dataset.name} share no feature.")
