"""What a reader needs to trust and repeat some results."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import fields

from baserate.datasets.catalogue import CICIDS2017, lookup
from baserate.datasets.source import Source
from baserate.engine.experiment import ANY_SCALER, PROTOCOLS, SPLITS, Experiment
from baserate.engine.models.registry import MODELS, OTHER_TOOL, complete_params, find_model
from baserate.engine.reading import Reading
from baserate.engine.result import Result
from baserate.engine.studies.case import ARP
from baserate.engine.studies.dhooge.paper import CITATION
from baserate.engine.tuning.vote import TIE_BREAK
from baserate.engine.views.values import Prose


def _changed(value: object, default: object, *, but: Sequence[str] = ()) -> Iterator[str]:
    """The options for the fields of a dataclass that differ from their defaults."""
    for field in fields(value):  # type: ignore[arg-type]
        setting, option = getattr(value, field.name), f"--{field.name.replace('_', '-')}"
        if field.name in but or setting == getattr(default, field.name):
            continue
        if setting is True:
            yield option
        elif field.name == "columns":
            yield from (f"--column={column}={kind}" for column, kind in setting)
        else:
            yield from (
                f"{option}={each}" for each in (setting if isinstance(setting, tuple) else [setting]) if each != ""
            )


def repeat_command(result: Result, reading: Reading) -> str:
    experiment, data = result.experiment, result.experiment.data
    options = [*_changed(data, Source(data.name), but=["more"]), *_changed(reading, Reading())]
    names = [f"./{name}" if name.startswith("-") else name for name in (data.name, *data.more)]
    if experiment.model == OTHER_TOOL:
        return shlex.join(["baserate", "score", *names, *options])
    usual = (
        complete_params(experiment.model, experiment.protocol, {}, experiment.tune)
        if experiment.model in MODELS
        else {}
    )
    choices = [f"--model={experiment.model}", *[f"--scaler={experiment.scaler}"] * (experiment.scaler != ANY_SCALER)]
    plain = Experiment(data, features=find_model(experiment.model).features or "columns")
    choices += _changed(experiment, plain, but=("model", "scaler", "params", "test_on", "preview"))
    choices += [f"--test-on={experiment.test_on.name}"] if experiment.test_on else []
    choices += [
        f"--param={experiment.model}.{key}={value}"
        for key, value in experiment.params
        if (key, value) not in usual.items()
    ]
    return shlex.join(["baserate", "run", *names, *choices, *options])


def methods(results: Sequence[Result], reading: Reading) -> list[Prose]:
    experiments = [result.experiment for result in results if result.experiment.model != OTHER_TOOL]
    origins = [origin for result in results for origin in (result.origin, result.test_origin) if origin]
    entries = filter(None, (lookup(origin.name) for origin in origins))
    releases = [entry.release for entry in entries]
    releases += [CICIDS2017] * any("cicids2017" in origin.name.lower() for origin in origins)
    sections = {
        "Methods": [
            *(f"Protocol {each.protocol}: {PROTOCOLS[each.protocol]}." for each in experiments),
            *(f"Split {each.split}: {SPLITS[each.split or '']}." for each in experiments),
            *["Imputers, encoders and scalers see training rows only. No labelled row is dropped."] * bool(experiments),
            *(
                f"Tuned on five folds of the training rows, by a vote of five metrics. {TIE_BREAK}"
                for each in experiments
                if each.tune
            ),
            "A threshold is the lowest score that keeps the validation rows within the target FPR; without "
            "validation rows, the test rows. Intervals are 95%: Clopper-Pearson for rates, and a bootstrap over "
            "groups of equal rows for pooled metrics.",
            f"Precision at the base rate b = {reading.base_rate:g} is b TPR / (b TPR + (1 - b) FPR).",
        ],
        "Data": [
            f"{each.name}: {each.rows:,} rows, {each.provenance}, fingerprint {each.fingerprint}." for each in origins
        ],
        "Versions": [f"{name} {version}" for result in results for name, version in result.versions.items()],
        "Citations": [*(f"{release.title}: {release.citation}." for release in releases), f"{CITATION}.", f"{ARP}."],
        "To repeat each run": [repeat_command(result, reading) for result in results],
    }
    sections["Versions"] = [f"Made with {', '.join(dict.fromkeys(sections['Versions']))}."]
    return [Prose(title, list(dict.fromkeys(lines))) for title, lines in sections.items()]
