"""`baserate audit DATA`"""

import sys
from typing import Any

import click

from baserate.cli import options as shared
from baserate.datasets.errors import InputError
from baserate.engine.core.experiment import Experiment


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("--fast", is_flag=True, help="Skip the ladder and the checks that fit again.")
@click.option("--fail-on-findings", is_flag=True, help="Exit with status 1 if anything is found.")
@click.option("--all-evidence", is_flag=True, help="Print the evidence of every check, not only of the findings.")
@click.option("--explain", type=int, metavar="ROW", help="Instead, say why this row was flagged or not.")
@shared.experiment_options
@shared.deployment_options
@shared.data_options
@shared.export_options(default=None)
@shared.json_option
def audit(data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Measure how much each of ten pitfalls inflates one result.

    It takes the options of `run`, for one model and one scaler. DATA may be a file of another tool's scores.
    """
    choices = shared.choices_of(data, options, [Experiment.scaler])
    deployment = shared.deployment_of(options)
    if max(len(choices.models), len(choices.scalers)) > 1:
        raise InputError("An audit is of one result: name one model and one scaler.")
    executor = shared.start_executor(shared.executor_config_of(options))

    from baserate.cli.output import export_results, print_json, print_views, width
    from baserate.cli.waiting import wait_for_audit, wait_for_fits, with_progress_shown
    from baserate.engine.audit.audit import all_check_codes
    from baserate.engine.audit.driver import explain_row
    from baserate.engine.audit.views import audit_views
    from baserate.engine.reports.export import check_target, export
    from baserate.engine.reports.summary import audit_summary
    from baserate.engine.views.serialize import view_to_json

    if options["out"]:
        check_target(options["out"], options["force"], choices.base.sources)
    job = shared.jobs_of(choices)[0]
    result = wait_for_fits([job], executor)[job.id]
    if result.predictions is None:
        raise click.ClickException(f"There is no result to audit. The run is {result.status}: {result.reason}")
    if options["explain"] is not None:
        (table,) = with_progress_shown(explain_row(job, result, options["explain"], executor))
        if as_json:
            print_json(view_to_json(table) | {"title": table.heading})
        else:
            print_views([table])
        if options["out"]:
            export([table], options["out"], options["view"])
        return
    wanted = all_check_codes(options["fast"])
    found = wait_for_audit(job, result, wanted, executor)
    if as_json:
        print_json(audit_summary(found, deployment))
    else:
        print_views(audit_views(found, deployment, in_full=options["all_evidence"], width=width()))
    export_results([result], deployment, options, [found])
    is_found = any(each.status == "found" for each in found.findings(deployment))
    sys.exit(int(bool(found.missing(wanted, again=False)) or (is_found and options["fail_on_findings"])))
