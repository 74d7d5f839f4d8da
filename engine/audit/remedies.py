"""Remedies that are options: wording them, applying them, and showing the run before and after."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from baserate.datasets.common.options import command_arguments, fields_from_json
from baserate.datasets.errors import InputError
from baserate.engine.audit.findings import Finding
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import Experiment
from baserate.engine.metrics.table import METRICS
from baserate.engine.pipeline.job import Job, plan
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table

COMPARED_METRICS = ("mcc", "f1", "recall", "fpr", "roc_auc")


def as_fields(changes: Mapping[str, Any]) -> dict[str, Any]:
    """Turn a finding's changes, which are stored as JSON, into fields of an Experiment."""
    return {name: value for name, value in fields_from_json(Experiment, changes).items() if name in changes}


def describe_changes(changes: Mapping[str, Any], experiment: Experiment) -> str:
    """Return the changes as the options to add to a command, and those to take out of it."""
    fields = as_fields(changes)
    before, after = command_arguments(experiment), command_arguments(replace(experiment, **fields))
    added = [argument for argument in after if argument not in before]
    names = {argument.partition("=")[0] for argument in added}
    removed = [argument for argument in before if argument not in after and argument.partition("=")[0] not in names]
    # An identifier that is no longer kept is left out anyway, unless the protocol keeps all of them.
    if removed and experiment.protocol == "sound":
        added = [argument for argument in added if argument.replace("--drop=", "--keep=", 1) not in removed]
    phrases = [
        f"{verb} {shlex.join(arguments)}" for verb, arguments in (("use", added), ("remove", removed)) if arguments
    ]
    return " and ".join(phrases)


def use_options(action: str, changes: Mapping[str, Any], experiment: Experiment) -> str:
    """Return a remedy such as "Train only on the past: use --split=forward.", or "" if there are no changes."""
    return f"{action}: {describe_changes(changes, experiment)}." if changes else ""


def applied_job(job: Job, found: Finding) -> Job:
    """Plan the job with the finding's changes, or raise InputError if it has none."""
    if not found.what_if:
        reason = found.remedy if found.status == "found" else found.summary
        raise InputError(f"{found.code} has no option to apply here. {reason}")
    return plan(replace(job.experiment, **as_fields(found.what_if)), job.dataset, job.test_dataset)


def is_applied(found: Finding, before: Experiment, after: Experiment) -> bool:
    """Whether `after` is the same model on the same data, with the finding's changes made."""
    wanted = as_fields(found.what_if) | {"data": before.data, "model": before.model, "scaler": before.scaler}
    return after != before and all(
        set(getattr(after, name)) == set(value) if isinstance(value, tuple) else getattr(after, name) == value
        for name, value in wanted.items()
    )


def before_and_after_table(found: Finding, before: Result, after: Result, deployment: Deployment) -> Table:
    first, second = (evaluate(result, deployment.rule) for result in (before, after))
    rows = []
    for metric in COMPARED_METRICS:
        old, new = first.metrics[metric], second.metrics[metric]
        rows.append(
            [
                Cell(METRICS[metric].title),
                formatting.metric_cell(metric, old),
                formatting.metric_cell(metric, new, "strong"),
                formatting.difference_cell(None if old is None or new is None else new - old),
            ]
        )
    rows.append([Cell("test rows"), *(formatting.count_cell(len(run.test)) for run in (first, second)), Cell("")])
    notes = [
        f"{found.code}: {describe_changes(found.what_if, before.experiment)}.",
        f"Before: {before.id}, by {formatting.rule(first)}. After: {after.id}, by {formatting.rule(second)}.",
    ]
    columns = [Column("", left=True), *map(Column, ("before", "after", "change"))]
    title, marks = formatting.titled("Before and after", before), formatting.marks_of([before, after])
    return Table(title, columns, rows, notes=notes, name="before-and-after", marks=marks)
