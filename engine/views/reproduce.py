"""Building the command line that reproduces a result or an export."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from baserate.datasets.common.options import command_arguments
from baserate.datasets.source import Source
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import SCALERS
from baserate.engine.models.registry import MODELS, OTHER_TOOL, complete_params
from baserate.engine.results.result import Result
from baserate.engine.views.formatting import run_name

_MULTI_RUN_VIEWS = (None, "results", "scaling", "difference", "roc", "precision-recall")
_SINGLE_RUN_VIEWS = (
    "operating-points",
    "metrics",
    "classes",
    "confusion",
    "vote",
    "grid",
    "low-fpr",
    "scores",
    "alarms",
    "notes",
)


def describe_setup(result: Result) -> str:
    """Format a run's data, protocol, split and task on one line."""
    experiment, tested_on = result.experiment, f" → {result.test_origin.name}" if result.test_origin else ""
    return (
        f"{result.origin.name}{tested_on} · {experiment.protocol} · split {experiment.split_name} · {experiment.task}"
    )


def source_arguments(source: Source) -> list[str]:
    """Return the command-line arguments for a source: its paths, then its reading options."""
    names = [f"./{name}" if name.startswith("-") else name for name in (source.name, *source.more) if name]
    return [*names, *command_arguments(source)]


def repeat_command(results: Sequence[Result], deployment: Deployment, verb: str = "run") -> str:
    """Return the command that reproduces the results, which must all belong to one comparison."""
    experiments, data = [result.experiment for result in results], results[0].experiment.data
    data_arguments, options = source_arguments(data), command_arguments(deployment)
    first = experiments[0]
    if first.model == OTHER_TOOL:
        group = [f"--group={first.group}"] if first.group else []
        return shlex.join(["baserate", "score" if verb == "run" else verb, *data_arguments, *group, *options])
    scalers = [name for name in SCALERS if any(each.scaler == name for each in experiments)]
    choices = [
        f"--model={','.join(dict.fromkeys(each.model for each in experiments))}",
        *([f"--scaler={','.join(scalers)}"] if scalers else []),
    ]
    # If the runs differ in one of these, each used its model's default, so the option is left out.
    differing = [
        name for name in ("split", "features", "group") if len({getattr(each, name) for each in experiments}) > 1
    ]
    has_default_features = first.features == "columns" and not any(each.model == "boxplot" for each in experiments)
    left_out = list(differing)
    if has_default_features:
        left_out.append("features")
    for each in experiments:
        choices += command_arguments(each, skip=left_out)
    for each in experiments:
        defaults = complete_params(each.model, each.protocol, {}, each.tune) if each.model in MODELS else {}
        choices += [
            f"--param={each.model}.{key}={value}" for key, value in each.params if (key, value) not in defaults.items()
        ]
    return shlex.join(["baserate", verb, *data_arguments, *dict.fromkeys(choices), *options])


class ExportContext(Protocol):
    """Where an export came from. `view` is the name of the exported view, or None for a full report."""

    @property
    def sources(self) -> Sequence[Source]:
        """The input data, which the export must never overwrite."""

    def describe_setup(self, view: str | None) -> list[str]: ...

    def command(self, view: str | None) -> str:
        """Return the command that reproduces the export, or "" if no single command does."""


@dataclass(frozen=True)
class CommandContext:
    words: Sequence[str]
    sources: Sequence[Source]

    def describe_setup(self, view: str | None) -> list[str]:
        return []

    def command(self, view: str | None) -> str:
        return shlex.join(["baserate", *self.words])


@dataclass(frozen=True)
class RunsContext:
    results: Sequence[Result]  # single-run views show the first
    deployment: Deployment
    audited: Result | None = None  # views that are neither multi-run nor single-run come from this run's audit

    @property
    def sources(self) -> Sequence[Source]:
        return [source for result in self.results for source in result.experiment.sources]

    def _shown(self, view: str | None) -> Sequence[Result]:
        if view in _MULTI_RUN_VIEWS:
            return self.results
        return [self.audited] if self.audited and view not in _SINGLE_RUN_VIEWS else self.results[:1]

    def describe_setup(self, view: str | None) -> list[str]:
        return ["; ".join(dict.fromkeys(map(describe_setup, self._shown(view)))) + "."]

    def command(self, view: str | None) -> str:
        shown = self._shown(view)
        if view not in (*_MULTI_RUN_VIEWS, *_SINGLE_RUN_VIEWS):
            return repeat_command(shown, self.deployment, "audit") if self.audited else ""
        verb = "audit" if view is None and self.audited and len(shown) == 1 else "run"
        return repeat_command(shown, self.deployment, verb) if _are_one_comparison(shown) else ""


def _are_one_comparison(results: Sequence[Result]) -> bool:
    experiments = [result.experiment for result in results]
    # A detector has its own split and feature window even within one comparison, so these are ignored.
    set_ups = {replace(each.shared(), split=None, group=None, window=0, train_packets=None) for each in experiments}
    splits = {each.split for each in experiments} - {"prefix"}
    return len(set_ups) == 1 and len(splits) <= 1 and len(set(map(run_name, results))) == len(results)
