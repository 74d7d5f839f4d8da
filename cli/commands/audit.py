"""`baserate audit DATA`"""

import sys
from typing import Any

import click

from baserate.cli import options as shared
from baserate.cli.settings import choices_from, deployment_from, executor_config_from, plan_runs, start_executor
from baserate.datasets.errors import InputError


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("--fast", is_flag=True, help="Skip the ladder and the checks that refit the model.")
@click.option("--fail-on-findings", is_flag=True, help="Exit with status 1 if anything is found.")
@click.option("--all-evidence", is_flag=True, help="Print the evidence of every check, not only of the findings.")
@click.option("--explain", type=int, metavar="ROW", help="Explain this row's prediction instead of auditing.")
@shared.experiment_options
@shared.deployment_options
@shared.data_options
@shared.export_options(default=None)
@shared.json_option
def audit(data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Measure how much each of ten pitfalls inflates one result.

    It takes the options of `run`, for one model and one scaler. DATA may be a file of another tool's scores.
    """
    choices = choices_from(data, options)
    deployment = deployment_from(options)
    if choices.size > choices.repeats or choices.scores:
        raise InputError("An audit covers one result: name one model and one scaler.")
    executor = start_executor(executor_config_from(options))

    from baserate.cli.output import export_results, output_width, print_json, print_views
    from baserate.cli.waiting import show_progress_events, wait_for_audit, wait_for_fits
    from baserate.engine.audit.audit import all_check_codes
    from baserate.engine.audit.driver import explain_row
    from baserate.engine.audit.views import audit_views
    from baserate.engine.reports.audit_summary import audit_summary
    from baserate.engine.reports.export import check_target, export
    from baserate.engine.results.comparison import Comparison
    from baserate.engine.views.serialize import view_to_json

    if options["out"]:
        check_target(options["out"], options["force"], choices.base.sources)
    job = plan_runs(choices, deployment, executor)[0].first
    result = wait_for_fits([job], executor)[job.id]
    if result.predictions is None:
        raise click.ClickException(f"There is no result to audit. The run is {result.status}: {result.reason}")
    if options["explain"] is not None:
        (table,) = show_progress_events(explain_row(job, result, options["explain"], executor))
        if as_json:
            print_json(view_to_json(table) | {"title": table.heading})
        else:
            print_views([table])
        if options["out"]:
            export([table], options["out"], options["view"])
        return
    codes = all_check_codes(options["fast"])
    report = wait_for_audit(job, result, codes, executor)
    if as_json:
        print_json(audit_summary(report, deployment))
    else:
        print_views(audit_views(report, deployment, in_full=options["all_evidence"], width=output_width()))
    export_results(Comparison.of([result], deployment), options, audits=[report])
    is_incomplete = bool(report.missing(codes, include_stale=False))
    has_findings = any(finding.status == "found" for finding in report.findings(deployment))
    if is_incomplete or (has_findings and options["fail_on_findings"]):
        sys.exit(1)
