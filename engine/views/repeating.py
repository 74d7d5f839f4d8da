"""The command that gives a result, or an export, again."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

from baserate.datasets.source import Source
from baserate.engine.experiment import SCALERS, Experiment
from baserate.engine.models.registry import MODELS, OTHER_TOOL, complete_params
from baserate.engine.reading import Reading
from baserate.engine.result import Result

_OF_ALL_RUNS = (None, "results", "scaling", "difference", "roc", "precision-recall")
_OF_ONE_RUN = ("operating-points", "metrics", "classes", "confusion", "vote", "grid", "low-fpr", "scores")
_OF_THE_AUDIT = ("ladder", "waterfall", "checks")


def set_up(result: Result) -> str:
    experiment, tested_on = result.experiment, f" → {result.test_origin.name}" if result.test_origin else ""
    return f"{result.origin.name}{tested_on} · {experiment.protocol} · {experiment.split} split · {experiment.task}"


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


def repeat_command(results: Sequence[Result], reading: Reading, verb: str = "run") -> str:
    """The results must be of one comparison."""
    experiments, data = [result.experiment for result in results], results[0].experiment.data
    options = [*_changed(data, Source(data.name), but=["more"]), *_changed(reading, Reading())]
    names = [f"./{name}" if name.startswith("-") else name for name in (data.name, *data.more)]
    if (first := experiments[0]).model == OTHER_TOOL:
        return shlex.join(["baserate", "score" if verb == "run" else verb, *names, *options])
    scalers = [name for name in SCALERS if any(each.scaler == name for each in experiments)]
    choices = [
        f"--model={','.join(dict.fromkeys(each.model for each in experiments))}",
        *[f"--scaler={','.join(scalers)}"] * bool(scalers),
    ]
    # Where the runs differ in these, each has its model's own.
    differing = [name for name in ("split", "features") if len({getattr(each, name) for each in experiments}) > 1]
    usual_features = first.features == "columns" and not any(each.model == "boxplot" for each in experiments)
    left_out = ["model", "scaler", "params", "test_on", "preview", *differing, *["features"] * usual_features]
    for each in experiments:
        choices += _changed(each, Experiment(data), but=left_out)
    choices += [f"--test-on={first.test_on.name}"] if first.test_on else []
    for each in experiments:
        usual = complete_params(each.model, each.protocol, {}, each.tune) if each.model in MODELS else {}
        choices += [
            f"--param={each.model}.{key}={value}" for key, value in each.params if (key, value) not in usual.items()
        ]
    return shlex.join(["baserate", verb, *names, *dict.fromkeys(choices), *options])


@dataclass(frozen=True)
class Context:
    """What an export of some results says of itself. The first is the one that single runs' views are of."""

    results: Sequence[Result]
    reading: Reading

    def set_up(self, view: str | None) -> str:
        shown = self.results if view in _OF_ALL_RUNS else self.results[:1]
        return "; ".join(dict.fromkeys(map(set_up, shown))) + "."

    def command(self, view: str | None, path: Path) -> str:
        """Empty where no one command would do."""
        shown = self.results if view in _OF_ALL_RUNS else self.results[:1]
        experiments = [each.experiment for each in shown]
        # A detector beside classifiers has its own split, and the window that its features take.
        set_ups = {replace(each.shared(), split=None, window=0, train_packets=None) for each in experiments}
        splits = {each.split for each in experiments} - {"prefix"}
        is_one = (
            len(set_ups) == 1
            and len(splits) <= 1
            and len({(each.model, each.scaler) for each in experiments}) == len(shown)
        )
        if not is_one or view not in (*_OF_ALL_RUNS, *_OF_ONE_RUN, *_OF_THE_AUDIT):
            return ""
        command = repeat_command(shown, self.reading, "audit" if view in _OF_THE_AUDIT else "run")
        return f"{command} {shlex.join([f'--out={path.name}', *[f'--view={view}'] * bool(view)])}"
