"""An Experiment checked against its data, with nothing left open. Jobs are what workers run."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from baserate.datasets.dataset import Dataset
from baserate.datasets.digests import code_digest, digest, reader_version
from baserate.datasets.errors import InputError, unknown
from baserate.datasets.names import pick
from baserate.datasets.readers.cicflowmeter import column_name
from baserate.engine.experiment import ANY_SCALER, PROTOCOLS, SCALERS, SPLITS, TASKS, Experiment, Value
from baserate.engine.models.registry import OTHER_TOOL, Model, complete_params, find_model
from baserate.engine.tuning.grids import tuned_params

LARGE_ROWS = 150_000  # from here on a run takes all cores, and the app shows a preview first
PREVIEW_ROWS = 20_000


class OneClass(InputError):
    """Nothing can be learnt from the dataset, though a model can be tested on it."""


@dataclass(frozen=True)
class Job:
    id: str
    experiment: Experiment
    dataset: Dataset
    test_dataset: Dataset | None = None

    @property
    def model(self) -> Model:
        return find_model(self.experiment.model)

    @property
    def scaler(self) -> str:
        """The one that is applied."""
        return "none" if self.model.ignores_scale else self.experiment.scaler

    @property
    def is_large(self) -> bool:
        return len(self.dataset) >= LARGE_ROWS and not self.experiment.preview

    def as_preview(self) -> "Job":
        rows = min(self.experiment.rows or PREVIEW_ROWS, PREVIEW_ROWS)
        return plan(replace(self.experiment, preview=True, rows=rows), self.dataset, self.test_dataset)


def combinations(
    base: Experiment, models: Iterable[str], scalers: Sequence[str], params: Mapping[str, Mapping[str, Value]]
) -> list[Experiment]:
    return [
        replace(base, model=model, scaler=scaler, params=tuple(params.get(model, {}).items()))
        for model in models
        for scaler in scalers
    ]


def plan(experiment: Experiment, dataset: Dataset, test_dataset: Dataset | None = None) -> Job:
    """Experiments that differ only in spelling, or in a scaler that the model ignores, are one job."""
    if dataset.content == "scores":
        experiment = Experiment(experiment.data, OTHER_TOOL, ANY_SCALER, split="given")
        test_dataset = None
        _check_benign(dataset)
    else:
        experiment = _resolved(experiment, dataset, test_dataset)
    choices = experiment.to_json() | {"data": dataset.fingerprint}
    choices["test_on"] = test_dataset.fingerprint if test_dataset else None
    return Job(digest(choices, code_version())[:12], experiment, dataset, test_dataset)


def code_version() -> str:
    return code_digest(Path(__file__).parent, without=("views", "exports", "runs")) + reader_version()


def default_split(dataset: Dataset, protocol: str) -> str:
    if protocol == "paper":
        return "random"
    return "given" if dataset.has_given_split else "time" if dataset.time_column else "grouped"


def chosen_columns(experiment: Experiment, dataset: Dataset) -> list[str]:
    roles = ("feature", "identifier") if experiment.protocol == "paper" else ("feature",)
    return [
        name
        for name, role in dataset.roles.items()
        if (role in roles or name in experiment.keep) and name not in experiment.drop
    ]


def shared_columns(names: Iterable[str], dataset: Dataset, other: Dataset) -> list[str]:
    ours, theirs = dataset.table.schema, other.table.schema
    return [
        name
        for name in names
        if other.roles.get(name, "label") != "label"
        and (ours[name] == theirs[name] or (ours[name].is_numeric() and theirs[name].is_numeric()))
    ]


def _resolved(experiment: Experiment, dataset: Dataset, other: Dataset | None) -> Experiment:
    model = find_model(experiment.model)
    split = experiment.split or default_split(dataset, experiment.protocol)
    scalers = [*SCALERS, *([ANY_SCALER] if model.ignores_scale else [])]
    for kind, name, known in (
        ("task", experiment.task, TASKS),
        ("protocol", experiment.protocol, PROTOCOLS),
        ("split", split, SPLITS),
        ("scaler", experiment.scaler, scalers),
    ):
        if name not in known:
            raise unknown(kind, name, known)
    if experiment.model == OTHER_TOOL:
        raise InputError(f"{dataset.name} is not a file of scores.")
    if experiment.seed < 0:
        raise InputError("The seed must be 0 or more.")
    if split in ("time", "forward") and not dataset.time_column:
        raise InputError(f"The {split} split needs times, and {dataset.name} has none. Row order is not time.")
    if split == "given" and not dataset.has_given_split:
        raise InputError(f"{dataset.name} comes with no test file of its own, so it has no given split.")
    params = complete_params(experiment.model, experiment.protocol, dict(experiment.params), experiment.tune)
    experiment = replace(
        experiment,
        split=split,
        tune=experiment.tune and bool(set(tuned_params(experiment.model)) - set(params)),
        scaler=ANY_SCALER if model.ignores_scale else experiment.scaler,
        params=tuple(sorted(params.items())),
        hold_out=tuple(
            sorted({pick("class", name, dataset.classes) for name in _listed(experiment.hold_out, dataset.classes)})
        ),
        keep=_columns(experiment.keep, dataset),
        drop=_columns(experiment.drop, dataset),
    )
    _check_classes(experiment, dataset, other)
    _check_columns(experiment, dataset, other)
    return experiment


def _listed(texts: Iterable[str], known: Collection[str]) -> list[str]:
    """Commas part names, unless they belong to one."""
    return [name for text in texts for name in ([text] if text in known else map(str.strip, text.split(",")))]


def _columns(names: Iterable[str], dataset: Dataset) -> tuple[str, ...]:
    ours = (column_name(name) if column_name(name) in dataset.roles else name for name in _listed(names, dataset.roles))
    return tuple(sorted({pick("column", name or "", dataset.roles) for name in ours}))


def _check_benign(dataset: Dataset) -> None:
    if not dataset.benign:
        otherwise = "" if dataset.content == "scores" else ", or use --task multiclass"
        raise InputError(f"{dataset.name} has no benign class. Name one with --benign{otherwise}.")


def _check_classes(experiment: Experiment, dataset: Dataset, other: Dataset | None) -> None:
    counts = dataset.class_counts
    learnable = [name for name, count in counts.items() if count and name not in experiment.hold_out]
    if experiment.task == "binary":
        _check_benign(dataset)
    if other and bool(other.benign) != bool(dataset.benign):
        raise InputError(f"Only one of {dataset.name} and {other.name} has a benign class.")
    if dataset.benign in experiment.hold_out:
        raise InputError("Only an attack can be held out, not the benign class.")
    if dataset.benign and not dataset.attack_rows:
        raise OneClass(
            f"{dataset.name} has no attacks, so there is nothing to learn from it. It makes a good "
            f"false-alarm test for a model trained on another day: --test-on {experiment.data.name}."
        )
    if len(learnable) < 2 or (experiment.task == "binary" and dataset.benign not in learnable):
        left = "would be left to train on" if experiment.hold_out else f"are in {dataset.name}"
        kind = learnable[0] if len(learnable) == 1 else "attack" if learnable else "no"
        raise InputError(f"Only {kind} rows {left}; a classifier needs two classes.")
    if experiment.rows is not None and experiment.rows < len(learnable):
        raise InputError(f"A budget of {experiment.rows} rows cannot hold all {len(learnable)} classes.")


def _check_columns(experiment: Experiment, dataset: Dataset, other: Dataset | None) -> None:
    for name in experiment.keep:
        if dataset.roles[name] == "label":
            raise InputError(f"Column {name!r} restates the label, so it is never a feature.")
        if name in experiment.drop:
            raise InputError(f"Column {name!r} is both kept and dropped.")
    columns = chosen_columns(experiment, dataset)
    if not columns:
        raise InputError("Every column is dropped; there is nothing left to learn from.")
    if other and not shared_columns(set(columns) & set(dataset.columns("feature")), dataset, other):
        raise InputError(f"{dataset.name} and {other.name} share no feature.")
