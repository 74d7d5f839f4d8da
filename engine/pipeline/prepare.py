"""Preparing an experiment's rows and columns, once for all the models and scalers that share them."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import join_names
from baserate.engine.core.duplicates import table_row_ids
from baserate.engine.core.experiment import NO_GROUP, Experiment
from baserate.engine.core.failures import Unsuitable
from baserate.engine.core.parts import Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.features.registry import experiment_features
from baserate.engine.features.selection import best_columns
from baserate.engine.pipeline.assignment import RowIds, assign_parts
from baserate.engine.pipeline.entities import entity_column, entity_ids
from baserate.engine.pipeline.job import Job
from baserate.engine.pipeline.near_duplicates import Duplicates, find_duplicates
from baserate.engine.pipeline.training_set import targets
from baserate.engine.pipeline.validation import chosen_columns, shared_columns


@dataclass(frozen=True)
class _Rows:
    """The rows of the dataset, followed by those of any test dataset."""

    table: pl.DataFrame
    model_columns: list[str]  # what the model gets
    feature_columns: list[str]  # the default features, whatever is kept or dropped
    classes: tuple[str, ...]
    labels: np.ndarray
    duplicates: Duplicates  # in the feature columns
    entities: np.ndarray | None
    notes: tuple[str, ...] = ()

    @property
    def other_columns(self) -> list[str]:
        """What the model gets beyond the default features, such as identifiers."""
        return [name for name in self.model_columns if name not in self.feature_columns]


def prepare_split(job: Job) -> SplitData:
    # Blank out what the split does not depend on, so that more jobs share the cached one.
    experiment = job.experiment
    shared = replace(
        experiment.shared(),
        task=experiment.task if experiment.select else "",
        model_seed=None,
        imbalance=None,
        calibrate="none",
        features=experiment.features,
    )
    prepared = _prepare(shared, job.dataset, job.test_dataset, job.model.is_detector)
    return replace(prepared, keeps_text=True) if experiment.external and experiment.external.encodes_text else prepared


def entities_of(experiment: Experiment, dataset: Dataset) -> np.ndarray | None:
    """Return each row's entity id. Intervals allow for entities even where the split does not keep them apart."""
    name = None if experiment.group == NO_GROUP else experiment.group or entity_column(dataset)
    return entity_ids(dataset.table[name]) if name and name in dataset.table else None


@lru_cache(maxsize=2)
def _prepare(experiment: Experiment, dataset: Dataset, test_dataset: Dataset | None, benign_only: bool) -> SplitData:
    own_rows = _own_rows(experiment, dataset)
    rows = _with_test_rows(own_rows, experiment, dataset, test_dataset) if test_dataset else own_rows
    split_data = _split_rows(experiment, dataset, test_dataset, own_rows, rows, benign_only)
    if not (experiment.select and experiment_features(experiment).reads_table):
        return split_data
    # Split again, since which rows repeat a training row depends on the columns that are left.
    return _split_rows(experiment, dataset, test_dataset, own_rows, _with_best_columns(rows, split_data), benign_only)


def _with_best_columns(rows: _Rows, split_data: SplitData) -> _Rows:
    experiment, training = split_data.experiment, split_data.rows(Part.TRAIN)
    y = targets(split_data.labels[training], experiment.task)
    if len(np.unique(y)) < 2:
        raise Unsuitable("--select needs two classes in the training rows. A detector trains on benign rows only.")
    best = best_columns(split_data.table, training, y, split_data.weights, experiment.select or 0)
    note = f"Selected {len(best)} of {len(rows.model_columns)} columns on the training rows: {join_names(best)}."
    return replace(rows, model_columns=best, notes=(*rows.notes, note))


def _split_rows(
    experiment: Experiment,
    dataset: Dataset,
    test_dataset: Dataset | None,
    own_rows: _Rows,
    rows: _Rows,
    benign_only: bool,
) -> SplitData:
    duplicate_ids = _exact_duplicates(experiment, rows)
    model_duplicates = _model_duplicates(experiment, dataset, rows, duplicate_ids)
    ids = RowIds(
        duplicates=own_rows.duplicates.near,
        model_duplicates=model_duplicates[: len(dataset)],
        entities=own_rows.entities if experiment.group_column else None,
    )
    assignment = assign_parts(experiment, dataset, ids, test_dataset, benign_only=benign_only)
    return SplitData(
        table=rows.table[rows.model_columns],
        identifiers=frozenset(rows.other_columns) - set(dataset.kind.document_columns),
        classes=rows.classes,
        has_benign=bool(dataset.benign),
        labels=rows.labels,
        parts=assignment.parts,
        groups=rows.duplicates.near,
        model_groups=model_duplicates,
        duplicate_ids=duplicate_ids,
        entities=rows.entities,
        weights=assignment.weights,
        notes=(*rows.notes, *assignment.notes),
        experiment=experiment,
        datasets=(dataset, test_dataset) if test_dataset else (dataset,),
    )


