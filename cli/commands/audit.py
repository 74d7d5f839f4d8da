"""`baserate audit DATA`"""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click

from baserate.cli import options as shared
from baserate.cli.settings import choices_from, deployment_from, executor_config_from, plan_runs, start_executor
from baserate.datasets.common.options import fields_from
from baserate.datasets.errors import InputError, join_names
from baserate.engine.audit.selection import AuditSettings
from baserate.engine.core.deployment import Deployment
lazy from baserate.cli.output import export_results, output_width, print_json, print_message, print_views, show_progress
lazy from baserate.cli.waiting import show_progress_events, wait_for_audit, wait_for_fits
lazy from baserate.engine.audit.audit import Audit, all_check_codes
lazy from baserate.engine.audit.driver import apply_finding, explain_row
lazy from baserate.engine.audit.remedies import before_and_after_table
lazy from baserate.engine.audit.views import announce, audit_views
lazy from baserate.engine.reports.audit_summary import audit_summary
lazy from baserate.engine.reports.comparison_summary import repeats_summary
lazy from baserate.engine.reports.export import check_target, export
lazy from baserate.engine.results.comparison import Comparison
lazy from baserate.engine.views.comparison import comparison_table
lazy from baserate.engine.views.serialize import view_to_json


@click.command()
@click.argument("data", nargs=-1, required=True)
@shared.click_options(AuditSettings)
@click.option("--all-evidence", is_flag=True, help="Print the evidence of every check, not only of the findings.")
@click.option("--explain", type=int, metavar="ROW", help="Explain this row's prediction instead of auditing.")
@shared.experiment_options
@shared.deployment_options
@shared.data_options
@shared.export_options(default=None)
@shared.json_option
def audit(data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Say whether one result is inflated, by how much, and what to do about it.

    It takes the options of `run`, for one model and one scaler. With --repeats, the first is audited. DATA may
    be a file of another tool's scores.
    """
    choices = choices_from(data, options)
    deployment = deployment_from(options)
    if choices.size > choices.repeats or choices.scores:
        raise InputError("An audit covers one result: name one model and one scaler.")
    settings = AuditSettings(**fields_from(AuditSettings, options))
    settings.validate()
    if options["explain"] is not None and replace(settings, fast=False) != AuditSettings():
        raise InputError("--explain does not audit, so it has no findings to fail on, ignore or apply.")
    executor = start_executor(executor_config_from(options))

    if options["out"]:
        check_target(options["out"], options["force"], choices.base.sources)
    planned = plan_runs(choices, deployment, executor)[0]
    repeated = planned.finished(wait_for_fits(planned.jobs, executor))
    if failed := repeated.unfinished:
        raise click.ClickException(f"There is no result to audit. The run is {failed.status}: {failed.reason}")
    job, result = planned.first, repeated.first
    if options["explain"] is not None:
        (table,) = show_progress_events(explain_row(job, result, options["explain"], executor))
        if as_json:
            print_json(view_to_json(table) | {"title": table.heading})
        else:
            print_views([table])
        if options["out"]:
            export([table], options["out"], options["view"])
        return
    codes = all_check_codes(settings.fast)
    report = wait_for_audit(job, result, codes, executor, _announcer(deployment, settings))
    report = replace(report, ignored=settings.ignored_names)
    is_incomplete = bool(report.missing(codes, include_stale=False))
    applied, tables = None, []
    if len(repeated.results) > 1:
        tables.append(comparison_table(Comparison([repeated])))
    if settings.applied_code and not is_incomplete:
        found = report.finding(settings.applied_code, deployment)
        (applied,) = show_progress_events(apply_finding(job, found, executor))
        tables.append(before_and_after_table(found, result, applied, deployment))
    if as_json:
        repeats = repeats_summary(Comparison([repeated]), repeated)
        print_json(audit_summary(report, deployment, settings, applied) | {"repeated": repeats})
    else:
        views = audit_views(report, deployment, in_full=options["all_evidence"], width=output_width())
        if sys.stdout.isatty():  # the verdict is repeated, since it scrolls out of view
            views.append(views[0])
        print_views([*views, *tables])
    export_results(Comparison.of([result], deployment), options, audits=[report])
    failing = settings.failing(report.findings(deployment))
    if failing:
        print_message(f"The audit fails on {join_names(failing)}.")
    if is_incomplete or failing:
        sys.exit(1)


def _announcer(deployment: Deployment, settings: AuditSettings) -> Callable[[Audit], None]:
    """Return a function that prints each finding once, as it comes in, if stderr is a terminal."""
    announced: set[str] = set()

    def announce_new(audit: Audit) -> None:
        if not sys.stderr.isatty():
            return
        for found in replace(audit, ignored=settings.ignored_names).findings(deployment):
            if found.counts and found.code not in announced:
                announced.add(found.code)
                show_progress("")
                print_message(announce(found))

    return announce_new
