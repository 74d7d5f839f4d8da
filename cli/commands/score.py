"""`baserate score FILE`"""

from typing import Any

import click

from baserate.cli import options as shared
from baserate.cli.settings import deployment_from, source_from
from baserate.datasets.errors import InputError
from baserate.engine.core.experiment import Experiment
lazy from baserate.cli.output import export_results, print_json, print_views
lazy from baserate.cli.waiting import wait_for_fits
lazy from baserate.datasets.load import load
lazy from baserate.engine.pipeline.job import plan
lazy from baserate.engine.reports.comparison_summary import run_summaries
lazy from baserate.engine.reports.export import check_target
lazy from baserate.engine.reports.overview import curve_views, result_views
lazy from baserate.engine.results.comparison import Comparison
lazy from baserate.engine.views.style import Style
lazy from baserate.engine.workers.executor import InProcess
lazy from baserate.engine.workers.planning import check_budget


@click.command()
@click.argument("file")
@shared.click_options(Experiment, "group", "name")
@shared.deployment_options
@shared.data_options
@shared.export_options(default=None)
@shared.style_options
@shared.json_option
def score(file: str, as_json: bool, **options: Any) -> None:
    """Evaluate another tool's scores against the true labels.

    FILE has one score column, or one per class. Optional columns: `part` (train, validation or test) and `predicted`.
    """
    # An empty column name, unlike None, reads the file as scores and detects the column.
    source = source_from([file], options | {"score": options["score"] or ""})
    deployment = deployment_from(options)
    if options["out"]:
        check_target(options["out"], options["force"], [source])
    job = plan(Experiment(source, group=options["group"], name=options["name"]), load(source))
    check_budget(deployment, job.dataset)
    result = wait_for_fits([job], InProcess(1))[job.id]  # nothing is fitted, so a worker would only add its start-up
    if result.predictions is None:
        raise InputError(result.reason)
    comparison = Comparison.of([result], deployment)
    if as_json:
        print_json(run_summaries(comparison))
    else:
        *views, notes = result_views(result, deployment, plots=True)
        print_views([*views, *curve_views(comparison, Style()), notes])
    export_results(comparison, options)