def _own_rows(experiment: Experiment, dataset: Dataset) -> _Rows:
    document = experiment_features(experiment).column
    return _Rows(
        table=dataset.table,
        model_columns=[document] if document else chosen_columns(experiment, dataset),
        feature_columns=dataset.columns("feature"),
        classes=dataset.classes,
        labels=dataset.labels,
        duplicates=_default_duplicates(dataset),
        entities=entities_of(experiment, dataset),
    )


def _with_test_rows(own: _Rows, experiment: Experiment, dataset: Dataset, test_dataset: Dataset) -> _Rows:
    """Append the test dataset, in the columns that both have."""
    model_columns = shared_columns(own.model_columns, dataset, test_dataset)
    feature_columns = shared_columns(own.feature_columns, dataset, test_dataset)
    columns = list(dict.fromkeys([*feature_columns, *model_columns]))
    table = pl.concat([dataset.table[columns], test_dataset.table[columns]], how="vertical_relaxed")
    classes, labels = _joined_labels(dataset, test_dataset)
    lost = [name for name in own.model_columns if name not in model_columns]
    without = f", without {join_names(lost)}" if lost else ""
    return _Rows(
        table=table,
        model_columns=model_columns,
        feature_columns=feature_columns,
        classes=classes,
        labels=labels,
        duplicates=_find_duplicates(table[feature_columns], dataset),
        entities=_joined_entities(experiment, dataset, test_dataset),
        notes=(f"Tested on {test_dataset.name}, on the {len(model_columns)} columns that both have{without}.",),
    )


def _exact_duplicates(experiment: Experiment, rows: _Rows) -> np.ndarray:
    """Return ids that two rows share only if the model gets exactly the same input for both."""
    if experiment_features(experiment).is_temporal:  # equal rows at different times get different counts
        return np.arange(len(rows.labels), dtype=np.int32)
    if not rows.other_columns:
        return rows.duplicates.exact
    return table_row_ids(rows.table[rows.other_columns].with_columns(pl.Series("\0group", rows.duplicates.exact)))


def _model_duplicates(experiment: Experiment, dataset: Dataset, rows: _Rows, exact: np.ndarray) -> np.ndarray:
    """Return ids of the rows that are equal, or nearly so, in the columns that the model gets."""
    features = experiment_features(experiment)
    if not (features.column or features.reads_table):  # it gets only counts over time
        return exact
    columns = rows.model_columns
    if experiment.protocol == "paper":  # there a flow's ID is a column, and would make every row look new
        columns = [name for name in columns if name in rows.feature_columns]
    if not columns or columns == rows.feature_columns:
        return rows.duplicates.near
    return _find_duplicates(rows.table[columns], dataset).near


def _find_duplicates(table: pl.DataFrame, dataset: Dataset) -> Duplicates:
    if dataset.kind.rows_can_repeat:
        return find_duplicates(table)
    own_ids = np.arange(len(table), dtype=np.int32)
    return Duplicates(own_ids, own_ids)


@lru_cache(maxsize=2)
def _default_duplicates(dataset: Dataset) -> Duplicates:
    return _find_duplicates(dataset.table[dataset.columns("feature")], dataset)


def _joined_entities(experiment: Experiment, dataset: Dataset, test_dataset: Dataset) -> np.ndarray | None:
    """No entity is in both datasets. In a dataset without entities, each row is its own."""
    own, test = entities_of(experiment, dataset), entities_of(experiment, test_dataset)
    if own is None and test is None:
        return None
    if own is None:
        own = np.arange(len(dataset), dtype=np.int32)
    if test is None:
        test = np.arange(len(test_dataset), dtype=np.int32)
    return np.concatenate([own, test + len(dataset)])


def _joined_labels(dataset: Dataset, test_dataset: Dataset) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the classes of both datasets, matched whatever their case, and every row's index into them."""
    own_names = {name.casefold(): name for name in dataset.classes}
    names = [own_names.get(name.casefold(), name) for name in test_dataset.classes]
    if dataset.benign:
        names[0] = dataset.benign
    classes = tuple(dict.fromkeys([*dataset.classes, *names]))
    codes = np.array([classes.index(name) for name in names], np.int16)
    return classes, np.concatenate([dataset.labels, codes[test_dataset.labels]])
