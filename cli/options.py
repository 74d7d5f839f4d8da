"""Options that several commands share, each declared once, and the values that they make."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from baserate.datasets.errors import InputError
from baserate.datasets.names import key
from baserate.datasets.source import COLUMN_KINDS, DATE_ORDERS, DECIMAL_MARKS, Source
from baserate.engine.experiment import PAPER_SCALERS, PROTOCOLS, SCALERS, SPLITS, TASKS, Experiment, Value
from baserate.engine.features.registry import FEATURES
from baserate.engine.models.registry import ALL_MODELS, MODELS, find_model, parse_value
from baserate.engine.reading import Reading
from baserate.engine.runs.workplace import Workplace
from baserate.tui.choices import Choices
from baserate.tui.look import THEMES, Look, wants_ascii

if TYPE_CHECKING:
    from baserate.engine.job import Job

Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _one_of(names: Any) -> click.Choice[str]:
    return click.Choice(list(names), case_sensitive=False)


def _rate(text: str) -> float:
    """0.001, 1e-3, 0.1%, 1:1000, 1/1000 or '1 in 1,000'."""
    above, _, below = str(text).replace(" in ", ":").replace("/", ":").replace("%", ":100").partition(":")
    try:
        return float(above) / float(below.replace(",", "") or 1)
    except (ValueError, ZeroDivisionError):
        raise click.BadParameter(f"{text!r} is not a rate such as 0.001 or 1:1000.") from None


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
data_dir_option = click.option("--data-dir", metavar="DIR", help="Where named datasets are. [default: BASERATE_DATA]")
jobs_option = click.option("--jobs", type=click.IntRange(1), help="Use at most this many cores.")
workplace_options = together(
    jobs_option,
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
    click.option("--time-limit", type=click.FloatRange(0, 1e6, min_open=True), metavar="SECONDS", help="For each run."),
)
look_options = together(
    click.option("--theme", type=_one_of(THEMES), default="dark", envvar="BASERATE_THEME", show_default=True),
    click.option("--ascii", is_flag=True, help="Draw in plain ASCII, for a font without braille."),
)
screen_options = together(
    click.option("--app", "on_screen", is_flag=True, help="Open the study as a screen."), look_options
)
data_options = together(
    data_dir_option,
    click.option("--label", metavar="COL", help="The column of classes."),
    click.option("--benign", multiple=True, metavar="PATTERN", help="A benign class, such as '*Normal*'; or '(none)'."),
    click.option("--unlabelled", multiple=True, metavar="VALUE", help="A label that means no label, such as -1."),
    click.option("--dates", type=_one_of(DATE_ORDERS), help="How to read 6/7/2017."),
    click.option("--decimal", type=_one_of(DECIMAL_MARKS), help="The decimal mark."),
    click.option("--column", "columns", multiple=True, metavar="COL=KIND", help=f"KIND: {', '.join(COLUMN_KINDS)}."),
    click.option("--labels", metavar="FILE", help="The labels of packets, apps or rows."),
    click.option("--attack-from", type=click.IntRange(0), metavar="N", help="The first malicious packet, from 0."),
    click.option("--lower-is-attack/--higher-is-attack", default=None, help="Which way another tool's scores point."),
    click.option("--read-every", type=click.IntRange(1), default=1, metavar="N", help="Read one row in N."),
)
reading_options = together(
    click.option("--base-rate", type=_rate, default="1:1000", metavar="R", help="Share of attacks. [default: 1:1000]"),
    click.option("--flows-per-day", type=int, default=Reading.flows_per_day, show_default=True),
    click.option("--target-fpr", type=_rate, metavar="R", help="Decide by the threshold for this FPR."),
)
model_options = together(
    click.option("--model", multiple=True, metavar="A,B", help=f"all, {', '.join(MODELS)}, or package.module:Class."),
    click.option("--scaler", multiple=True, metavar="A,B", help=f"all, {', '.join(SCALERS)}."),
    click.option("--tune", is_flag=True, help="Choose parameters on five folds of the training rows."),
    click.option("--rows", type=click.IntRange(2), help="Train on a weighted sample of this size."),
)
group_option = click.option(
    "--group", metavar="COL|none", help="Keep each user, host or the like on one side. [default: found by name]"
)
experiment_options = together(
    model_options,
    click.option("--task", type=_one_of(TASKS), default="binary", show_default=True),
    click.option("--protocol", type=_one_of(PROTOCOLS), default="sound", show_default=True),
    click.option("--split", type=_one_of(SPLITS), help="[default: what suits the data]"),
    group_option,
    click.option("--test-share", type=_rate, metavar="R", help="[default: a third]"),
    click.option("--train-packets", type=click.IntRange(2), metavar="N", help="A detector learns from the first N."),
    click.option("--fold", type=click.IntRange(0), default=0, help="The group that the leave-out split tests on."),
    click.option("--features", type=_one_of(FEATURES), metavar="NAME", help=f"{', '.join(FEATURES)}."),
    click.option("--window", type=float, default=Experiment.window, metavar="SECONDS", help="Of the rate features."),
    click.option("--select", type=click.IntRange(1), metavar="N", help="Keep a document's N most informative terms."),
    click.option("--hold-out", multiple=True, metavar="CLASS", help="Keep an attack out of training."),
    click.option("--test-on", metavar="DATA", help="Test on other data, with this data's thresholds."),
    click.option("--keep", multiple=True, metavar="COL", help="Use an identifier as a feature."),
    click.option("--drop", multiple=True, metavar="COL", help="Leave a column out."),
    click.option("--param", multiple=True, metavar="MODEL.K=V", help="Set a model's parameter."),
    click.option(
        "--seed", type=click.IntRange(0), default=0, show_default=True, help="Of the split, and of the model."
    ),
    click.option("--model-seed", type=click.IntRange(0), metavar="N", help="Of the model alone. [default: --seed]"),
    workplace_options,
)


def export_options(default: str | None) -> Decorator:
    file = click.Path(dir_okay=False, path_type=Path)
    return together(
        click.option("-o", "--out", type=file, default=default, show_default=True, help="The file to export to."),
        click.option("--view", metavar="NAME", help="Which table or plot. A wrong name lists them."),
        click.option("--force", is_flag=True, help="Replace a file that exists."),
    )


def workplace_of(options: dict[str, Any]) -> Workplace:
    if options["jobs"]:
        os.environ["POLARS_MAX_THREADS"] = str(options["jobs"])  # for reading the data; read when polars loads
    return Workplace(options["jobs"], options["scheduler"], options["time_limit"])


def look_of(options: dict[str, Any]) -> Look:
    return Look(options["theme"], options["ascii"] or wants_ascii())


def source_of(names: Sequence[str], options: dict[str, Any]) -> Source:
    columns = [setting.rpartition("=")[::2] for setting in options["columns"]]
    if not all(column for column, _ in columns):
        raise InputError(f"--column takes COL=KIND, where KIND is one of {', '.join(COLUMN_KINDS)}.")
    given = {field.name: options[field.name] for field in fields(Source) if field.name in options}
    given["columns"] = tuple(dict.fromkeys((column, kind.lower()) for column, kind in columns))
    for name, count in Counter(key(column) or column for column, _ in given["columns"]).items():
        if count > 1:
            raise InputError(f"--column gives {name} more than one kind.")
    return Source(names[0] if names else "", more=tuple(names[1:]), **given)


def reading_of(options: dict[str, Any]) -> Reading:
    return Reading(options["base_rate"], options["flows_per_day"], options["target_fpr"])


def names_of(given: Sequence[str], everything: Sequence[str], default: Sequence[str]) -> tuple[str, ...]:
    names = [name.strip() if ":" in name else name.strip().lower() for text in given for name in text.split(",")]
    spelt_out = (each for name in names if name for each in (everything if name == "all" else [name]))
    return tuple(dict.fromkeys(spelt_out)) or tuple(default)


def choices_of(names: Sequence[str], options: dict[str, Any], scalers: Sequence[str]) -> Choices:
    """`scalers` stand in where the options name none."""
    models = names_of(options["model"], ALL_MODELS, ())
    for model in models:
        find_model(model)
    same_name = ({field.name for field in fields(Experiment)} & set(options)) - {"model", "scaler", "test_on"}
    elsewhere = options | dict.fromkeys(
        ("labels", "attack_from", "score", "lower_is_attack")
    )  # those belong to one capture
    base = Experiment(
        source_of(names, options),
        test_on=source_of([options["test_on"]], elsewhere) if options["test_on"] else None,
        **{option: options[option] for option in same_name},
    )
    return Choices(
        base,
        models,
        names_of(options["scaler"], PAPER_SCALERS, scalers),
        _params(options["param"], models or list(MODELS)),
    )


def jobs_of(choices: Choices) -> "list[Job]":
    """It reads the data. With no model named, the first that suits it is run."""
    from baserate.datasets.load import load

    base = choices.base
    dataset, other = load(base.data), load(base.test_on) if base.test_on else None
    models = choices.models or choices.suited_to(dataset).models[:1]
    for model in set(choices.params) - set(models):
        raise InputError(f"--param is for a chosen model ({', '.join(models)}). Add --model {model}.")
    return replace(choices, models=models).jobs(dataset, other)


def _params(settings: Sequence[str], models: Sequence[str]) -> dict[str, dict[str, Value]]:
    params: dict[str, dict[str, Value]] = {}
    for setting in settings:
        path, equals, text = setting.partition("=")
        model, _, param = path.strip().rpartition(".")
        meant = [name for name in models if model in (name, name.partition(":")[2])]
        if not (equals and model and meant):
            raise InputError(
                f"--param takes MODEL.KEY=VALUE for a chosen model ({', '.join(models)}), not {setting!r}."
            )
        if param in params.setdefault(meant[0], {}):
            raise InputError(f"--param gives {path} more than once.")
        params[meant[0]][param] = parse_value(text)
    return params
