"""The options that the functions of the API take, typed for editors. A test keeps them in step with the commands."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, get_args

import polars as pl

from baserate.datasets.common.options import options_of
from baserate.datasets.source import Source
from baserate.engine.core.choices import Choices
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import Experiment
from baserate.engine.views.style import Style
from baserate.engine.workers.config import ExecutorConfig

if TYPE_CHECKING:
    import pandas as pd

type Data = Source | str | Path | pl.DataFrame | pl.LazyFrame | pd.DataFrame
type Swept[T] = T | Sequence[T] | Mapping[str, T]  # `compare` takes a list, or a dict that names each value
type Names = str | Sequence[str]

ALL_OPTIONS = {
    each.name: each
    for owner in (Source, Experiment, Choices, Deployment, ExecutorConfig, Style)
    for each in options_of(owner)
}


class ReadingOptions(TypedDict, total=False):
    data_dir: str | Path | None
    label: Swept[str | None]
    benign: Swept[Names | None]
    dates: Literal["day-first", "month-first"] | None
    decimal: Literal["point", "comma"] | None
    columns: Mapping[str, str] | Sequence[str]
    score: str | None
    read_every: Swept[int]
    labels: Swept[str | Path | None]
    attack_from: Swept[int | None]
    lower_is_attack: bool | None
    unlabelled: Swept[Names | None]
    attacks: Swept[str | Path | None]
    flows: bool


class RuleOptions(TypedDict, total=False):
    target_fpr: Swept[float | None]
    alerts_per_day: Swept[float | None]
    alert_gap: Swept[float]


class DeploymentOptions(RuleOptions, total=False):
    base_rate: Swept[float]
    flows_per_day: Swept[int]


class ExecutorOptions(TypedDict, total=False):
    jobs: int | None
    scheduler: str | None
    time_limit: float | None


class ExperimentOptions(ReadingOptions, total=False):
    split: Swept[Literal["time", "forward", "grouped", "random", "given", "prefix", "leave-out"] | None]
    group: Swept[str | None]
    features: Swept[str | None]
    protocol: Swept[Literal["sound", "paper"]]
    task: Swept[Literal["binary", "multiclass"]]
    hold_out: Swept[Names]
    test_on: Swept[Data | None]
    keep: Swept[Names]
    drop: Swept[Names]
    rows: Swept[int | None]
    train_share: Swept[float]
    seed: Swept[int]
    model_seed: Swept[int | None]
    test_share: Swept[float | None]
    tune: Swept[bool] | Mapping[str, Sequence[Any]]
    imbalance: Swept[Literal["none", "weights", "undersample", "smote"] | None]
    calibrate: Swept[Literal["none", "sigmoid", "isotonic"]]
    window: Swept[float]
    select: Swept[int | None]
    train_packets: Swept[int | None]
    fold: Swept[int]
    name: str | None


class RunOptions(ExperimentOptions, DeploymentOptions, ExecutorOptions, total=False):
    repeats: int
    rank_by: str | None


class PredictOptions(ExperimentOptions, RuleOptions, ExecutorOptions, total=False):
    pass


class StyleOptions(TypedDict, total=False):
    metrics: Names
    rename: Mapping[str, str] | Sequence[str]
    caption: str | None
    tex_label: str | None


def lists_options[Function: Callable[..., Any]](function: Function) -> Function:
    """Spell out `**options: Unpack[...]` in the signature and the docstring, where `help` and notebooks look."""
    signature = inspect.signature(function)
    *named, rest = signature.parameters.values()
    (typed,) = get_args(rest.annotation)
    options = [ALL_OPTIONS[name] for name in typed.__annotations__ if name not in signature.parameters]
    keywords = [
        inspect.Parameter(
            each.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=each.param.default,
            annotation=typed.__annotations__[each.name],
        )
        for each in options
    ]
    function.__signature__ = signature.replace(parameters=[*named, *keywords])  # type: ignore[attr-defined]
    lines = "".join(f"\n    {each.name}: {each.help}" for each in options)
    function.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\nOptions:{lines}"
    return function
