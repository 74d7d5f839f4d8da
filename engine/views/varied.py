"""What differs between runs, so that a table has a column for it and a legend names it."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from baserate.datasets.catalogue.entries import lookup
from baserate.datasets.common.options import Option, options_of, values_of
from baserate.datasets.common.params import format_value
from baserate.datasets.errors import join_names
from baserate.datasets.load import data_name
from baserate.datasets.source import Source
from baserate.engine.core.choices import DATA
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import ANY_SCALER, Experiment, model_name
from baserate.engine.models.registry import MODELS, OTHER_TOOL, chosen_params
from baserate.engine.views.values import Cell

OWN_TEST_ROWS = "own test rows"
# Models fill these in differently, so they count as varied only between runs of one model.
_SET_BY_MODEL = ("scaler", "split", "group", "features", "window", "train_packets", "tune", "code", "repeat")
_OPTIONS = (*options_of(Source), *options_of(Experiment), *options_of(Deployment))
_LISTED_NAMES = 3
_READING = {option.name for option in options_of(Source)}


@dataclass(frozen=True)
class Varied:
    """One option or parameter that differs, with a cell for each run."""

    name: str
    title: str
    cells: Sequence[Cell]

    @property
    def is_numeric(self) -> bool:
        return all(cell.value is not None for cell in self.cells if cell.text)


def varied_options(experiments: Sequence[Experiment], deployments: Sequence[Deployment] | None = None) -> list[Varied]:
    """Return what differs between the runs, apart from their names."""
    deployments = deployments or [Deployment()] * len(experiments)
    names = _source_names(experiments)
    settings = [_settings(*pair, names) for pair in zip(experiments, deployments, strict=True)]
    varied = []
    for name in dict.fromkeys(name for each in settings for name in each):
        cells = [each.get(name, Cell("")) for each in settings]
        texts: dict[object, set[str]] = defaultdict(set)
        for experiment, cell in zip(experiments, cells, strict=True):
            if cell.text:
                texts[_scope(name, experiment)].add(cell.text)
        if any(len(each) > 1 for each in texts.values()):
            varied.append(Varied(name, _title(name), _shortened(cells)))
    return varied


def _shortened(cells: Sequence[Cell]) -> list[Cell]:
    """Cut long lists short, unless two would then read alike."""
    full, short = [cell.text for cell in cells], [cell.short_text or cell.text for cell in cells]
    texts = short if len(set(short)) == len(set(full)) else full
    return [Cell(text, cell.value) for text, cell in zip(texts, cells, strict=True)]


def training_names(experiments: Sequence[Experiment]) -> list[str]:
    """Return what each run's training data is called in a table."""
    names = _source_names(experiments)
    return [dict(each.value_names).get(DATA, names[each.data]) for each in experiments]


def _source_names(experiments: Sequence[Experiment]) -> dict[Source, str]:
    """Name each dataset. Files of the same name get as much of their folders as tells them apart."""
    paths_by_name: dict[str, dict[Source, Path]] = defaultdict(dict)
    for source in dict.fromkeys(source for each in experiments for source in (each.data, each.test_on) if source):
        paths_by_name[data_name(source)][source] = Path(source.name).expanduser().resolve()
    names: dict[Source, str] = {}
    for name, paths in paths_by_name.items():
        is_ambiguous = len(set(paths.values())) > 1 and not any(lookup(source.name) for source in paths)
        shared = os.path.commonpath(list(paths.values()))
        names |= {source: str(path.relative_to(shared)) if is_ambiguous else name for source, path in paths.items()}
    return names


def _scope(name: str, experiment: Experiment) -> object:
    """An option counts as varied if two runs of the same scope differ in it."""
    if name == "model":
        return model_name(experiment)
    if name in _SET_BY_MODEL or name.startswith("param "):
        return model_name(experiment), experiment.model, experiment.data if name in ("split", "group") else None
    return experiment.data.name if name in _READING else None


def _title(name: str) -> str:
    if name == "model":  # the first column, which holds the user's names, is called that
        return "estimator"
    return name.removeprefix("param ") if name.startswith("param ") else name.replace("_", " ")


def _settings(experiment: Experiment, deployment: Deployment, names: Mapping[Source, str]) -> dict[str, Cell]:
    """Return every setting of a run as a cell. An empty cell means that the setting does not apply."""
    values = values_of(experiment.data) | values_of(experiment) | values_of(deployment)
    if experiment.model == OTHER_TOOL:
        return {option.name: _cell(option, values[option.name]) for option in options_of(Deployment)}
    cells = {
        DATA: Cell(names[experiment.data]),
        "model": Cell(experiment.model),
        "scaler": Cell("" if experiment.scaler == ANY_SCALER else experiment.scaler),
        **{option.name: _cell(option, values[option.name]) for option in _OPTIONS if option.name != "name"},
        "test_on": Cell(names[experiment.test_on] if experiment.test_on else OWN_TEST_ROWS),
        "repeat": Cell(str(experiment.repeat + 1)),
        "code": Cell(experiment.external.fingerprint[:6] if experiment.external else ""),
    }
    # --imbalance and a solver change defaults of the linear models, which are no choices of the user's.
    model, chosen = MODELS.get(experiment.model), chosen_params(experiment)
    for name, value in experiment.params:
        if name in ("class_weight", "max_iter", "tol") and model and name not in chosen:
            value = model.params[name].default
        cells[f"param {name}"] = Cell(format_value(value), _number(value))
    return cells | {name: Cell(text) for name, text in experiment.value_names}


def _cell(option: Option, value: Any) -> Cell:
    if isinstance(value, bool):
        return Cell("yes" if value else "no")
    if isinstance(value, float):
        return Cell(f"{value:g}", value)
    if value is None or value == ():
        unset = "none" if option.param.is_list else "all" if option.default_text == "all" else "default"
        return Cell(unset)
    texts = option.param.texts(value)
    return Cell(join_names(texts, len(texts)), _number(value), short_text=join_names(texts, _LISTED_NAMES))


def _number(value: Any) -> float | None:
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def run_labels(experiments: Sequence[Experiment], varied: Sequence[Varied]) -> list[list[str]]:
    """Return the parts of each run's label in a legend: its name, unless all share it, and what varies."""
    names = [model_name(experiment) for experiment in experiments]
    has_one_name = len(set(names)) == 1 and bool(varied)
    labels = []
    for index, name in enumerate(names):
        values = [_described(each, each.cells[index]) for each in varied if each.cells[index].text]
        labels.append(values if has_one_name and values else [name, *values])
    return labels


def _described(varied: Varied, cell: Cell) -> str:
    if (varied.name, cell.text) == ("scaler", "none"):
        return "unscaled"
    speaks_for_itself = varied.name in (DATA, "model", "scaler", "imbalance", "calibrate") and cell.text != "none"
    return cell.text if speaks_for_itself else f"{varied.title} {cell.text}"
